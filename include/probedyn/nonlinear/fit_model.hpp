#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/estimate/sensor_learner.hpp"
#include "probedyn/learn/parameters.hpp"
#include "probedyn/nonlinear/detail/shooting_fit.hpp"
#include "probedyn/nonlinear/detail/windows.hpp"
#include "probedyn/nonlinear/log_fit.hpp"

namespace probedyn {

template <FilteredModel M>
struct ModelFit : LogFit<M> {
  /// With 95% intervals. Where simulations moved the fit from that of the one-step errors, the model cannot
  /// express the plant, and they are widened by that move.
  ParameterEstimate parameters;
};

namespace detail {

inline HeldOut held_out_by_place(Index rows) {
  constexpr Index longest_block = 1000;
  return {.longest_block =
              std::clamp(rows / (HeldOut::folds * HeldOut::folds), 2 * shortest_segment, longest_block),
          .fold = 3,
          .by_place = true};
}

/// The stretches of a batch that are held out, or those that are not.
inline Batch stretches(const Batch& batch, const HeldOut& held_out, bool held) {
  Batch found;
  for (const Segment& segment : batch) {
    for (Index begin = 0, end = 0; begin < segment.length(); begin = end) {
      const bool inside = held_out.has_place(segment, begin);
      while (end < segment.length() && held_out.has_place(segment, end) == inside) ++end;
      if (inside == held && end - begin >= shortest_segment)
        found.push_back({segment.y.middleCols(begin, end - begin), segment.u.middleCols(begin, end - begin)});
    }
  }
  return found;
}

/// Sets the mean and the reach of each state, as the filter sees them.
template <FilteredModel M>
void locate_states(FittedModel<M>& fitted, const Batch& batch) {
  constexpr Index places = 64;
  const std::vector<Window> windows =
      windows_of(fitted, batch, std::max<Index>(rows_of(batch) / places, 1), rows_of(batch));
  Eigen::MatrixXd states(fitted.model.states(), windows.size());
  for (Index k = 0; k < states.cols(); ++k) states.col(k) = windows[k].start;
  if (!states.allFinite()) return;
  fitted.usual_state = states.rowwise().mean();
  states.colwise() -= fitted.usual_state;
  fitted.imperfections.spread = fitted.imperfections.spread.cwiseMax(states.cwiseAbs().rowwise().maxCoeff());
}

template <FilteredModel M>
FittedModel<M> fitted_by(const SensorLearner<M>& learner, const Batch& batch) {
  FittedModel<M> fitted{learner.model(), learner.discretisation(), learner.imperfections(),
                        Eigen::VectorXd::Zero(learner.model().states())};
  for (Index s = 0; s < learner.readings(); ++s)
    fitted.usual_state(learner.measured()[s]) = batch.front().y(s, 0);
  locate_states(fitted, batch);
  return fitted;
}

/// Shoots over windows of `horizon` rows until the cost has settled.
template <FilteredModel M>
void shoot(ShootingFit<M>& fit, const Batch& batch, Index horizon, const HeldOut& held_out, double effort) {
  constexpr Index most_windows = 1000;
  constexpr double work = 3e10, fewest_iterations = 3, most_iterations = 30, settled = 1e-4;
  const Index slopes = fit.fitted.model.parameters().size() * batch.front().y.rows();
  fit.use(windows_of(fit.fitted, batch, horizon, std::min(most_windows * horizon, max_kept_slopes / slopes)),
          held_out);
  const double most = std::clamp(effort * work / fit.iteration_work(), fewest_iterations, most_iterations);
  for (int done = 0, idle = 0; done < most && idle < fewest_iterations; ++done)
    idle = fit.iterate() < settled ? idle + 1 : 0;
}

template <FilteredModel M>
struct Refinement {
  ShootingFit<M> fit;
  Index horizon;         ///< 1 if no simulation did better than the one-step fit
  Eigen::ArrayXd error;  ///< the mean squares of the held-out rows, farthest ahead
};

/// Fits ever longer simulations, each from the last, and returns the one that predicts the held-out rows
/// best. That is judged on the longest few times ahead at which the start still has skill.
template <FilteredModel M>
Refinement<M> climb(ShootingFit<M> fit, const Batch& batch, const HeldOut& held_out, double effort,
                    Progress& progress, double share) {
  constexpr Index shortest = 16, growth = 4, judged_octaves = 4;
  constexpr double skilled = 0.1;               // of the square of an output's spread
  constexpr double worthwhile = 0.1, lost = 3;  // in the log of the squared error
  const Index longest = std::ranges::max_element(batch, {}, &Segment::length)->length();
  const double rungs =
      std::ceil(std::log(std::max(static_cast<double>(longest) / shortest, 1.0)) / std::log(growth)) + 1;
  const Eigen::ArrayXXd first = errors_ahead(fit.fitted, batch, longest, &held_out);
  if (first.cols() == 0) return {fit, 1, Eigen::ArrayXd::Constant(first.rows(), HUGE_VAL)};
  const Eigen::ArrayXd limit = skilled * output_spreads(fit.fitted).square();
  Index end = 1;
  while (end < first.cols() && (first.col(end) < limit).all()) ++end;
  const auto score = [&](const Eigen::ArrayXXd& errors) {
    return score_of(errors.leftCols(end).rightCols(std::min(end, judged_octaves)));
  };

  Refinement<M> best{fit, 1, first.col(end - 1)};
  double bar = score(first) - worthwhile;
  for (Index horizon = shortest; horizon < growth * longest; horizon *= growth) {
    shoot(fit, batch, horizon, held_out, effort);
    progress.add(share / rungs);
    const Eigen::ArrayXXd errors = errors_ahead(fit.fitted, batch, longest, &held_out);
    if (score(errors) < bar)
      bar = score(errors), best = {fit, std::min(horizon, longest), errors.col(end - 1)};
    if (score(errors) > bar + lost && horizon >> end > 0) break;
  }
  return best;
}

template <FilteredModel M>
Result<ModelFit<M>> fit_model_to(const M& model, const Dataset& data, const Sensors& sensors,
                                 const LogFitOptions& options) {
  constexpr Index fewest_stored = 256, most_stored = 16'384, stored_slopes = 600'000;
  constexpr double study_share = 0.3, climbing_share = 0.5;
  const Index rows = data.size();
  const HeldOut held_out = held_out_by_place(rows);
  const Index stored =
      std::clamp(std::min(rows, stored_slopes / model.parameters().size()), fewest_stored, most_stored);
  SensorLearner<M> learner(model, options.dt, sensors, {.buffer = stored});
  const auto with_delay = [&](Index delay) {
    return in_plant_units(aligned(data, std::vector(data.u.rows(), delay), 0), data.scaling);
  };
  Progress progress(options.progress);
  const auto to_study = [&](bool held) {  // in all, up to twice what the learner can keep
    const Batch all = stretches(with_delay(0), held_out, held);
    return some_of(all, std::ssize(all) * std::min(2 * stored, rows) / rows);
  };
  const Batch first = to_study(false), rest = to_study(true);
  if (first.empty() || rest.empty()) return Status::too_few_samples;
  if (Outcome studied = learner.study(BatchSource(first)); !studied) return studied;
  if (!learner.fitted().usable())
    return {Status::insufficient_data, "no fit was found: do the readings move?"};
  progress.add(study_share);

  const Index delay = learner.delay();
  const Batch whole = with_delay(delay);
  ShootingFit<M> start(fitted_by(learner, whole), learner.fitted().prior);
  start.threads = options.threads;
  start.adapts = false;  // the evidence of the one-step errors is sound, since those are white
  Refinement<M> best = climb(std::move(start), whole, held_out, options.effort, progress, climbing_share);

  // The choice is made, so the held-out rows can be learned from too.
  if (Outcome studied = learner.study(BatchSource(rest)); !studied) return studied;
  Result<ParameterEstimate> estimate = estimate_parameters(learner);
  if (!estimate) return estimate.outcome();
  if (best.horizon > 1) {
    shoot(best.fit, whole, best.horizon, {}, options.effort);
    estimate->move_to(best.fit.fitted.model.parameters());
  } else {
    best.fit.fitted = fitted_by(learner, whole);
  }
  tune_filter(best.fit.fitted, with_delay(best.fit.fitted.discretisation.delays.front()));
  progress.add(1);
  return ModelFit<M>{{std::move(best.fit.fitted), best.error.sqrt(), best.horizon, rows},
                     *std::move(estimate)};
}

#ifdef PROBEDYN_COMPILED
PROBEDYN_EXTERN template decltype(fit_model_to<MechanismModel<double>>) fit_model_to<MechanismModel<double>>;
#endif

}  // namespace detail

/// Fits a mechanism, a function_model or any other model to a log whose columns are what `sensors` read. The
/// learner of exploration finds the parameters, the noise and the delay from the one-step errors. Simulations
/// of growing length then refine them, for as long as that predicts held-out rows better.
template <FilteredModel M, SampleSource Source>
Result<ModelFit<M>> fit_model(const M& model, const Source& source, const Sensors& sensors = {},
                              const LogFitOptions& options = {}) {
  if (!model.check()) return model.check();
  const Result<Dataset> data = detail::dataset_to_fit(source, options);
  if (!data) return data.outcome();
  return detail::fit_model_to(model, *data, sensors, options);
}

}  // namespace probedyn
