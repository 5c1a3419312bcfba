#include "probedyn/loops/task_loop.hpp"

#include "probedyn/io/checkpoint.hpp"
#include "probedyn/loops/checked_task.hpp"
#include "probedyn/models/mechanism.hpp"
#include "probedyn/plants/mechanisms.hpp"
#include "support/loop_contract.hpp"
#include "support/second_order.hpp"

namespace task_loop_test {
using namespace probedyn;
using Eigen::VectorXd;
using std::numbers::pi;
using Options = TaskOptions<MechanismModel<>>;
using Plant = SampledPlant<testing::SecondOrder>;

const auto joint = mechanism_model({.joints = 1, .angles = {0}});

Plant pendulum(double gain = 3, int delay = 0) {
  return {{0, 0, 0.1, gain, 15}, {.dt = 0.05, .angles = {0}, .resolution = encoder_step, .delay = delay}};
}

Options raising() {
  return {.dt = 0.05, .inputs = {.max_norm = 2}, .target = {pi}, .learner = {.refit_effort = 150}};
}

bool upright(const Plant& plant) { return std::abs(wrapped(plant.state(0) - pi)) < 0.05; }

TEMPLATE_TEST_CASE("the task loops keep the loop contract", "", TaskLoop<MechanismModel<>>,
                   CheckedTask<MechanismModel<>>) {
  testing::check_loop_contract(1, [](const InputLimits& limits, bool sound) {
    return TestType(joint, {.dt = 0.05, .inputs = limits, .target = {sound ? 0.1 : unlimited}});
  });
}

TEST_CASE("a pendulum is raised and held whatever its motor's sign and delay, with no allocation") {
  const auto [gain, delay] = GENERATE(std::pair(3.0, 0), std::pair(-3.0, 3));
  TaskLoop loop(joint, raising());
  Plant plant = pendulum(gain, delay);
  VectorXd reading = plant.read(), u(1);
  std::size_t allocations = 0;
  for (int t = 0; t < 200; ++t) {
    allocations += testing::allocations_in([&] { static_cast<void>(loop.propose(reading, u)); });
    REQUIRE(std::abs(u(0)) <= 2);
    const VectorXd next = plant.step(u);
    allocations += testing::allocations_in([&] { static_cast<void>(loop.observe(reading, u, next)); });
    reading = next;
  }
  CHECK(allocations == 0);
  CHECK(upright(plant));
  CHECK(loop.reached());
  CHECK(loop.learner().delay() == delay);
  CHECK(loop.model().drift(Eigen::Vector2d(pi / 2, 0), VectorXd::Ones(1))(1) ==
        Approx(gain - 15).epsilon(0.02));
}

TEST_CASE("NaN and wild readings, the first included, are left out") {
  TaskLoop loop(joint, raising());
  Plant plant = pendulum();
  VectorXd reading = VectorXd::Constant(1, GENERATE(2.5, static_cast<double>(NAN)));
  double worst = 0;
  testing::drive(loop, plant, reading, 200, [&](int t, VectorXd& next) {
    if (t % 37 == 20) next(0) = NAN;
    if (t == 170 || t == 185 || t == 186) next(0) += 1;
    if (t > 160) worst = std::max(worst, std::abs(wrapped(plant.state(0) - pi)));
  });
  CHECK(worst < 0.05);
  CHECK(loop.reached());
  CHECK(std::sqrt(loop.learner().imperfections().sensor(0)) < encoder_step);

  VectorXd u;
  testing::drive(loop, plant, reading, 12, [](int, VectorXd& next) { next(0) = NAN; });
  CHECK(loop.propose(reading, u) == Status::non_finite);
  CHECK(u(0) == 0);
  CHECK(!loop.reached());
}

TEST_CASE("a task loop that is knocked over goes back by itself, and keeps its model through a long hold") {
  Options options = raising();
  options.learner.buffer = 256;
  TaskLoop loop(joint, options);
  Plant plant = pendulum();
  VectorXd reading = plant.read();
  bool left = false;
  testing::drive(loop, plant, reading, 750, [&](int t, VectorXd&) {
    if (t == 600) plant.state(1) = 3;
    left = left || (t > 600 && !loop.reached());
  });
  CHECK(left);
  CHECK(std::sqrt(loop.learner().imperfections().sensor(0)) < encoder_step);
  CHECK(loop.reached_at() > 600);
  CHECK(upright(plant));
}

TEST_CASE("a task loop takes the user's cost") {
  Options options = raising();
  options.cost = [](const VectorXd& x, const VectorXd& u) {
    return 1 + std::cos(x(0)) + 0.01 * x(1) * x(1) + 0.01 * u.squaredNorm();
  };
  TaskLoop loop(joint, options);
  Plant plant = pendulum();
  testing::drive(loop, plant, 160);
  CHECK(upright(plant));
}

TEST_CASE("a task loop says when its inputs do nothing") {
  TaskLoop loop(joint, raising());
  Plant plant({0, 0, 0.1, 0, 15}, {.dt = 0.05, .noise = 0.01});
  VectorXd reading = plant.read(), u;
  testing::drive(loop, plant, reading, 420, [](int, VectorXd&) {});
  CHECK(loop.propose(reading, u) == Status::no_response);
  CHECK(u(0) == 0);
  CHECK(loop.stage() == Stage::exploring);
}

TEST_CASE("a bad task is refused before anything moves") {
  const auto status_with = [](auto change) {
    Options options = raising();
    options.inputs = {.box = {{1}, {2}}, .safe = {1.5}};
    change(options);
    TaskLoop loop(joint, options);
    VectorXd u;
    CHECK(loop.propose(VectorXd::Zero(1), u) == loop.check().status);
    CHECK(u(0) == 1.5);
    return loop.check().status;
  };
  CHECK(status_with([](Options& options) { options.limits = Box::symmetric({2}); }) ==
        Status::invalid_limits);
  CHECK(status_with([](Options& options) { options.limits = Box::symmetric({4, 4}); }) == Status::wrong_size);
  CHECK(status_with([](Options& options) { options.target = {}; }) == Status::wrong_size);
  CHECK(status_with([](Options& options) { options.target = {anywhere}; }) == Status::invalid_option);
  CHECK(status_with([](Options& options) { options.target = {unlimited}; }) == Status::invalid_limits);
  CHECK(status_with([](Options& options) { options.horizon = 0; }) == Status::invalid_option);
  CHECK(status_with([](Options& options) { options.dt = 0; }) == Status::invalid_time_step);
  CHECK(status_with([](Options& options) { options.sensors.delay = -1; }) == Status::invalid_option);
}

TEST_CASE("a saved task loop continues bit for bit") {
  const testing::Scratch scratch;
  Options options = raising();
  options.limits = {{-4}, {5}};
  TaskLoop loop(joint, options);
  Plant plant = pendulum();
  VectorXd reading = plant.read();
  const auto nothing = [](int, VectorXd&) {};
  for (const int steps : {5, 25, 30}) {
    testing::drive(loop, plant, reading, steps, nothing);
    REQUIRE(save(scratch / "loop", loop));
    TaskLoop resumed(joint, options);
    REQUIRE(load(scratch / "loop", resumed).message.empty());
    Plant twin = plant;
    VectorXd twins = reading;
    testing::drive(loop, plant, reading, 15, nothing);
    testing::drive(resumed, twin, twins, 15, nothing);
    CHECK(twin.state == plant.state);
    CHECK(resumed.model().parameters() == loop.model().parameters());
  }
}

}  // namespace task_loop_test
