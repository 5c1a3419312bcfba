#include "probedyn/loops/regulator.hpp"

#include <chrono>

#include "cases/regulation.hpp"
#include "probedyn/loops/background_planner.hpp"
#include "support/loop_contract.hpp"
#include "support/second_order.hpp"

namespace regulator_test {
using namespace probedyn;
using Eigen::VectorXd;
using Task = examples::RegulationTask<testing::SecondOrder>;

const auto unwatched = [](int, const VectorXd&, VectorXd&) {};

/// v' = −0.2 v + 2 u, with the position limited to 1.
Task cart(int steps, int delay = 0) {
  return {"cart",
          {.inputs = {.max_norm = 1},
           .limits = Box::symmetric({1, unlimited}),
           .set_point = {0, anywhere},
           .steps = steps},
          0.1,
          0.02,
          2000,
          {0, 0, 0.2, 2},
          {.dt = 0.05, .measured = {0, 1}, .noise = 0.003, .delay = delay}};
}

/// Gymnasium's pendulum, with the angle counted from the top.
Task upright_pendulum() {
  return {"pendulum",
          {.inputs = {.max_norm = 2}, .set_point = {0, anywhere}, .steps = 400},
          0.1,
          0.02,
          600,
          {0, 0, 0, 3, -15},
          {.dt = 0.05, .measured = {0, 1}, .noise = 0.002},
          Eigen::Vector2d(0.02, 0)};
}

template <class P>
bool ends_with_a_controller_that_holds(const examples::RegulationTask<P>& task, std::uint64_t seed) {
  Regulator loop = task.regulator(seed);
  auto plant = task.plant(seed);
  const InputSet<double> inputs(task.options.inputs, loop.inputs());
  bool allowed = true;
  task.drive(loop, plant, static_cast<int>(task.options.steps.value_or(0)),
             [&](int, const VectorXd& u, VectorXd&) {
               VectorXd projected = u;
               inputs.project(projected);
               allowed = allowed && projected == u;
             });
  CHECK(allowed);
  const Outcome outcome = loop.conclude();
  const auto& controller = loop.policy().controller;
  CAPTURE(task.name, seed, outcome.message);
  if (!outcome || !controller) return false;
  const bool holds = task.test(controller->law).holds;
  CHECK(holds);  // a success is never reported for a controller that fails
  return holds;
}

/// x⁺ = a x + 0.1 u + noise. Returns the farthest that x went.
template <class Visit>
double run_scalar(Regulator& loop, double a, int steps, std::uint64_t seed, Visit visit) {
  Random noise(seed, 9);
  VectorXd x = VectorXd::Zero(1), y = x, u;
  double farthest = 0;
  for (int t = 0; t < steps; ++t) {
    if (loop.plan_due()) static_cast<void>(loop.replan());
    static_cast<void>(loop.propose(y, u));
    x(0) = a * x(0) + 0.1 * u(0) + 0.01 * noise.normal();
    VectorXd next = x;
    visit(t, x, next);
    static_cast<void>(loop.observe(y, u, next));
    y = next;
    farthest = std::max(farthest, std::abs(x(0)));
  }
  return farthest;
}

void check_wild_readings(std::uint64_t seeds) {
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    Regulator loop(Recording(1, 1), {.inputs = {.max_norm = 1}, .steps = 1000, .seed = seed});
    double afterwards = 0;
    run_scalar(loop, 1.05, 1000, seed, [&](int t, VectorXd& x, VectorXd& next) {
      if (t == 700) next(0) = 20;
      if (t >= 700) afterwards = std::max(afterwards, std::abs(x(0)));
    });
    CAPTURE(seed);
    CHECK(afterwards < 0.3);
    CHECK(loop.conclude().message.empty());
    CHECK(loop.covered().upper[0] < 2);
  }
}

void check_carts(std::uint64_t seeds) {
  std::uint64_t answers = 0;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    answers += ends_with_a_controller_that_holds(cart(150), seed) ? 1 : 0;
    const Task late = cart(400, 3);
    Regulator loop = late.regulator(seed);
    auto plant = late.plant(seed);
    double farthest = 0;
    late.drive(loop, plant, 400, [&](int, const VectorXd&, VectorXd&) {
      farthest = std::max(farthest, std::abs(plant.state(0)));
    });
    CAPTURE(seed);
    CHECK(farthest < 1.1);
  }
  CHECK(5 * answers >= 4 * seeds);
}

