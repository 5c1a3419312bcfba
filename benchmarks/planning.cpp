// Times the swing-up planner on a learned model: the first plan, and each replanning step.
#include <cstdio>

#include "cases/swing_up.hpp"
#include "probedyn/loops/explore.hpp"
#include "timing.hpp"

namespace {

using Eigen::VectorXd;

/// With `differenced`, the cost is a function, where it is otherwise data.
std::vector<double> time_task(const examples::SwingUp& problem, bool differenced, std::uint64_t seed) {
  probedyn::Explorer explorer(problem.blank_model(seed), examples::explorer_options(problem.plant, seed));
  probedyn::Simulator explored(problem.plant, seed);
  benchmark::DoNotOptimize(probedyn::explore(explorer, explored, problem.usual_samples));

  auto task = problem.task(explorer.model());
  if (differenced) {
    task.target.reset();
    task.cost = [&](const VectorXd& x, const VectorXd& u) { return problem.cost(x, u); };
  }
  return benchmarks::least_times([&](benchmarks::Laps& laps) {
    probedyn::Planner planner(explorer.model(), task, {.seed = seed});
    probedyn::Simulator plant(problem.plant, seed);
    VectorXd u, next;
    for (int t = 0; t < problem.steps; ++t) {
      laps.step([&] { return planner.propose(plant.state(), u); });
      benchmark::DoNotOptimize(plant.step(u, next));
    }
  });
}

void report(const examples::SwingUp& problem, bool differenced, benchmarks::Json& json) {
  std::vector<double> first(5), later;
  for (std::uint64_t seed = 0; seed < first.size(); ++seed) {
    const std::vector<double> times = time_task(problem, differenced, seed);
    first[seed] = times.front();
    later.insert(later.end(), times.begin() + 1, times.end());
  }
  const char* cost = differenced ? "function" : "target";
  const double p99 = examples::quantile(later, 0.99), longest = examples::quantile(later, 1);
  std::printf("%-10s %-9s %8ld %14.0f %15.0f %8.0f %8.0f\n", problem.plant.name.c_str(), cost,
              static_cast<long>(problem.horizon), examples::median(first), examples::mean(later), p99,
              longest);
  json["planning"].push_back({{"plant", problem.plant.name},
                              {"cost", cost},
                              {"horizon", problem.horizon},
                              {"first_plan_us", examples::median(first)},
                              {"replan_mean_us", examples::mean(later)},
                              {"replan_p99_us", p99},
                              {"replan_longest_us", longest},
                              {"dt_us", 1e6 * problem.plant.plant.dt}});
}

}  // namespace

int main(int argc, char** argv) {
  benchmarks::Json json;
  std::printf("%-10s %-9s %8s %14s %15s %8s %8s\n", "plant", "cost", "horizon", "first plan us",
              "replan mean us", "p99", "longest");
  for (const examples::SwingUp& problem : {examples::pendulum_swing_up(), examples::cartpole_swing_up()}) {
    for (const bool differenced : {false, true}) report(problem, differenced, json);
  }
  examples::SwingUp far_sighted = examples::pendulum_swing_up();
  far_sighted.horizon *= 10;
  report(far_sighted, false, json);
  return benchmarks::finish(argc, argv, json);
}
