#include "probedyn/io/urdf.hpp"

#include "rigid/arms.hpp"
#include "support/catch.hpp"

namespace urdf_test {
using namespace probedyn;
using Eigen::VectorXd;

VectorXd torques_of(const Robot& robot, const VectorXd& q, const VectorXd& v, const VectorXd& a) {
  VectorXd torques(robot.size());
  RigidDynamics(robot).torques(q, v, a, torques);
  return torques;
}

std::string with(const std::string& old_text, const std::string& new_text) {
  std::string text = testing::arm_urdf;
  return text.replace(text.find(old_text), old_text.size(), new_text);
}

TEST_CASE("a URDF's fixed and locked joints are merged") {
  const Robot robot = parse_urdf(testing::arm_urdf)->robot(),
              locked = parse_urdf(testing::arm_urdf, {"shoulder"})->robot();
  REQUIRE((robot.size() == 2 && locked.size() == 1));
  const VectorXd rest = VectorXd::Zero(2), held = torques_of(robot, rest, rest, rest);
  CHECK(held(0) == Approx(-9.81 * (2 * 0.2 + 0.55 + 0.5 * 0.7)));
  CHECK(held(1) == Approx(-9.81 * (0.15 + 0.5 * 0.3)));
  CHECK(torques_of(locked, rest.head(1), rest.head(1), rest.head(1))(0) == Approx(held(0)));
  CHECK((robot.joints[1].upper == 2 && robot.joints[1].max_torque == 30));
}

TEST_CASE("a written URDF is the user's own, and has the learned dynamics") {
  const Urdf urdf = *parse_urdf(testing::arm_urdf);
  Robot learned = testing::as_built(urdf.robot());
  for (Joint& joint : learned.joints) joint.rotor = 0, joint.slip_speed = Joint().slip_speed;
  const std::string text = *urdf.text_with(learned);
  CHECK((text.find("drawn by hand") != std::string::npos &&
         text.find("package://absent.stl") != std::string::npos));
  const VectorXd q = Eigen::Vector2d(0.3, -1), v = Eigen::Vector2d(1, -2), a = Eigen::Vector2d(-3, 5);
  CHECK(torques_of(parse_urdf(text)->robot(), q, v, a).isApprox(torques_of(learned, q, v, a), 1e-9));
}

TEST_CASE("what a URDF has and the model lacks is refused by name") {
  const auto [text, words] = GENERATE(
      table<std::string, std::string>({{with("revolute", "floating"), "floating"},
                                       {with("value=\"2\"", "value=\"${mass}\""), "xacro"},
                                       {with("<child link=\"fore\"/>", "<child link=\"for\"/>"), "for"},
                                       {with("</robot>", ""), "XML"},
                                       {"<sdf/>", "no URDF"},
                                       {std::string(max_urdf_bytes + 1, ' '), "8 MB"}}));
  const std::string message = parse_urdf(text).message();
  CAPTURE(message);
  CHECK(message.find(words) != std::string::npos);
  CHECK(parse_urdf(testing::arm_urdf, {"wrist"}).message().find("wrist") != std::string::npos);
}

}  // namespace urdf_test