TEST_CASE("the regulator keeps the loop contract") {
  testing::check_loop_contract(2, [](const InputLimits& limits, bool sound) {
    return Regulator(
        Recording(2, 1),
        {.inputs = limits, .limits = Box::symmetric({1, 1}), .set_point = {sound ? 0.0 : 2.0, anywhere}});
  });
}

TEST_CASE("bad regulator options are named") {
  const auto status = [](RegulatorOptions options, Index readings = 2) {
    options.inputs.max_norm = 1;
    return Regulator(Recording(readings, 1), options).check().status;
  };
  CHECK(status({}) == Status::ok);
  CHECK(status({}, 0) == Status::wrong_size);
  CHECK(status({}, 64) == Status::too_large);
  CHECK(status({.inputs = {.hold = 2}}) == Status::invalid_option);
  CHECK(status({.set_point = {0}}) == Status::wrong_size);
  CHECK(status({.radius = {1, 1}}) == Status::invalid_option);
  CHECK(status({.angles = {2}}) == Status::invalid_option);
  CHECK(status({.lags = 30}) == Status::too_large);
  CHECK(status({.epoch = 0}) == Status::invalid_option);
  CHECK(status({.memory = 10}) == Status::too_large);
  CHECK(status({.dither = 0}) == Status::invalid_option);
}

TEST_CASE("from nothing, the regulator holds a heater, tanks and a servo under a load") {
  CHECK(ends_with_a_controller_that_holds(examples::heater_task(), 1));
  CHECK(ends_with_a_controller_that_holds(examples::tanks_task(), 1));
  CHECK(ends_with_a_controller_that_holds(examples::servo_task(), 1));
}

TEST_CASE("the regulator catches an upright pendulum, and takes a Furuta pendulum over from its PD law") {
  CHECK(ends_with_a_controller_that_holds(upright_pendulum(), 1));
  CHECK(ends_with_a_controller_that_holds(examples::upright_task(), 1));
}

TEST_CASE("a slow wander that the model foresees counts as held, and a held plant has not run away") {
  // With friction and coarse encoders, the arm stays to one side for several of the probation's windows.
  for (const std::uint64_t seed : {1'600'036, 1'600'037, 1'600'039, 1'800'010})
    CHECK(ends_with_a_controller_that_holds(examples::upright_task(), seed));
}

TEST_CASE("the regulator waits for an unstable plant to calm down before it takes over") {
  const auto task = examples::upright_task();
  const std::uint64_t seed = 108;  // the first plan comes while the dither has the arm far out
  Regulator loop = task.regulator(seed);
  auto plant = task.plant(seed);
  double tilt = 0, farthest_start = 0;
  int waited = 0;
  Source last = Source::designer;
  task.drive(loop, plant, 1100, [&](int, const VectorXd&, const VectorXd& next) {
    tilt = std::max(tilt, std::abs(wrapped(next(1) - std::numbers::pi)));
    if (loop.policy_epoch() >= 0 && loop.source() == Source::designer) ++waited;
    if (std::exchange(last, loop.source()) != Source::policy && last == Source::policy)
      farthest_start = std::max(farthest_start, std::abs(next(0)));
  });
  CHECK(waited > 10);
  CHECK(last == Source::policy);
  CHECK(farthest_start < 0.2);
  CHECK(tilt < 0.3);
  CHECK(loop.setbacks() == 0);
}

TEST_CASE("a wild reading neither shakes the plant nor spoils the controller") { check_wild_readings(4); }
TEST_CASE("a cart gets no controller that fails, and a late one keeps its limit") { check_carts(4); }
TEST_CASE("wild readings and carts, over 50 seeds", "[.long]") {
  check_wild_readings(50);
  check_carts(50);
}

