#pragma once

#include <limits>
#include <vector>

#include "identify/job.hpp"

namespace examples {

/// Runs any model that validate() takes along the validation log, or else the fitted one.
template <class Model>
Assessment assess(const Model& model, const Request& request, const Sources& sources) {
  constexpr std::size_t most_plotted = 10'000;
  const std::vector<std::vector<double>> empty(request.columns.states.size());
  Assessment found{.traces = {empty, empty, empty}};
  if (!sources.held_out && request.common.out.empty() && request.common.json) return found;
  Traces& traces = found.traces;
  const auto keep = [&](const Eigen::VectorXd& measured, const Eigen::VectorXd& one_step,
                        const Eigen::VectorXd& free_run, bool first) {
    if (traces.measured[0].size() >= most_plotted) return;
    const auto append = [seam = first && !traces.measured[0].empty()](auto& series,
                                                                      const Eigen::VectorXd& values) {
      for (Eigen::Index k = 0; k < values.size(); ++k) {
        if (seam) series[k].push_back(std::numeric_limits<double>::quiet_NaN());
        series[k].push_back(values(k));
      }
    };
    append(traces.measured, measured);
    append(traces.one_step, one_step);
    append(traces.free_run, free_run);
  };
  (sources.held_out ? found.errors : found.fitted) =
      value_of(validate(model, sources.held_out.value_or(sources.fitted), keep), "--validate: ");
  return found;
}

}  // namespace examples
