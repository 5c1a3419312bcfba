#include <cstdio>

#include "cases/bench_run.hpp"
#include "cases/benches.hpp"
#include "cases/cases.hpp"
#include "probedyn/core/parallel.hpp"
#include "support/catch.hpp"

namespace faults_test {
using namespace probedyn;
using namespace examples;

Bench troubled(const std::string& kind, const std::string& trouble, std::uint64_t seed = 1) {
  return with_trouble(random_bench(kind, seed), trouble, seed);
}

TEST_CASE("a frozen or dead sensor stops the loop, and is named") {
  const auto [kind, trouble, reading] =
      GENERATE(table<std::string, std::string, Index>({{"cartpole", "frozen", 0},
                                                       {"cartpole", "frozen last", 1},
                                                       {"cartpole", "zero", 1},
                                                       {"valve", "frozen", 0},
                                                       {"oven", "zero", 0},
                                                       {"explored slide", "frozen", 0}}));
  const Bench bench = troubled(kind, trouble);
  const BenchRun run = run_bench(bench, 1);
  CAPTURE(bench.name);
  CHECK(run.fault.status == Status::sensor_stuck);
  CHECK(run.fault.reading == reading);
  CHECK(run.steps > bench.onset);
  CHECK(!run.claimed);
  CHECK(run.usage < 1.25);
}

TEST_CASE("the test of a frozen thermometer does not cook an oven") {
  std::vector<double> usages;
  for (std::uint64_t seed = 1; seed <= 16; ++seed) {
    const BenchRun run = run_bench(troubled(seed % 2 == 0 ? "oven" : "valve", "frozen", seed), seed);
    CHECK((run.fault && !run.claimed));
    usages.push_back(run.usage);
  }
  CAPTURE(usages);
  CHECK(std::ranges::max(usages) < 1.1);
}

TEST_CASE("a heater that sticks on is reported soon after the oven has passed its limit") {
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    const Bench bench = troubled(seed % 2 == 0 ? "oven" : "valve", "stuck on", seed);
    int outside = 0;
    const BenchRun run =
        run_bench(bench, seed, [&](const BenchPlant& plant, auto&&...) { outside += plant.usage() > 1; });
    CAPTURE(seed);
    CHECK((run.fault && run.steps > bench.onset));
    CHECK(outside < 60);
  }
}

TEST_CASE("a dead time that is not yet known does not make an overshoot a runaway") {
  Bench bench = random_bench("valve", 5015);
  bench.steps = 400;
  const BenchRun run = run_bench(bench, 5015);
  CHECK(!run.fault);
}

TEST_CASE("a set point that jumps is not reached, and one that creeps stays the same target") {
  const Bench bench = random_bench("oven", 1);
  Regulator loop(Recording(1, 1), regulator_options(bench, 1));
  drive_bench(loop, bench, 1);
  REQUIRE(loop.reached());
  REQUIRE(loop.set_point(VectorXd::Constant(1, bench.target[0] + 0.01)) == Status::ok);
  CHECK(loop.reached());
  REQUIRE(loop.set_point(VectorXd::Constant(1, bench.target[0] - 20)) == Status::ok);
  CHECK(!loop.reached());
}

TEST_CASE("a ramp of the set point does not hide a reversed valve") {
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    const Bench bench = troubled("valve", "reversed motor", seed);
    Regulator loop(Recording(1, 1), regulator_options(bench, seed));
    const BenchRun run = drive_bench(loop, bench, seed, [&](const BenchPlant& plant, auto&&...) {
      static_cast<void>(loop.set_point(VectorXd::Constant(1, bench.target[0] - 0.005 * plant.sample)));
    });
    CAPTURE(seed);
    CHECK((run.fault && run.steps > bench.onset));
    CHECK(run.steps < bench.onset + 150);
  }
}

TEST_CASE("a target is not reported as held while the readings are lost") {
  const auto check = [](auto loop, const Bench& bench) {
    drive_bench(loop, bench, 1);
    REQUIRE(loop.reached());
    const VectorXd lost = VectorXd::Constant(bench.readings(), std::numeric_limits<double>::quiet_NaN());
    for (int t = 0; t <= longest_coast; ++t) loop.step(lost);
    CHECK(!loop.reached());
    CHECK(describe(loop.supervisor().doubt()).find("no number for 11 samples") != std::string::npos);
  };
  const Bench slide = random_bench("slide", 1), oven = random_bench("oven", 1);
  check(CheckedTask(bench_model(slide), task_options(slide, 1)), slide);
  check(Regulator(Recording(1, 1), regulator_options(oven, 1)), oven);
}

