#pragma once

#include "cases/cases.hpp"
#include "features/pendulum_row.hpp"
#include "features/table.hpp"
#include "probedyn/io/checkpoint.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/models/mechanism.hpp"
#include "probedyn/plants/mechanisms.hpp"
#include "support/process.hpp"

namespace benchmarks {

using Network = probedyn::NeuralModel<double>;

/// The squared one-step error over that of assuming no change, averaged over the states, on held random
/// inputs.
inline double row_error(const Network& model) {
  constexpr int samples = 4000, hold = 25;
  PendulumRow plant(model.states(), 777);
  probedyn::Random random(5);
  VectorXd u(plant.inputs()), error = VectorXd::Zero(model.states()), change = error;
  for (int t = 0; t < samples; ++t) {
    if (t % hold == 0) random.fill_direction(u);
    const VectorXd moved = plant.expected(u) - plant.x;
    error += (moved - PendulumRow::dt * model.drift(plant.x, u)).cwiseAbs2();
    change += moved.cwiseAbs2();
    plant.step(u);
  }
  return error.cwiseQuotient(change).mean();
}

/// With the network of `rig explore`. `reach` limits each angle.
inline void time_explorer(Table& table, Index states, double reach) {
  const Index inputs = PendulumRow(states, 0).inputs();
  Network model = probedyn::neural_model<double>({.states = states, .inputs = inputs},
                                                 probedyn::default_network(states, inputs));
  std::vector<double> limits(states, probedyn::unlimited);
  for (Index i = 0; i < states; i += 2) limits[i] = reach;
  const auto box = probedyn::Box::symmetric(limits);
  const probedyn::Explorer blank(
      model, {.dt = PendulumRow::dt, .inputs = {.max_norm = 1}, .region = box, .state_limits = box});
  require(blank.check());
  auto explorer = blank;
  const bool limited = std::isfinite(reach);
  Json& line = table.add(limited ? "Explorer, state limits" : "Explorer", states, "states", [&](Laps& laps) {
    explorer = blank;
    PendulumRow plant(states, 0);
    VectorXd x, u;
    for (int t = 0; t < 1500; ++t) {
      x = plant.x;
      laps.step([&] { return explorer.propose(x, u); });
      plant.step(u);
      laps.add([&] { return explorer.observe(x, u, plant.x); });
    }
  });
  if (limited) return;
  line["error"] = row_error(explorer.model());

  const testing::Scratch scratch;
  const Index parameters = model.parameters().size();
  table.add_call("save an Explorer", parameters, "parameters",
                 [&] { return probedyn::save(scratch / "run", explorer); });
  table.add_call("load an Explorer", parameters, "parameters",
                 [&] { return probedyn::load(scratch / "run", explorer); });
}

/// The default step on one of the poster's plants, free and then within `reach` of its start.
inline void time_limits(Table& table, const examples::Case& task, const std::vector<double>& reach) {
  probedyn::Box box = probedyn::Box::symmetric(reach);
  for (std::size_t i = 0; i < reach.size(); ++i)
    box.lower[i] += task.plant.start[i], box.upper[i] += task.plant.start[i];
  for (const bool limited : {false, true}) {
    table.add("Explorer, " + task.name + (limited ? ", state limits" : ""), task.layout.states, "states",
              [&](Laps& laps) {
                for (std::uint64_t seed = 0; seed < 4; ++seed) {
                  probedyn::ExplorerOptions options = examples::explorer_options(task, seed);
                  if (limited) options.region = options.state_limits = box;
                  probedyn::Explorer explorer(
                      probedyn::neural_model(task.layout, {.hidden = task.hidden, .seed = seed}), options);
                  require(explorer.check());
                  probedyn::Simulator plant(task, seed);
                  VectorXd x, u, next;
                  for (int t = 0; t < 500; ++t) {
                    x = plant.state();
                    laps.step([&] { return explorer.propose(x, u); });
                    require(plant.step(u, next));
                    laps.add([&] { return explorer.observe(x, u, next); });
                  }
                }
              });
  }
}

/// On the Furuta pendulum's encoders, under held random inputs. A network for the remainder adds the
/// parameters.
inline void time_sensor_learner(Table& table, const std::vector<Index>& hidden) {
  const auto model =
      probedyn::mechanism_model({.joints = 2, .angles = {1}, .actuated = {0}, .hidden = hidden});
  table.add("SensorLearner", model.parameters().size(), "parameters", [&](Laps& laps) {
    probedyn::SampledPlant<probedyn::Furuta> plant;
    probedyn::SensorLearner learner(model, plant.sampling().dt);
    require(learner.check());
    probedyn::Random random(1);
    VectorXd reading = plant.read(), u(1);
    for (int t = 0; t < 1000; ++t) {
      if (t % 20 == 0) u(0) = random.uniform(-1, 1);
      const VectorXd next = plant.step(u);
      laps.step([&] { return learner.observe(reading, u, next); });
      reading = next;
    }
  });
}

}  // namespace benchmarks
