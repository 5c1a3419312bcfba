#pragma once

#include <utility>

#include "probedyn/estimate/sensor_learner.hpp"
#include "probedyn/io/dynamics_json.hpp"
#include "probedyn/models/any_model.hpp"
#include "probedyn/numerics/matrix_checks.hpp"

namespace probedyn {

/// A learner's model as export_dynamics() takes it, with its uncertainty, noise and delay.
template <FilteredModel M>
Result<DynamicsFile> dynamics_file(const SensorLearner<M>& learner, const ChannelNames& names = {}) {
  Result<ModelDescription> description = description_of(learner.model());
  if (!description) return description.outcome();
  DynamicsFile file{*std::move(description), learner.discretisation(), names};
  if (!learner.informed()) return file;
  file.filter = {learner.imperfections(), learner.state()};
  file.deviations = learner.information().covariance().diagonal().cwiseSqrt();
  return file;
}

/// What a loop needs to go on from a stored model: give it `model`, `sensors`, and `known` among its
/// learner's options.
struct StoredModel {
  AnyModel model;
  Sensors sensors;
  Knowledge known;
};

/// The model of a file, for a loop whose sample time is `dt`.
inline Result<StoredModel> stored_model(const DynamicsFile& file, double dt) {
  constexpr double rounding = 1e-6;
  const Discretisation steps = file.discretisation.completed(file.model.states, file.model.inputs);
  if (file.model.integration == Integration::euler && !(std::abs(dt - steps.dt) <= rounding * dt))
    return {Status::invalid_time_step,
            "the model holds only for its sample time of " + detail::brief(steps.dt)};
  std::optional<AnyModel> model;
  if (Outcome sound = first_failure(
          {check(file), with_model(file.model, [&](const auto& built) { model.emplace(built); })});
      !sound)
    return sound;
  const double late = file.filter && file.deviations.size() > 0
                          ? file.filter->imperfections.delay
                          : static_cast<double>(std::ranges::max(steps.delays));
  Knowledge known{file.deviations, {}, std::clamp<double>(late * steps.dt / dt, 0, max_given_delay)};
  if (file.filter) known.imperfections = file.filter->imperfections;
  Sensors sensors{.measured = steps.measured};
  if (known.delay > max_found_delay) sensors.delay = known.delay;
  return StoredModel{*std::move(model), std::move(sensors), std::move(known)};
}

}  // namespace probedyn
