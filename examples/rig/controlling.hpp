#pragma once

#include <filesystem>

#include "probedyn/loops/checked_task.hpp"
#include "rig/models.hpp"
#include "rig/regulating.hpp"

namespace examples::rig {

/// `rig control`: the library's task loop, with its hand-over to the regulator.
template <RigModel M>
class Controlling {
 public:
  static constexpr const char* name = "control";
  probedyn::CheckedTask<M> loop;

  explicit Controlling(const Settings& s)
      : loop(blank_model<M>(s), {.dt = s.dt,
                                 .inputs = s.input_limits(),
                                 .target = s.target,
                                 .limits = s.state_box,
                                 .sensors = {.delay = s.delay},
                                 .tolerance = s.tolerance,
                                 .seed = s.seed}),
        settings_(&s) {}

  static bool holds_plant() { return true; }
  void plan(std::int64_t, const Patience& patience) { poll(planner_, loop, patience); }

  Findings conclude(const std::filesystem::path& folder, Finish finish) {
    const auto& task = loop.task();
    Findings found{{{"reached", task.reached()}, {"reached_at", nullptr}, {"attempts", task.attempts()}},
                   "The target is not held.\n",
                   task.reached()};
    if (const auto step = task.reached_at()) {
      found.json["reached_at"] = *step;
      found.summary = "The target is held from " +
                      probedyn::detail::brief(settings_->dt * static_cast<double>(*step)) + " s on.\n";
    }
    report_assurance(loop.assurance(), *settings_, folder, finish, found);
    report_model(task.model(), task.learner().discretisation(), *settings_, task.learner().samples(), folder,
                 found);
    report_sensors(task.learner(), found);
    report_skill(!task.learner().unskilled(), found);
    return found;
  }

  void serialise(probedyn::Archive auto& archive) { archive(loop); }

 private:
  const Settings* settings_;
  probedyn::BackgroundPlanner<probedyn::CheckedTask<M>> planner_;
};

}  // namespace examples::rig
