#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "probedyn/control/identify.hpp"

namespace testing {

using probedyn::Index;

enum class Flaw { none, sensor_noise, encoder, delay, saturation, no_dither };

inline bool is_stable(Eigen::MatrixXd M) {
  for (int squarings = 0; squarings < 24 && M.norm() < 1e100; ++squarings) M = M * M;
  return M.norm() < 1e-3;
}

/// A random plant with unequal, correlated noise, offsets and odd units, logged under dither. Odd seeds are
/// unstable, and are logged under feedback.
class SimulatedPlant {
 public:
  Eigen::MatrixXd A, B;  ///< before the change of units
  Eigen::VectorXd state_unit, input_unit;

  SimulatedPlant(Flaw flaw, std::uint64_t seed, Index most_states = 4) : flaw_(flaw), random_(seed, 7) {
    const bool unstable = seed % 2 == 1;
    const Index n = flaw == Flaw::encoder ? 2 : 1 + random_.below(most_states);
    const Index m = flaw == Flaw::encoder || n == 1 ? 1 : 1 + random_.below(std::max<Index>(2, n / 2));
    if (flaw == Flaw::encoder) {
      draw_servo(unstable);
    } else {
      draw_dynamics(n, m, unstable ? random_.uniform(1.01, 1.15) : random_.uniform(0.5, 0.98));
    }
    delay_ = flaw == Flaw::delay ? 1 + random_.below(3) : 0;
    noise_ = (spread(n, 0.01, 0.3) * (flaw == Flaw::encoder ? 0.03 : 1)).asDiagonal() *
             (Eigen::MatrixXd::Identity(n, n) + 0.3 * random_.normal(n, n));
    sensor_ = spread(n, 0.02, 0.5) * (flaw == Flaw::sensor_noise ? 1 : 0);
    state_unit = spread(n, 1e-3, 1e3);
    input_unit = spread(m, 1e-3, 1e3);
    x0_ = 10 * random_.normal(n, 1);
    u0_ = 3 * random_.normal(m, 1);
    limit_ = random_.uniform(0.8, 2.5);
    const auto [F, G] = with_delay();
    feedback_ = Eigen::MatrixXd::Zero(m, F.rows());
    if (unstable || flaw == Flaw::no_dither) {
      feedback_ = probedyn::lqr(F, G, {identity(F.rows()), identity(m)})->K;
    }
  }

  /// Unit weights, converted to the logged units.
  probedyn::CostWeights weights() const {
    return {state_unit.cwiseAbs2().cwiseInverse().asDiagonal(),
            input_unit.cwiseAbs2().cwiseInverse().asDiagonal()};
  }
  Eigen::MatrixXd logged_A() const {
    return state_unit.asDiagonal() * A * state_unit.cwiseInverse().asDiagonal();
  }
  Eigen::MatrixXd logged_B() const {
    return state_unit.asDiagonal() * B * input_unit.cwiseInverse().asDiagonal();
  }

  /// A run that leaves the safe range is stopped and started again.
  probedyn::Recording record(Index samples, double dither = 1) {
    probedyn::Recording log(A.rows(), B.cols());
    const auto [F, G] = with_delay();
    const Index n = A.rows();
    Eigen::VectorXd s = Eigen::VectorXd::Zero(F.rows());
    Eigen::VectorXd y = Eigen::VectorXd::Zero(n);
    for (Index t = 0; t < samples; ++t) {
      y = measure(s.head(n), y);
      Eigen::VectorXd u =
          feedback_.leftCols(n) * y + feedback_.rightCols(s.size() - n) * s.tail(s.size() - n);
      if (flaw_ != Flaw::no_dither) u += dither * random_.normal(B.cols(), 1);
      static_cast<void>(
          log.add((y + x0_).cwiseProduct(state_unit).eval(), (u + u0_).cwiseProduct(input_unit).eval()));
      if (flaw_ == Flaw::saturation) u = u.cwiseMax(-limit_).cwiseMin(limit_);
      s = F * s + G * u;
      s.head(n) += noise_ * random_.normal(n, 1);
      if (s.norm() < 1e3) continue;
      s.setZero();
      y.setZero();
      log.end_segment();
    }
    return log;
  }