TEST_CASE("an unplugged motor is given up soon, and one that comes on late is met gently") {
  const BenchRun unplugged = run_bench(troubled("cartpole", "unplugged"), 1);
  CHECK(unplugged.fault.status == Status::no_response);
  CHECK(unplugged.pushing < 5);

  const BenchRun late = run_bench(troubled("cartpole", "late motor"), 1);
  CHECK((late.claimed && late.held));
  CHECK(late.usage < 1);
}

TEST_CASE("an end stop before the target is not pushed into, and is no success") {
  const Bench bench = troubled(GENERATE("slide", "regulated slide"), "end stop");
  double pressing = 0;
  const BenchRun run =
      run_bench(bench, 1, [&](const BenchPlant& plant, const VectorXd&, double u, auto&, auto) {
        pressing += plant.x(0) >= bench.wall && std::abs(u) > 0.8 ? bench.dt : 0;
      });
  CHECK((run.fault.status == Status::stalled || run.fault.status == Status::unreachable));
  CHECK(!run.claimed);
  CHECK(pressing < 4);
}

TEST_CASE("an explorer backs off from a stop that the plant marks") {
  Bench bench = random_bench("explored slide", 1);
  bench.wall = 0.05;
  Explorer loop(
      bench_model(bench), Sensors(),
      {.dt = bench.dt, .inputs = {.max_norm = 1}, .state_limits = {{-0.1, -unlimited}, {1, unlimited}}});
  BenchPlant plant(bench, 1);
  int at_stop = 0, longest = 0;
  for (int t = 0; t < 600; ++t) {
    at_stop = plant.x(0) >= bench.wall ? at_stop + 1 : 0;
    longest = std::max(longest, at_stop);
    plant.step(loop.step(plant.read(), at_stop > 0 ? Mark::saturated : Mark::clean)(0));
  }
  CHECK(!loop.fault());
  CHECK(longest > 0);
  CHECK(longest < 50);
}

TEST_CASE("a motor or a sensor that is reversed in mid-run is stopped inside the limit") {
  const BenchRun run = run_bench(troubled("cartpole", GENERATE("reversed motor", "reversed sensor")), 1);
  CHECK(run.fault.status == Status::plant_changed);
  CHECK(!run.controller);
  CHECK(run.usage < 1);
}

TEST_CASE("a healthy plant that is pushed or loaded is not stopped") {
  for (std::size_t k = 0; k < bench_kinds.size(); ++k) {
    const Bench bench = troubled(bench_kinds[k], mishaps[1 + k % 3]);
    const BenchRun run = run_bench(bench, 1);
    CAPTURE(bench.name, describe(run.fault));
    CHECK(!run.fault);
    CHECK((run.held || !run.claimed));
  }
}

TEST_CASE("an explorer of states goes on with a model that is wrong, and stops for a reversed motor") {
  const auto fault_on = [](const Case& task, std::uint64_t seed, int reversed_from) {
    ExplorerOptions options = explorer_options(task, seed);
    options.supervisor = {};
    Explorer loop(neural_model<double>(task.layout, {.hidden = task.hidden, .seed = seed}), options);
    Simulator plant(task, seed);
    VectorXd next = plant.state();
    for (int t = 0; t < 500 && !loop.fault(); ++t) {
      const VectorXd x = plant.state();
      VectorXd u;
      static_cast<void>(loop.propose(x, u));
      REQUIRE(plant.step(t < reversed_from ? u : -u, next) == Status::ok);
      static_cast<void>(loop.observe(x, u, next));
    }
    return loop.fault().status;
  };
  for (std::uint64_t seed = 18; seed < 30; ++seed) CHECK(fault_on(cartpole_case(), seed, 500) == Status::ok);
  CHECK(fault_on(cartpole_case(), 0, 300) == Status::plant_changed);
}

TEST_CASE("a long dead time is not taken for a changed plant") {
  Bench bench = random_bench("oven", 1);
  bench.dt = 0.5, bench.delay = 30, bench.steps = 5000;
  const BenchRun run = run_bench(bench, 1);
  CHECK((run.claimed && run.held));
}

TEST_CASE("a controller that works is kept through a long quiet hold") {
  Bench bench = random_bench("cartpole", 2);
  bench.steps = static_cast<int>(13 * 60 / bench.dt);
  const BenchRun run = run_bench(bench, 2);
  CHECK((run.claimed && run.held && run.controller));
}

