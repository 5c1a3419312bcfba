#pragma once

#include "cases/regulation.hpp"
#include "probedyn/loops/checked_task.hpp"
#include "probedyn/loops/receding_horizon.hpp"
#include "probedyn/models/mechanism.hpp"
#include "support/pendulum.hpp"
#include "support/second_order.hpp"

namespace testing {

/// Calls `visit(name, loop, plant, steps)` with a new loop for each file in tests/stored/0.2.0, built as it
/// was when that file was written after so many steps on that plant.
template <class Visit>
void for_each_stored_loop(Visit visit) {
  using namespace probedyn;
  const auto pendulum = [](std::vector<Index> measured) {
    return SampledPlant<SecondOrder>(
        {0, 0, 0.1, 3, 15}, {.dt = 0.05, .measured = measured, .angles = {0}, .resolution = encoder_step});
  };
  const auto joint = mechanism_model({.joints = 1, .angles = {0}});
  const ExplorerOptions limited{
      .dt = 0.05, .inputs = {.max_norm = 2}, .state_limits = Box::symmetric({1, unlimited})};
  const TaskOptions<MechanismModel<>> raising{.dt = 0.05,
                                              .inputs = {.max_norm = 2},
                                              .target = {std::numbers::pi},
                                              .learner = {.refit_effort = 150, .buffer = 256}};
  visit("states", Explorer(pendulum_network(0, {2}), limited), pendulum({0, 1}), 100);
  visit("readings", Explorer(SensorLearner(joint, 0.05, {}, raising.learner), Lookahead(joint), limited),
        pendulum({0}), 100);
  visit("task", TaskLoop(joint, raising), pendulum({0}), 200);
  visit("checked_task", CheckedTask(joint, raising), pendulum({0}), 700);
  auto heater = examples::heater_task();
  heater.options.limits = {.upper = {90}};
  visit("regulator", heater.regulator(1), heater.plant(1), 400);
  visit("receding_horizon",
        RecedingHorizon(LeastSquares::for_plant(2, 1),
                        {.weights = {Eigen::MatrixXd::Identity(2, 2), Eigen::MatrixXd::Ones(1, 1)},
                         .noise_covariance = 1e-5 * Eigen::MatrixXd::Identity(2, 2),
                         .epoch_lengths = {200, 1000},
                         .inputs = {.max_norm = 0.5}}),
        pendulum({0, 1}), 250);
}

}  // namespace testing
