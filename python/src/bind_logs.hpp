#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "models.hpp"
#include "probedyn/io/identify_logs.hpp"
#include "probedyn/io/log_report.hpp"
#include "probedyn/io/state_space_json.hpp"
#include "waiting.hpp"

namespace bindings {

struct LogRecipe {
  static constexpr std::size_t positional = 3, required = 3;
  LogJob job;
  std::vector<std::string> disturbances, angles;
  std::string name = "controller";
  nb::callable progress;

  void fields(auto visit) {
    visit("logs", job.logs);
    visit("states", job.columns.states);
    visit("inputs", job.columns.inputs);
    visit("validate", job.validation_logs);
    visit("disturbances", disturbances);
    visit("angles", angles);
    visit("turn", job.options.turn);
    visit("time", job.columns.time);
    visit("dt", job.columns.dt);
    visit("start", job.columns.from);
    visit("stop", job.columns.to);
    visit("set_point", job.options.set_point);
    visit("Q", job.options.weights.Q);
    visit("R", job.options.weights.R);
    limit_fields(visit, job.limits);
    visit("order", job.options.order);
    visit("delays", job.options.delays);
    visit("lags", job.options.lags);
    visit("delta", job.options.confidence.delta);
    visit("plain_gain", job.options.plain_gain);
    visit("model", job.model);
    visit("actuated", job.actuated);
    visit("effort", job.fitting.effort);
    visit("threads", job.fitting.threads);
    visit("seed", job.fitting.seed);
    visit("name", name);
    visit("progress", progress);
  }
};

/// The job's results as plain values, which probedyn.Identification holds.
inline nb::dict identify_files(const LogRecipe& recipe) {
  LogJob job = recipe.job;
  require(job.name_columns(recipe.disturbances, recipe.angles));
  const auto done = std::make_shared<std::atomic<double>>(0);
  job.fitting.progress = [done](double share) { *done = share; };
  const auto [log, found] = patiently(
      [job] {
        Log read = value_of(read_log(job.logs, job.columns));
        LogFindings findings = value_of(identify_logs(job, read));
        return std::pair(std::move(read), std::move(findings));
      },
      [&] { recipe.progress ? void(recipe.progress(done->load())) : void(); });

  const auto text = [](const nlohmann::ordered_json& json) {
    return json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
  };
  const Traces& traces = (found.nonlinear ? found.nonlinear->assessment : found.assessment).traces;
  nb::dict results;
  results["report"] = text(to_json(job, log, found));
  results["measured"] = traces.measured;
  results["free_run"] = traces.free_run;
  if (found.linear.state_space)
    results["state_space"] = text(state_space_to_json(found.linear.state_space->model, log.sample_time()));
  if (!found.answered()) return results;
  if (found.nonlinear) return results["model"] = Model::learned(found.nonlinear->dynamics), results;
  if (!found.linear.controller) return results;
  CHeaderOptions options = header_options(job, log, found.linear);
  options.prefix = recipe.name;
  results["c_header"] = value_of(c_header(found.linear.controller->law, options));
  results["controller"] = OutputFeedback(found.linear.controller->law);
  return results;
}

inline void bind_logs(nb::module_& module) {
  using Values = Given<VectorXd>;
  const auto taking = [](auto call) {
    return [call](OutputFeedback& self, const Values& values) { require((self.*call)(values)); };
  };
  nb::class_<OutputFeedback>(module, "Controller",
                             "The checked controller of identify(). It keeps no input limits.")
      .def(
          "step",
          [](OutputFeedback& self, const Values& y) {
            require(self.step<VectorXd>(y));
            return VectorXd(self.input());
          },
          "reading"_a, "Takes a reading, and returns the input.")
      .def("report_applied", taking(&OutputFeedback::report_applied<VectorXd>), "input"_a,
           "Call after step() if the plant got another input, such as a clipped one.")
      .def("set_point", taking(&OutputFeedback::set_point<VectorXd>), "point"_a)
      .def("set_disturbances", taking(&OutputFeedback::set_disturbances<VectorXd>), "values"_a)
      .def("restart", &OutputFeedback::reset, "Forgets the past. The set point stays.")
      .def("__repr__",
           [](const OutputFeedback& self) {
             return nb::str("<Controller of order {}>").format(self.law().order());
           })
      .def("__getstate__",
           [](const OutputFeedback& self) { return std::pair(pickled(self.law()), pickled(self)); })
      .def("__setstate__", [](OutputFeedback* self, const std::pair<nb::bytes, nb::bytes>& state) {
        new (self)
            OutputFeedback(unpickled(state.second, OutputFeedback(unpickled(state.first, FeedbackLaw()))));
      });
  define<LogRecipe>(module, "identify_files", "dict[str, typing.Any]", "See probedyn.identify.",
                    identify_files);
}

}  // namespace bindings
