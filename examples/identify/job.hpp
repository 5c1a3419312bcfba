#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/control/identify.hpp"
#include "probedyn/core/input_limits.hpp"
#include "probedyn/io/dynamics_json.hpp"
#include "probedyn/io/log.hpp"
#include "probedyn/statespace/validation.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"

namespace examples {

struct Request {
  CommonOptions common;
  std::vector<std::filesystem::path> logs;
  std::vector<std::filesystem::path> validation_logs;
  probedyn::LogColumns columns;
  probedyn::IdentifyOptions options;
  probedyn::InputLimits limits;  ///< that controller.h keeps
  std::string model = "linear";
  std::vector<probedyn::Index> actuated;  ///< the joint of each input, for a mechanism
  double effort = 1;
  unsigned threads = 0;
  bool uncertified_gain = false;
};

/// The start of a log, with one model's predictions: a series for each state. NaN marks a seam.
struct Traces {
  std::vector<std::vector<double>> measured;
  std::vector<std::vector<double>> one_step;
  std::vector<std::vector<double>> free_run;
};

struct Assessment {
  std::optional<probedyn::Validation> errors;  ///< with --validate
  std::optional<probedyn::Validation> fitted;  ///< otherwise, on the fitted log
  Traces traces;                               ///< with --out
};

/// Of --model mlp or mechanism.
struct NonlinearFindings {
  probedyn::DynamicsFile dynamics;
  probedyn::Index samples = 0;
  probedyn::Index horizon = 0;
  Eigen::VectorXd held_out_rmse;
  Eigen::VectorXd linear_held_out_rmse;  ///< empty for a mechanism
  Assessment assessment;

  std::string noun() const {
    return dynamics.model.kind == probedyn::ModelDescription::Kind::mechanism ? "mechanism" : "network";
  }
  probedyn::Index units() const { return dynamics.model.hidden.empty() ? 0 : dynamics.model.hidden.front(); }
};

/// The fitted log without its bad rows, and the validation log whole. Both have their angles unwrapped.
struct Sources {
  probedyn::AnySource fitted;
  std::optional<probedyn::AnySource> held_out;
};

struct Findings {
  probedyn::Identification linear;
  Assessment assessment;  ///< of the model that the controller is designed on
  Assessment lagged;      ///< with --validate, if that is not the lagged model
  std::optional<NonlinearFindings> nonlinear;
  std::optional<Eigen::MatrixXd> uncertified_gain;
  std::vector<std::string> files;  ///< written under --out
};

/// Checks the flags of --model mechanism, and counts its joints from 0.
void complete_nonlinear_options(Request& request);

NonlinearFindings fit_nonlinear(const Request& request, const probedyn::Log& log, const Sources& sources,
                                const probedyn::Identification& linear);

Json to_json(const Request& request, const probedyn::Log& log, const Findings& findings);
void print_summary(const Request& request, const probedyn::Log& log, const Findings& findings);

/// Refuses if --out would replace one of the logs.
void protect_logs(const Request& request);

/// Replaces what an earlier run left under --out, and returns the names of the files written.
std::vector<std::string> write_outputs(const Request& request, const probedyn::Log& log,
                                       const Findings& findings);

/// Writes fit.csv and residual_correlations.csv, and returns the figures that show them.
std::vector<Figure> tabulate(const Request& request, const probedyn::Log& log, const Findings& findings);

/// Likewise the frequency response and the closed loop's steps.
std::vector<Figure> tabulate_loop(const Request& request, const probedyn::Log& log,
                                  const probedyn::Identification& result);

/// Whether the controller, or the attempt at one, rests on the state-space model and not on the lagged one.
inline bool uses_state_space(const probedyn::Identification& result) {
  return result.state_space &&
         !(result.controller && result.controller->guarantee == probedyn::Guarantee::proved);
}

/// The guarantee, the margins and the range that they hold in, as sentences.
std::string describe_controller(const Request& request, const probedyn::Log& log,
                                const probedyn::Identification& result);

/// The verdict and its reason. A nonlinear model has no certificate, whatever the linear model earned.
std::pair<std::string, std::string> verdict_of(const Findings& findings);

}  // namespace examples
