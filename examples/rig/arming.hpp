#pragma once

#include <filesystem>

#include "probedyn/io/log.hpp"
#include "probedyn/io/robot_c.hpp"
#include "probedyn/loops/arm_loop.hpp"
#include "probedyn/rigid/fit_robot.hpp"
#include "rig/loop.hpp"
#include "support/errors.hpp"

namespace examples::rig {

/// `rig control` and `rig explore` with --urdf: the library's loop for robot arms.
class Arming {
 public:
  struct Planner {};
  static constexpr const char* name = "arm";
  probedyn::ArmLoop loop;

  explicit Arming(const Settings& s)
      : loop(s.urdf->robot(), {.dt = s.dt,
                               .inputs = s.input_limits(),
                               .limits = s.state_box,
                               .speed_limits = s.speed_limits,
                               .target = s.target,
                               .tolerance = s.tolerance,
                               .delay = s.delay,
                               .seed = s.seed,
                               .supervisor = {.patience = s.patience}}),
        settings_(&s) {
    follow_path(loop, s);
  }

  static const char* controller() { return "controller"; }
  VectorXd target() const { return loop.target(); }
  probedyn::Status set_target(const VectorXd& target) { return loop.set_target(target); }
  static void plan(Planner&, std::int64_t, const Patience&) {}

  Findings conclude(const std::filesystem::path& folder, bool /*completed*/) const {
    Findings found{{{"delay", loop.learner().delay()},
                    {"bandwidth", to_list(loop.observer().bandwidth())},
                    {"sensor_noise", to_list(loop.observer().noise())}},
                   ""};
    if (!settings_->target.empty()) report_arrival(loop, *settings_, found);
    if (!settings_->path.times.empty()) {
      found.json["path_error"] = loop.path_error();
      found.summary +=
          "The farthest that a joint was from the path: " + probedyn::detail::brief(loop.path_error()) + "\n";
    }
    const std::string file = (folder / "robot.urdf").string();
    const probedyn::Result<probedyn::Robot> robot = fitted_robot(folder);
    const auto text = robot ? settings_->urdf->text_with(*robot) : robot.outcome();
    if (!text) return found.summary += "No robot.urdf is written: " + text.message() + ".\n", found;
    probedyn::Outcome saved = probedyn::replace_file(file, *text);
    if (saved) saved = export_dynamics(folder, *robot, settings_->dt, settings_->exported("dynamics"));
    if (!saved) throw std::runtime_error(saved.message);
    found.json["urdf"] = file;
    found.summary += "The robot as learned: " + file + "\n";
    return found;
  }

  void serialise(probedyn::Archive auto& archive) { archive(loop); }

 private:
  /// The loop's own estimate need not give each link a possible inertia, and a fit to the log does.
  probedyn::Result<probedyn::Robot> fitted_robot(const std::filesystem::path& folder) const {
    using namespace probedyn;
    LogColumns columns{.time = "t"};
    for (Index k = 0; k < 2 * settings_->states; ++k)
      (k < settings_->states ? columns.states : columns.inputs)
          .push_back(ChannelNames().of(k, settings_->states));
    const Robot& robot = settings_->urdf->robot();
    const Result<Log> log = read_log({folder / log_name}, columns);
    const auto motion = log ? joint_motion(robot, *log, {.dt = settings_->dt}) : log.outcome();
    const auto fit = motion ? fit_robot(robot, *motion, {.gains_known = true}) : motion.outcome();
    if (!fit) return fit.outcome();
    if (!compare_inputs(fit->robot, *motion, fit->lag).skilled()) return Status::no_skill;
    return fit->robot;
  }

  const Settings* settings_;
};

}  // namespace examples::rig
