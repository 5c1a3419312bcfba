// Times the swing-up planner on a learned model: the first plan, and each replanning step.
#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>

#include "cases/swing_up.hpp"
#include "probedyn/loops/explore.hpp"
#include "support/statistics.hpp"

namespace {

using Clock = std::chrono::steady_clock;

/// The time of each step of the task, in microseconds.
std::vector<double> time_task(const examples::SwingUp& problem, std::uint64_t seed) {
  probedyn::Explorer explorer(problem.blank_model(seed), examples::explorer_options(problem.plant, seed));
  probedyn::Simulator explored(problem.plant, seed);
  benchmark::DoNotOptimize(probedyn::explore(explorer, explored, problem.usual_samples));

  probedyn::Planner planner(explorer.model(), problem.task(explorer.model()), {.seed = seed});
  probedyn::Simulator plant(problem.plant, seed);
  Eigen::VectorXd u, next;
  std::vector<double> times;
  for (int t = 0; t < problem.steps; ++t) {
    const auto start = Clock::now();
    benchmark::DoNotOptimize(planner.propose(plant.state(), u));
    times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
    benchmark::DoNotOptimize(plant.step(u, next));
  }
  return times;
}

}  // namespace

int main(int argc, char** argv) {
  nlohmann::ordered_json json;
  std::printf("%-10s %14s %15s %12s %8s\n", "plant", "first plan us", "replan mean us", "replan p99",
              "p99/dt");
  for (const examples::SwingUp& problem : {examples::pendulum_swing_up(), examples::cartpole_swing_up()}) {
    std::vector<double> first, later;
    for (std::uint64_t seed = 0; seed < 5; ++seed) {
      const std::vector<double> times = time_task(problem, seed);
      first.push_back(times.front());
      later.insert(later.end(), times.begin() + 1, times.end());
    }
    const double p99 = examples::quantile(later, 0.99);
    const double dt_us = 1e6 * problem.plant.plant.dt;
    std::printf("%-10s %14.0f %15.0f %12.0f %8.3f\n", problem.plant.name.c_str(), examples::median(first),
                examples::mean(later), p99, p99 / dt_us);
    json["planning"].push_back({{"plant", problem.plant.name},
                                {"first_plan_us", examples::median(first)},
                                {"replan_mean_us", examples::mean(later)},
                                {"replan_p99_us", p99},
                                {"dt_us", dt_us}});
  }
  if (argc < 2) return 0;
  std::ofstream file(argv[1]);
  return file << json.dump(1) << '\n' << std::flush ? 0 : 1;
}