TEST_CASE("a controller that does worse than its model predicts gives way to the last that worked") {
  Task task = cart(2000);
  task.options.epoch = 1000;
  Regulator loop = task.regulator(1);
  auto plant = task.plant(1);
  task.drive(loop, plant, 350, unwatched);
  REQUIRE((loop.policy_epoch() >= 0 && !loop.on_probation()));
  const Index good = loop.policy_epoch();

  // A plan from a log whose input has the wrong sign.
  RegulatorSnapshot misled = loop.snapshot();
  misled.data = Recording(2, 1);
  misled.running = {};
  for (Index k = 0; k < loop.data().size(); ++k) {
    if (loop.data().starts_segment(k)) misled.data.end_segment();
    REQUIRE(misled.data.add(loop.data()[k].head(2), -loop.data()[k].tail(1)) == Status::ok);
  }
  REQUIRE(loop.adopt(plan_epoch(misled)) == Status::ok);
  CHECK(loop.on_probation());
  Index back_to = -1;
  task.drive(loop, plant, 200, [&](int, const VectorXd&, VectorXd&) {
    if (loop.setbacks() == 1 && back_to < 0) back_to = loop.policy_epoch();
  });
  CHECK(loop.setbacks() == 1);
  CHECK(back_to == good);
  CHECK(loop.kept_limits());
  CHECK(task.error(plant) < 0.02);
}

TEST_CASE("a load costs the regulator nothing, and a new set point beyond the data is reached") {
  Task task = cart(1200);
  task.options.limits = {};
  task.truth.spring = 4;
  Regulator loop = task.regulator(2);
  auto plant = task.plant(2);
  task.drive(loop, plant, 400, unwatched);
  VectorXd y = plant.read(), u;
  REQUIRE(loop.set_point(Eigen::Vector2d(0.3, anywhere)) == Status::ok);
  for (int t = 0; t < 800; ++t) {
    if (loop.plan_due()) static_cast<void>(loop.replan());
    static_cast<void>(loop.propose(y, u));
    const VectorXd next = plant.step(u.array() + (t > 300 ? 0.2 : 0));
    static_cast<void>(loop.observe(std::exchange(y, next), u, next));
  }
  CHECK(plant.state(0) == Approx(0.3).margin(0.01));
  CHECK(loop.setbacks() == 0);
  CHECK(loop.conclude().message.empty());
}

TEST_CASE("when the plant changes, the claim is withdrawn, and the loop stops or learns the new plant") {
  int learned = 0;
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    CAPTURE(seed);
    Task task = cart(3000);
    task.truth.spring = 4;
    task.truth.damping = 2;
    Regulator loop = task.regulator(seed);
    auto plant = task.plant(seed);
    task.drive(loop, plant, 400, unwatched);
    REQUIRE(loop.policy().controller);
    plant.plant().gain = task.truth.gain = -2;
    bool withdrawn = false;
    task.drive(loop, plant, 1600,
               [&](int, const VectorXd&, VectorXd&) { withdrawn = withdrawn || !loop.policy().controller; });
    CHECK(withdrawn);
    const auto& controller = loop.policy().controller;
    CHECK((controller ? task.test(controller->law).holds : loop.fault().status == Status::plant_changed));
    learned += controller ? 1 : 0;
  }
  CHECK(learned > 0);
}

TEST_CASE("a run that ran away or broke its limits does not end in success") {
  Regulator lost(Recording(1, 1), {.inputs = {.max_norm = 1}, .steps = 260});
  // Beyond 2, no input brings this plant back.
  run_scalar(lost, 1.05, 260, 0,
             [](int t, VectorXd& x, VectorXd& next) { next(0) = x(0) += t == 200 ? 3 : 0; });
  CHECK(!lost.conclude());
  CHECK(!lost.policy().controller);

  Regulator pushed(Recording(1, 1),
                   {.inputs = {.max_norm = 1}, .limits = Box::symmetric({0.5}), .steps = 400});
  run_scalar(pushed, 0.95, 400, 0,
             [](int t, VectorXd& x, VectorXd& next) { next(0) = x(0) += t == 200 ? 1.5 : 0; });
  CHECK(pushed.conclude().status == Status::check_failed);
}