  /// Whether a gain on the logged, lagged state stabilises the true plant, for small signals.
  bool stabilised_by(const probedyn::LagLayout& layout, const Eigen::MatrixXd& K) const {
    const auto [F, G] = with_delay();
    const Index n = A.rows();
    const Index size = F.rows() + layout.regressors();
    Eigen::MatrixXd loop(size, size);
    for (Index k = 0; k < size; ++k) {
      const Eigen::VectorXd all = Eigen::VectorXd::Unit(size, k);
      Eigen::VectorXd z = all.tail(layout.regressors());
      const Eigen::VectorXd y = filtered(all.head(n), z.head(n).cwiseQuotient(state_unit));
      layout.shift(z);
      z.head(n) = y.cwiseProduct(state_unit);
      const Eigen::VectorXd u = K * z.head(layout.order());
      z.tail(u.size()) = u;
      loop.col(k) << F * all.head(F.rows()) + G * u.cwiseQuotient(input_unit), z;
    }
    return is_stable(loop);
  }

 private:
  static constexpr double dt = 0.02;

  static Eigen::MatrixXd identity(Index n) { return Eigen::MatrixXd::Identity(n, n); }

  Eigen::VectorXd spread(Index n, double low, double high) {
    Eigen::VectorXd values(n);
    for (double& value : values) value = low * std::pow(high / low, random_.uniform());
    return values;
  }

  /// Redrawn until the inputs have a fair hold on the plant.
  void draw_dynamics(Index n, Index m, double radius) {
    for (bool usable = false; !usable;) {
      A = random_.normal(n, n);
      double low = 0;
      double high = A.norm() + 1;
      while (high - low > 1e-3 * high) (is_stable(A * 2 / (low + high)) ? high : low) = (low + high) / 2;
      A *= radius / high;
      B = random_.normal(n, m);
      const auto nominal = probedyn::lqr(A, B, {identity(n), identity(m)});
      usable = nominal && nominal->X.trace() < 20 * static_cast<double>(n);
    }
  }

  void draw_servo(bool unstable) {
    const double stiffness = random_.uniform(2, 20) * (unstable ? 1 : -1);
    A = Eigen::Matrix2d{{1, dt}, {dt * stiffness, 1 - dt * random_.uniform(1, 3)}};
    B = Eigen::Vector2d{0, dt * random_.uniform(10, 30)};
    count_ = spread(1, 3e-4, 1e-2)(0);
    smoothing_ = random_.uniform(0, 0.7);
  }

  /// The plant with the inputs that are still on their way as further states.
  std::pair<Eigen::MatrixXd, Eigen::MatrixXd> with_delay() const {
    const Index n = A.rows();
    const Index m = B.cols();
    Eigen::MatrixXd both = Eigen::MatrixXd::Zero(n + m * delay_, n + m * delay_ + m);
    both.topLeftCorner(n, n + m) << A, B;
    both.bottomRightCorner(m * delay_, m * delay_).setIdentity();
    return {both.leftCols(both.rows()), both.rightCols(m)};
  }

  /// An encoder gives the position only. The velocity is its smoothed difference.
  Eigen::VectorXd filtered(Eigen::VectorXd x, const Eigen::VectorXd& previous) const {
    if (flaw_ == Flaw::encoder)
      x(1) = smoothing_ * previous(1) + (1 - smoothing_) * (x(0) - previous(0)) / dt;
    return x;
  }

  Eigen::VectorXd measure(Eigen::VectorXd x, const Eigen::VectorXd& previous) {
    if (flaw_ == Flaw::encoder) x(0) = count_ * std::round(x(0) / count_);
    return filtered(x + sensor_.cwiseProduct(random_.normal(x.size(), 1)), previous);
  }

  Flaw flaw_;
  probedyn::Random random_;
  Index delay_ = 0;
  Eigen::MatrixXd noise_, feedback_;
  Eigen::VectorXd sensor_, x0_, u0_;
  double limit_ = 0;
  double count_ = 0;
  double smoothing_ = 0;
};

}  // namespace testing
