#pragma once

#include <cstdint>
#include <functional>
#include <numbers>
#include <string>
#include <vector>

#include "probedyn/loops/task_loop.hpp"
#include "probedyn/models/mechanism.hpp"
#include "probedyn/plants/mechanisms.hpp"

namespace examples {

struct TwoJoints {
  using State = Eigen::Vector4d;
  using Input = probedyn::Vector<double, 1>;

  std::function<State(const State&, const Input&)> drift;
};

/// Raising the pole of a two-joint mechanism whose first joint is driven, and holding it with that joint at
/// zero.
struct MechanismTask {
  using State = TwoJoints::State;
  using Input = TwoJoints::Input;

  std::string name;
  std::function<State(const State&, const Input&)> drift;
  probedyn::Sampling sampling;
  double limit = probedyn::unlimited;  ///< on the first joint
  double tolerance = 0;                ///< of the first joint; the pole's is 10 degrees
  std::vector<std::string> labels;     ///< of the joints and the input

  probedyn::SampledPlant<TwoJoints> plant(std::uint64_t seed) const { return {{drift}, sampling, seed}; }

  /// All that the loop is told.
  template <class Loop = probedyn::TaskLoop<probedyn::MechanismModel<>>>
  Loop loop(std::uint64_t seed) const {
    return {probedyn::mechanism_model({.joints = 2, .angles = {1}, .actuated = {0}}),
            {.dt = sampling.dt,
             .inputs = {.max_norm = sampling.max_input},
             .target = {0, std::numbers::pi},
             .limits = probedyn::Box::symmetric({limit, probedyn::unlimited}),
             .seed = seed}};
  }

  bool at_target(const State& x) const {
    return std::abs(x(0)) <= tolerance && std::abs(probedyn::wrapped(x(1) - std::numbers::pi)) <= 0.175;
  }
};

template <probedyn::ContinuousPlant P>
auto drift_of(const P& plant) {
  return [plant](const MechanismTask::State& x, const MechanismTask::Input& u) { return plant.drift(x, u); };
}

inline MechanismTask furuta_task() {
  return {"furuta",
          drift_of(probedyn::Furuta{}),
          probedyn::Furuta::sampling(),
          std::numbers::pi / 2,
          0.35,
          {"arm (rad)", "pole from hanging (rad)", "motor (V)"}};
}

inline MechanismTask cartpole_task() {
  return {"cartpole",
          drift_of(probedyn::PilcoCartpole{}),
          probedyn::PilcoCartpole::sampling(),
          probedyn::unlimited,
          0.1,
          {"cart (m)", "pole from hanging (rad)", "force (N)"}};
}

/// A Furuta pendulum or a cartpole of random build, rate, sensors, delay and motor sign. No default was tuned
/// on these.
inline MechanismTask random_task(std::uint64_t seed) {
  probedyn::Random random(seed, 77);
  const auto around = [&](double value, double factor) {
    return value * std::pow(factor, random.uniform(-1, 1));
  };
  const double sign = random.uniform() < 0.5 ? 1 : -1;
  const bool rotary = seed % 2 == 0;
  MechanismTask task = rotary ? furuta_task() : cartpole_task();
  if (rotary) {
    task.drift = drift_of(probedyn::Furuta{.arm_length = around(0.1, 1.3),
                                           .pole_length = around(0.17, 1.5),
                                           .pole_mass = around(0.024, 1.5),
                                           .motor_constant = sign * around(0.05, 1.2),
                                           .dry_friction = around(4e-4, 3)});
    task.sampling.dt = around(0.005, 2);
    task.sampling.resolution = around(probedyn::encoder_step, 2);
  } else {
    const probedyn::PilcoCartpole plant{around(0.7, 1.6), around(0.25, 2), around(0.6, 1.6), around(0.5, 5)};
    task.drift = [=](const auto& x, const MechanismTask::Input& u) { return plant.drift(x, sign * u); };
    task.sampling.dt = around(0.017, 2);
    task.sampling.noise = around(0.001, 3);
    task.limit = around(1.2, 1.4);
  }
  task.sampling.delay = static_cast<int>(random.below(probedyn::max_found_delay + 1));
  task.name = "random";
  return task;
}

inline MechanismTask task_named(const std::string& name, std::uint64_t seed) {
  return name == "furuta" ? furuta_task() : name == "cartpole" ? cartpole_task() : random_task(seed);
}

}  // namespace examples
