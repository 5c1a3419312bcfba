#pragma once

#include "cases/benches.hpp"

namespace examples {

namespace surveyed {

/// A pendulum that is raised by spinning a wheel at its end. The joints are the wheel and the pendulum.
inline Bench wheel_pendulum(std::uint64_t seed) {
  Bench b = random_bench("furuta", seed);
  probedyn::Random random(seed, 81);
  const double gravity = random.uniform(40, 90), wheel = random.uniform(0.1, 0.25);
  b.drift = [=](const Vector4d& x, double force, double) {
    const double torque = 0.1 * gravity * force - 0.15 * x(2);  // in the pendulum's inertia
    const double swing = -torque - gravity * std::sin(x(1)) - 0.05 * x(3);
    return Vector4d(x(2), x(3), torque / wheel - swing, swing);
  };
  b.angles = {0, 1}, b.limits[0] = probedyn::unlimited, b.target[0] = probedyn::anywhere;
  return b;
}

/// Puts a drive that follows commands of speed or of position between the input and a cart.
inline void add_servo(Bench& b, bool position, double lag) {
  const double mobility = b.drift(Vector4d::Zero(), 1, 1)(2), range = b.limits[0], most = b.high;
  b.drift = [=, driven = b.drift](const Vector4d& x, double command, double mass) {
    const double speed = position ? (range * command / most - x(0)) / (4 * lag) : 2 * range * command / most;
    return driven(x, std::clamp((speed - x(2)) / (lag * mobility), -4 * most, 4 * most), mass);
  };
  b.stiction = 0, b.substeps = std::max(b.substeps, static_cast<int>(2 * b.dt / lag) + 1);
}

}  // namespace surveyed

/// A task on a plant of random kind, build, drive, rate, friction and start.
inline Bench surveyed_task(std::uint64_t seed) {
  const std::array<std::string, 6> kinds{"cartpole", "crane", "slide", "furuta", "pendulum", "wheel"};
  const std::array<std::string, 4> drives{"force", "dead zone", "speed", "position"};
  probedyn::Random random(seed, 80);
  const std::size_t kind = seed % kinds.size(), drive = random.below(kind < 3 ? 4 : 2);
  Bench b = kind == 5 ? surveyed::wheel_pendulum(seed) : random_bench(kinds[kind == 1 ? 0 : kind], seed);
  if (kind == 1) b.target = {random.uniform(0.2, 0.6) * b.limits[0], 0}, b.tolerance = {0.06, 0.1};
  if (drive >= 2) surveyed::add_servo(b, drive == 3, random.uniform(0.005, 0.03));
  b.onset = 0, b.steps = static_cast<int>(20 / b.dt);
  b.motor = [sign = random.uniform() < 0.5 ? 1 : -1,
             zone = drive == 1 ? random.uniform(0.02, 0.08) * b.high : 0](double u, int) {
    return sign * (u - std::clamp(u, -zone, zone));
  };
  const bool disturbed = random.uniform() < 0.5;
  if (disturbed && drive != 3) b.start(0) = random.uniform(-0.3, 0.3) * std::min(b.limits[0], 2.0);
  if (disturbed && b.readings() == 2) b.start(1) = random.uniform(-0.5, 0.5);
  b.name = kinds[kind] + ", " + drives[drive];
  return b;
}

}  // namespace examples
