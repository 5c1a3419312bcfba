#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/catch.hpp"
#include "support/process.hpp"

namespace identify_robot_test {

using nlohmann::json;
using testing::Scratch;

const std::string pendulum = R"(<robot name="pendulum"><link name="base"/>
  <link name="rod"><inertial><origin xyz="0 0 -0.5"/><mass value="1"/>
    <inertia ixx="0.08" iyy="0.08" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="pivot" type="continuous"><parent link="base"/><child link="rod"/><axis xyz="0 1 0"/></joint>
</robot>)";

/// Ten seconds, in which every 20th row is lost and one holds an error code.
std::string swinging_log(double start, double sign = 1) {
  std::ostringstream text;
  text.precision(10);
  text << "time,angle,torque\n";
  for (int row = 0; row < 2000; ++row) {
    const double t = 0.005 * row, slow = start + 1.5 * t, fast = 4 * t;
    const double q = std::sin(slow) + 0.3 * std::sin(fast), v = 1.5 * std::cos(slow) + 1.2 * std::cos(fast),
                 a = -2.25 * std::sin(slow) - 4.8 * std::sin(fast);
    const double torque = 0.4 * a + 4.905 * std::sin(q) + 0.3 * v + 0.5 * std::tanh(100 * v);
    if (row % 20 != 19) text << t << ',' << (row == 100 ? -999 : q) << ',' << sign * torque << '\n';
  }
  return text.str();
}

TEST_CASE("identify --urdf fits a log with lost and bad rows, and writes no model that fails on another") {
  const Scratch scratch;
  const auto identify = [&](const std::string& test, const std::string& out) {
    return testing::run({testing::example("identify"), scratch.write("fit.csv", swinging_log(0)), "--urdf",
                         scratch.write("pendulum.urdf", pendulum), "--states", "angle", "--inputs", "torque",
                         "--validate", scratch.write("test.csv", test), "--out", out, "--json"});
  };
  const std::filesystem::path out =
      std::filesystem::path(scratch.write("test.csv", "")).parent_path() / "out";
  const json result = json::parse(identify(swinging_log(2), out.string()).out);
  CHECK(result["verdict"] == "uncertified");
  CHECK(result["input_rmse"][0].get<double>() < 0.02);
  CHECK(result["joints"][0]["dry"]["value"].get<double>() == Approx(0.5).margin(0.02));
  CHECK(result["notes"].dump().find("line 97 of ") != std::string::npos);
  CHECK(result["notes"].dump().find("(angle, spike)") != std::string::npos);
  CHECK(std::filesystem::exists(out / "robot.urdf"));

  const json refusal = json::parse(identify(swinging_log(2, -1), out.string()).out);
  CHECK(refusal["verdict"] == "no_skill");
  CHECK(refusal["reason"].get<std::string>().find("of torque on the validation log") != std::string::npos);
  CHECK(!std::filesystem::exists(out / "robot.urdf"));
}

TEST_CASE("identify --urdf takes the direction of gravity") {
  const Scratch scratch;
  const auto identify = [&](const std::string& gravity) {
    return testing::run({testing::example("identify"), scratch.write("fit.csv", swinging_log(0)), "--urdf",
                         scratch.write("pendulum.urdf", pendulum), "--states", "angle", "--inputs", "torque",
                         "--gravity", gravity, "--json"});
  };
  CHECK(json::parse(identify("0,0,-9.81").out)["verdict"] == "uncertified");
  CHECK(identify("0,0,0").err.find("gravity along the base's") != std::string::npos);
  CHECK(identify("9.81").err.find("three finite numbers") != std::string::npos);
}

}  // namespace identify_robot_test
