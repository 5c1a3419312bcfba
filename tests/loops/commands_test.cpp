#include "probedyn/io/learned_dynamics.hpp"
#include "probedyn/loops/checked_task.hpp"
#include "probedyn/plants/mechanisms.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"
#include "support/second_order.hpp"

namespace commands_test {
using namespace probedyn;
using Eigen::VectorXd;
using std::numbers::pi;
using Options = TaskOptions<AnyModel>;
using Plant = SampledPlant<testing::SecondOrder>;

constexpr double dt = 0.05;
const AnyModel hinge(mechanism_model({.joints = 1, .angles = {0}})), rail(mechanism_model({.joints = 1}));

VectorXd at(double value) { return VectorXd::Constant(1, value); }

Plant pendulum(double gain = 3) {
  return {{0, 0, 0.1, gain, 15}, {.dt = dt, .angles = {0}, .resolution = encoder_step}};
}
Options raising() {
  return {.dt = dt, .inputs = {.max_norm = 2}, .target = {pi}, .learner = {.refit_effort = 150}};
}

Plant slide(double damping = 2, double gain = 3) {
  return {{0, 0, damping, gain}, {.dt = dt, .resolution = 2e-4}};
}
Options sliding() {
  return {.dt = dt,
          .inputs = {.max_norm = 1},
          .target = {0.3},
          .limits = Box::symmetric({1}),
          .learner = {.refit_effort = 150}};
}

/// Returns the largest of `error(t)` after each step. The sensor's zero is off by `zero`.
template <class L, class Error>
double run(L& loop, Plant& plant, int steps, Error error, double zero = 0) {
  double worst = 0;
  for (int t = 1; t <= steps; ++t) {
    if constexpr (requires { loop.plan_due(); }) {
      if (loop.plan_due()) static_cast<void>(loop.replan());
    }
    plant.step(loop.step(at(plant.read()(0) + zero)));
    worst = std::max(worst, std::abs(error(t)));
  }
  return worst;
}

template <class L>
void run(L& loop, Plant& plant, int steps) {
  run(loop, plant, steps, [](int) { return 0.0; });
}

TEST_CASE("a new target is reached with no new exploration, and a bad one leaves the old") {
  TaskLoop loop(rail, sliding());
  Plant plant = slide();
  run(loop, plant, 200);
  REQUIRE(loop.reached());
  CHECK(loop.set_target(at(1.5)) == Status::invalid_limits);
  CHECK(loop.set_target(at(anywhere)) == Status::invalid_option);
  CHECK(loop.set_target(VectorXd::Zero(2)) == Status::wrong_size);
  CHECK((loop.reached() && loop.target()(0) == 0.3));

  const VectorXd next = at(-0.4);
  CHECK(testing::allocations_in([&] { static_cast<void>(loop.set_target(next)); }) == 0);
  CHECK(!loop.reached());
  CHECK(run(loop, plant, 80, [&](int) { return loop.stage() == Stage::exploring ? 1.0 : 0; }) == 0);
  CHECK(loop.reached());
  CHECK(plant.state(0) == Approx(-0.4).margin(0.02));
}

TEST_CASE("a target that is given again at every sample is reached, and gets its checked controller") {
  CheckedTask loop(rail, sliding());
  Plant plant = slide();
  CHECK(run(loop, plant, 900, [&](int) { return loop.set_target(at(0.3)) == Status::ok ? 0.0 : 1; }) == 0);
  CHECK((loop.reached() && loop.regulated()));
}

TEST_CASE("between targets the checked controller takes over again") {
  CheckedTask loop(rail, sliding());
  Plant plant = slide();
  run(loop, plant, 900);
  REQUIRE(loop.regulated());
  REQUIRE(loop.set_target(at(-0.3)) == Status::ok);
  run(loop, plant, 900);
  CHECK(loop.regulated());
  CHECK(plant.state(0) == Approx(-0.3).margin(0.01));
}

TEST_CASE("a path is followed with preview, and one that leaves the limits is refused") {
  TaskLoop loop(rail, sliding());
  Plant plant = slide();
  run(loop, plant, 200);
  const auto wanted = [](int t) { return 0.3 * std::cos(1.5 * dt * t); };
  Reference path{.points = Eigen::MatrixXd(1, 300)};
  for (int t = 0; t < 300; ++t) path.times.push_back(dt * t), path.points(t) = wanted(t);
  CHECK(loop.follow({path.times, 4 * path.points}).status == Status::invalid_limits);
  REQUIRE(loop.follow(path));
  // One sample's lag would be 0.022.
  CHECK(run(loop, plant, 200, [&](int t) { return plant.state(0) - wanted(t); }) < 0.015);
}

TEST_CASE("a stored model goes straight to work, and one that no longer fits is learned again") {
  TaskLoop first(hinge, raising());
  Plant plant = pendulum();
  run(first, plant, 20);
  CHECK(first.stage() == Stage::exploring);
  run(first, plant, 180);
  REQUIRE(first.reached());
  const StoredModel stored =
      *stored_model(*dynamics_from_json(dynamics_to_json(*dynamics_file(first.learner()))), dt);
  Options options = raising();
  options.sensors = stored.sensors, options.learner.known = stored.known;

  TaskLoop again(stored.model, options);
  plant = pendulum();
  run(again, plant, 20);
  CHECK(again.stage() == Stage::moving);
  run(again, plant, 180);
  CHECK(again.reached());

  TaskLoop misled(stored.model, options);
  plant = pendulum(-3);
  run(misled, plant, 400);
  CHECK(misled.reached());
  CHECK(std::abs(wrapped(plant.state(0) - pi)) < 0.05);
}

TEST_CASE("a plant that starts at an unstable target is caught while it is learned") {
  Options options = raising();
  options.dt = 0.02;
  TaskLoop loop(hinge, options);
  Plant plant({0, 0, 0.1, 8, 6}, {.dt = 0.02, .angles = {0}, .resolution = encoder_step / 4});
  plant.state(0) = pi + 0.01;
  CHECK(run(loop, plant, 400, [&](int) { return plant.state(0) - pi; }) < 1);
  CHECK(loop.reached());
}

TEST_CASE("a drive that takes speed commands, with a lag far shorter than a sample, is held") {
  Options options = sliding();
  options.learner = {};
  TaskLoop loop(rail, options);
  Plant plant({0, 0, 400, 200}, {.dt = dt, .resolution = 2e-4, .substeps = 40});
  run(loop, plant, 300);
  CHECK(loop.reached());
  CHECK(plant.state(0) == Approx(0.3).margin(0.02));
}

TEST_CASE("a sensor whose zero is off is held at the equilibrium beside the target") {
  // The pole on the cart can rest only upright.
  TaskLoop loop(AnyModel(mechanism_model({.joints = 2, .angles = {1}, .actuated = {0}})),
                {.dt = 0.02,
                 .inputs = {.max_norm = 10},
                 .target = {0, pi},
                 .limits = Box::symmetric({1, unlimited}),
                 .learner = {.refit_effort = 150}});
  SampledPlant plant(PilcoCartpole{}, {.dt = 0.02, .angles = {1}, .resolution = 4e-4});
  for (int t = 0; t < 700; ++t) plant.step(loop.step((plant.read() + Eigen::Vector2d(0, 0.06)).eval()));
  CHECK(loop.reached());
  CHECK(loop.offset(1) == Approx(0.06).margin(0.01));
  CHECK(std::abs(plant.state(0)) < 0.1);
}

TEST_CASE("a pole that has been raised is not let fall by a plan that would come back later") {
  const std::uint64_t seed = GENERATE(7, 10, 13);
  TaskLoop loop(AnyModel(mechanism_model({.joints = 2, .angles = {1}, .actuated = {0}})),
                {.dt = 0.02,
                 .inputs = {.max_norm = 10},
                 .target = {0, pi},
                 .limits = Box::symmetric({0.8, unlimited}),
                 .seed = seed});
  SampledPlant plant(PilcoCartpole{.cart_mass = 0.8, .pole_mass = 0.2, .pole_length = 0.6},
                     {.dt = 0.02, .angles = {1}, .resolution = 0.001, .delay = 2});
  bool held = false;
  for (int t = 0; t < 450; ++t) {
    plant.step(loop.step(plant.read()));
    held = held || loop.reached();
    REQUIRE((!held || std::cos(plant.state(1)) < -0.9));
  }
  CHECK(loop.reached());
}

TEST_CASE("a manoeuvre leads from rest to the target within the inputs' reach") {
  TaskLoop loop(hinge, raising());
  CHECK(loop.manoeuvre().status() == Status::insufficient_data);
  Plant plant = pendulum();
  run(loop, plant, 200);
  const auto found = loop.manoeuvre();
  REQUIRE(found);
  CHECK(found->path.x.front().norm() < 0.05);
  CHECK(std::abs(wrapped(found->path.x.back()(0) - pi)) < 0.05);
  for (const VectorXd& u : found->path.u) CHECK(std::abs(u(0)) <= 2);
}

}  // namespace commands_test
