#pragma once

#include <filesystem>
#include <type_traits>

#include "probedyn/design/named_designer.hpp"
#include "probedyn/loops/explorer.hpp"
#include "rig/models.hpp"
#include "support/errors.hpp"

namespace examples::rig {

/// `rig explore`: the library's explorer, with the state limits as its region.
template <RigModel M>
class Exploring {
  static constexpr bool from_readings = std::same_as<M, Mechanism>;
  using Learner = std::conditional_t<from_readings, probedyn::SensorLearner<M>, probedyn::GaussNewton<M>>;

 public:
  static constexpr const char* name = "explore";
  probedyn::Explorer<Learner, probedyn::NamedDesigner<M>> loop;

  explicit Exploring(const Settings& settings) : loop(build(settings)), settings_(&settings) {}

  static bool holds_plant() { return false; }
  static void plan(std::int64_t, const Patience&) {}

  Findings conclude(const std::filesystem::path& folder, Finish) {
    if constexpr (from_readings) loop.settle();
    Findings found{{{"policy", settings_->policy}}, ""};
    probedyn::Discretisation steps{.dt = settings_->dt};
    if constexpr (from_readings) steps = loop.learner().discretisation();
    report_model(loop.model(), steps, *settings_, loop.samples(), folder, found);
    if constexpr (from_readings) {
      report_sensors(loop.learner(), found);
    } else {
      const VectorXd error = settings_->dt * loop.observer().recent_error().cwiseSqrt();
      const VectorXd change = settings_->dt * loop.observer().recent_change().cwiseSqrt();
      found.json.update({{"centre", std::vector<double>(settings_->states)},
                         {"one_step_rmse", to_list(error)},
                         {"no_change_rmse", to_list(change)}});
      found.summary +=
          "Recent one-step error:   " + brief(error) + "\nIf no change is assumed: " + brief(change) + "\n";
    }
    report_skill(!loop.observer().unskilled(), found);
    return found;
  }

  void serialise(probedyn::Archive auto& archive) { archive(loop); }

 private:
  static constexpr double signal_period = 50;  // samples, for the policies that need a natural period

  static probedyn::Explorer<Learner, probedyn::NamedDesigner<M>> build(const Settings& s) {
    const M model = blank_model<M>(s);
    if (!model.check()) throw BadInput(model.check().message);
    probedyn::Box box = s.state_box;
    box.lower.resize(model.states(), -probedyn::unlimited);
    box.upper.resize(model.states(), probedyn::unlimited);
    const auto learner = [&] {
      if constexpr (from_readings) {
        return Learner(model, s.dt, {.delay = s.delay});
      } else {
        return Learner(model);
      }
    };
    return {learner(),
            probedyn::NamedDesigner(s.policy, model, signal_period * s.dt, s.seed),
            {.dt = s.dt, .inputs = s.input_limits(), .region = box, .state_limits = box, .seed = s.seed}};
  }

  const Settings* settings_;
};

}  // namespace examples::rig
