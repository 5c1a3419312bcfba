#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "probedyn/control/identify.hpp"
#include "probedyn/core/input_limits.hpp"
#include "probedyn/io/dynamics_json.hpp"
#include "probedyn/io/log.hpp"
#include "probedyn/nonlinear/log_fit.hpp"
#include "probedyn/statespace/validation.hpp"

// What identify_logs() is asked, and what it answers.

namespace probedyn {

struct LogJob {
  std::vector<std::filesystem::path> logs{};
  std::vector<std::filesystem::path> validation_logs{};
  LogColumns columns{};  ///< with any disturbances as the last inputs
  IdentifyOptions options{};
  InputLimits limits{};           ///< that the exported controller keeps
  std::string model = "linear";   ///< or "output_error", "mlp" or "mechanism", which give no controller
  std::vector<Index> actuated{};  ///< the joint of each input, for a mechanism
  LogFitOptions fitting{};        ///< of a nonlinear model, but for its dt, which is the log's
  bool uncertified_gain = false;  ///< asks for the fitted model's LQR gain where there is no certificate
  bool traces = true;             ///< whether to simulate the fitted log, if there is none to validate on

  LogOpener open = open_text;

  bool nonlinear() const { return model == "mlp" || model == "mechanism"; }

  /// Sets the options that follow from the columns' names. Each disturbance becomes one of the last inputs.
  Outcome name_columns(const std::vector<std::string>& disturbances, const std::vector<std::string>& angles) {
    std::erase_if(columns.inputs,
                  [&](const std::string& name) { return std::ranges::count(disturbances, name) > 0; });
    columns.inputs.insert(columns.inputs.end(), disturbances.begin(), disturbances.end());
    options.disturbances = std::ssize(disturbances);
    options.names = {columns.states, columns.inputs};
    for (const std::string& name : angles) {
      options.angles.push_back(std::ranges::find(columns.states, name) - columns.states.begin());
      if (options.angles.back() == std::ssize(columns.states))
        return {Status::invalid_option, "the angle " + detail::shown(name) + " is not among the states"};
    }
    return {};
  }

  /// The stretch that `columns` names is of the fitted logs alone.
  LogColumns whole_files() const { return {columns.states, columns.inputs, columns.time, columns.dt}; }
};

/// The start of a log, with one model's predictions: a series for each state. NaN marks a seam.
struct Traces {
  std::vector<std::vector<double>> measured, one_step, free_run;
};

struct Assessment {
  std::optional<Validation> errors;  ///< on the validation logs
  std::optional<Validation> fitted;  ///< otherwise, on the fitted ones
  Traces traces;
};

struct NonlinearFindings {
  DynamicsFile dynamics;
  Index samples = 0;
  Index horizon = 0;
  Eigen::VectorXd held_out_rmse;
  Eigen::VectorXd linear_held_out_rmse;  ///< empty for a mechanism
  Assessment assessment;
  Outcome skill;
  Eigen::VectorXd input_rmse{};  ///< of a mechanism, on the validation logs

  std::string noun() const {
    return dynamics.model.kind == ModelDescription::Kind::mechanism ? "mechanism" : "network";
  }
  Index units() const { return dynamics.model.hidden.empty() ? 0 : dynamics.model.hidden.front(); }
};

struct LogFindings {
  Identification linear;
  Assessment assessment{};  ///< of the model that the controller is designed on
  Assessment lagged{};      ///< on the validation logs, if that is not the lagged model
  std::optional<NonlinearFindings> nonlinear{};
  std::optional<Result<Pid>> pid{};  ///< with a controller of one state and one input
  std::optional<Eigen::MatrixXd> uncertified_gain{};

  /// Whether there is what was asked for: a controller, or another kind of model with skill.
  bool answered() const {
    return nonlinear ? bool(nonlinear->skill) : linear.controller || linear.verdict == Verdict::uncertified;
  }
};

/// Whether the controller, or the attempt at one, rests on the state-space model and not on the lagged one.
inline bool uses_state_space(const Identification& result) {
  return result.state_space && !(result.controller && result.controller->guarantee == Guarantee::proved);
}

/// In the unit of the log's clock, or else 1.
inline double time_step(const Log& log) { return log.sample_time() > 0 ? log.sample_time() : 1; }
inline std::string time_unit(const Log& log) {
  return log.sample_time() > 0 ? "unit of " + log.time_column() : "sample";
}

}  // namespace probedyn
