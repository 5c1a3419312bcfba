#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <string>

#include "probedyn/nonlinear/fitted_model.hpp"
#include "probedyn/statespace/dataset.hpp"

namespace probedyn {

/// A fit needs this many samples, in runs of this length.
inline constexpr Index min_fit_samples = 50, min_fit_run = 10;

struct LogFitOptions {
  double dt = 1;  ///< the sample time
  std::uint64_t seed = 0;
  double effort = 1;     ///< a factor on the work and the starts that are allowed, from 0.01 to 100
  unsigned threads = 0;  ///< 0 uses every core
  /// Is told the share that is done, from any thread but by one at a time.
  std::function<void(double)> progress{};
};

/// A model that was fitted to a log, and how it did there.
template <FilteredModel M>
struct LogFit : FittedModel<M> {
  Eigen::VectorXd held_out_rmse;  ///< of each output, in simulations of the rows that were kept from the fit
  Index horizon = 0;              ///< the samples in those simulations
  Index samples = 0;              ///< that were used, held-out ones included
};

namespace detail {

template <SampleSource Source>
Result<Dataset> dataset_to_fit(const Source& source, const LogFitOptions& options) {
  if (!(options.dt > 0 && std::isnormal(options.dt))) return Status::invalid_time_step;
  if (!(options.effort >= 0.01 && options.effort <= 100))
    return {Status::invalid_option, "the effort must be from 0.01 to 100"};
  Result<Dataset> data = load_dataset(source);
  if (data && (data->size() < min_fit_samples || data->usual_length() < min_fit_run)) {
    return {Status::too_few_samples, "a nonlinear model needs " + std::to_string(min_fit_samples) +
                                         " samples, in runs of " + std::to_string(min_fit_run) + " or more"};
  }
  return data;
}

}  // namespace detail
}  // namespace probedyn
