#include "identify/job.hpp"
#include "probedyn/io/controller_report.hpp"
#include "probedyn/io/model_json.hpp"

namespace examples {
namespace {

using namespace probedyn;

Json list(const Eigen::VectorXd& values) { return std::vector<double>(values.begin(), values.end()); }

void add_errors(Json& json, const Assessment& assessment) {
  if (!assessment.errors) return;
  json["one_step_rmse"] = list(assessment.errors->one_step_rmse);
  json["free_run_rmse"] = list(assessment.errors->free_run_rmse);
}

void add_model(Json& json, const LaggedFit& fit, const ChannelNames& names) {
  const LagLayout& layout = fit.model.layout;
  for (Index k = 0; k < layout.order(); ++k) json["state_order"].push_back(layout.name(k, names));
  if (fit.determines(0, layout.order())) json["A"] = matrix_to_json(fit.model.A());
  if (fit.determines(layout.order(), layout.inputs)) json["B"] = matrix_to_json(fit.model.B());
  if (fit.determines_offset()) {
    Eigen::VectorXd offset = Eigen::VectorXd::Zero(layout.order());
    offset.head(layout.states) = fit.model.offset;
    json["offset"] = list(offset);
  }
  if (fit.degrees_of_freedom() > 0) json["noise_covariance"] = matrix_to_json(fit.noise_covariance());
}

void add_experiment(Json& json, const NextExperiment& next, const LagLayout& layout,
                    const ChannelNames& names) {
  json["unexcited"] = Json::array();
  for (const Combination& combination : next.unexcited) {
    Json& weights = json["unexcited"].emplace_back(Json::object());
    for (Index k = 0; k < combination.weights.size(); ++k) {
      if (combination.weights(k) != 0) weights[layout.name(k, names)] = combination.weights(k);
    }
  }
  json["samples_needed"] = next.samples_needed;
  json["next_experiment"] = {{"mean_input", list(next.mean_input)},
                             {"dither_covariance", matrix_to_json(next.dither_covariance)},
                             {"length", next.length}};
}

/// Without the rows of the disturbances, which are zero.
Json gain_to_json(const Eigen::MatrixXd& K, const Request& request) {
  return matrix_to_json(K.topRows(K.rows() - request.options.disturbances));
}

Json state_space_summary(const StateSpaceFit& fit, double sample_time) {
  Json json = {{"order", fit.model.order()},
               {"delays", fit.model.delays},
               {"modes", Json::array()},
               {"steady_gain", matrix_to_json(steady_gain(fit.model))},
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

void add_screening(Json& json, const Request& request, const Log& log, const Identification& result) {
  constexpr std::size_t most_listed = 1000;
  std::vector<std::string> notes = log.notes();
  notes.insert(notes.end(), result.caveats.begin(), result.caveats.end());
  json["notes"] = notes;
  json["bad_rows"] = result.screening.samples_left_out();
  Json& stretches = json["bad_stretches"] = Json::array();
  const SamplePlaces places = log.locate(result.screening.ends(most_listed));
  for (const BadStretch& stretch : result.screening.stretches) {
    if (stretches.size() == most_listed) break;
    stretches.push_back({{"first_row", stretch.begin + 1},
                         {"last_row", stretch.end},
                         {"column", request.options.names.of(stretch.channel, log.states())},
                         {"kind", name_of(stretch.kind)}});
    if (!places.contains(stretch.begin) || !places.contains(stretch.end - 1)) continue;
    stretches.back().update({{"file", places.at(stretch.begin).file},
                             {"first_line", places.at(stretch.begin).line},
                             {"last_line", places.at(stretch.end - 1).line}});
  }
}

void add_findings(Json& json, const Request& request, const Log& log, const Findings& findings) {
  const Identification& result = findings.linear;
  add_model(json, result.fit, request.options.names);
  if (const auto& point = result.operating_point) {
    json["operating_point"] = {{"x", list(point->x)}, {"u", list(point->u)}};
  }
  if (result.checks) {
    for (const ResidualCheck* check : result.checks->all()) {
      json["checks"][std::string(check->name)] = {{"passed", check->passed()}, {"p_value", check->p_value}};
    }
  }
  if (result.certificate) {
    json["K"] = gain_to_json(result.certificate->policy.K, request);
    json["cost"] = result.certificate->cost;
    json["method"] = result.method == RobustMethod::sdp ? "sdp" : "riccati";
    json["confidence"] = 1 - request.options.confidence.delta;
    json["assumptions"] = certificate_assumptions;
  }
  if (findings.uncertified_gain) json["uncertified_K"] = gain_to_json(*findings.uncertified_gain, request);
  if (result.next_experiment) {
    add_experiment(json, *result.next_experiment, result.fit.model.layout, request.options.names);
  }
  const double sample_time = log.sample_time() > 0 ? log.sample_time() : 1;
  if (result.state_space) json["state_space"] = state_space_summary(*result.state_space, sample_time);
  if (result.controller) json["controller"] = controller_to_json(*result.controller, sample_time);
  add_errors(json, findings.assessment);
  if (findings.lagged.errors) add_errors(json["lagged"], findings.lagged);
}

}  // namespace

std::pair<std::string, std::string> verdict_of(const Findings& findings) {
  if (findings.nonlinear)
    return {"uncertified",
            "A " + findings.nonlinear->noun() + " only predicts: it carries no certificate and no gain."};
  return {std::string(name_of(findings.linear.verdict)), findings.linear.reason};
}

Json to_json(const Request& request, const Log& log, const Findings& findings) {
  const LaggedFit& fit = findings.linear.fit;
  const auto& nonlinear = findings.nonlinear;
  const auto [verdict, reason] = verdict_of(findings);
  Json json = {{"verdict", verdict},
               {"reason", reason},
               {"model", request.model},
               {"states", request.columns.states},
               {"inputs", request.columns.inputs},
               {"lags", fit.model.layout.lags},
               {"segments", fit.segments},
               {"transitions", fit.transitions},
               {"skipped_rows", log.skipped_rows()}};
  if (log.sample_time() > 0) json["sample_time"] = log.sample_time();
  if (const Index count = request.options.disturbances; count > 0) {
    json["disturbances"] = std::vector(request.columns.inputs.end() - count, request.columns.inputs.end());
  }
  add_screening(json, request, log, findings.linear);
  if (!nonlinear) {
    add_findings(json, request, log, findings);
    return json;
  }
  const DynamicsFile& dynamics = nonlinear->dynamics;
  json.update({{"transitions_used", std::min(nonlinear->samples, fit.transitions)},
               {"order", dynamics.model.states},
               {"units", nonlinear->units()},
               {"delays", dynamics.discretisation.delays},
               {"horizon", nonlinear->horizon},
               {"held_out_rmse", list(nonlinear->held_out_rmse)}});
  add_errors(json, nonlinear->assessment);
  json["linear"] = {{"lags", fit.model.layout.lags}};
  if (nonlinear->linear_held_out_rmse.size() > 0)
    json["linear"]["held_out_rmse"] = list(nonlinear->linear_held_out_rmse);
  add_errors(json["linear"], findings.assessment);
  return json;
}

}  // namespace examples
