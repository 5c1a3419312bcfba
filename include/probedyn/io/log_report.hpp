#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/io/c_header.hpp"
#include "probedyn/io/controller_report.hpp"
#include "probedyn/io/log_job.hpp"
#include "probedyn/io/model_json.hpp"

// The findings of identify_logs() as JSON, as sentences and as C.

namespace probedyn {
namespace detail {

using Report = nlohmann::ordered_json;

inline Report json_list(const Eigen::VectorXd& values) {
  return std::vector<double>(values.begin(), values.end());
}

inline void add_errors(Report& json, const Assessment& assessment) {
  if (!assessment.errors) return;
  json["one_step_rmse"] = json_list(assessment.errors->one_step_rmse);
  json["free_run_rmse"] = json_list(assessment.errors->free_run_rmse);
}

inline void add_model(Report& json, const LaggedFit& fit, const ChannelNames& names) {
  const LagLayout& layout = fit.model.layout;
  for (Index k = 0; k < layout.order(); ++k) json["state_order"].push_back(layout.name(k, names));
  if (fit.determines(0, layout.order())) json["A"] = matrix_to_json(fit.model.A());
  if (fit.determines(layout.order(), layout.inputs)) json["B"] = matrix_to_json(fit.model.B());
  if (fit.determines_offset()) {
    Eigen::VectorXd offset = Eigen::VectorXd::Zero(layout.order());
    offset.head(layout.states) = fit.model.offset;
    json["offset"] = json_list(offset);
  }
  if (fit.degrees_of_freedom() > 0) json["noise_covariance"] = matrix_to_json(fit.noise_covariance());
}

inline void add_experiment(Report& json, const NextExperiment& next, const LagLayout& layout,
                           const ChannelNames& names) {
  json["unexcited"] = Report::array();
  for (const Combination& combination : next.unexcited) {
    Report& weights = json["unexcited"].emplace_back(Report::object());
    for (Index k = 0; k < combination.weights.size(); ++k) {
      if (combination.weights(k) != 0) weights[layout.name(k, names)] = combination.weights(k);
    }
  }
  json["samples_needed"] = next.samples_needed;
  json["next_experiment"] = {{"mean_input", json_list(next.mean_input)},
                             {"dither_covariance", matrix_to_json(next.dither_covariance)},
                             {"length", next.length}};
}

/// Without the rows of the disturbances, which are zero.
inline Report gain_to_json(const Eigen::MatrixXd& K, const LogJob& job) {
  return matrix_to_json(K.topRows(K.rows() - job.options.disturbances));
}

inline Report state_space_summary(const StateSpaceFit& fit, double sample_time) {
  Report json = {{"order", fit.model.order()},
                 {"delays", fit.model.delays},
                 {"modes", Report::array()},
                 {"steady_gain", matrix_to_json(steady_gain(fit))},
                 {"noise_covariance", matrix_to_json(fit.model.noise)},
                 {"samples", fit.samples}};
  for (const Mode& mode : modes(fit.model, sample_time)) {
    json["modes"].push_back({{"pole", {mode.pole.real(), mode.pole.imag()}},
                             {"time_constant", mode.time_constant},
                             {"frequency", mode.frequency},
                             {"damping", mode.damping}});
  }
  for (const InputFinding& input : fit.inputs) {
    json["established"].push_back(input.established);
    json["feedback"].push_back(input.feedback);
  }
  return json;
}

inline void add_screening(Report& json, const LogJob& job, const Log& log, const Identification& result) {
  constexpr std::size_t most_listed = 1000;
  std::vector<std::string> notes = log.notes();
  notes.insert(notes.end(), result.caveats.begin(), result.caveats.end());
  json["notes"] = notes;
  json["bad_rows"] = result.screening.samples_left_out();
  Report& stretches = json["bad_stretches"] = Report::array();
  const SamplePlaces places = log.locate(result.screening.ends(most_listed));
  for (const BadStretch& stretch : result.screening.stretches) {
    if (stretches.size() == most_listed) break;
    stretches.push_back({{"first_row", stretch.begin + 1},
                         {"last_row", stretch.end},
                         {"column", job.options.names.of(stretch.channel, log.states())},
                         {"kind", name_of(stretch.kind)}});
    if (!places.contains(stretch.begin) || !places.contains(stretch.end - 1)) continue;
    stretches.back().update({{"file", places.at(stretch.begin).file},
                             {"first_line", places.at(stretch.begin).line},
                             {"last_line", places.at(stretch.end - 1).line}});
  }
}

/// For each input, its delay and the way that it moves the state that it moves most, in the time that the
/// loop takes to answer. A log cannot always show either, and the plant's owner can check both.
inline std::vector<std::string> reliances(const LogJob& job, const Log& log, const Identification& result) {
  std::vector<std::string> found;
  if (!result.controller || !result.controller->margins || !result.state_space) return found;
  const StateSpaceFit& fit = *result.state_space;
  const StandardForm form = standard_form(fit.standardised());
  const auto time = [&](Index samples) {
    return log.sample_time() > 0
               ? brief(static_cast<double>(samples) * log.sample_time()) + " in " + log.time_column()
               : counted(samples, "sample");
  };
  const auto answer = static_cast<Index>(
      std::ceil(std::min(1 / result.controller->margins->bandwidth, static_cast<double>(fit.samples))));
  for (Index j = 0; j < result.controller->law.commanded; ++j) {
    if (!fit.inputs[j].established) continue;
    const Index delay = std::max<Index>(fit.model.delays[j], 0);
    Eigen::VectorXd x = Eigen::VectorXd::Zero(form.A.rows());
    for (Index t = 0; t < delay + answer; ++t) x = form.A.lazyProduct(x).eval() + form.B.col(j);
    const Eigen::VectorXd y = form.C.lazyProduct(x) + form.D.col(j);
    Index most = 0;
    y.cwiseAbs().maxCoeff(&most);
    found.push_back("a step up in " + job.columns.inputs[j] + " acts after a dead time of " + time(delay) +
                    ", and has " + (y(most) > 0 ? "raised " : "lowered ") + job.columns.states[most] +
                    " after " + time(delay + answer));
  }
  return found;
}

/// With time in the unit of the log's clock.
inline Friction timed(Friction friction, double sample_time) {
  if (friction.of_position) friction.viscous *= sample_time, friction.inertia *= sample_time;
  friction.inertia *= sample_time;
  return friction;
}

inline void add_findings(Report& json, const LogJob& job, const Log& log, const LogFindings& findings) {
  const Identification& result = findings.linear;
  add_model(json, result.fit, job.options.names);
  if (const auto& point = result.operating_point) {
    json["operating_point"] = {{"x", json_list(point->x)}, {"u", json_list(point->u)}};
  }
  if (result.checks) {
    for (const ResidualCheck* check : result.checks->all()) {
      json["checks"][std::string(check->name)] = {{"passed", check->passed()}, {"p_value", check->p_value}};
    }
  }
  if (result.certificate) {
    json["K"] = gain_to_json(result.certificate->policy.K, job);
    json["cost"] = result.certificate->cost;
    json["method"] = result.method == RobustMethod::sdp ? "sdp" : "riccati";
    json["confidence"] = 1 - job.options.confidence.delta;
    json["assumptions"] = certificate_assumptions;
  }
  if (findings.uncertified_gain) json["uncertified_K"] = gain_to_json(*findings.uncertified_gain, job);
  if (result.next_experiment) {
    add_experiment(json, *result.next_experiment, result.fit.model.layout, job.options.names);
  }
  const double sample_time = time_step(log);
  if (result.state_space) json["state_space"] = state_space_summary(*result.state_space, sample_time);
  if (result.controller) json["controller"] = controller_to_json(*result.controller, sample_time);
  if (result.friction) {
    const Friction friction = timed(*result.friction, sample_time);
    json["friction"] = {{friction.of_position ? "position" : "speed", job.columns.states[friction.output]},
                        {"load", friction.load},
                        {"dry", friction.dry},
                        {"viscous", friction.viscous},
                        {"inertia", friction.inertia},
                        {"dead_zone", friction.dead_zone}};
  }
  if (result.controller) json["relies_on"] = reliances(job, log, result);
  if (findings.pid && *findings.pid) json["pid"] = pid_to_json(**findings.pid, sample_time);
  add_errors(json, findings.assessment);
  if (findings.lagged.errors) add_errors(json["lagged"], findings.lagged);
}

}  // namespace detail

/// The verdict and its reason. A nonlinear model has no certificate, whatever the linear model earned.
inline std::pair<std::string, std::string> verdict_of(const LogFindings& findings) {
  if (findings.nonlinear && !findings.nonlinear->skill)
    return {"model_inadequate",
            "The " + findings.nonlinear->noun() +
                " is of no use, and is not exported: " + findings.nonlinear->skill.message + "." +
                (findings.nonlinear->noun() == "mechanism" ? " For a robot arm, give its URDF." : "")};
  if (findings.nonlinear)
    return {"uncertified",
            "A " + findings.nonlinear->noun() + " only predicts: it carries no certificate and no gain."};
  return {std::string(name_of(findings.linear.verdict)), findings.linear.reason};
}

/// What identify --json prints.
inline nlohmann::ordered_json to_json(const LogJob& job, const Log& log, const LogFindings& findings) {
  using namespace detail;
  const LaggedFit& fit = findings.linear.fit;
  const auto& nonlinear = findings.nonlinear;
  const auto [verdict, reason] = verdict_of(findings);
  Report json = {{"verdict", verdict},
                 {"reason", reason},
                 {"model", job.model},
                 {"states", job.columns.states},
                 {"inputs", job.columns.inputs},
                 {"lags", fit.model.layout.lags},
                 {"segments", fit.segments},
                 {"transitions", fit.transitions},
                 {"skipped_rows", log.skipped_rows()}};
  if (log.sample_time() > 0) json["sample_time"] = log.sample_time();
  if (const Index count = job.options.disturbances; count > 0) {
    json["disturbances"] = std::vector(job.columns.inputs.end() - count, job.columns.inputs.end());
  }
  add_screening(json, job, log, findings.linear);
  if (!nonlinear) {
    add_findings(json, job, log, findings);
    return json;
  }
  const DynamicsFile& dynamics = nonlinear->dynamics;
  json.update({{"transitions_used", std::min(nonlinear->samples, fit.transitions)},
               {"order", dynamics.model.states},
               {"units", nonlinear->units()},
               {"delays", dynamics.discretisation.delays},
               {"horizon", nonlinear->horizon},
               {"held_out_rmse", json_list(nonlinear->held_out_rmse)}});
  add_errors(json, nonlinear->assessment);
  if (nonlinear->input_rmse.size() > 0) json["input_rmse"] = json_list(nonlinear->input_rmse);
  json["linear"] = {{"lags", fit.model.layout.lags}};
  if (nonlinear->linear_held_out_rmse.size() > 0)
    json["linear"]["held_out_rmse"] = json_list(nonlinear->linear_held_out_rmse);
  add_errors(json["linear"], findings.assessment);
  return json;
}

/// The guarantee, the margins and the range that they hold in, as sentences. There must be a controller.
inline std::string describe_controller(const LogJob& job, const Log& log, const Identification& result) {
  const std::vector<std::string> relied = detail::reliances(job, log, result);
  return describe(*result.controller,
                  {time_step(log), time_unit(log), job.options.confidence.delta, job.options.names}) +
         (relied.empty() ? "" : " Check on the plant that " + detail::joined(relied, "; that ") + ".");
}

/// As an equation in the log's units.
inline std::string describe(const Friction& found, const LogJob& job, const Log& log) {
  using detail::brief;
  const Friction friction = detail::timed(found, time_step(log));
  const auto term = [](double weight, const std::string& of) {
    return weight == 0 ? "" : (weight < 0 ? " - " : " + ") + brief(std::abs(weight)) + " " + of;
  };
  return job.columns.inputs.front() +
         (friction.dead_zone > 0 ? ", beyond a dead zone of " + brief(friction.dead_zone) + " each way,"
                                 : "") +
         " = " + brief(friction.load) + term(friction.dry, "sign(v)") + term(friction.viscous, "v") +
         term(friction.inertia, "dv/dt") + ", where v is " + (friction.of_position ? "the rate of " : "") +
         job.columns.states[friction.output] + " and rates are per " + time_unit(log) + ".";
}

/// The options under which c_header() writes the checked controller, with the verdict as its note.
inline CHeaderOptions header_options(const LogJob& job, const Log& log, const Identification& result) {
  std::string note = "Verdict: " + std::string(name_of(result.verdict)) + ".";
  if (result.controller) note += " " + describe_controller(job, log, result);
  for (const std::string& caveat : result.caveats) note += " " + caveat;
  return {.names = job.options.names, .sample_time = log.sample_time(), .note = note, .inputs = job.limits};
}

}  // namespace probedyn
