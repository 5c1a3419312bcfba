#pragma once

#include <cmath>
#include <string>

#include "probedyn/nonlinear/fitted_model.hpp"

namespace probedyn {

/// Status::no_skill, with the output's name, if the model does worse than assuming that nothing changes, both
/// one sample ahead and in its free run. Either alone proves little: a slow plant hardly changes in a sample,
/// and the free run of an unstable one diverges. Angles in the source must be unwrapped.
template <FilteredModel M, SampleSource Source>
Outcome check_skill(const FittedModel<M>& fitted, const Source& source, const ChannelNames& names = {}) {
  Eigen::VectorXd last, first, step = Eigen::VectorXd::Zero(source.states()), run = step;
  double count = 0;
  const Result<Validation> errors = validate(
      fitted, source,
      [&](const Eigen::VectorXd& measured, const Eigen::VectorXd&, const Eigen::VectorXd&, bool starts) {
        if (starts) last = first = measured;
        step += (measured - last).cwiseAbs2();
        run += (measured - first).cwiseAbs2();
        last = measured, ++count;
      });
  if (!errors) return errors.outcome();
  for (Index k = 0; k < step.size(); ++k) {
    const double ahead = errors->one_step_rmse(k), free = errors->free_run_rmse(k);
    if (ahead <= std::sqrt(step(k) / count) || free <= std::sqrt(run(k) / count)) continue;
    if (step(k) == 0 && std::isfinite(free)) continue;  // nothing beats that on an output that stands still
    return {Status::no_skill,
            "it predicts " + names.of(k, step.size()) +
                " worse than assuming that nothing changes, both one sample ahead and in its free run"};
  }
  return {};
}

}  // namespace probedyn
