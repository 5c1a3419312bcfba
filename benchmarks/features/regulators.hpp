#pragma once

#include "features/problems.hpp"
#include "features/table.hpp"
#include "probedyn/loops/receding_horizon.hpp"
#include "probedyn/loops/regulator.hpp"

namespace benchmarks {

/// One line for the steps of a whole run, and one for its plans. `respond(x, u)` is the plant.
template <class Loop, probedyn::PlantStep Respond>
void time_regulator(Table& table, const std::string& name, Loop loop, Respond respond) {
  require(loop.check());
  Laps steps, plans;
  VectorXd x = VectorXd::Zero(loop.states()), u;
  while (!loop.finished()) {
    if (loop.plan_due()) plans.step([&] { return loop.replan().status; });
    steps.step([&] { return loop.propose(x, u); });
    const VectorXd next = respond(x, u);
    steps.add([&] { return loop.observe(x, u, next); });
    x = next;
  }
  if (loop.policy_epoch() < 0) throw std::runtime_error(name + " found no controller");
  table.add_times(name + ", a step", loop.states(), "states", steps.times);
  table.add_times(name + ", a plan", loop.states(), "states", plans.times);
}

/// From nothing, on a stable random plant.
inline void time_regulators(Table& table, Index states) {
  constexpr double noise = 0.01;
  constexpr Index epoch = 500;
  probedyn::CredibleSet plant = random_set(states);
  plant.A *= 0.9 / probedyn::spectral_radius(plant.A);
  const Index inputs = plant.B.cols();
  probedyn::Random random(4);
  const auto respond = [&](const VectorXd& x, const VectorXd& u) -> VectorXd {
    return plant.A * x + plant.B * u + noise * random.normal(states, 1);
  };
  time_regulator(table, "RecedingHorizon",
                 probedyn::RecedingHorizon(probedyn::LeastSquares::for_plant(states, inputs),
                                           {.weights = unit_weights(states, inputs),
                                            .noise_covariance = noise * noise * plant.noise_covariance,
                                            .epoch_lengths = std::vector<Index>(4, epoch),
                                            .inputs = {.max_norm = 1}}),
                 respond);
  time_regulator(table, "Regulator",
                 probedyn::Regulator(probedyn::Recording(states, inputs),
                                     {.inputs = {.max_norm = 1}, .steps = 4 * epoch}),
                 respond);
}

}  // namespace benchmarks
