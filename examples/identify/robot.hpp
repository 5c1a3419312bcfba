#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "identify/job.hpp"
#include "probedyn/rigid/next_trajectory.hpp"

namespace examples {

/// The flags of identify --urdf. See docs/robots.md.
struct RobotRequest {
  std::filesystem::path urdf;
  std::vector<std::string> joints;
  std::vector<double> gains, gravity;
  double cutoff = 0;
};

struct RobotFindings {
  probedyn::JointMotion motion;
  probedyn::RobotFit fit;
  probedyn::InputComparison fitted;
  std::optional<probedyn::InputComparison> held_out;
  std::vector<double> times;  ///< of the held-out comparison, or else of the fitted one
  std::optional<probedyn::JointTrajectory> next;
  std::vector<std::string> notes;
  std::vector<std::string> files;

  bool skilled() const { return fitted.skilled() && (!held_out || held_out->skilled()); }
};

void add_robot_options(CLI::App& app, RobotRequest& robot);

/// Whether --urdf was given. Refuses the flags that do not go with that answer.
bool asks_for_robot(const CLI::App& app);

Exit run_robot(const Request& request, const RobotRequest& robot);

/// Prints the summary, or the JSON.
void report_robot(const Request& request, const RobotFindings& findings);

}  // namespace examples
