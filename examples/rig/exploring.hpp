#pragma once

#include <filesystem>
#include <type_traits>

#include "cases/policies.hpp"
#include "probedyn/loops/explorer.hpp"
#include "rig/models.hpp"
#include "support/errors.hpp"

namespace examples::rig {

/// `rig explore`: the library's explorer, with the state limits as its region.
template <RigModel M>
class Exploring {
 public:
  explicit Exploring(const Settings& settings) : settings_(&settings), explorer_(build(settings)) {
    if (!explorer_.check()) throw BadInput(explorer_.check().message);
  }

  VectorXd decide(const Samples&, const VectorXd& x, const Patience&) {
    VectorXd u;
    static_cast<void>(explorer_.propose(x, u));  // u is safe whatever the status
    return u;
  }

  /// A sample that is left out shows in the count of those learned.
  void learn(const Samples&, const VectorXd& x, const VectorXd& applied, const VectorXd& next) {
    static_cast<void>(explorer_.observe(x, applied, next));
  }

  void interrupt() { static_cast<void>(explorer_.resume_from(to_vector(settings_->safe_input))); }

  Findings conclude(const Samples&, const std::filesystem::path& folder, bool) {
    if constexpr (from_readings) explorer_.settle();
    Findings found{{{"policy", settings_->policy}}, ""};
    report_model(explorer_.model(), *settings_, explorer_.samples(), folder, found);
    if constexpr (from_readings) {
      report_sensors(explorer_.learner(), found);
    } else {
      const VectorXd error = settings_->dt * explorer_.observer().recent_error().cwiseSqrt();
      const VectorXd change = settings_->dt * explorer_.observer().recent_change().cwiseSqrt();
      found.json.update({{"centre", std::vector<double>(settings_->states)},
                         {"one_step_rmse", to_list(error)},
                         {"no_change_rmse", to_list(change)}});
      found.summary +=
          "Recent one-step error:   " + brief(error) + "\nIf no change is assumed: " + brief(change) + "\n";
    }
    report_skill(!explorer_.observer().unskilled(), found);
    return found;
  }

  static constexpr const char* mode = "explore";
  void serialise(probedyn::Archive auto& archive) { archive(explorer_); }

 private:
  static constexpr bool from_readings = std::same_as<M, Mechanism>;
  static constexpr double signal_period = 50;  // samples, for the policies that need a natural period

  using Learner = std::conditional_t<from_readings, probedyn::SensorLearner<M>, probedyn::GaussNewton<M>>;

  static probedyn::Explorer<Learner, Policy<M>> build(const Settings& s) {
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
            Policy(s.policy, model, signal_period * s.dt, s.seed),
            {.dt = s.dt, .inputs = s.input_limits(), .region = box, .state_limits = box, .seed = s.seed}};
  }

  const Settings* settings_;
  probedyn::Explorer<Learner, Policy<M>> explorer_;
};

}  // namespace examples::rig