TEST_CASE("with no speed limit, a joint with little friction is not spun faster than it can be followed") {
  // Two equal rods. The first alone is driven, with far more torque than it needs.
  Bench bench{.dt = 0.005, .low = -6, .high = 6, .resolution = 4e-4, .angles = {0, 1}};
  bench.limits = {unlimited, unlimited};
  bench.drift = [](const Vector4d& x, double torque, double) {
    constexpr double inertia = 0.015, coupling = 0.0225, weight = 0.74, damping = 0.001;
    const double swirl = coupling * std::sin(x(1)), cross = coupling * std::cos(x(1));
    const double pull = weight * std::sin(x(0) + x(1));
    return accelerate(
        x, {5 * inertia + 2 * cross, inertia + cross, inertia},
        {torque + swirl * (2 * x(2) + x(3)) * x(3) - 3 * weight * std::sin(x(0)) - pull - damping * x(2),
         -swirl * x(2) * x(2) - pull - damping * x(3)});
  };
  const double limit = GENERATE(as<double>{}, unlimited, 15.0);
  Explorer loop(bench_model(bench), Sensors(),
                {.dt = bench.dt,
                 .inputs = {.max_norm = 6},
                 .state_limits = Box::symmetric({unlimited, unlimited, limit, 2 * limit})});
  BenchPlant plant(bench, 1);
  double fastest = 0;
  for (int t = 0; t < 1600; ++t) {
    plant.step(loop.step(plant.read())(0));
    fastest = std::max(fastest, std::abs(plant.x(2)));
    REQUIRE(plant.x.tail(2).cwiseAbs().maxCoeff() * bench.dt < 1);
  }
  CHECK(!loop.fault());
  CHECK(fastest < 1.25 * limit);
}

TEST_CASE("a limit on an angle counts whole turns") {
  Explorer loop(AnyModel(mechanism_model({.joints = 1, .angles = {0}})), Sensors(),
                {.dt = 0.02,
                 .inputs = {.max_norm = 1},
                 .state_limits = Box::symmetric({2, unlimited}),
                 .supervisor = {.enabled = false}});
  int outside = 0;
  for (int t = 0; t <= 200; ++t) {
    loop.step(VectorXd::Constant(1, wrapped(0.1 * t + 0.05)));
    outside += loop.supervisor().outside() ? 1 : 0;
  }
  CHECK(outside == 181);
}

TEST_CASE("a task that fails says why, from what its run showed") {
  const auto reason = [](Bench bench, int steps) {
    bench.steps = steps;
    TaskLoop loop(bench_model(bench), task_options(bench, 1));
    drive_bench(loop, bench, 1);
    return loop.shortfall();
  };
  Bench weak = random_bench("pendulum", 1);
  CHECK(reason(weak, 10).find("do not yet show what the inputs do") != std::string::npos);
  CHECK(reason(weak, 400).empty());
  weak.high = 0.1, weak.low = -0.1, weak.stiction = 0;
  CHECK(reason(weak, 600).starts_with("x1 is "));
}

TEST_CASE("under 1% of a thousand healthy runs are stopped, and none is a false success", "[.long]") {
  constexpr std::size_t runs = 1000, first_seed = 80'000;
  std::vector<BenchRun> all(runs);
  parallel_for(runs, 0, [&](std::size_t k) {
    const std::string &kind = bench_kinds[k % bench_kinds.size()],
                      &mishap = mishaps[k / bench_kinds.size() % mishaps.size()];
    all[k] = run_bench(troubled(kind, mishap, first_seed + k), first_seed + k);
  });
  const auto count = [&](auto test) { return std::ranges::count_if(all, test); };
  const auto stopped = count([](const BenchRun& run) { return bool(run.fault); }),
             false_successes = count([](const BenchRun& run) { return run.claimed && !run.held; });
  for (std::size_t k = 0; k < runs; ++k) {
    if (all[k].fault || (all[k].claimed && !all[k].held))
      std::printf("run %zu, %s: %s\n", k, bench_kinds[k % bench_kinds.size()].c_str(),
                  describe(all[k].fault).c_str());
  }
  std::printf("%td stopped; of 875 with a target %td held, %td false successes; %td passed a limit by 10%%\n",
              stopped, count([](const BenchRun& run) { return run.claimed && run.held; }), false_successes,
              count([](const BenchRun& run) { return run.usage > 1.1; }));
  CHECK((stopped < 10 && false_successes == 0));
}

}  // namespace faults_test
