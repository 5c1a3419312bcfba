#pragma once

#include <filesystem>

#include "probedyn/io/task_c.hpp"
#include "probedyn/loops/checked_task.hpp"
#include "rig/models.hpp"
#include "rig/regulating.hpp"

namespace examples::rig {

/// `rig control`: the library's task loop, with its hand-over to a checked controller.
class Controlling {
 public:
  using Planner = probedyn::BackgroundPlanner<probedyn::CheckedTask<AnyModel>>;
  static constexpr const char* name = "control";
  probedyn::CheckedTask<AnyModel> loop;

  explicit Controlling(const Settings& settings) : Controlling(settings, start_of(settings)) {}

  const char* controller() const { return loop.regulated() ? "controller" : "planner"; }
  VectorXd target() const { return loop.target(); }
  probedyn::Status set_target(const VectorXd& target) { return loop.set_target(target); }
  void plan(Planner& planner, std::int64_t, const Patience& patience) { poll(planner, loop, patience); }

  Findings conclude(const std::filesystem::path& folder, bool /*completed*/) {
    Findings found{{{"attempts", loop.attempts()}}, ""};
    report_arrival(loop, *settings_, found);
    if (loop.reached()) report_offsets(found);
    report_assurance(loop.assurance(), *settings_, folder, found);
    report_model(loop.model(), dynamics_file(loop.learner()), *settings_, loop.samples(), folder, found);
    if (loop.reached()) export_task(folder, found);
    report_sensors(loop.learner(), found);
    report_skill(!loop.learner().unskilled(), found);
    return found;
  }

  void serialise(probedyn::Archive auto& archive) { archive(loop); }

 private:
  Controlling(const Settings& s, const Start& start)
      : loop(start.model, {.dt = s.dt,
                           .inputs = s.input_limits(),
                           .target = s.target,
                           .limits = s.state_box,
                           .sensors = start.sensors,
                           .tolerance = s.tolerance,
                           .learner = start.learner,
                           .seed = s.seed,
                           .speed_limits = s.speed_limits,
                           .supervisor = {.patience = s.patience}}),
        settings_(&s) {
    follow_path(loop, s);
  }

  void export_task(const std::filesystem::path& folder, Findings& found) const {
    const std::string name = settings_->exported("task"), stem = (folder / name).string();
    const auto c = task_c(loop.task(), {.name = name, .units = settings_->units()});
    found.summary +=
        c ? "The whole task: " + stem + ".c\n" : "No " + name + ".c is written: " + c.message() + ".\n";
    if (!c) return;
    if (const auto saved = write_c(folder, name, *c); !saved) throw std::runtime_error(saved.message);
    found.json["task"] = stem + ".c";
  }

  void report_offsets(Findings& found) const {
    constexpr double notable = 0.1;  // of the tolerance
    for (Index s = 0; s < settings_->states; ++s) {
      const double offset = loop.offset(s) / settings_->units()(s);
      found.json["offsets"].push_back(offset);
      if (!(std::abs(loop.offset(s)) > notable * loop.tolerance(s))) continue;
      found.summary += probedyn::ChannelNames().of(s, settings_->states) + " can rest only " +
                       probedyn::detail::brief(offset, 2) +
                       " from its target, so its sensor's zero may be off by that.\n";
    }
  }

  const Settings* settings_;
};

}  // namespace examples::rig
