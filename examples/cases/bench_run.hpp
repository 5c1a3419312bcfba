#pragma once

#include <cstdint>
#include <functional>

#include "cases/bench.hpp"
#include "probedyn/loops/checked_task.hpp"
#include "probedyn/models/any_model.hpp"
#include "probedyn/models/mechanism.hpp"

namespace examples {

/// What came of a loop with its defaults on a Bench.
struct BenchRun {
  probedyn::Fault fault;
  bool claimed = false;     ///< whether the loop reported success
  bool held = false;        ///< whether the true plant was at its target for the last 20 samples
  bool controller = false;  ///< whether the loop ended with a checked one
  double usage = 0;         ///< of a limit by the true plant, while the loop ran
  double coasted = 0;       ///< the same, as it coasts on after a stop
  double pushing = 0;       ///< seconds above 80% of the largest input, from the onset on
  int steps = 0;
};

/// Called after each step of the loop.
using BenchWatcher = std::function<void(const BenchPlant&, const VectorXd& y, double u,
                                        const probedyn::Supervisor&, probedyn::Stage)>;

template <probedyn::Loop L>
BenchRun drive_bench(L& loop, const Bench& bench, std::uint64_t seed, const BenchWatcher& watch = {}) {
  constexpr int coasting = 200, last = 20;
  BenchPlant plant(bench, seed);
  BenchRun run;
  int there_for = 0;
  for (; run.steps < bench.steps && !loop.fault(); ++run.steps) {
    if constexpr (requires { loop.plan_due(); }) {
      if (loop.plan_due()) static_cast<void>(loop.replan());
    }
    const VectorXd y = plant.read();
    const double u = loop.step(y)(0);
    if (watch) watch(plant, y, u, loop.supervisor(), loop.stage());
    run.pushing += plant.age() >= 0 && std::abs(u) > 0.8 * bench.high ? bench.dt : 0;
    plant.step(u);
    run.usage = std::max(run.usage, plant.usage());
    there_for = plant.at_target() ? there_for + 1 : 0;
  }
  run.fault = loop.fault();
  run.held = there_for >= last;
  for (int t = 0; t < coasting && run.fault; ++t)
    plant.step(0), run.coasted = std::max(run.coasted, plant.usage());
  return run;
}

inline probedyn::AnyModel bench_model(const Bench& bench) {
  return probedyn::AnyModel(
      probedyn::mechanism_model({.joints = bench.readings(), .angles = bench.angles, .actuated = {0}}));
}

inline probedyn::TaskOptions<probedyn::AnyModel> task_options(const Bench& bench, std::uint64_t seed) {
  return {.dt = bench.dt,
          .inputs = {.box = {{bench.low}, {bench.high}}},
          .target = bench.target,
          .limits = probedyn::Box::symmetric(bench.limits),
          .seed = seed};
}

inline probedyn::RegulatorOptions regulator_options(const Bench& bench, std::uint64_t seed) {
  return {.inputs = {.box = {{bench.low}, {bench.high}}},
          .limits = probedyn::Box::symmetric(bench.limits),
          .set_point = bench.target,
          .steps = bench.steps,
          .seed = seed,
          .dt = bench.dt};
}

inline BenchRun run_bench(const Bench& bench, std::uint64_t seed, const BenchWatcher& watch = {}) {
  using namespace probedyn;
  BenchRun run;
  if (bench.mode == Bench::Mode::control) {
    CheckedTask loop(bench_model(bench), task_options(bench, seed));
    run = drive_bench(loop, bench, seed, watch);
    run.claimed = loop.reached(), run.controller = loop.assurance().controller.has_value();
  } else if (bench.mode == Bench::Mode::regulate) {
    Regulator loop(Recording(bench.readings(), 1), regulator_options(bench, seed));
    run = drive_bench(loop, bench, seed, watch);
    run.claimed = bool(loop.conclude()), run.controller = loop.policy().controller.has_value();
  } else {
    Box limits = Box::symmetric(bench.limits);
    limits.lower.resize(2 * bench.readings(), -unlimited),
        limits.upper.resize(2 * bench.readings(), unlimited);
    Explorer loop(bench_model(bench), Sensors(),
                  {.dt = bench.dt,
                   .inputs = {.box = {{bench.low}, {bench.high}}},
                   .state_limits = limits,
                   .seed = seed});
    run = drive_bench(loop, bench, seed, watch);
  }
  return run;
}

}  // namespace examples
