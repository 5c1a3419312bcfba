#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/learn/information.hpp"
#include "probedyn/nonlinear/detail/committee.hpp"
#include "probedyn/nonlinear/log_fit.hpp"
#include "probedyn/statespace/fit.hpp"

namespace probedyn {

/// A log of at most this many samples is fitted by a committee of networks, which then teaches one.
inline constexpr Index max_committee_samples = 4000;

/// x' = x + dt (a linear map + a tanh layer) of the state and the input. The outputs are the first states.
struct NetworkFit : LogFit<NeuralModel<double>> {
  Eigen::VectorXd linear_held_out_rmse;  ///< of the linear model, on the same rows

  /// None if no network beat the linear model, which this then is.
  Index units() const { return model.regressor().hidden().empty() ? 0 : model.regressor().hidden().front(); }
};

namespace detail {

/// Several time constants of the slowest mode, but no longer than an unstable one stays in range.
inline Index horizon_for(const LinearPart& linear) {
  constexpr double usual = 1000, longest = 4000, time_constants = 4, most_growth = 30;
  const double rate = std::log(std::max(spectral_radius(linear.A), 1e-9));
  if (linear.K.size() > 0) return static_cast<Index>(usual);
  if (rate > 0) return static_cast<Index>(std::min(std::log(most_growth) / rate, longest));
  return static_cast<Index>(std::clamp(time_constants / std::abs(rate), usual, longest));
}

/// Those that are small enough to solve for.
inline std::vector<NetworkShape> shapes_for(const LinearPart& linear, bool short_log) {
  std::vector<NetworkShape> shapes{{0, 4}, {1, 4}, {0, 8}, {1, 8}, {2, 8}, {1, 6}, {0, 16}, {1, 12}};
  if (!short_log) shapes = {{0, 4}, {1, 6}, {0, 8}, {1, 8}, {2, 8}, {3, 12}, {0, 16}, {1, 16}};
  std::erase_if(shapes,
                [&](NetworkShape shape) { return shape.parameters(linear) > default_max_full_parameters; });
  return shapes;
}

/// The linear model on the windows and held-out rows of another fit.
inline NetworkShooting linear_beside(const NetworkTask& task, const NetworkShooting& other) {
  NetworkShooting linear = task.linear_start();
  std::vector<Window> windows = other.windows();
  start_windows(linear.fitted, windows);
  linear.use(std::move(windows), other.held_out());
  return linear;
}

/// The weights from an input that never moved are still those of the random start, and no sample depends on
/// them.
inline void forget_idle_inputs(NeuralModel<double>& model, const Dataset& data) {
  const Mlp<double>& network = model.regressor();
  const Index units = network.hidden().empty() ? 0 : network.hidden().front();
  for (Index j = 0; j < data.u.rows(); ++j) {
    if (!data.u.row(j).isZero(0)) continue;
    const Index feature = model.states() + j;
    model.parameters().segment(feature * units, units).setZero();
    for (Index k = 0; k < model.outputs(); ++k) model.parameters()(network.shortcut_row(k) + feature) = 0;
  }
}

PROBEDYN_HEAVY Result<NetworkFit> fit_network_to(const Dataset& data, const StateSpaceModel& start,
                                                 const LogFitOptions& options) {
  constexpr double election_share = 0.6;
  const LinearPart linear = LinearPart::of(start, data).with_shorter_delays();
  Progress progress(options.progress);
  NetworkTask task{linear, data.scaling, in_plant_units(aligned(data, linear.delays, 0), data.scaling),
                   options.dt, horizon_for(linear)};
  const bool short_log = task.rows() <= max_committee_samples;
  task.shapes = shapes_for(linear, short_log);
  task.seed = options.seed, task.threads = count_threads(options.threads), task.effort = options.effort;
  task.progress = &progress;
  if (task.shapes.empty()) {
    return {Status::too_large,
            "a network of " + std::to_string(linear.A.rows()) + " states and " +
                std::to_string(linear.B.cols()) +
                " inputs is past the limit of 1024 parameters; give fewer columns or a lower order"};
  }

  std::optional<Committee> committee;
  if (short_log) committee = elect(task, election_share);
  const bool convinced = !committee || 2 * committee->networks > std::ssize(committee->members);
  NetworkShooting best = !committee  ? fit_long_log(task)
                         : convinced ? distil(task, *committee, lessons(task, *committee), 1 - election_share)
                                     : task.linear_start();
  if (committee) task.use_log(best);
  NetworkShooting rival = linear_beside(task, best);
  const Eigen::ArrayXd linear_error = committee ? committee->linear_error : rival.held_out_error();
  Eigen::ArrayXd error = committee ? committee->held_out_error : best.held_out_error();
  if (!convinced || !(held_out_score(best) < held_out_score(rival)))
    best = std::move(rival), error = linear_error;
  forget_idle_inputs(best.fitted.model, data);
  set_noise(best);
  tune_filter(best.fitted, task.batch);
  progress.add(1);
  return NetworkFit{{std::move(best.fitted), error.sqrt(),
                     linear.K.size() > 0 ? 1 : std::min(task.horizon, data.usual_length()), data.size()},
                    linear_error.sqrt()};
}

PROBEDYN_PRECOMPILE(fit_network_to);

}  // namespace detail

/// Fits a neural state-space model by the error of its simulations, from a linear model of the same samples.
/// Its size, its start and its stopping are chosen on held-out rows, where it is never worse than the linear
/// model. The work is bounded, and the result depends on the seed but not on the threads.
template <SampleSource Source>
Result<NetworkFit> fit_network(const Source& source, const StateSpaceModel& linear,
                               const LogFitOptions& options = {}) {
  if (source.states() != linear.outputs() || source.inputs() != linear.inputs())
    return detail::mismatched_samples();
  if (Outcome valid = check(StateSpaceOptions{.delays = linear.delays}, linear.outputs(), linear.inputs());
      !valid)
    return valid;
  const Result<Dataset> data = detail::dataset_to_fit(source, options);
  if (!data) return data.outcome();
  return detail::fit_network_to(*data, linear, options);
}

/// The same, from the linear model of fit_state_space().
template <SampleSource Source>
Result<NetworkFit> fit_network(const Source& source, const LogFitOptions& options = {}) {
  const Result<Dataset> data = detail::dataset_to_fit(source, options);
  if (!data) return data.outcome();
  const Result<StateSpaceFit> linear = fit_state_space(*data);
  if (!linear) return linear.outcome();
  return detail::fit_network_to(*data, linear->model, options);
}

}  // namespace probedyn
