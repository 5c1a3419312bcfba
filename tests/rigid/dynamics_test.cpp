#include <numbers>

#include "probedyn/control/planner.hpp"
#include "probedyn/io/checkpoint.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/models/any_model.hpp"
#include "probedyn/models/stepper.hpp"
#include "probedyn/rigid/robot_model.hpp"
#include "rigid/robots.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"

namespace rigid_dynamics_test {
using namespace probedyn;
using Eigen::MatrixXd, Eigen::Vector2d, Eigen::Vector3d, Eigen::VectorXd;
using testing::differenced, testing::gap;

static_assert(FilteredModel<RobotModel>);

VectorXd torques(RigidDynamics& dynamics, const VectorXd& q, const VectorXd& v, const VectorXd& a) {
  VectorXd torque(q.size());
  dynamics.torques(q, v, a, torque);
  return torque;
}

/// From the placements of the links alone, with their speeds by differences.
double energy(const Robot& robot, const VectorXd& q, const VectorXd& v) {
  const auto place = [&](const VectorXd& at, Index link) {
    Placement whole;
    for (Index i = link; i >= 0; i = robot.joints[i].parent) {
      const Joint& joint = robot.joints[i];
      const Placement moved = joint.kind == Joint::Kind::hinge ? Placement{testing::turn(at(i), joint.axis)}
                                                               : Placement{.position = at(i) * joint.axis};
      whole = joint.origin * moved * whole;
    }
    return whole;
  };
  constexpr double h = 1e-5;
  double sum = 0;
  for (Index i = 0; i < robot.size(); ++i) {
    const Inertia& body = robot.joints[i].inertia;
    const Placement centre{.position = body.centre()};
    const Placement now = place(q, i) * centre, before = place(q - h * v, i) * centre,
                    after = place(q + h * v, i) * centre;
    const Eigen::Matrix3d spin = now.rotation.transpose() * (after.rotation - before.rotation) / (2 * h);
    const Vector3d w(spin(2, 1), spin(0, 2), spin(1, 0)),
        speed = (after.position - before.position) / (2 * h);
    sum +=
        (body.mass * speed.squaredNorm() + w.dot(body.central() * w) + robot.joints[i].rotor * v(i) * v(i)) /
            2 -
        body.mass * robot.gravity.dot(now.position);
  }
  return sum;
}

TEST_CASE("a cart and pole has its textbook equations") {
  const double cart = 2, bob = 0.3, length = 0.7, g = 9.81;
  const Robot robot{
      {{.kind = Joint::Kind::slide, .axis = Vector3d::UnitX(), .inertia = {cart}, .viscous = 0.4, .dry = 0.2},
       {.parent = 0,
        .axis = -Vector3d::UnitY(),
        .inertia = Inertia::at(bob, {0, 0, -length}),
        .rotor = 0.05}}};
  RigidDynamics dynamics(robot);
  const Vector2d q(0.3, 0.8), v(-0.5, 1.7), a(0.9, -2.1);
  const double s = std::sin(q(1)), c = std::cos(q(1));
  const Vector2d truth((cart + bob) * a(0) + bob * length * (c * a(1) - s * v(1) * v(1)) + 0.4 * v(0) - 0.2,
                       bob * length * (length * a(1) + c * a(0) + g * s) + 0.05 * a(1));
  CHECK(gap(torques(dynamics, q, v, a), truth) < 1e-14);
}

TEST_CASE("the torques on a tree are those of Lagrange's equations") {
  Random random(1);
  Robot robot = testing::random_tree(7, random);
  for (Joint& joint : robot.joints) joint.viscous = joint.dry = joint.bias = 0;
  const VectorXd q = random.normal(7, 1), v = random.normal(7, 1), a = random.normal(7, 1);
  const auto lagrangian = [&](const VectorXd& at, const VectorXd& speed) -> VectorXd {
    return VectorXd::Constant(1, energy(robot, at, speed) - 2 * energy(robot, at, VectorXd::Zero(7)));
  };
  const auto momentum = [&](const VectorXd& t) -> VectorXd {
    const auto in_speed = [&](const VectorXd& speed) { return lagrangian(q + t(0) * v, speed); };
    return differenced(in_speed, v + t(0) * a, 0.5).transpose();
  };
  const MatrixXd force =
      differenced([&](const VectorXd& at) { return lagrangian(at, v); }, q, 1e-3).transpose();
  RigidDynamics dynamics(robot);
  CHECK(gap(torques(dynamics, q, v, a), differenced(momentum, VectorXd::Zero(1), 1e-3) - force) < 1e-4);
}

TEST_CASE("forward and inverse dynamics, the regressor and the slopes agree") {
  const Index n = GENERATE(1, 2, 7, max_robot_joints);
  Random random(n);
  const Robot robot = testing::random_tree(n, random);
  RigidDynamics dynamics(robot);
  REQUIRE(dynamics.check());
  const VectorXd q = random.normal(n, 1), v = random.normal(n, 1), a = random.normal(n, 1);
  const VectorXd torque = torques(dynamics, q, v, a);
  VectorXd found(n);
  dynamics.accelerations(q, v, torque, found);
  CHECK(gap(found, a) < 1e-10);

  MatrixXd Y(joint_terms * n, n), by_q(n, n), by_v(n, n), M(n, n);
  dynamics.regressor(q, v, a, Y);
  CHECK(gap(detail::product_of(Y.transpose(), linear_parameters(robot)), torque) < 1e-13);
  dynamics.torque_slopes(q, v, a, by_q, by_v, M);
  CHECK(gap(by_q, differenced([&](const VectorXd& x) { return torques(dynamics, x, v, a); }, q)) < 1e-7);
  CHECK(gap(by_v, differenced([&](const VectorXd& x) { return torques(dynamics, q, x, a); }, v)) < 1e-7);
  CHECK(gap(M, differenced([&](const VectorXd& x) { return torques(dynamics, q, v, x); }, a)) < 1e-7);
}

TEST_CASE("a robot's model has exact derivatives, and allocates nothing") {
  constexpr Index n = 16;
  Random random(2);
  RobotModel model(testing::random_tree(n, random));
  REQUIRE(check_model(model));
  const VectorXd theta = 0.2 * random.normal(joint_parameters * n, 1), x = random.normal(2 * n, 1),
                 u = random.normal(n, 1);
  VectorXd f(2 * n), also(2 * n);
  MatrixXd A(2 * n, 2 * n), B(2 * n, n), J(theta.size(), n + 1);
  RobotModel copy = model;
  model.parameters() = theta;
  CHECK(testing::allocations_in([&] {
          copy.adopt(model);
          copy.drift(x, u, f);
          copy.linearise(x, u, A, B, &also);
          copy.jacobian(x, u, J, 1);
        }) == 0);
  CHECK(gap(also, f) < 1e-15);
  const auto drift = [&](const VectorXd& state, const VectorXd& input, const VectorXd& parameters) {
    model.parameters() = parameters;
    model.drift(state, input, f);
    return f;
  };
  CHECK(gap(A, differenced([&](const VectorXd& at) { return drift(at, u, theta); }, x)) < 1e-6);
  CHECK(gap(B, differenced([&](const VectorXd& at) { return drift(x, at, theta); }, u)) < 1e-6);
  const MatrixXd by_theta = differenced([&](const VectorXd& at) { return drift(x, u, at); }, theta);
  CHECK(gap(model.output_scale()(0) * J.rightCols(n).transpose(), by_theta.bottomRows(n)) < 1e-6);
}

TEST_CASE("a robot without friction keeps its energy") {
  Random random(3);
  Robot robot = testing::random_tree(5, random);
  for (Joint& joint : robot.joints) joint.viscous = joint.dry = joint.bias = 0;
  const AnyModel model{RobotModel(robot)};
  Stepper stepper(model);
  VectorXd x = random.normal(10, 1);
  const double before = energy(robot, x.head(5), x.tail(5));
  for (int t = 0; t < 500; ++t) stepper.advance(model, 1e-3, x, VectorXd::Zero(5));
  CHECK(energy(robot, x.head(5), x.tail(5)) == Approx(before).margin(1e-6).epsilon(0));
}

TEST_CASE("every link is possible, whatever the start and the parameters") {
  Random random(4);
  Robot robot = testing::random_tree(5, random);
  robot.joints[0].inertia = {};
  robot.joints[1].inertia = Inertia::at(2, {0.1, 0.2, 0.3});
  robot.joints[2].inertia = Inertia::at(2, {0, 0, 0}, Vector3d(1, 1, 3).asDiagonal());
  robot.joints[3].inertia.mass = -1;
  const RobotParameters map(robot);
  CHECK(map.guessed() == std::vector<Index>{0, 1, 2, 3});
  CHECK(gap(map.robot(map.prior().start).joints[4].inertia.parameters(),
            robot.joints[4].inertia.parameters()) < 1e-14);
  CHECK(gap(map.start().joints[1].inertia.moment, robot.joints[1].inertia.moment) == 0);
  for (int draw = 0; draw < 50; ++draw) {
    for (const Joint& joint : map.robot(random.normal(map.size(), 1)).joints)
      CHECK((joint.inertia.possible() && joint.rotor > 0));
  }
}

TEST_CASE("a robot that makes no sense is refused, by its joint's name") {
  const auto message = [](const Joint& joint) { return RobotModel(Robot{{joint}}).check().message; };
  CHECK(message({.name = "elbow", .axis = {0, 0, 2}}) == "elbow: the axis must have length 1");
  for (const Joint& joint :
       {Joint{.parent = 0}, Joint{.parent = 5}, Joint{.origin = {Eigen::Matrix3d::Ones()}},
        Joint{.inertia = {unlimited}}, Joint{.rotor = -1}, Joint{.gain = 0}, Joint{.slip_speed = 0},
        Joint{.lower = 1, .upper = 0}})
    CHECK(!message(joint).empty());
  CHECK(RobotModel(Robot{}).check().status == Status::wrong_size);
  CHECK(RigidDynamics(Robot{std::vector<Joint>(max_robot_joints + 1)}).check().status == Status::too_large);
}

Robot two_links(double payload) {
  const Inertia rod = Inertia::at(1, {0, 0, -0.2}, Vector3d(0.014, 0.014, 0.001).asDiagonal());
  Robot robot;
  robot.joints.push_back({.axis = Vector3d::UnitY(), .inertia = rod, .rotor = 0.02, .viscous = 0.3});
  robot.joints.push_back(robot.joints[0]);
  robot.joints[1].parent = 0;
  robot.joints[1].origin.position = {0, 0, -0.4};
  robot.joints[1].inertia += Inertia::at(payload, {0, 0, -0.4});
  return robot;
}

TEST_CASE("an explorer learns a payload, and a planner then holds the arm out") {
  const AnyModel truth{RobotModel(two_links(0.5))}, drawing{RobotModel(two_links(0))};
  Stepper stepper(truth);
  stepper.fix_steps(4);
  const auto drive = [&](auto& loop, int steps) {
    VectorXd x = VectorXd::Zero(4), u = VectorXd::Zero(2), next = x;
    for (int t = 0; t < steps; ++t, x = next) {
      REQUIRE(loop.propose(x, u) == Status::ok);
      stepper.advance(truth, 0.01, next, u);
      static_cast<void>(loop.observe(x, u, next));
    }
    return x;
  };
  Explorer explorer(drawing, {.dt = 0.01, .inputs = {.max_norm = 2}});
  drive(explorer, 150);
  const auto error = [&](const AnyModel& model) {
    const VectorXd x = Eigen::Vector4d(0.5, -0.4, 1, 1), u = Vector2d(1, -1);
    VectorXd f(4), right(4);
    model.drift(x, u, f), truth.drift(x, u, right);
    return gap(f, right);
  };
  CHECK(error(explorer.model()) < 0.05 * error(drawing));

  const auto cost = [](const auto& x, const auto& u) {
    return 1000 * (std::pow(x(0) - 1, 2) + x(1) * x(1)) + 5 * (x(2) * x(2) + x(3) * x(3)) +
           0.001 * (u(0) * u(0) + u(1) * u(1));
  };
  Planner planner(explorer.model(), {.dt = 0.01, .horizon = 15, .inputs = {.max_norm = 30}, .cost = cost});
  CHECK(gap(drive(planner, 80).head(2), Vector2d(1, 0)) < 0.05);
}

TEST_CASE("a robot's model is saved, and loads only into its like") {
  RobotModel model(two_links(0)), same = model, other(two_links(1));
  model.parameters().setConstant(0.1);
  const std::string bytes = *checkpoint_bytes(model);
  CHECK(load_bytes(bytes, same));
  CHECK(same.parameters() == model.parameters());
  CHECK(load_bytes(bytes, other).status == Status::mismatched_file);
}

}  // namespace rigid_dynamics_test
