#include "probedyn/io/urdf.hpp"
#include "probedyn/nonlinear/fit_geared.hpp"
#include "rigid/arms.hpp"
#include "support/catch.hpp"

namespace geared_test {
using namespace probedyn;
using Eigen::VectorXd;

constexpr double dt = 0.01;

/// The noisy currents that a slow motion about `centre` takes.
Recording logged(const Robot& robot, double phase, double pace = 1, double centre = 0) {
  using Eigen::ArrayXd;
  const Index n = robot.size();
  RigidDynamics dynamics(robot);
  Random random(1);
  Recording log(n, n);
  VectorXd u(n);
  for (int t = 0; t < 2000; ++t) {
    ArrayXd v = ArrayXd::Zero(n), a = v, q = v + centre;
    for (const double harmonic : {0.6, 1.3, 2.1}) {
      const ArrayXd rate =
                        pace * harmonic * (1 + 0.17 * ArrayXd::LinSpaced(n, 0, static_cast<double>(n - 1))),
                    angle = rate * dt * t + phase * harmonic;
      q += 0.2 * angle.sin(), v += 0.2 * rate * angle.cos(), a -= 0.2 * rate.square() * angle.sin();
    }
    dynamics.torques(VectorXd(q), VectorXd(v), VectorXd(a), u);
    REQUIRE(log.add(VectorXd(q), VectorXd(-u / 4 + 0.05 * random.normal(n, 1))) == Status::ok);
  }
  return log;
}

TEST_CASE("geared joints with no drawing are fitted by their inputs") {
  Robot robot = parse_urdf(testing::arm_urdf)->robot();
  const MechanismOptions mechanism{.joints = 2, .angles = {0, 1}};
  const auto motion = [&](const Recording& log) { return *joint_motion(bare_joints(mechanism), log, {dt}); };
  CHECK(!is_geared(mechanism, motion(logged(robot, 0, 3))));
  for (Joint& joint : robot.joints) joint.rotor = 2, joint.viscous = 5, joint.dry = 4;
  const Recording log = logged(robot, 0), other = logged(robot, 2);
  const auto fit = fit_geared(mechanism, log, motion(log), {.dt = dt});
  REQUIRE(fit);
  const InputComparison inputs = compare_inputs(fit->model, motion(other), 0);
  CAPTURE(inputs.rmse, inputs.spread);
  CHECK((inputs.rmse.array() < 0.04 * inputs.spread.array()).all());
  CHECK(fit_geared({.joints = 2}, log, motion(log), {.dt = dt})->model.coordinates().is_angle(1));

  Eigen::MatrixXd A(4, 4), B(4, 2), mass(2, 2), unused = mass;
  const VectorXd zero = VectorXd::Zero(2);
  fit->model.linearise(VectorXd::Zero(4), zero, A, B);
  RigidDynamics(robot).torque_slopes(zero, zero, zero, unused, unused, mass);
  for (const Index j : {0, 1}) CHECK(B(2 + j, j) == Approx(-4 * mass.inverse()(j, j)).epsilon(0.15));
}

TEST_CASE("a geared arm of three joints is known beside its logged path, and never runs away") {
  const bool turntable = GENERATE(true, false);
  const std::uint64_t seed = GENERATE(1, 2);
  Random random(seed);
  const auto in_plane = [&](double length) {  // so that no sensor's zero is along its link
    const double angle = random.uniform(-3, 3);
    return Eigen::Vector3d(length * std::cos(angle), 0, length * std::sin(angle));
  };
  Robot robot;
  for (Index j = 0; j < 3; ++j) {
    const bool upright = turntable && j == 0;
    Joint& joint = robot.joints.emplace_back();
    joint.parent = j - 1, joint.axis = upright ? Eigen::Vector3d::UnitZ() : Eigen::Vector3d::UnitY();
    joint.origin.position = in_plane(turntable && j == 1 ? 0 : 0.4);
    joint.inertia = Inertia::at(random.uniform(2, 4), in_plane(0.2), 0.03 * Eigen::Matrix3d::Identity());
    joint.rotor = random.uniform(1, 2), joint.viscous = random.uniform(3, 6),
    joint.dry = random.uniform(3, 5);
  }
  const MechanismOptions mechanism{.joints = 3, .angles = {0, 1, 2}};
  const auto motion = [&](const Recording& log) { return *joint_motion(bare_joints(mechanism), log, {dt}); };
  const Recording log = logged(robot, 0), elsewhere = logged(robot, 2, 1, 0.6);
  const auto fit = fit_geared(mechanism, log, motion(log), {.dt = dt});
  REQUIRE(fit);
  const InputComparison inputs = compare_inputs(fit->model, motion(elsewhere), 0);
  CAPTURE(turntable, seed, inputs.rmse, inputs.spread);
  CHECK((inputs.rmse.array() < 0.15 * inputs.spread.array()).all());
  CHECK(validate(*fit, elsewhere)->free_run_rmse.allFinite());
}

TEST_CASE("a geared arm's light wrist is not spent on fitting the friction of its shoulder") {
  Random random(1);
  Robot robot;
  for (Index j = 0; j < 5; ++j) {
    const double size = j < 3 ? 1 : 0.1;
    Joint& joint = robot.joints.emplace_back();
    joint.parent = j - 1, joint.axis = j % 4 == 0 ? Eigen::Vector3d::UnitZ() : Eigen::Vector3d::UnitY();
    joint.origin.position.x() = j == 2 || j == 3 ? 0.5 : 0.05;
    joint.inertia = Inertia::at(5 * size, {0.2 * size, 0, 0.02}, 0.03 * size * Eigen::Matrix3d::Identity());
    joint.rotor = size * random.uniform(1, 2), joint.viscous = 8 * size, joint.dry = 8 * size;
    joint.slip_speed = j < 3 ? 0.1 : 0.01;  // which the model does not have
  }
  const MechanismOptions mechanism{.joints = 5, .angles = {0, 1, 2, 3, 4}};
  const auto motion = [&](const Recording& log) { return *joint_motion(bare_joints(mechanism), log, {dt}); };
  const Recording log = logged(robot, 0);
  const auto fit = fit_geared(mechanism, log, motion(log), {.dt = dt});
  REQUIRE(fit);
  const InputComparison inputs = compare_inputs(fit->model, motion(logged(robot, 2, 1, 0.6)), 0);
  CAPTURE(inputs.rmse, inputs.spread);
  CHECK((inputs.rmse.array() < 0.3 * inputs.spread.array()).all());
}

}  // namespace geared_test
