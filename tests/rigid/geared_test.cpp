#include "probedyn/io/urdf.hpp"
#include "probedyn/nonlinear/fit_geared.hpp"
#include "rigid/arms.hpp"
#include "support/catch.hpp"

namespace geared_test {
using namespace probedyn;
using Eigen::VectorXd;

constexpr double dt = 0.01;

/// The noisy currents that a slow motion takes.
Recording logged(const Robot& robot, double phase, double pace = 1) {
  RigidDynamics dynamics(robot);
  Random random(1);
  Recording log(2, 2);
  VectorXd u(2);
  for (int t = 0; t < 2000; ++t) {
    Eigen::Array2d q = Eigen::Array2d::Zero(), v = q, a = q;
    for (const double harmonic : {0.6, 1.3, 2.1}) {
      const Eigen::Array2d rate = pace * harmonic * Eigen::Array2d(1, 1.17),
                           angle = rate * dt * t + phase * harmonic;
      q += 0.2 * angle.sin(), v += 0.2 * rate * angle.cos(), a -= 0.2 * rate.square() * angle.sin();
    }
    dynamics.torques(VectorXd(q), VectorXd(v), VectorXd(a), u);
    REQUIRE(log.add(VectorXd(q), VectorXd(-u / 4 + 0.05 * random.normal(2, 1))) == Status::ok);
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

}  // namespace geared_test
