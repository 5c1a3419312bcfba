// Times the task loop's step from power-on, compares the look-ahead's criteria, and scores the mechanism
// model on the poster's plants.
#include <cstdio>

#include "cases/cases.hpp"
#include "cases/mechanism_tasks.hpp"
#include "probedyn/loops/explore.hpp"
#include "timing.hpp"

namespace {

using benchmarks::Json;
using benchmarks::Laps;
using Eigen::VectorXd;
using Mechanism = probedyn::MechanismModel<>;

/// Ends once the target has been held for `hold` seconds, or after 15. Returns the time from which it was.
template <class Loop>
double run(const examples::MechanismTask& task, std::uint64_t seed, double hold, Laps& laps) {
  auto loop = task.loop<Loop>(seed);
  auto plant = task.plant(seed);
  VectorXd reading = plant.read(), u;
  for (double time = 0, arrival = 0; time < 15;) {
    laps.step([&] { return loop.propose(reading, u); });
    const VectorXd next = plant.step(u);
    laps.add([&] { return loop.observe(reading, u, next); });
    reading = next;
    if (!task.at_target(plant.state)) arrival = time;
    if (time >= arrival + hold) return arrival;
    time += task.sampling.dt;
  }
  return probedyn::unlimited;
}

void time_steps(const examples::MechanismTask& task, Json& json) {
  const std::vector<double> times = benchmarks::least_times([&](Laps& laps) {
    for (std::uint64_t seed = 0; seed < 5; ++seed) run<probedyn::TaskLoop<Mechanism>>(task, seed, 2, laps);
  });
  const double p99 = examples::quantile(times, 0.99), longest = examples::quantile(times, 1);
  std::printf("task loop, %s: mean %.0f us, 99th percentile %.0f us (%.2f dt), longest %.0f us\n",
              task.name.c_str(), examples::mean(times), p99, 1e-6 * p99 / task.sampling.dt, longest);
  json["task_loop"].push_back({{"plant", task.name},
                               {"mean_us", examples::mean(times)},
                               {"p99_us", p99},
                               {"longest_us", longest},
                               {"dt_us", 1e6 * task.sampling.dt}});
}

template <class Criterion>
void try_criterion(const char* name, Json& json) {
  for (const std::string plant : {"furuta", "cartpole", "random"}) {
    std::vector<double> times(20);
    for (std::uint64_t seed = 0; seed < times.size(); ++seed) {
      Laps laps;
      times[seed] = run<probedyn::TaskLoop<Mechanism, probedyn::Lookahead<Mechanism, Criterion>>>(
          examples::task_named(plant, seed), seed, 1, laps);
    }
    std::printf("%s, %s: held from a median of %.1f s, 90th percentile %.1f s\n", name, plant.c_str(),
                examples::median(times), examples::quantile(times, 0.9));
    json["criteria"].push_back({{"criterion", name}, {"plant", plant}, {"held_from_s", times}});
  }
}

/// The case's states alternate positions and speeds, and a mechanism's have the positions first. It is told
/// nothing of the inputs' effect, which the case's network is.
void score_mechanism(examples::Case task, const probedyn::MechanismOptions& options, Json& json) {
  const std::vector<int> order{0, 2, 1, 3};
  const auto reorder = [&](std::vector<double>& list) {
    if (!list.empty()) std::swap(list[1], list[2]);
  };
  task.drift = [drift = task.drift, order](const VectorXd& x, const VectorXd& u) -> VectorXd {
    return drift(x(order), u)(order);
  };
  task.points.row(1).swap(task.points.row(2));
  for (auto* list : {&task.plant.start, &task.plant.saturation.lower, &task.plant.saturation.upper,
                     &task.region.lower, &task.region.upper})
    reorder(*list);
  const examples::ErrorMeter meter(task);
  std::vector<double> errors;
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const Mechanism blank = probedyn::mechanism_model(options);
    auto layout = blank.layout();
    layout.integration = probedyn::Integration::euler;
    probedyn::Explorer explorer(Mechanism(layout, blank.regressor()), examples::explorer_options(task, seed));
    probedyn::Simulator plant(task, seed);
    benchmark::DoNotOptimize(probedyn::explore(explorer, plant, 500));
    errors.push_back(meter(explorer.model()));
  }
  std::printf("mechanism model, %s: median error %.3g after 500 samples\n", task.name.c_str(),
              examples::median(errors));
  json["mechanism_model"].push_back({{"plant", task.name}, {"median_error", examples::median(errors)}});
}

}  // namespace

int main(int argc, char** argv) {
  Json json;
  score_mechanism(examples::cartpole_case(), {.joints = 2, .angles = {1}, .actuated = {0}}, json);
  score_mechanism(examples::arm_case(), {.joints = 2, .angles = {0, 1}}, json);
  time_steps(examples::furuta_task(), json);
  time_steps(examples::cartpole_task(), json);
  try_criterion<probedyn::TaskWeighted<Mechanism>>("task-weighted", json);
  try_criterion<probedyn::DOptimal<Mechanism>>("D-optimal", json);
  return benchmarks::finish(argc, argv, json);
}
