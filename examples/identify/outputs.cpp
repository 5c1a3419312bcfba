#include <algorithm>
#include <iterator>

#include "identify/job.hpp"
#include "probedyn/io/c_header.hpp"
#include "probedyn/io/export_dynamics.hpp"
#include "probedyn/io/state_space_json.hpp"
#include "support/table.hpp"

namespace examples {
namespace {

using namespace probedyn;

void require_written(const Outcome& outcome) {
  if (!outcome) throw std::runtime_error(outcome.message);
}

/// A model that failed its checks is saved without a credible set, so that nothing can be certified from it.
void write_model_file(const Request& request, const Log& log, const Findings& findings) {
  const Identification& result = findings.linear;
  ModelFile file;
  file.set = result.set.value_or(CredibleSet{.A = result.fit.model.A(), .B = result.fit.model.B()});
  file.weights = result.weights;
  const Json all = to_json(request, log, findings);
  for (const char* key : {"verdict", "states", "inputs", "lags", "state_order", "sample_time", "transitions",
                          "offset", "operating_point", "confidence"}) {
    if (all.contains(key)) file.identified[key] = all[key];
  }
  require_written(write_model(request.common.out / "model.json", file));
}

void write_controller(const Request& request, const std::string& ending, const FeedbackLaw& law,
                      CHeaderOptions options) {
  options.prefix = exported_name(request.name, "controller");
  require_written(
      replace_file(request.common.out / (options.prefix + ending), value_of(c_header(law, options))));
}

void write_state_space(const Request& request, const Log& log, const StateSpaceModel& model) {
  Json json = state_space_to_json(model, log.sample_time());
  json["outputs"] = request.columns.states;
  json["inputs"] = request.columns.inputs;
  require_written(replace_file(request.common.out / "state_space.json",
                               json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"));
}

void write_next_input(const Request& request, const NextExperiment& next) {
  constexpr Index most_rows = 1'000'000;
  std::vector<Cell> cells{"sample"};
  const Index commanded = std::ssize(request.columns.inputs) - request.options.disturbances;
  for (const char* suffix : {"", "_dither"}) {
    for (Index k = 0; k < commanded; ++k) cells.emplace_back(request.columns.inputs[k] + suffix);
  }
  Table table(request.common.out / "next_input.csv", cells);
  Random random(request.common.seed);
  for (Index sample = 0; sample < std::min(next.length, most_rows); ++sample) {
    const Eigen::VectorXd dither = next.draw_dither(random).head(commanded);
    cells = {sample};
    for (Index k = 0; k < dither.size(); ++k) cells.emplace_back(next.mean_input(k) + dither(k));
    for (const double value : dither) cells.emplace_back(value);
    table.row(cells);
  }
  table.close();
}

void write_linear_results(const Request& request, const Log& log, const Findings& findings) {
  const Identification& result = findings.linear;
  if (result.next_experiment) write_next_input(request, *result.next_experiment);
  if (result.state_space) write_state_space(request, log, result.state_space->model);
  CHeaderOptions options = header_options(request, log, result);
  if (result.controller) write_controller(request, ".h", result.controller->law, options);
  if (!result.operating_point) return;
  write_model_file(request, log, findings);
  if (!findings.uncertified_gain) return;
  FeedbackLaw law = value_of(feedback_law(result.fit.model.layout, *findings.uncertified_gain,
                                          *result.operating_point, request.options.disturbances));
  law.periods = result.screening.periods;
  options.note =
      "UNCERTIFIED (" + std::string(name_of(result.verdict)) + "). This gain may destabilise the plant.";
  write_controller(request, "_uncertified.h", law, options);
}

}  // namespace

std::vector<std::string> output_names(const Request& request) {
  const bool linear = !request.nonlinear();
  std::vector<std::string> names{"fit.csv"};
  for (const std::string plot : {"fit", "free_run"}) names.insert(names.end(), {plot + ".svg", plot + ".gp"});
  for (const std::string table : {"residual_correlations", "frequency_response", "closed_loop"})
    names.insert(names.end(), {table + ".csv", table + ".svg", table + ".gp"});
  const std::string stem = exported_name(request.name, linear ? "controller" : "dynamics");
  names.insert(names.begin(), {stem + ".h", stem + (linear ? "_uncertified.h" : ".c")});
  linear ? void(names.insert(names.begin(), {"model.json", "state_space.json", "next_input.csv"}))
         : void(names.insert(names.begin(), stem + ".json"));
  return names;
}

void write_outputs(const Request& request, const Log& log, const Findings& findings) {
  if (findings.nonlinear && findings.nonlinear->skill)
    require_written(export_dynamics(request.common.out, findings.nonlinear->dynamics,
                                    exported_name(request.name, "dynamics")));
  if (!findings.nonlinear) write_linear_results(request, log, findings);
  if (findings.linear.fit.transitions > 0) {
    std::vector<Figure> figures = tabulate(request, log, findings);
    if (!findings.nonlinear)
      std::ranges::move(tabulate_loop(request, log, findings.linear), std::back_inserter(figures));
    draw(request.common.out, figures);
  }
}

}  // namespace examples
