#pragma once

#include <algorithm>
#include <vector>

#include "probedyn/estimate/sensor_learner.hpp"
#include "probedyn/nonlinear/detail/windows.hpp"

namespace probedyn {

/// A learner that goes on from a model and the log that it was fitted to. An Explorer of it steers to where
/// that log taught least, and later fits keep the log's most telling stretches.
template <FilteredModel M, SampleSource Source>
Result<SensorLearner<M>> learner_after(const FittedModel<M>& fitted, const Source& source,
                                       const SensorLearnerOptions& options = {}) {
  const Discretisation& steps = fitted.discretisation;
  // On a running plant no input acts before it is sent, however the log paired its rows.
  const Index delay = std::max<Index>(std::ranges::max(steps.delays), 0);
  if (std::max<Index>(std::ranges::min(steps.delays), 0) != delay)
    return {Status::invalid_option,
            "an explorer needs one delay for all inputs; fit the model with equal delays"};
  const Result<Dataset> data = load_dataset(source);
  if (!data) return data.outcome();
  if (data->u.rows() != std::ssize(steps.delays)) return detail::mismatched_samples();
  std::vector<Index> shifts = steps.delays;
  for (Index& shift : shifts) shift -= delay;
  const detail::Batch batch = detail::in_plant_units(detail::aligned(*data, shifts, 0), data->scaling);
  if (batch.empty()) return Status::too_few_samples;

  SensorLearner<M> learner(fitted.model, steps.dt, {.measured = steps.measured, .delay = delay}, options);
  if (Outcome studied = learner.study(detail::BatchSource(batch), fitted.imperfections); !studied)
    return studied;
  return learner;
}

}  // namespace probedyn
