#include <thread>

#include "cases/bench_run.hpp"
#include "cases/benches.hpp"
#include "probedyn/loops/background_planner.hpp"
#include "support/allocations.hpp"

namespace background_test {
using namespace probedyn;
using namespace examples;

/// Runs with plans from another thread, and returns this thread's allocations. `visit` may disturb the loop.
template <PlanningLoop L>
std::size_t allocations_of(L& loop, const Bench& bench, const std::function<void(int)>& visit) {
  BackgroundPlanner<L> planner;
  BenchPlant plant(bench, 1);
  std::size_t allocations = 0;
  for (int t = 0; t < bench.steps; ++t) {
    const VectorXd y = plant.read();
    double u = 0;
    allocations += testing::allocations_in([&] {
      for (planner.poll(loop); planner.busy(); planner.poll(loop)) std::this_thread::yield();
      visit(t);
      u = loop.step(y)(0);
    });
    plant.step(u);
  }
  return allocations;
}

TEST_CASE("a regulator's thread allocates nothing while controllers are planned, adopted and failed") {
  NEEDS_ALLOCATION_COUNT();
  const Bench bench = random_bench("valve", 1);
  Regulator loop(Recording(1, 1), regulator_options(bench, 1));
  CHECK(allocations_of(loop, bench, [&](int t) { t == 1000 ? loop.reject() : void(); }) == 0);
  CHECK(loop.setbacks() >= 1);
  CHECK(loop.reached());
}

TEST_CASE("a checked task's thread allocates nothing, from power-on through a hand-over to a fault") {
  NEEDS_ALLOCATION_COUNT();
  Bench bench = with_trouble(random_bench("cartpole", 2), "reversed motor", 2);
  bench.onset = 1400, bench.steps = 1500;
  CheckedTask loop(bench_model(bench), task_options(bench, 2));
  bool regulated = false;
  CHECK(allocations_of(loop, bench, [&](int) { regulated = regulated || loop.regulated(); }) == 0);
  CHECK(regulated);
  CHECK(loop.fault());
}

}  // namespace background_test
