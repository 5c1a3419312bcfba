#pragma once

#include "cases/bench_run.hpp"
#include "cases/benches.hpp"
#include "features/exported.hpp"
#include "probedyn/io/task_c.hpp"

namespace benchmarks {

/// What a task loop does once it holds a cartpole that is sampled `rate` times a second.
inline void time_task(Table& table, Index rate) {
  using namespace probedyn;
  examples::Bench bench = examples::random_bench("cartpole", 1);
  bench.dt = 1 / static_cast<double>(rate), bench.steps = static_cast<int>(8 * rate);
  TaskLoop loop(examples::bench_model(bench), examples::task_options(bench, 1));
  examples::drive_bench(loop, bench, 1);
  table.add_call("task_c, with its manoeuvre", rate, "Hz", [&] { return task_c(loop).outcome(); }, 1);

  const testing::Scratch scratch;
  const DynamicsC code = *task_c(loop);
  scratch.write("task.h", code.header), scratch.write("task.c", code.source);
  auto* step =
      compiled_function<int(const double*, double*, int)>(scratch.write("step.c", R"(#include "task.c"
int timed_step(const double *y, double *u, int first) {
  static task_state state;
  if (first) task_reset(&state);
  return task_step(&state, y, u);
})"),
                                                          "timed_step");
  table.add("task.c", rate, "Hz", [&](Laps& laps) {
    examples::BenchPlant plant(bench, 2);
    for (double u = 0; plant.sample < bench.steps; plant.step(u)) {
      const VectorXd y = plant.read();
      laps.step([&] {
        return require(step(y.data(), &u, plant.sample == 0) == 0
                           ? Outcome()
                           : Outcome{Status::runaway, "task.c stopped"});
      });
    }
  });

  const Reference path{{0, 4}, MatrixXd{{0, 0.2}, {bench.target[1], bench.target[1]}}};
  table.add_quick("set_target", rate, "Hz",
                  [&] { benchmark::DoNotOptimize(loop.set_target(path.points.col(1))); });
  table.add_call("follow", rate, "Hz", [&] { return loop.follow(path); });
}

}  // namespace benchmarks
