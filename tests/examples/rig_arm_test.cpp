#include <filesystem>

#include "probedyn/io/urdf.hpp"
#include "rig_harness.hpp"
#include "rigid/arms.hpp"

namespace rig_arm_test {

using namespace rig_harness;
using Eigen::Vector2d;
using probedyn::RigidDynamics;
using probedyn::Robot;
using testing::ArmPlant;
using testing::Scratch;

Arguments flags_for(const Scratch& scratch, const std::string& goal = "--target=0.5,-0.5") {
  return {"control", "--urdf",       scratch.write("arm.urdf", testing::arm_urdf),
          "--dt",    "0.002",        "--steps",
          "4500",    goal,           "--lock-step",
          "--out",   scratch / "run"};
}

/// Serves the arm until rig ends. The elbow's encoder freezes after `sound` samples.
Result serve(const Arguments& flags, ArmPlant& plant, int sound = std::numeric_limits<int>::max()) {
  Terminal terminal(flags);
  VectorXd y = plant.read(), last;
  for (std::optional<VectorXd> u; (u = terminal.exchange_unless_ended(y));) {
    plant.step(last = *u);
    y = Vector2d(plant.read()(0), --sound > 0 ? plant.read()(1) : y(1));
  }
  CHECK(last.isZero(0));
  return terminal.finish();
}

VectorXd weight_of(const Robot& robot) {
  VectorXd rest = Vector2d::Zero(), torques = rest;
  RigidDynamics(robot).torques(rest, rest, rest, torques);
  return torques;
}

TEST_CASE("rig takes an arm to its target, and writes a URDF that has its payload") {
  const Scratch scratch;
  const Robot drawing = probedyn::parse_urdf(testing::arm_urdf)->robot(), built = testing::as_built(drawing);
  ArmPlant plant{RigidDynamics(built)};
  const Result result = serve(flags_for(scratch), plant);
  CAPTURE(result.err);
  CHECK((result.status == 0 && result.report["reached"] == true));
  CHECK((plant.q - Vector2d(0.5, -0.5)).norm() < 0.01);
  const auto learned = probedyn::read_urdf(scratch / "run/robot.urdf");
  REQUIRE(learned);
  CHECK((weight_of(learned->robot()) - weight_of(built)).norm() <
        0.2 * (weight_of(drawing) - weight_of(built)).norm());
}

TEST_CASE("rig says how far an arm was from its path") {
  const Scratch scratch;
  ArmPlant plant{RigidDynamics(testing::as_built(probedyn::parse_urdf(testing::arm_urdf)->robot()))};
  const std::string path = scratch.write("path.csv", "t,shoulder,elbow\n5,0,0\n6,1.4,0\n7,0,0\n");
  const Result result = serve(flags_for(scratch, "--follow=" + path), plant);
  CAPTURE(result.err);
  CHECK(result.status == 0);
  CHECK(result.report["path_error"].get<double>() == Approx(0.1).margin(0.08));  // the corner is cut
}

TEST_CASE("rig takes an arm whose drives hold it up") {
  const Scratch scratch;
  ArmPlant plant{
      RigidDynamics(testing::as_built(probedyn::parse_urdf(testing::arm_urdf, {}, {0, 0, 0})->robot()))};
  const Result result =
      serve(flags_for(scratch) + Arguments{"--gravity=0,0,0", "--speed-limits=0.5,0.5"}, plant);
  CAPTURE(result.err);
  CHECK((result.status == 0 && result.report["reached"] == true));
}

TEST_CASE("rig stops an arm whose encoder freezes, and goes on from another pose once it is mended") {
  const Scratch scratch;
  const Robot built = testing::as_built(probedyn::parse_urdf(testing::arm_urdf)->robot());
  ArmPlant broken{RigidDynamics(built)}, mended{RigidDynamics(built)};
  const Result stopped = serve(flags_for(scratch), broken, 1000);
  CAPTURE(stopped.err);
  CHECK((stopped.status == 3 && stopped.report["status"] == "sensor_stuck" &&
         stopped.report["reached"] == false));
  CHECK(stopped.report["reason"].get<std::string>().starts_with("x2"));

  mended.q << -0.6, 1;
  const Result resumed = serve(flags_for(scratch) + Arguments{"--resume"}, mended);
  CAPTURE(resumed.err);
  CHECK((resumed.status == 0 && (mended.q - Vector2d(0.5, -0.5)).norm() < 0.01));
}

}  // namespace rig_arm_test
