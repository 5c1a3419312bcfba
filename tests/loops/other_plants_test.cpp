#include "cases/bench_run.hpp"
#include "cases/hard_tasks.hpp"
#include "cases/surveyed.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"

namespace other_plants_test {
using namespace probedyn;
using Eigen::VectorXd;
using std::numbers::pi;

/// Runs until the target has been held for a second. Returns the largest size of the first joint.
template <class L, class Plant>
double reach(L& loop, Plant& plant, double seconds) {
  double largest = 0;
  std::size_t allocations = 0;
  for (double time = 0, held = 0; time < seconds && held < 1; time += plant.sampling().dt) {
    const VectorXd y = plant.read();
    const VectorXd* u = nullptr;
    allocations += testing::allocations_in([&] { u = &loop.step(y); });
    plant.step(*u);
    held = loop.reached() ? held + plant.sampling().dt : 0;
    largest = std::max(largest, std::abs(plant.state(0)));
  }
  CAPTURE(loop.shortfall());
  CHECK(allocations == 0);
  REQUIRE(loop.reached());
  for (Index s = 0; s < loop.target().size(); ++s)
    CHECK(std::abs(wrapped(plant.state(s) - loop.target()(s))) < 0.25);
  return largest;
}

TEST_CASE("two poles on a cart are raised, and then moved along the rail") {
  auto loop = examples::loop_for(TwoPoles(), 1);
  SampledPlant<TwoPoles> plant;
  CHECK(reach(loop, plant, 45) < examples::two_poles_rail);
  REQUIRE(loop.set_target(Eigen::Vector3d(-0.6, pi, 0)) == Status::ok);
  const Index attempts = loop.attempts();
  reach(loop, plant, 10);
  CHECK(loop.attempts() == attempts);
}

TEST_CASE("an acrobot and a pendubot are raised, with dry friction and without") {
  const DoublePendulum built{.driven = GENERATE(0, 1), .dry_friction = GENERATE(0.0, 0.04)};
  CAPTURE(built.driven, built.dry_friction);
  auto loop = examples::loop_for(built, 1);
  SampledPlant plant(built);
  reach(loop, plant, 60);
}

TEST_CASE("a pole is raised through a dead zone, and by commands of speed and of position") {
  const std::string drive = GENERATE("dead zone", "speed", "position");
  const std::uint64_t seed = GENERATE(1, 2);
  CAPTURE(drive, seed);
  examples::Bench bench = examples::random_bench("cartpole", seed);
  bench.onset = 0;
  if (drive == "dead zone") bench.motor = [](double u, int) { return u - std::clamp(u, -0.6, 0.6); };
  if (drive != "dead zone")
    examples::surveyed::add_servo(bench, drive == "position", drive == "speed" ? 0.005 : 0.025);
  const examples::BenchRun run = examples::run_bench(bench, seed);
  CHECK((run.held && run.claimed && run.usage < 1));
}

TEST_CASE("a brake that was designed inside a dead zone is designed again as soon as it acts") {
  const std::uint64_t seed = GENERATE(700'077, 700'293);
  examples::Bench bench = examples::surveyed_task(seed);
  bench.steps = 300;
  CHECK(examples::run_bench(bench, seed).usage < 1.1);
}

/// A ball under a magnet, which falls in a twentieth of a second. The state is the gap and its speed.
struct Levitation {
  using State = Eigen::Vector2d;
  using Input = Vector<double, 1>;

  static State start() { return {0.0101, 0}; }
  static State drift(const State& x, const Input& u) {
    return {x(1), 9.81 * (1 - std::pow(0.01 * u(0) / x(0), 2))};
  }
};

/// The joints are the beam, which the input turns, and the ball.
struct BallOnBeam {
  using State = Eigen::Vector4d;
  using Input = Vector<double, 1>;

  static State start() { return {0, 0.02, 0, 0}; }
  static State drift(const State& x, const Input& u) {
    const double inertia = 0.02 + 0.1 * x(1) * x(1);
    return {x(2), x(3),
            (u(0) - 0.02 * x(2) - 0.2 * x(1) * x(2) * x(3) - 0.981 * x(1) * std::cos(x(0))) / inertia,
            (x(1) * x(2) * x(2) - 9.81 * std::sin(x(0))) / 1.4};
  }
};

TEST_CASE("a stabiliser keeps a levitating ball while it is learned") {
  constexpr double dt = 0.002;
  TaskLoop loop(AnyModel(mechanism_model({.joints = 1})),
                {.dt = dt, .inputs = {.box = {{0}, {2}}}, .target = {0.01}, .limits = {{0.005}, {0.015}}});
  const OperatingPoint point{VectorXd::Constant(1, 0.01), VectorXd::Ones(1)};
  CHECK(loop.set_stabiliser(*pd_law(Eigen::MatrixXd::Zero(1, 2), Eigen::MatrixXd::Zero(1, 2),
                                    {VectorXd::Zero(2), point.u}, dt))
            .status == Status::wrong_size);
  REQUIRE(loop.set_stabiliser(*pd_law(Vector<double, 1>(-250), Vector<double, 1>(-4), point, dt)));
  SampledPlant plant(Levitation(), {.dt = dt, .resolution = 2e-6});
  CHECK(reach(loop, plant, 5) < 0.015);
  CHECK(plant.state(0) == Approx(0.01).margin(5e-4));
}

TEST_CASE("a stabiliser keeps a ball on a beam while it is learned") {
  constexpr double dt = 0.01;
  TaskLoop loop(
      AnyModel(mechanism_model({.joints = 2, .angles = {0}, .actuated = {0}})),
      {.dt = dt, .inputs = {.max_norm = 1}, .target = {0, 0.15}, .limits = Box::symmetric({0.4, 0.4})});
  REQUIRE(loop.set_stabiliser(*pd_law(Eigen::RowVector2d(3, -2.7), Eigen::RowVector2d(0.4, -1.3),
                                      {VectorXd::Zero(2), VectorXd::Zero(1)}, dt)));
  SampledPlant plant(BallOnBeam(), {.dt = dt, .resolution = 1e-4});
  CHECK(reach(loop, plant, 20) < 0.4);
  CHECK(plant.state(1) == Approx(0.15).margin(0.04));
}

}  // namespace other_plants_test
