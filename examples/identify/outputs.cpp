#include <algorithm>
#include <array>
#include <iterator>

#include "identify/job.hpp"
#include "probedyn/io/c_header.hpp"
#include "probedyn/io/export_dynamics.hpp"
#include "probedyn/io/state_space_json.hpp"
#include "support/table.hpp"

namespace examples {
namespace {

using namespace probedyn;

constexpr std::array output_names{"model.json",
                                  "state_space.json",
                                  "dynamics.json",
                                  "dynamics.h",
                                  "dynamics.c",
                                  "controller.h",
                                  "controller_uncertified.h",
                                  "next_input.csv",
                                  "fit.csv",
                                  "fit.svg",
                                  "fit.gp",
                                  "free_run.svg",
                                  "free_run.gp",
                                  "residual_correlations.csv",
                                  "residual_correlations.svg",
                                  "residual_correlations.gp",
                                  "frequency_response.csv",
                                  "frequency_response.svg",
                                  "frequency_response.gp",
                                  "closed_loop.csv",
                                  "closed_loop.svg",
                                  "closed_loop.gp"};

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

void write_controller(const Request& request, const Log& log, const std::string& name, const FeedbackLaw& law,
                      const std::string& note) {
  const CHeaderOptions options{.names = request.options.names,
                               .sample_time = log.sample_time(),
                               .note = note,
                               .inputs = request.limits};
  require_written(replace_file(request.common.out / name, value_of(c_header(law, options))));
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
  if (result.controller) {
    std::string note =
        "Verdict: " + std::string(name_of(result.verdict)) + ". " + describe_controller(request, log, result);
    for (const std::string& caveat : result.caveats) note += " " + caveat;
    write_controller(request, log, "controller.h", result.controller->law, note);
  }
  if (!result.operating_point) return;
  write_model_file(request, log, findings);
  if (!findings.uncertified_gain) return;
  FeedbackLaw law = value_of(feedback_law(result.fit.model.layout, *findings.uncertified_gain,
                                          *result.operating_point, request.options.disturbances));
  law.periods = result.screening.periods;
  write_controller(
      request, log, "controller_uncertified.h", law,
      "UNCERTIFIED (" + std::string(name_of(result.verdict)) + "). This gain may destabilise the plant.");
}

}  // namespace

void protect_logs(const Request& request) {
  if (request.common.out.empty()) return;
  for (const auto* logs : {&request.logs, &request.validation_logs}) {
    for (const std::filesystem::path& log : *logs) {
      for (const char* name : output_names) {
        std::error_code absent;
        if (!std::filesystem::equivalent(log, request.common.out / name, absent)) continue;
        throw BadInput("--out would replace the log " + log.string() + "; choose another folder");
      }
    }
  }
}

std::vector<std::string> write_outputs(const Request& request, const Log& log, const Findings& findings) {
  // A controller from an earlier run must not lie beside a refusal.
  for (const char* name : output_names) std::filesystem::remove(request.common.out / name);
  if (findings.nonlinear) require_written(export_dynamics(request.common.out, findings.nonlinear->dynamics));
  if (!findings.nonlinear) write_linear_results(request, log, findings);
  if (findings.linear.fit.transitions > 0) {
    std::vector<Figure> figures = tabulate(request, log, findings);
    if (!findings.nonlinear)
      std::ranges::move(tabulate_loop(request, log, findings.linear), std::back_inserter(figures));
    draw(request.common.out, figures);
  }
  std::vector<std::string> written;
  for (const std::string name : output_names) {
    if (!name.ends_with(".gp") && std::filesystem::exists(request.common.out / name)) written.push_back(name);
  }
  return written;
}

}  // namespace examples
