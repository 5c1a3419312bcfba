#include "probedyn/loops/arm_loop.hpp"

#include <numbers>

#include "probedyn/io/urdf.hpp"
#include "probedyn/rigid/next_trajectory.hpp"
#include "rigid/arms.hpp"
#include "rigid/robots.hpp"
#include "support/catch.hpp"
#include "support/loop_contract.hpp"

namespace arm_loop_test {
using namespace probedyn;
using Eigen::VectorXd;
using testing::ArmPlant;

constexpr double dt = ArmPlant::dt;
const Robot drawing = parse_urdf(testing::arm_urdf)->robot();

VectorXd wanted(double time) {
  return Eigen::Vector2d(0.5 * (1 - std::cos(2 * time)), 0.4 * (std::cos(3 * time) - 1));
}

/// From 5 s on.
Reference path() {
  Reference path{.points = Eigen::MatrixXd(2, 2000)};
  for (int k = 0; k < 2000; ++k) path.times.push_back(5 + 0.01 * k), path.points.col(k) = wanted(0.01 * k);
  return path;
}

TEST_CASE("the arm loop keeps the loop contract") {
  testing::check_loop_contract(1, [](const InputLimits& limits, bool sound) {
    return ArmLoop(parse_urdf(testing::arm_urdf, {"elbow"})->robot(),
                   {.dt = sound ? 0.01 : 0, .inputs = limits});
  });
}

TEST_CASE("an arm is learned inside its limits, follows a path, and learns a new payload on the move") {
  const std::uint64_t seed = GENERATE(range(0, 12));
  const double change = 9 + 0.17 * static_cast<double>(seed);  // s
  ArmLoop loop(drawing, {.dt = dt, .seed = seed});
  REQUIRE(loop.follow(path()));
  ArmPlant plant{RigidDynamics(testing::as_built(drawing))};
  std::size_t allocations = 0;
  int sample = 0;
  const auto error_until = [&](double end) {
    double worst = 0;
    for (; sample * dt < end; ++sample) {
      const VectorXd reading = plant.read();
      const VectorXd* u = nullptr;
      allocations += testing::allocations_in([&] { u = &loop.step(reading); });
      worst = std::max(worst, (plant.q - wanted(sample * dt - 5)).norm());
      plant.step(*u);
      REQUIRE((std::abs(plant.q(0)) < 1.5 && std::abs(plant.q(1)) < 2 && plant.v.cwiseAbs().maxCoeff() < 2));
    }
    return worst;
  };
  error_until(5.5);
  const double before = error_until(change);
  CHECK((before < 0.002 && loop.reached()));
  plant.dynamics =
      RigidDynamics(testing::as_built(drawing, 1.5));  // the tool and its load weigh twice as much
  error_until(change + 2);
  const double after = error_until(change + 5);
  CAPTURE(seed, before, after);
  CHECK(after < 2 * before);
  CHECK((allocations == 0 && !loop.fault()));
}

TEST_CASE("an arm with encoders of 12 bits learns its inertia and keeps its speed limits") {
  const std::uint64_t seed = GENERATE(range(0, 6));
  ArmLoop loop(drawing, {.dt = dt, .seed = seed});
  const Robot truth = testing::as_built(drawing);
  ArmPlant plant{RigidDynamics(truth), 2 * std::numbers::pi / 4096};
  double fastest = 0;
  for (int t = 0; t < 2500; ++t)
    plant.step(loop.step(plant.read())), fastest = std::max(fastest, plant.v.cwiseAbs().maxCoeff());
  Eigen::MatrixXd by_q(2, 2), by_v(2, 2), inertia(2, 2);
  plant.dynamics.torque_slopes(plant.q, plant.v, plant.a, by_q, by_v, inertia);
  CAPTURE(seed, fastest, inertia, loop.learner().inertia());
  CHECK((fastest < 2 && !loop.fault()));
  CHECK(loop.learner().inertia().isApprox(inertia, 0.1));
}

TEST_CASE("a joint keeps its speed limit on a path that starts abruptly, and when it is held back") {
  const double drag = GENERATE(0.0, 6.5);
  ArmLoop loop(drawing, {.dt = dt, .inputs = {.box = Box::symmetric({60, 11})}});
  REQUIRE(loop.follow({{5, 5.02, 5.04, 6.04}, Eigen::MatrixXd{{0, 0, 0, 0}, {0.3, 0.3, 0.3, -1.4}}}));
  ArmPlant plant{RigidDynamics(testing::as_built(drawing))};
  double fastest = 0, behind = 0;
  for (int t = 0; t < 2900; ++t) {
    const double share = std::sin(std::numbers::pi * std::clamp((t - 2600) / 100.0, 0.0, 1.0));
    plant.step(loop.step(plant.read()) + Eigen::Vector2d(0, share * drag));
    fastest = std::max(fastest, -plant.v(1)), behind = std::max(behind, plant.q(1) - loop.target()(1));
  }
  CAPTURE(fastest, behind);
  CHECK((drag > 0 ? behind > 0.02 && fastest < 2.2 : behind < 0.01 && fastest < 2.05));
  CHECK(!loop.fault());
  CHECK(plant.q(1) == Approx(loop.target()(1)).margin(0.01));
}

TEST_CASE("an arm with weak motors takes the time that they need to reach a target") {
  ArmLoop loop(
      drawing,
      {.dt = dt, .inputs = {.box = Box::symmetric({23, 30})}, .speed_limits = {6, 6}, .target = {0.8, 0}});
  ArmPlant plant{RigidDynamics(testing::as_built(drawing))};
  double off = 0;
  for (int t = 0; t < 4500; ++t) {
    if (t == 3000) REQUIRE(loop.set_target(Eigen::Vector2d(-0.8, 0)) == Status::ok);
    const VectorXd& u = loop.step(plant.read());
    if (t >= 3000) off = std::max(off, (plant.q - loop.target()).norm());
    plant.step(u);
  }
  CHECK(off < 0.01);
  CHECK(loop.reached());
}

TEST_CASE("a chain of 16 joints with motors far stronger than it needs keeps its speed limits") {
  Random random(GENERATE(1, 2, 4, 11));
  const Robot chain = testing::random_chain(16, random);
  RigidDynamics dynamics(chain);
  ArmLoop loop(chain, {.dt = dt / 2});
  VectorXd q = VectorXd::Zero(16), v = q, a = q, torques = q;
  double fastest = 0;
  for (int t = 0; t < 2500; ++t) {
    torques = loop.step(q);
    for (Index j = 0; j < 16; ++j) torques(j) *= chain.joints[j].gain;
    dynamics.accelerations(q, v, torques, a);
    v += dt / 2 * a, q += dt / 2 * v;
    fastest = std::max(fastest, v.cwiseAbs().maxCoeff());
  }
  CHECK((fastest < 1.1 && !loop.fault()));
}

TEST_CASE("the gains of an arm's modes are symmetric, and have the poles that were asked for") {
  Random random(GENERATE(range(0, 5)));
  const Eigen::MatrixXd root = random.normal(5, 5), mass = root * root.transpose();
  const VectorXd w = random.normal(5, 1).array().exp(), rows = random.normal(5, 1);
  detail::JointModes modes(5);
  modes.find(rows.asDiagonal() * mass, w);
  Eigen::MatrixXd gain(5, 5);
  for (Index j = 0; j < 5; ++j) {
    VectorXd error = VectorXd::Unit(5, j);
    modes.amplify(w, error);
    gain.col(j) = error;
  }
  CHECK(testing::gap(mass * gain, (mass * gain).transpose()) < 1e-9);
  Eigen::MatrixXd power = gain;
  for (int k = 1; k <= 5; ++k, power *= gain)
    CHECK(std::abs(power.trace() / w.array().pow(k).sum() - 1) < 1e-8);

  // The slowest joint meets the stiffness of its own gain alone.
  Index slowest = 0;
  const double least = w.minCoeff(&slowest);
  CHECK(testing::gap(mass * gain.col(slowest), least * mass.col(slowest)) < 1e-9);
}

TEST_CASE("an arm refuses a path that is too fast or too wide") {
  ArmLoop loop(drawing, {.dt = dt});
  CHECK(loop.follow({{0, 0.1}, Eigen::MatrixXd{{0, 1}, {0, 0}}}).message.find("faster") != std::string::npos);
  CHECK(loop.set_target(Eigen::Vector2d(1.6, 0)) == Status::invalid_limits);
}

TEST_CASE("an arm's log gives its friction and its torques elsewhere, and the next trajectory") {
  const Robot truth = testing::as_built(drawing);
  RigidDynamics dynamics(truth);
  ArmLoop loop(drawing, {.dt = dt});
  ArmPlant plant{dynamics};
  Recording log(2, 2);
  for (int t = 0; t < 4000; ++t) {
    const VectorXd& u = loop.step(plant.read());
    REQUIRE(log.add(plant.read(), u) == Status::ok);
    plant.step(u);
  }
  const JointMotion motion = *joint_motion(drawing, log, {.dt = dt});
  const Result<RobotFit> fit = fit_robot(drawing, motion, {.gains_known = true});
  REQUIRE(fit);
  for (const RobotFit::Drive& drive : fit->drives) {
    CHECK(drive.viscous.value == Approx(0.8).margin(0.1));
    CHECK(drive.dry.value == Approx(0.5).margin(0.1));
  }
  const Eigen::Vector2d q(1.2, -1.7), v(1, -1), a(4, 6);
  VectorXd found(2), needed(2);
  RigidDynamics(fit->robot).torques(q, v, a, found);
  dynamics.torques(q, v, a, needed);
  CHECK((found - needed).norm() < 0.02 * needed.norm());

  const Result<JointTrajectory> next = next_trajectory(*fit, motion, {.effort = 0.05});
  REQUIRE(next);
  CHECK((next->q.row(0).cwiseAbs().maxCoeff() < 1.5 && next->v.cwiseAbs().maxCoeff() <= 2));
  CHECK(next->v.col(0).norm() + next->v.rightCols(1).norm() < 1e-6);
}

}  // namespace arm_loop_test
