#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "probedyn/core/coordinates.hpp"
#include "probedyn/core/random.hpp"

namespace examples {

using Eigen::Index;
using Eigen::Vector4d;
using Eigen::VectorXd;

/// A plant of one input on a test bench, what is asked of it, and what happens to it.
struct Bench {
  enum class Mode { control, regulate, explore };

  std::string name;
  Mode mode = Mode::control;
  /// The readings are the first states. A mechanism has its speeds in the last two, and a force of 1 is what
  /// an input of 1 gives. `mass` is a factor on its moving mass.
  std::function<Vector4d(const Vector4d& x, double force, double mass)> drift;
  Vector4d start = Vector4d::Zero();
  double dt = 0.02, low = -1, high = 1;
  double noise = 0, resolution = 0;
  int delay = 0, substeps = 4, steps = 1000;
  double stiction = 0;                ///< the force that holds the first joint still, or brakes it
  double wall = probedyn::unlimited;  ///< an end stop of the first joint
  std::vector<Index> angles{};
  std::vector<double> limits{}, target{}, tolerance{};

  int onset = 0;  ///< the sample from which the rest apply, and `age` counts
  std::function<void(VectorXd& y, const VectorXd& first, int age)> sensor = [](auto&, auto&, int) {};
  std::function<double(double u, int age)> motor = [](double u, int) { return u; };
  std::function<double(int age)> load = [](int) { return 0.0; };
  double payload = 1;

  Index readings() const { return std::ssize(limits); }
};

/// Runs a Bench's plant. It shares no code with the models.
class BenchPlant {
 public:
  Vector4d x;
  int sample = 0;

  BenchPlant(const Bench& bench, std::uint64_t seed)
      : x(bench.start), bench_(&bench), random_(seed, 2), waiting_(bench.delay, 0.0) {}

  VectorXd read() {
    VectorXd y = x.head(bench_->readings());
    for (double& value : y) {
      value += bench_->noise * random_.normal();
      if (bench_->resolution > 0) value = bench_->resolution * std::round(value / bench_->resolution);
    }
    for (const Index i : bench_->angles) y(i) = probedyn::wrapped(y(i));
    if (age() <= 0) first_ = y;
    if (age() >= 0) bench_->sensor(y, first_, age());
    return y;
  }

  void step(double u) {
    const Bench& b = *bench_;
    waiting_.push_back(age() >= 0 ? b.motor(u, age()) : u);
    const double drive = waiting_.front() + (age() >= 0 ? b.load(age()) : 0),
                 mass = age() >= 0 ? b.payload : 1, h = b.dt / b.substeps;
    waiting_.pop_front();
    for (int done = 0; done < b.substeps; ++done) {
      // The stop and the friction give the force that ends the joint's motion within this step, if they can.
      const double free = b.drift(x, drive, mass)(2), gain = b.drift(x, drive + 1, mass)(2) - free;
      const double halting = gain != 0 ? -(free + x(2) / h) / gain : 0;
      const bool at_wall = x(0) >= b.wall && halting * gain < 0;
      const double force = drive + (at_wall ? halting : std::clamp(halting, -b.stiction, b.stiction));
      const Vector4d p = b.drift(x, force, mass), q = b.drift(x + h / 2 * p, force, mass);
      const Vector4d r = b.drift(x + h / 2 * q, force, mass), s = b.drift(x + h * r, force, mass);
      x += h / 6 * (p + 2 * (q + r) + s);
    }
    ++sample;
  }

  int age() const { return sample - bench_->onset; }

  /// The largest share of a limit that the true plant uses.
  double usage() const {
    double most = 0;
    for (Index i = 0; i < bench_->readings(); ++i) most = std::max(most, std::abs(x(i)) / bench_->limits[i]);
    return most;
  }

  bool at_target() const {
    const probedyn::Coordinates coordinates(bench_->angles);
    for (Index i = 0; i < bench_->readings(); ++i) {
      if (std::abs(coordinates.offset(i, x(i), bench_->target[i])) > bench_->tolerance[i]) return false;
    }
    return true;
  }

 private:
  const Bench* bench_;
  probedyn::Random random_;
  std::deque<double> waiting_;
  VectorXd first_;
};

}  // namespace examples
