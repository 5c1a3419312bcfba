#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "probedyn/learn/gauss_newton.hpp"
#include "probedyn/learn/lagged_fit.hpp"
#include "probedyn/models/mlp.hpp"

namespace probedyn {

/// x(t+1) = a linear model + a tanh network of the same regressors. Far from the data the network levels off,
/// and the linear part remains.
class LaggedNetwork {
 public:
  using Network = NeuralModel<double>;

  LagLayout layout;
  Index transitions = 0;       ///< in the data
  Index transitions_used = 0;  ///< a uniform sample of them, to which the network was fitted

  /// Untrained.
  LaggedNetwork(const LaggedFit& fit, const MlpOptions& options)
      : layout(fit.model.layout),
        transitions(fit.transitions),
        linear_(fit.model),
        mean_(fit.mean),
        gain_(fit.spread.cwiseInverse()),
        scale_(fit.noise_covariance().diagonal().cwiseSqrt().cwiseMax(detail::rounding_noise *
                                                                      fit.spread.head(layout.states))),
        network_(network_for(layout, options)) {}

  void predict(const Eigen::VectorXd& z, Eigen::VectorXd& next) {
    encode(z);
    network_.drift(head_, tail_, output_);
    linear_.predict(z, next);
    next += scale_.cwiseProduct(output_);
  }

  const Network& network() const { return network_; }

  /// Gives the learner one transition, and takes its parameters.
  Status learn(GaussNewton<Network>& learner, const Eigen::VectorXd& z, const Eigen::VectorXd& next) {
    encode(z);
    linear_.predict(z, output_);
    output_ = (next - output_).cwiseQuotient(scale_);
    const Status status = learner.update(head_, tail_, output_);
    network_.parameters() = learner.model().parameters();
    return status;
  }

 private:
  /// The library's models take their features in two parts.
  static Network network_for(const LagLayout& lagged, const MlpOptions& options) {
    Layout<double> parts;
    parts.states = lagged.states;
    parts.inputs = lagged.regressors() - lagged.states;
    // The samples are standardised already.
    parts.feature_scale.assign(lagged.regressors(), 1);
    parts.output_scale.assign(lagged.states, 1);
    return neural_model(parts, options);
  }

  void encode(const Eigen::VectorXd& z) {
    head_ = (z - mean_).cwiseProduct(gain_).head(layout.states);
    tail_ = (z - mean_).cwiseProduct(gain_).tail(z.size() - layout.states);
  }

  LaggedModel linear_;
  Eigen::VectorXd mean_, gain_, scale_;
  Network network_;
  Eigen::VectorXd head_, tail_, output_;
};

struct LaggedNetworkOptions {
  std::set<Index> lags = {1, 2, 3};  ///< the candidates
  std::uint64_t seed = 0;
};

namespace detail {

/// Columns [z; x(t+1)]: a uniform sample of the transitions, in random order.
template <SampleSource Source>
Result<Eigen::MatrixXd> sample_transitions(const Source& source, const LaggedFit& fit, Index count,
                                           Random random) {
  const LagLayout& layout = fit.model.layout;
  Eigen::MatrixXd kept(layout.regressors() + layout.states, count);
  Index seen = 0;
  const auto offer = [&](const Eigen::VectorXd& z, const Eigen::VectorXd& next, bool) {
    const Index slot = random.below(seen + 1);
    if (seen < count && slot < seen) kept.col(seen) = kept.col(slot);
    if (slot < count) kept.col(slot) << z, next;
    ++seen;
  };
  if (Outcome outcome = for_each_transition(source, layout, offer); !outcome) return outcome;
  return kept;
}

struct TrainedNetwork {
  LaggedNetwork network;
  double log_error;  ///< the mean over the states of the log of the RMSE, on samples not yet learned
};

/// The work is bounded, whatever the size of the data: a wider model gets fewer units and fewer refits.
template <SampleSource Source>
Result<TrainedNetwork> train_network(const Source& source, const LaggedFit& fit, std::uint64_t seed) {
  constexpr Index most_samples = 4000;
  constexpr double multiplications = 3e9;
  const Index n = fit.model.layout.states;
  const Index p = fit.model.layout.regressors();
  const Index count = std::min(fit.transitions, most_samples);
  const Result<Eigen::MatrixXd> samples = sample_transitions(source, fit, count, Random(seed));
  if (!samples) return samples.outcome();

  LaggedNetwork network(fit, {.hidden = {std::clamp<Index>(240 / (p + n), 4, 16)}, .seed = seed});
  network.transitions_used = count;
  const auto size = static_cast<double>(network.network().parameters().size());
  const double effort = multiplications / (static_cast<double>(count * n) * size * size / 2);
  GaussNewton learner(network.network(), {.refit_effort = std::clamp(effort, 10.0, 200.0),
                                          .buffer = std::max<Index>(count, 8),
                                          .max_full_parameters = 512});
  if (!learner.check()) return learner.check();

  // The last fifth is predicted before any of it is learned.
  const Index first_held_out = count - count / 5;
  Eigen::VectorXd squares = (negligible_noise * fit.spread.head(n)).cwiseAbs2();
  Eigen::VectorXd predicted(n);
  for (Index k = 0; k < count; ++k) {
    for (Index held = k; k == first_held_out && held < count; ++held) {
      network.predict(samples->col(held).head(p), predicted);
      squares += (predicted - samples->col(held).tail(n)).cwiseAbs2() / static_cast<double>(count - k);
    }
    const Status status = network.learn(learner, samples->col(k).head(p), samples->col(k).tail(n));
    if (status != Status::ok) return status;
  }
  return TrainedNetwork{std::move(network), squares.array().log().mean() / 2};
}

}  // namespace detail

/// Fits a network with each candidate number of lags that the data excite. More lags must cut the held-out
/// one-step error by 5% to be chosen.
template <SampleSource Source>
Result<LaggedNetwork> fit_network(const Source& source, const LaggedNetworkOptions& options = {}) {
  std::optional<detail::TrainedNetwork> best;
  for (const Index lags : options.lags) {
    const Result<LaggedFit> fit = fit_lagged(source, lags);
    if (!fit && !best) return fit.outcome();
    if (!fit || !fit->unexcited.empty() || fit->degrees_of_freedom() < 20) break;
    Result<detail::TrainedNetwork> trained = detail::train_network(source, *fit, options.seed);
    if (!trained) return trained.outcome();
    if (!best || trained->log_error < best->log_error + std::log(0.95)) best = *std::move(trained);
  }
  if (!best) return {Status::insufficient_data, "the data are too few, or do not excite every regressor"};
  return std::move(best->network);
}

}  // namespace probedyn
