#include <functional>
#include <numbers>

#include "probedyn/io/urdf.hpp"
#include "probedyn/loops/arm_loop.hpp"
#include "rigid/arms.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"

namespace arm_commands_test {
using namespace probedyn;
using Eigen::MatrixXd;
using Eigen::Vector2d;
using Eigen::VectorXd;
using testing::ArmPlant;

constexpr double dt = ArmPlant::dt, speed_limit = 2;
const Robot drawing = parse_urdf(testing::arm_urdf)->robot();
const Vector2d stops(1.5, 2), corner = 0.97 * stops;

/// An arm that has been learned, and stands at -corner.
struct Trial {
  ArmLoop loop;
  ArmPlant plant{RigidDynamics(testing::as_built(drawing))};
  double outmost = 0, fastest = 0;  // over their limits
  double chatter = 0;               // the RMS change of the inputs in the last run
  std::size_t allocations = 0;

  explicit Trial(double shoulder_torque = 60)
      : loop(drawing, {.dt = dt,
                       .inputs = {.box = Box::symmetric({shoulder_torque, 30})},
                       .target = {-corner(0), -corner(1)}}) {
    run(10);
    REQUIRE(loop.reached());
  }

  void run(double seconds, const std::function<void(double)>& before = [](double) {}) {
    VectorXd u = Vector2d::Zero(), last = u;
    double squares = 0;
    for (int t = 0; t * dt < seconds && !loop.fault(); ++t, last = u) {
      before(t * dt);
      const VectorXd y = plant.read();
      allocations += testing::allocations_in([&] { u = loop.step(y); });
      plant.step(u);
      squares += t > 0 ? (u - last).squaredNorm() : 0;
      outmost = std::max(outmost, plant.q.cwiseAbs().cwiseQuotient(stops).maxCoeff());
      fastest = std::max(fastest, plant.v.cwiseAbs().maxCoeff() / speed_limit);
    }
    chatter = std::sqrt(squares * dt / seconds);
  }

  void check_ends_at(const Vector2d& point) const {
    CAPTURE(loop.shortfall(), outmost, fastest);
    CHECK((loop.reached() && (plant.q - point).norm() < 0.01));
    CHECK((outmost < 1 && fastest < 1.05 && allocations == 0));
  }
};

Reference sampled(double seconds, const std::function<Vector2d(double)>& point) {
  Reference path{.points = MatrixXd(2, std::lround(seconds / 0.01))};
  for (Index k = 0; k < path.points.cols(); ++k)
    path.points.col(k) = point(path.times.emplace_back(0.01 * static_cast<double>(k)));
  return path;
}

Vector2d swing(double time) { return -std::cos(0.8 * time) * corner; }

TEST_CASE("an arm keeps its limits on paths that its motors could not follow") {
  Trial trial(GENERATE(60, 25));
  Reference path;
  SECTION("sharp corners beside the limits") {
    path = {{0, 2.2, 4.4, 6.6}, corner * Eigen::RowVector4d(-1, 1, -1, 1)};
  }
  SECTION("an end at full speed") {
    path = sampled(4.2, [](double t) { return Vector2d((2 * t * t / (4.2 * 4.2) - 1) * corner); });
  }
  SECTION("a start at full speed, far from the arm") {
    path = sampled(6, [](double t) { return swing(t + 2); });
  }
  REQUIRE(trial.loop.follow(path));
  trial.run(12);
  trial.check_ends_at(path.points.rightCols<1>());
}

TEST_CASE("an arm that is called back from a fast path brakes before its limits") {
  Trial trial;
  REQUIRE(trial.loop.follow({{0, 2.4}, corner * Eigen::RowVector2d(-1, 1)}));
  trial.run(GENERATE(1.2, 1.8, 2.2));
  REQUIRE(trial.loop.set_target(Vector2d(-corner)) == Status::ok);
  trial.run(7);
  trial.check_ends_at(-corner);
}

TEST_CASE("an arm takes a target at every sample, the same one or a moving one") {
  Trial trial;
  const bool moving = GENERATE(false, true);
  trial.run(8, [&](double t) {
    REQUIRE(trial.loop.set_target(swing(moving ? std::min(t, 3.0) : 3)) == Status::ok);
  });
  trial.check_ends_at(swing(3));
}

TEST_CASE("a path that was recorded to three decimals is followed quietly") {
  Trial trial;
  REQUIRE(trial.loop.follow(
      sampled(7, [](double t) { return Vector2d((1000 * swing(t)).array().round() / 1000); })));
  trial.run(6);
  CHECK(trial.chatter < 1);
  CHECK((trial.plant.q - swing(6)).norm() < 0.002);
}

TEST_CASE("an arm stays on its path when samples are marked as dropped") {
  Trial trial;
  auto& [loop, plant, outmost, fastest, chatter, allocations] = trial;
  const int lost = GENERATE(1, 8);
  REQUIRE(loop.follow(sampled(7, swing)));
  trial.run(0.5);
  double worst = 0;
  Mark mark = Mark::clean;
  for (int t = 250; t < 1700; ++t) {
    const VectorXd& u = loop.step(plant.read(), mark);
    worst = std::max(worst, (plant.q - swing(t * dt)).norm());
    mark = t % 100 == 0 ? Mark::dropped : Mark::clean;
    for (int left = mark == Mark::dropped ? lost : 0; left > 0; --left, ++t) plant.step(u);
    plant.step(u);
  }
  CHECK(worst < 0.001);
}

TEST_CASE("an arm whose encoders read from 0 to a whole turn stays inside its limits") {
  ArmLoop loop(drawing, {.dt = dt, .target = {0.5, -0.5}});
  ArmPlant plant{RigidDynamics(testing::as_built(drawing))};
  plant.q << -0.3, -0.2;
  for (int t = 0; t < 3500; ++t)
    plant.step(loop.step(
        VectorXd(plant.read().unaryExpr([](double q) { return q < 0 ? q + 2 * std::numbers::pi : q; }))));
  CHECK((loop.reached() && (plant.q - Vector2d(0.5, -0.5)).norm() < 0.01));
}

}  // namespace arm_commands_test
