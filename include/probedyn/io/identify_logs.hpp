#pragma once

#include <algorithm>
#include <limits>
#include <numbers>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/control/pid.hpp"
#include "probedyn/io/fitted_dynamics.hpp"
#include "probedyn/io/log_job.hpp"
#include "probedyn/nonlinear/fit_geared.hpp"
#include "probedyn/nonlinear/fit_network.hpp"
#include "probedyn/nonlinear/skill.hpp"

namespace probedyn {
namespace detail {

/// The fitted log without its bad rows, and the validation log whole. Both have their angles unwrapped.
struct JobSources {
  AnySource fitted;
  std::optional<AnySource> held_out{};
};

/// Runs any model that validate() takes along the validation log, or else the fitted one.
template <class Model>
  requires requires(const Model& model, const AnySource& source) { validate(model, source); }
Outcome assess(const Model& model, const LogJob& job, const JobSources& sources, Assessment& found) {
  constexpr std::size_t most_traced = 10'000;
  const std::vector<std::vector<double>> empty(job.columns.states.size());
  Traces& traces = found.traces = {empty, empty, empty};
  if (!sources.held_out && !job.traces) return {};
  const auto keep = [&](const Eigen::VectorXd& measured, const Eigen::VectorXd& one_step,
                        const Eigen::VectorXd& free_run, bool first) {
    if (traces.measured[0].size() >= most_traced) return;
    const auto append = [seam = first && !traces.measured[0].empty()](auto& series,
                                                                      const Eigen::VectorXd& values) {
      for (Index k = 0; k < values.size(); ++k) {
        if (seam) series[k].push_back(std::numeric_limits<double>::quiet_NaN());
        series[k].push_back(values(k));
      }
    };
    append(traces.measured, measured);
    append(traces.one_step, one_step);
    append(traces.free_run, free_run);
  };
  const Result<Validation> errors = validate(model, sources.held_out.value_or(sources.fitted), keep);
  if (!errors) return {errors.status(), "validation: " + errors.message()};
  (sources.held_out ? found.errors : found.fitted) = *errors;
  return {};
}

template <FilteredModel M>
Result<NonlinearFindings> findings_of(const LogFit<M>& fit, const LogJob& job, const JobSources& sources) {
  Result<DynamicsFile> dynamics = dynamics_file(fit, job.options.names);
  if (!dynamics) return dynamics.outcome();
  NonlinearFindings found{*std::move(dynamics),
                          fit.samples,
                          fit.horizon,
                          fit.held_out_rmse,
                          {},
                          {},
                          check_skill(fit, sources.fitted, job.options.names)};
  if (Outcome outcome = assess(fit, job, sources, found.assessment); !outcome) return outcome;
  return found;
}

inline Result<NonlinearFindings> fit_mlp(const LogJob& job, const JobSources& sources,
                                         const Identification& linear, const LogFitOptions& options) {
  const Result<NetworkFit> fit = linear.state_space && !linear.without_friction
                                     ? fit_network(sources.fitted, linear.state_space->model, options)
                                     : fit_network(sources.fitted, options);
  if (!fit) return fit.outcome();
  Result<NonlinearFindings> found = findings_of(*fit, job, sources);
  if (found) found->linear_held_out_rmse = fit->linear_held_out_rmse;
  return found;
}

inline Result<NonlinearFindings> fit_mechanism(const LogJob& job, const JobSources& sources,
                                               const Identification& linear, const LogFitOptions& options) {
  MechanismOptions mechanism{.joints = sources.fitted.states(), .actuated = job.actuated};
  for (Index i = 0; i < mechanism.joints; ++i) {
    const double period = linear.screening.periods(i);
    if (period > 2 * std::numbers::pi)
      return {Status::invalid_option,
              "a mechanism needs angles in radians, but " + shown(job.columns.states[i]) + " is in degrees"};
    if (period > 0 || std::ranges::count(job.options.angles, i) > 0) mechanism.angles.push_back(i);
    if (job.actuated.empty() && i < sources.fitted.inputs()) mechanism.actuated.push_back(i);
  }
  Sensors sensors;
  if (job.options.delays) sensors.delay = job.options.delays->front();
  const Robot joints = bare_joints(mechanism);
  const Result<JointMotion> motion = joint_motion(joints, sources.fitted, {options.dt});
  const bool geared = motion && is_geared(mechanism, *motion);
  const auto fit = [&]() -> Result<LogFit<MechanismModel<>>> {
    if (geared) return fit_geared(mechanism, sources.fitted, *motion, options, sensors.delay);
    auto simulated = fit_model(mechanism_model(mechanism), sources.fitted, sensors, options);
    if (!simulated) return simulated.outcome();
    return LogFit<MechanismModel<>>(*std::move(simulated));
  }();
  Result<NonlinearFindings> found = fit ? findings_of(*fit, job, sources) : fit.outcome();
  if (!found || !motion || !(geared || sources.held_out)) return found;
  const Result<JointMotion> tested =
      sources.held_out ? joint_motion(joints, *sources.held_out, {options.dt, motion->cutoff}) : motion;
  if (!tested) return found;
  const double lag = (static_cast<double>(fit->discretisation.delays.front()) + 0.5) * options.dt;
  const InputComparison inputs = compare_inputs(fit->model, *tested, lag);
  if (sources.held_out) found->input_rmse = inputs.rmse;
  if (geared && found->skill && !inputs.skilled())
    found->skill = {Status::no_skill, "it explains too little of the variance of the inputs"};
  return found;
}

/// The least and the most of each of [y; u].
inline Result<Eigen::MatrixXd> range_of(const AnySource& source) {
  Eigen::MatrixXd range(source.states() + source.inputs(), 2);
  range.col(0).setConstant(HUGE_VAL), range.col(1).setConstant(-HUGE_VAL);
  const Outcome read = source.replay([&](const Eigen::VectorXd& sample, bool) {
    range.col(0) = range.col(0).cwiseMin(sample), range.col(1) = range.col(1).cwiseMax(sample);
  });
  return read ? Result<Eigen::MatrixXd>(range) : read;
}

/// These replace what was said of the linear model's inputs.
inline void note_nonlinear(const LogJob& job, LogFindings& found) {
  std::vector<std::string>& caveats = found.linear.caveats;
  caveats.resize(found.linear.data_caveats);
  const NonlinearFindings& model = *found.nonlinear;
  if (job.model == "mechanism" && job.options.angles.empty() && found.linear.screening.periods.isZero(0) &&
      !model.dynamics.model.angles.empty())
    caveats.emplace_back(
        "The joints are taken for hinges, in radians, since that explains the inputs as well.");
  if (model.assessment.errors && !model.assessment.errors->free_run_rmse.allFinite()) {
    caveats.push_back("The " + model.noun() +
                      "'s free run leaves the range of its data, and breaks down there. Use it only to "
                      "predict a short way ahead.");
  }
}

/// A nonlinear model knows only the range of its data.
inline Outcome note_range(const LogJob& job, const JobSources& sources, LogFindings& found) {
  const Result<Eigen::MatrixXd> fitted = range_of(sources.fitted);
  const Result<Eigen::MatrixXd> tested = sources.held_out ? range_of(*sources.held_out) : fitted;
  if (!fitted || !tested) return first_failure({fitted.outcome(), tested.outcome()});
  found.nonlinear->dynamics.range = *fitted;
  std::vector<std::string>& caveats = found.linear.caveats;
  const auto span = [](const auto& ends) { return brief(ends(0)) + " to " + brief(ends(1)); };
  for (Index k = 0, states = sources.fitted.states(); k < fitted->rows(); ++k) {
    const std::string name = job.options.names.of(k, states);
    const double low = (*fitted)(k, 0), high = (*fitted)(k, 1), slack = (high - low) / 20;
    if (k >= states && low == high)
      caveats.push_back(name + " never moved, so the model knows nothing of its effect.");
    if (job.model == "mlp" && ((*tested)(k, 0) < low - slack || (*tested)(k, 1) > high + slack)) {
      caveats.push_back(name + " spans " + span(tested->row(k)) +
                        " in the validation log, but the network learned only " + span(fitted->row(k)) +
                        ". Beyond that it may be worse than the linear model.");
    }
  }
  return {};
}

inline void note_unreachable_point(const LogJob& job, Identification& result) {
  if (!result.controller) return;
  const FeedbackLaw& law = result.controller->law;
  const Eigen::VectorXd u = law.point.u.head(law.commanded);
  if (Bounds<double>(job.limits.box, u.size()).contains(u) && u.norm() <= job.limits.max_norm) return;
  std::vector<std::string> needs(u.size());
  for (Index j = 0; j < u.size(); ++j) needs[j] = job.columns.inputs[j] + " = " + brief(u(j));
  result.caveats.push_back("The set point needs " + joined(needs, ", ") +
                           ", which the input limits do not allow, so it will not be reached.");
}

/// A model that is right for feedback need not simulate a log well.
inline void note_free_run(Identification& result) {
  if (!result.state_space) return;
  const StateSpaceFit& fit = *result.state_space;
  if (!can_run_free(fit.model, fit.samples)) {
    result.caveats.emplace_back(
        "The model is unstable, so its free run diverges however well it predicts. If the plant is known to "
        "be stable, the model \"output_error\" simulates it.");
  } else if (!result.controller && fit.shows_feedback()) {
    result.caveats.emplace_back(
        "The inputs seem to answer the states, so the model is chosen to predict a short way ahead. If they "
        "did not, the model \"output_error\" simulates better.");
  }
}

inline Outcome assess_linear(const LogJob& job, const JobSources& sources, LogFindings& found) {
  const Identification& linear = found.linear;
  if (!uses_state_space(linear))
    return linear.fit.transitions > 0 ? assess(linear.fit.model, job, sources, found.assessment) : Outcome();
  const Outcome assessed = assess(linear.state_space->model, job, sources, found.assessment);
  return assessed && sources.held_out ? assess(linear.fit.model, job, sources, found.lagged) : assessed;
}

inline Result<Log> read_validation(const LogJob& job, const Log& log) {
  Result<Log> held_out = read_log(job.validation_logs, job.whole_files(), job.open);
  if (!held_out || same_sample_time(log.sample_time(), held_out->sample_time())) return held_out;
  return {Status::invalid_time_step, "the validation log's sample time is " + brief(held_out->sample_time()) +
                                         ", but the fitted log's is " + brief(log.sample_time())};
}

}  // namespace detail

/// All that the program identify does with `log`, which read_log() gave for the job's logs and columns. Link
/// probedyn::io. A refusal is a verdict, so this fails only for bad options or files.
inline Result<LogFindings> identify_logs(const LogJob& job, const Log& log) {
  using namespace detail;
  InputLimits limits = job.limits;
  limits.max_norm = std::min(limits.max_norm, max_magnitude);  // check() wants a bound
  if (Outcome valid =
          first_failure({check_name("model", job.model, {"linear", "output_error", "mlp", "mechanism"}),
                         check(job.options, log.states(), log.inputs())});
      !valid)
    return valid;
  if (Outcome valid = limits.check(log.inputs() - job.options.disturbances); !valid) return valid;
  std::optional<Result<Log>> held_out;
  if (!job.validation_logs.empty() && !held_out.emplace(read_validation(job, log)))
    return held_out->outcome();

  IdentifyOptions asked = job.options;
  asked.output_error = job.model == "output_error";
  Result<Identification> identified = identify(log, asked);
  if (!identified) return identified.outcome();
  LogFindings found{.linear = *std::move(identified)};
  note_unreachable_point(job, found.linear);
  const Identification& linear = found.linear;
  const Screening unwrapping{.periods = linear.screening.periods};
  const Screened fitted(log, linear.screening);
  const Screened unwrapped(held_out ? **held_out : log, unwrapping);
  JobSources sources{AnySource(fitted)};
  if (held_out) sources.held_out.emplace(unwrapped);
  const WithoutFriction<AnySource> eased{sources.held_out ? *sources.held_out : sources.fitted,
                                         linear.friction.value_or(Friction())};
  JobSources modelled = sources;
  if (linear.without_friction) (held_out ? *modelled.held_out : modelled.fitted) = AnySource(eased);
  if (Outcome outcome = assess_linear(job, modelled, found); !outcome) return outcome;

  if (job.nonlinear()) {
    LogFitOptions options = job.fitting;
    options.dt = time_step(log);
    auto nonlinear = (job.model == "mlp" ? fit_mlp : fit_mechanism)(job, sources, linear, options);
    if (!nonlinear) return nonlinear.outcome();
    found.nonlinear = *std::move(nonlinear);
    note_nonlinear(job, found);
    if (Outcome noted = note_range(job, sources, found); !noted) return noted;
    return found;
  }
  if (asked.output_error) return found;
  if (held_out) note_free_run(found.linear);
  if (!linear.controller && log.states() > 2 && log.states() == log.inputs())
    found.linear.caveats.emplace_back("If this is a robot arm, no linear model fits it: give its URDF.");
  if (job.uncertified_gain && linear.checks && !linear.certificate) {
    const Result<Eigen::MatrixXd> gain = uncertified_gain(linear);
    if (!gain) return {gain.status(), "there is no uncertified gain: " + gain.message()};
    found.uncertified_gain = *gain;
  }
  if (linear.controller && linear.plants && log.states() == 1 && linear.controller->law.commanded == 1)
    found.pid = design_pid(*linear.plants, linear.controller->law);
  return found;
}

}  // namespace probedyn
