#include <functional>

#include "probedyn/io/urdf.hpp"
#include "probedyn/loops/arm_loop.hpp"
#include "rigid/arms.hpp"
#include "support/catch.hpp"

namespace arm_hardware_test {
using namespace probedyn;
using Eigen::Vector2d;
using Eigen::VectorXd;
using testing::ArmPlant;

constexpr double dt = ArmPlant::dt, speed_limit = 2;
const Robot drawing = parse_urdf(testing::arm_urdf)->robot();

/// Each motor has dry friction, and drives its link through a gear that twists by 0.007 rad under full
/// torque. The encoders are on the motors.
struct GearedPlant {
  RigidDynamics links;
  Vector2d rotor{0.15, 0.05}, dry{2, 1}, stiffness{9000, 4500};
  VectorXd q = VectorXd::Zero(2), v = q, link_q = q, link_v = q, a = q, waiting = q;

  explicit GearedPlant(Robot robot) : links(with_load(std::move(robot))) {
    links.torques(q, v, v, a);
    link_q -= a.cwiseQuotient(stiffness);
  }

  static Robot with_load(Robot robot) {
    robot.joints[1].inertia += Inertia::at(1, Eigen::Vector3d(0.3, 0, 0.02));
    return robot;
  }

  VectorXd read() const { return 5e-5 * (q / 5e-5).array().round(); }

  void step(const VectorXd& torques) {
    constexpr int parts = 20;
    constexpr double h = dt / parts;
    for (int part = 0; part < parts; ++part) {
      const Vector2d twist = stiffness.cwiseProduct(q - link_q + 3e-4 * (v - link_v)),
                     held = h * dry.cwiseQuotient(rotor);
      v += h * (waiting - twist - 0.5 * dry.cwiseProduct(v)).cwiseQuotient(rotor);
      v -= v.cwiseMin(held).cwiseMax(-held);
      links.accelerations(link_q, link_v, twist, a);
      link_v += h * a, link_q += h * link_v, q += h * v;
    }
    waiting = torques;
  }
};

/// Changes a sample's reading, and then its input.
struct Trouble {
  std::function<void(VectorXd&)> reading = [](VectorXd&) {};
  std::function<void(VectorXd&)> input = [](VectorXd&) {};
};

/// Runs until the time is up or the loop stops, and returns each joint's greatest speed.
template <class Plant>
Vector2d run(ArmLoop& loop, Plant& plant, double seconds, const Trouble& trouble = {}) {
  Vector2d fastest = Vector2d::Zero();
  for (int t = 0; t * dt < seconds && !loop.fault(); ++t) {
    VectorXd y = plant.read();
    trouble.reading(y);
    VectorXd u = loop.step(y);
    trouble.input(u);
    plant.step(u);
    fastest = fastest.cwiseMax(plant.v.cwiseAbs());
  }
  return fastest;
}

TEST_CASE("an arm whose gears flex and stick is learned, and reaches its target without ringing") {
  const std::uint64_t seed = GENERATE(range(0, 10));
  ArmLoop loop(drawing, {.dt = dt, .target = {0.5, -0.5}, .seed = seed});
  GearedPlant plant(drawing);
  CAPTURE(seed);
  CHECK(run(loop, plant, 7).maxCoeff() < 1.1 * speed_limit);
  CHECK((loop.reached() && loop.supervisor().kept_limits()));
  CHECK((plant.q - Vector2d(0.5, -0.5)).norm() < 0.005);
  CHECK(run(loop, plant, 2).maxCoeff() < 0.1 * speed_limit);
}

TEST_CASE("a fault stops an arm before it is fast, and its joint is named") {
  const Index j = GENERATE(0, 1);
  const bool holding = GENERATE(false, true);
  ArmLoop loop(drawing, {.dt = dt, .target = {0.5, -0.5}});
  ArmPlant plant{RigidDynamics(testing::as_built(drawing))};
  run(loop, plant, holding ? 7 : 2.2);
  REQUIRE((!loop.fault() && loop.reached() == holding));
  const double frozen = plant.read()(j);

  Trouble trouble;
  Status expected = Status::sensor_stuck;
  double most = 1.5 * speed_limit;
  SECTION("a frozen encoder") {
    trouble.reading = [&](VectorXd& y) { y(j) = frozen; };
  }
  SECTION("an encoder that gives no number") {
    trouble.reading = [&](VectorXd& y) { y(j) = std::numeric_limits<double>::quiet_NaN(); };
  }
  SECTION("an encoder that slips") {
    trouble.reading = [&](VectorXd& y) { y(j) += 0.06; };
    expected = Status::runaway;
  }
  SECTION("a jam") {
    Robot jammed = testing::as_built(drawing);
    jammed.joints[j].rotor = 1e9;
    plant.dynamics = RigidDynamics(jammed), plant.v(j) = 0;
  }
  SECTION("a reversed motor") {
    trouble.input = [&](VectorXd& u) { u(j) = -u(j); };
    expected = Status::runaway, most = 2.5 * speed_limit;
  }
  CAPTURE(j, holding);
  CHECK(run(loop, plant, 2, trouble).maxCoeff() < most);
  CAPTURE(loop.shortfall());
  CHECK((loop.fault().status == expected && loop.fault().reading == j && !loop.reached()));
}

TEST_CASE("an arm goes on after first readings of zero, a start on a stop, glitches or a push") {
  ArmLoop loop(drawing, {.dt = dt, .target = {0.5, -0.5}, .seed = GENERATE(0U, 1U, 2U)});
  ArmPlant plant{RigidDynamics(testing::as_built(drawing))};
  Trouble trouble;
  int t = 0;
  SECTION("zeros") {
    plant.q << 0.4, 0.8;
    trouble.reading = [&](VectorXd& y) { y *= t++ < 4 ? 0 : 1; };
  }
  SECTION("a stop") {
    plant.q(1) = drawing.joints[1].upper;
    trouble.input = [&](VectorXd&) {
      if (plant.q(1) > drawing.joints[1].upper) plant.q(1) = drawing.joints[1].upper, plant.v(1) = 0;
    };
  }
  SECTION("glitches") {
    trouble.reading = [&](VectorXd& y) {
      if (++t % 97 == 0) y(t % 2) = t % 3 == 0 ? 2.5 : std::numeric_limits<double>::quiet_NaN();
    };
  }
  SECTION("a push") {
    trouble.input = [&](VectorXd& u) {
      u(1) += ++t > 1500 && t < 1650 ? 6 * std::sin((t - 1500) / 48.0) : 0;
    };
  }
  CHECK(run(loop, plant, 8.1, trouble).maxCoeff() < 1.1 * speed_limit);
  CAPTURE(loop.shortfall());
  CHECK(loop.reached());
}

TEST_CASE("drives that hold an arm up need a gravity of zero, and a speed limit that is passed is reported") {
  const bool told = GENERATE(true, false);
  const Robot weightless = parse_urdf(testing::arm_urdf, {}, {0, 0, 0})->robot();
  ArmLoop loop(told ? weightless : drawing, {.dt = dt, .speed_limits = {0.5, 0.5}, .target = {0.5, -0.5}});
  ArmPlant plant{RigidDynamics(testing::as_built(weightless))};
  CHECK((run(loop, plant, 9).maxCoeff() < 0.55) == told);
  CHECK(loop.supervisor().kept_limits() == told);
  CHECK((told ? loop.reached()
              : describe_breach(loop.supervisor().breach()).find("moved at") != std::string::npos));
  CHECK(parse_urdf(testing::arm_urdf, {}, {9.81}).status() == Status::invalid_option);
}

}  // namespace arm_hardware_test
