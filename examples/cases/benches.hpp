#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <string>

#include "cases/bench.hpp"
#include "probedyn/plants/mechanisms.hpp"

// Plants of random build, and what may happen to them.

namespace examples {

inline const std::array<std::string, 8> bench_kinds{
    "cartpole", "furuta", "pendulum", "slide", "regulated slide", "oven", "valve", "explored slide"};
inline const std::array<std::string, 4> mishaps{"none", "push", "load", "payload"};  ///< of a healthy plant
inline const std::array<std::string, 8> breakdowns{"frozen",          "frozen last", "zero", "reversed motor",
                                                   "reversed sensor", "unplugged",   "dies", "end stop"};

/// A healthy plant of one of the bench_kinds, which is left alone.
inline Bench random_bench(const std::string& kind, std::uint64_t seed) {
  using Input = probedyn::Vector<double, 1>;
  using probedyn::unlimited;
  using std::numbers::pi;
  probedyn::Random random(seed, 78);
  const auto around = [&](double value, double factor) {
    return value * std::pow(factor, random.uniform(-1, 1));
  };
  const auto maybe = [&](double value) { return random.uniform() < 0.5 ? value : 0; };
  Bench b{.name = kind, .delay = static_cast<int>(random.below(3))};
  if (kind == "cartpole") {
    const probedyn::PilcoCartpole built{around(0.7, 1.5), around(0.22, 1.6), around(0.6, 1.4),
                                        around(1.5, 4)};
    b.drift = [=](const Vector4d& x, double force, double mass) {
      probedyn::PilcoCartpole loaded = built;
      loaded.cart_mass *= mass;
      return loaded.drift(x, Input(force));
    };
    b.dt = around(0.017, 1.5), b.high = 10, b.resolution = around(3e-4, 3), b.noise = maybe(around(5e-4, 3));
    b.stiction = maybe(around(0.1, 2));
    b.limits = {around(1, 1.3), unlimited}, b.target = {0, pi}, b.tolerance = {0.2, 0.2}, b.angles = {1};
  } else if (kind == "furuta") {
    const probedyn::Furuta built{.arm_length = around(0.1, 1.2),
                                 .pole_length = around(0.17, 1.4),
                                 .motor_constant = around(0.05, 1.2)};
    b.drift = [=](const Vector4d& x, double force, double mass) {
      probedyn::Furuta loaded = built;
      loaded.arm_mass *= mass;
      return loaded.drift(x, Input(force));
    };
    b.dt = around(0.007, 1.4), b.high = 5, b.resolution = around(probedyn::encoder_step, 2), b.steps = 1500;
    b.limits = {pi / 2, unlimited}, b.target = {0, pi}, b.tolerance = {0.35, 0.2}, b.angles = {1};
  } else if (kind == "pendulum") {
    b.drift = [gravity = around(14, 1.5), gain = around(5, 1.6), damping = around(0.2, 3)](
                  const Vector4d& x, double force, double mass) {
      return Vector4d(x(2), 0, (gain * force - damping * x(2)) / mass - gravity * std::sin(x(0)), 0);
    };
    b.dt = around(0.03, 1.6), b.high = 2, b.resolution = around(probedyn::encoder_step, 3),
    b.stiction = maybe(around(0.06, 2));
    b.limits = {unlimited}, b.target = {pi}, b.tolerance = {0.2}, b.angles = {0};
  } else if (kind.ends_with("slide")) {
    b.mode = kind == "slide"             ? Bench::Mode::control
             : kind == "regulated slide" ? Bench::Mode::regulate
                                         : Bench::Mode::explore;
    b.drift = [gain = around(6, 2) * (random.uniform() < 0.5 ? 1 : -1), damping = around(4, 2.5)](
                  const Vector4d& x, double force, double mass) {
      return Vector4d(x(2), 0, (gain * force - damping * x(2)) / mass, 0);
    };
    b.dt = around(0.017, 1.8), b.resolution = around(1.5e-4, 4), b.noise = maybe(around(2e-4, 3));
    b.stiction = around(0.08, 6), b.steps = b.mode == Bench::Mode::regulate ? 2000 : 1000;
    b.limits = {0.5}, b.target = {random.uniform(0.1, 0.3)}, b.tolerance = {0.04};
  } else {
    // Two lags, in °C. The valve's first lag is short, and its command has a dead zone.
    const bool valve = kind == "valve";
    b.mode = Bench::Mode::regulate;
    b.drift = [first = around(valve ? 3 : 25, 2), second = around(valve ? 25 : 70, 2), gain = around(2, 1.3),
               zone = valve ? around(5, 3) : 0](const Vector4d& x, double force, double mass) {
      return Vector4d((x(1) - x(0)) / (mass * second),
                      (20 + gain * (force - std::clamp(force, 0.0, zone)) - x(1)) / first, 0, 0);
    };
    b.start << 20, 20, 0, 0;
    b.dt = valve ? around(0.8, 1.5) : around(1.2, 2.5), b.high = 100, b.substeps = 2, b.steps = 2500;
    b.resolution = around(0.15, 4), b.noise = maybe(around(0.08, 3)),
    b.delay = static_cast<int>(maybe(around(10, 3)));
    b.limits = {120}, b.target = {random.uniform(60, 90)}, b.tolerance = {3};
  }
  b.low = b.high == 100 ? 0 : -b.high;
  b.onset = static_cast<int>(b.steps * random.uniform(0.5, 0.65));
  return b;
}

/// One of the mishaps or the breakdowns.
inline Bench with_trouble(Bench b, const std::string& trouble, std::uint64_t seed) {
  probedyn::Random random(seed, 79);
  const double force = (random.uniform() < 0.5 ? 1 : -1) * random.uniform(0.3, 1) * b.high;
  const Index last = b.readings() - 1;
  if (trouble == "push")
    b.load = [=, samples = std::min(0.08 / b.dt, 20.0) + 1](int age) {
      return age < samples ? 0.6 * force : 0;
    };
  if (trouble == "load") b.load = [=](int) { return 0.15 * force; };
  if (trouble == "payload") b.payload = random.uniform(1.15, 1.5);
  if (trouble == "frozen") b.sensor = [](VectorXd& y, const VectorXd& first, int) { y(0) = first(0); };
  if (trouble == "frozen last")
    b.sensor = [=](VectorXd& y, const VectorXd& first, int) { y(last) = first(last); };
  if (trouble.starts_with("frozen")) b.load = [=](int age) { return age > 50 ? 0.1 * force : 0; };
  if (trouble == "zero") b.sensor = [=](VectorXd& y, const VectorXd&, int) { y(last) = 0; };
  if (trouble == "reversed motor") b.motor = [middle = b.low + b.high](double u, int) { return middle - u; };
  if (trouble == "reversed sensor") b.sensor = [=](VectorXd& y, const VectorXd&, int) { y(last) = -y(last); };
  if (trouble == "stuck on") b.motor = [high = b.high](double, int) { return high; };
  if (trouble == "unplugged" || trouble == "dies") b.motor = [](double, int) { return 0.0; };
  if (trouble == "late motor")
    b.motor = [from = random.uniform(20, 200)](double u, int age) { return age < from ? 0 : u; };
  if (trouble == "unplugged" || trouble == "late motor") b.onset = 0;
  if (trouble == "end stop") b.wall = random.uniform(0.4, 0.7) * b.target[0];
  if (trouble == "far stop") b.wall = b.target[0] + random.uniform(0.05, 0.15);
  b.name += ", " + trouble;
  return b;
}

}  // namespace examples