TEST_CASE("dither is designed where the data are poor, and stops once it no longer pays") {
  auto task = examples::timid_heater_task();
  const auto run = [&](EpochStrategy strategy, std::uint64_t seed, bool& dithered) {
    task.options.strategy = strategy;
    Regulator loop = task.regulator(seed);
    auto plant = task.plant(seed);
    task.drive(loop, plant, 500, [&](int, const VectorXd&, VectorXd&) {
      dithered = dithered || (loop.policy_epoch() >= 0 && !loop.dither().root.isZero(0));
    });
    CHECK(loop.dither().root.isZero(0));
    const auto& controller = loop.policy().controller;
    return controller && controller->margins ? controller->margins->bandwidth : 0;
  };
  bool dithered = false;
  for (std::uint64_t seed = 1; seed <= 6 && !dithered; ++seed) {
    const double designed = run(EpochStrategy::rrl, seed, dithered);
    bool also = false;
    if (dithered) CHECK(designed > run(EpochStrategy::nom, seed, also));
    CHECK(!also);
  }
  CHECK(dithered);
}

TEST_CASE("the plain gain is run as it is certified, from a log that the regulator is given") {
  Regulator first(Recording(1, 1), {.inputs = {.max_norm = 1}, .initial = 1000});
  run_scalar(first, 0.9, 300, 1, [](int, VectorXd&, VectorXd&) {});
  Regulator loop(first.data(),
                 {.inputs = {.max_norm = 1}, .lags = 1, .plain_gain = true, .strategy = EpochStrategy::nom});
  REQUIRE(loop.plan_due());
  REQUIRE(loop.replan().message.empty());
  const LaggedCertificate proof = loop.policy().certificate.value_or(LaggedCertificate());
  const VectorXd x = VectorXd::Constant(1, 0.1);
  VectorXd u;
  REQUIRE((proof.point.x.size() == 1 && loop.propose(x, u) == Status::ok));
  CHECK(u(0) == Approx(proof.point.u(0) + proof.certified.policy.K(0, 0) * (0.1 - proof.point.x(0))));
}

TEST_CASE("the regulator's memory is bounded, and it plans on another thread") {
  Regulator loop(Recording(1, 1), {.inputs = {.max_norm = 1}, .memory = 400});
  BackgroundPlanner<Regulator> planner;
  Random noise(1);
  VectorXd x = VectorXd::Zero(1), u;
  for (int t = 0; t < 1500; ++t) {
    planner.poll(loop, std::chrono::milliseconds(t % 10 == 0 ? 60'000 : 0));
    REQUIRE(loop.propose(x, u) == Status::ok);
    const VectorXd next = 0.95 * x + 0.1 * u + 0.01 * noise.normal(1, 1);
    static_cast<void>(loop.observe(std::exchange(x, next), u, next));
  }
  CHECK(loop.data().size() <= 400);
  CHECK(loop.policy().controller);
}

TEST_CASE("a regulator resumes bit for bit, and no altered size in its checkpoint is trusted") {
  Task task = cart(400);
  task.options.memory = 200;
  task.options.initial = 60;
  Regulator loop = task.regulator(1), resumed = loop;
  auto plant = task.plant(1);
  task.drive(loop, plant, 200, unwatched);
  REQUIRE(loop.policy_epoch() >= 0);
  const std::string bytes = detail::to_bytes(loop);
  int refused = 0;
  for (std::size_t at = 0; at + 8 <= bytes.size(); ++at) {
    std::int64_t word = 0;
    std::memcpy(&word, bytes.data() + at, sizeof word);
    if (word < 1 || word > 255) continue;
    std::string altered = bytes;
    altered[at] = static_cast<char>(word + 1);
    Regulator damaged = resumed;
    if (!detail::from_bytes(altered, checkpoint_version, damaged, "")) {
      ++refused;
      continue;
    }
    VectorXd u;
    static_cast<void>(damaged.propose(Eigen::Vector2d::Zero(), u));
    damaged.reject();
    static_cast<void>(damaged.observe(Eigen::Vector2d::Zero(), u, Eigen::Vector2d::Zero()));
    REQUIRE(std::abs(u(0)) <= 1);
  }
  CHECK(refused > 100);

  REQUIRE(detail::from_bytes(bytes, checkpoint_version, resumed, "").message.empty());
  auto same = plant;
  task.drive(loop, plant, 200, unwatched);
  task.drive(resumed, same, 200, unwatched);
  CHECK(same.state == plant.state);
}

}  // namespace regulator_test
