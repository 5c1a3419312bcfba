#pragma once

#include "features/problems.hpp"
#include "features/table.hpp"
#include "probedyn/io/log.hpp"
#include "probedyn/rigid/next_trajectory.hpp"
#include "support/process.hpp"

namespace benchmarks {

/// The search for the next trajectory gets a tenth of the default effort.
inline void time_robot_fit(Table& table, Index rows) {
  using namespace probedyn;
  const testing::Scratch scratch;
  write_arm_log(scratch / "log.csv", rows);
  const Result<Log> log = read_log({scratch / "log.csv"}, {{"q1", "q2"}, {"u1", "u2"}});
  const Robot drawing = parse_urdf(testing::arm_urdf)->robot();
  const auto smooth = [&] { return joint_motion(drawing, *log, {.dt = testing::ArmPlant::dt}); };
  table.add_call("joint_motion", rows, "rows", [&] { return smooth().outcome(); });
  const JointMotion motion = *smooth();
  table.add_call("fit_robot", rows, "rows", [&] { return fit_robot(drawing, motion).outcome(); });
  const RobotFit fit = *fit_robot(drawing, motion);
  table.add_call("next_trajectory", rows, "rows",
                 [&] { return next_trajectory(fit, motion, {.effort = 0.1}).outcome(); });
}

inline void time_urdf(Table& table, Index joints) {
  std::string text = R"(<robot name="chain"><link name="0"/>)";
  for (Index j = 1; j <= joints; ++j) {
    const std::string name = std::to_string(j);
    text.append("<link name='").append(name).append("'/><joint type='continuous' name='j").append(name);
    text.append("'><parent link='").append(std::to_string(j - 1)).append("'/><child link='").append(name);
    text.append("'/><origin xyz='0.1 0 0'/></joint>");
  }
  text += "</robot>";
  table.add_call("parse_urdf", joints, "joints", [&] { return probedyn::parse_urdf(text).outcome(); });
}

}  // namespace benchmarks
