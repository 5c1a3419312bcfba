#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "probedyn/core/random.hpp"

namespace benchmarks {

/// Any number of unlike pendulums, each joined to the next by a spring, with a motor on every second one. The
/// state is (angle, speed) for each in turn.
class PendulumRow {
 public:
  static constexpr double dt = 0.02;

  Eigen::VectorXd x;

  PendulumRow(Eigen::Index states, std::uint64_t seed) : x(Eigen::VectorXd::Zero(states)), random_(seed, 9) {}

  Eigen::Index inputs() const { return (x.size() + 2) / 4; }

  /// The next state without its noise.
  Eigen::VectorXd expected(const Eigen::VectorXd& u) const {
    constexpr int substeps = 4;
    constexpr double spring = 9, friction = 0.8, h = dt / substeps;
    const double motor = std::min(8.0, 0.7 * static_cast<double>(x.size()));  // too weak to spin the row
    Eigen::VectorXd y = x;
    for (int step = 0; step < substeps; ++step) {
      for (Eigen::Index i = 0; i < y.size(); i += 2) {
        const double twist = (i > 0 ? y(i - 2) - y(i) : 0) + (i + 2 < y.size() ? y(i + 2) - y(i) : 0);
        const double gravity = 6 + 0.3 * static_cast<double>(i), torque = i % 4 == 0 ? motor * u(i / 4) : 0;
        y(i + 1) += h * (torque - gravity * std::sin(y(i)) + spring * twist - friction * y(i + 1));
      }
      for (Eigen::Index i = 0; i < y.size(); i += 2) y(i) += h * y(i + 1);
    }
    return y;
  }

  void step(const Eigen::VectorXd& u) {
    x = expected(u);
    for (double& entry : x) entry += 0.001 * random_.normal();
  }

 private:
  probedyn::Random random_;
};

}  // namespace benchmarks
