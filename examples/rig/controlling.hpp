#pragma once

#include <filesystem>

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

  explicit Controlling(const Settings& s)
      : loop(blank_model(s), {.dt = s.dt,
                              .inputs = s.input_limits(),
                              .target = s.target,
                              .limits = s.state_box,
                              .sensors = {.delay = s.delay},
                              .tolerance = s.tolerance,
                              .seed = s.seed,
                              .speed_limits = s.speed_limits,
                              .supervisor = {.patience = s.patience}}),
        settings_(&s) {}

  const char* controller() const { return loop.regulated() ? "controller" : "planner"; }
  VectorXd target() const { return loop.target(); }
  void plan(Planner& planner, std::int64_t, const Patience& patience) { poll(planner, loop, patience); }

  Findings conclude(const std::filesystem::path& folder, bool /*completed*/) {
    Findings found{{{"reached", loop.reached()}, {"reached_at", nullptr}, {"attempts", loop.attempts()}},
                   "The target is not held.\n"};
    if (const auto step = loop.reached_at()) {
      found.json["reached_at"] = *step;
      found.summary = "The target is held from " +
                      probedyn::detail::brief(settings_->dt * static_cast<double>(*step)) + " s on.\n";
    } else {
      found.shortfall = loop.shortfall();
    }
    report_assurance(loop.assurance(), *settings_, folder, found);
    report_model(loop.model(), loop.learner().discretisation(), *settings_, loop.samples(), folder, found);
    report_sensors(loop.learner(), found);
    report_skill(!loop.learner().unskilled(), found);
    return found;
  }

  void serialise(probedyn::Archive auto& archive) { archive(loop); }

 private:
  const Settings* settings_;
};

}  // namespace examples::rig
