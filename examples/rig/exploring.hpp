#pragma once

#include <filesystem>
#include <type_traits>

#include "probedyn/design/named_designer.hpp"
#include "probedyn/loops/explorer.hpp"
#include "rig/models.hpp"
#include "support/errors.hpp"

namespace examples::rig {

/// `rig explore`: the library's explorer, with the state limits as its region.
template <bool FromReadings>
class Exploring {
  using Learner =
      std::conditional_t<FromReadings, probedyn::SensorLearner<AnyModel>, probedyn::GaussNewton<AnyModel>>;
  using Explorer = probedyn::Explorer<Learner, probedyn::NamedDesigner<AnyModel>>;

 public:
  struct Planner {};
  static constexpr const char* name = "explore";
  Explorer loop;

  explicit Exploring(const Settings& settings) : loop(build(settings)), settings_(&settings) {}

  static const char* controller() { return "explorer"; }
  static VectorXd target() { return {}; }
  static probedyn::Status set_target(const VectorXd&) { return probedyn::Status::invalid_option; }
  static void plan(Planner&, std::int64_t, const Patience&) {}

  Findings conclude(const std::filesystem::path& folder, bool /*completed*/) {
    if constexpr (FromReadings) loop.settle();
    Findings found{{{"policy", settings_->policy}}, ""};
    report_model(loop.model(), dynamics(), *settings_, loop.samples(), folder, found);
    if constexpr (FromReadings) {
      report_sensors(loop.learner(), found);
    } else {
      const VectorXd error = settings_->dt * loop.observer().recent_error().cwiseSqrt();
      const VectorXd change = settings_->dt * loop.observer().recent_change().cwiseSqrt();
      found.json.update({{"one_step_rmse", to_list(error)},
                         {"no_change_rmse", to_list(change)},
                         {"delay", loop.observer().lag()}});
      if (loop.observer().lag() > 0)
        found.summary += "Delay: " + probedyn::detail::brief(loop.observer().lag(), 2) + " samples.\n";
      found.summary +=
          "Recent one-step error:   " + brief(error) + "\nIf no change is assumed: " + brief(change) + "\n";
    }
    report_skill(!loop.observer().unskilled(), found);
    return found;
  }

  void serialise(probedyn::Archive auto& archive) { archive(loop); }

 private:
  static constexpr double signal_period = 50;  // samples, for the policies that need a natural period

  probedyn::Result<probedyn::DynamicsFile> dynamics() const {
    if constexpr (FromReadings) {
      return dynamics_file(loop.learner());
    } else {
      const auto description = description_of(loop.model());
      if (!description) return description.outcome();
      return probedyn::DynamicsFile{
          *description,
          {.dt = settings_->dt, .delays = std::vector(settings_->inputs, loop.observer().delay())}};
    }
  }

  static Explorer build(const Settings& s) {
    const Start start = start_of(s);
    const AnyModel& model = start.model;
    if (!FromReadings && model.states() != s.states)
      throw BadInput("--model: rig explore --states needs a model with no hidden states");
    if (!model.check()) throw BadInput(model.check().message);
    probedyn::Box box = s.state_box;
    box.lower.resize(model.states(), -probedyn::unlimited);
    box.upper.resize(model.states(), probedyn::unlimited);
    for (Index i = 0; i < std::ssize(s.speed_limits); ++i)
      box.lower[s.states + i] = -s.speed_limits[i], box.upper[s.states + i] = s.speed_limits[i];
    const auto learner = [&] {
      if constexpr (FromReadings) {
        return Learner(model, s.dt, start.sensors, start.learner);
      } else {
        return Learner(model);
      }
    };
    return {learner(),
            probedyn::NamedDesigner(s.policy, model, signal_period * s.dt, s.seed),
            {.dt = s.dt,
             .inputs = s.input_limits(),
             .region = box,
             .state_limits = box,
             .seed = s.seed,
             .supervisor = {.patience = s.patience}}};
  }

  const Settings* settings_;
};

}  // namespace examples::rig
