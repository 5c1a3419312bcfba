#pragma once

#include <utility>

#include "probedyn/io/dynamics_json.hpp"
#include "probedyn/nonlinear/fitted_model.hpp"

namespace probedyn {

/// A fitted model as export_dynamics() takes it, with the settings of its filter.
template <FilteredModel M>
Result<DynamicsFile> dynamics_file(const FittedModel<M>& fitted, const ChannelNames& names = {}) {
  Result<ModelDescription> description = description_of(fitted.model);
  if (!description) return description.outcome();
  return DynamicsFile{
      *std::move(description), fitted.discretisation, names, {{fitted.imperfections, fitted.usual_state}}};
}

/// The fitted model that a file holds, for validate() and learner_after(). M must be of its kind.
template <DescribedModel M>
Result<FittedModel<M>> fitted_from(const DynamicsFile& file) {
  if (Outcome sound = check(file); !sound) return sound;
  if (!file.filter) return {Status::invalid_option, "the model was not fitted to a log, so it has no filter"};
  Result<M> model = model_from<M>(file.model);
  if (!model) return model.outcome();
  return FittedModel<M>{*std::move(model),
                        file.discretisation.completed(file.model.states, file.model.inputs),
                        file.filter->imperfections, file.filter->usual_state};
}

}  // namespace probedyn
