#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "probedyn/control/detail/verdict_reasons.hpp"
#include "probedyn/control/lqr.hpp"
#include "probedyn/control/operating_point.hpp"
#include "probedyn/learn/lagged_set.hpp"

namespace probedyn {

enum class Verdict { certified, insufficient_data, model_inadequate };

constexpr std::string_view name_of(Verdict verdict) {
  if (verdict == Verdict::certified) return "certified";
  return verdict == Verdict::insufficient_data ? "insufficient_data" : "model_inadequate";
}

/// What a certificate rests on, and the data cannot prove.
inline constexpr std::array<std::string_view, 4> certificate_assumptions{
    "The plant stays linear and unchanged, with signals in the range that the data cover.",
    "The noise is Gaussian and independent from sample to sample, with a constant covariance.",
    "Each logged input acted until the next sample, and depended only on logged values and independent "
    "dither.",
    "The cost is that of deviations from the operating point, whose own error leaves a steady offset."};

struct IdentifyOptions {
  CostWeights weights{};  ///< Q on x(t) alone, and R; an empty one is the identity
  Index lags = 0;         ///< 0 chooses them
  Confidence confidence{};
  Eigen::VectorXd set_point{};  ///< as for operating_point()
  ChannelNames names{};
  std::optional<RobustMethod> method{};  ///< by default the SDP, or Riccati past 24 regressors, for speed
};

struct Identification {
  Verdict verdict = Verdict::insufficient_data;
  std::string reason;  ///< why, and what to do next
  LaggedFit fit;
  CostWeights weights;                      ///< on the lagged state
  RobustMethod method = RobustMethod::sdp;  ///< that of the certificate

  std::optional<ResidualChecks> checks;  ///< unless the data are too few or leave something unexcited
  std::optional<OperatingPoint> operating_point;  ///< likewise
  std::optional<CredibleSet> set;                 ///< only if the checks passed
  std::optional<CertifiedPolicy> certificate;     ///< exactly if certified
  std::optional<NextExperiment> next_experiment;  ///< exactly if the data are insufficient
};

namespace detail {

inline Result<CostWeights> completed_weights(CostWeights weights, Index states, Index inputs) {
  if (weights.Q.size() == 0) weights.Q = Eigen::MatrixXd::Identity(states, states);
  if (weights.R.size() == 0) weights.R = Eigen::MatrixXd::Identity(inputs, inputs);
  if (Outcome valid = check(weights, states, inputs); !valid) return valid;
  return weights;
}

/// Looks for a gain for data that passed the checks.
inline Outcome design_gain(const CredibleSet& set, const IdentifyOptions& options, Identification& result) {
  if (result.fit.model.layout.regressors() > max_states_and_inputs) {
    return {Status::too_large,
            "the checks pass, but a gain is certified only up to (states + inputs) x lags = " +
                std::to_string(max_states_and_inputs) + "; use fewer lags"};
  }
  const bool small = result.fit.model.layout.regressors() <= 24;
  result.method = options.method.value_or(small ? RobustMethod::sdp : RobustMethod::riccati);
  Result<CertifiedPolicy> gain = robust_lqr(set, result.weights, result.method);
  if (!gain && gain.status() != Status::infeasible && result.method == RobustMethod::sdp) {
    result.method = RobustMethod::riccati;
    gain = robust_lqr(set, result.weights, result.method);
  }
  if (gain) {
    result.verdict = Verdict::certified;
    result.reason = certified_reason(result.fit, options.confidence);
    result.certificate = *std::move(gain);
    return {};
  }
  const Result<double> factor = information_factor(set);
  const bool measured = factor && *factor > 1;
  const NextExperiment next = next_experiment(result.fit, set, measured ? *factor : 1);
  result.reason = measured ? information_reason(result.fit, next, *factor, options.names)
                           : "The checks pass, but no gain could be verified: " + gain.message() + ".";
  result.next_experiment = next;
  return {};
}

inline Result<Identification> reach_verdict(const Diagnosis& diagnosis, const IdentifyOptions& options) {
  const LaggedFit& fit = diagnosis.fit;
  const LagLayout& layout = fit.model.layout;
  const CostWeights weights = *completed_weights(options.weights, layout.states, layout.inputs);
  const Index lagged = layout.order() - layout.states;
  Identification result;
  result.fit = fit;
  result.weights = {block_diagonal(weights.Q, Eigen::MatrixXd::Zero(lagged, lagged)), weights.R};
  result.checks = diagnosis.checks;
  if (!diagnosis.checks) {
    result.reason =
        excitation_reason(fit, result.next_experiment.emplace(next_experiment(fit)), options.names);
    return result;
  }
  const Result<OperatingPoint> point = operating_point(fit, options.set_point);
  if (!point) return point.outcome();
  result.operating_point = *point;
  if (!diagnosis.checks->passed()) {
    result.verdict = Verdict::model_inadequate;
    result.reason = inadequacy_reason(diagnosis, *diagnosis.checks, options.lags > 0);
    return result;
  }
  const Result<CredibleSet> set = lagged_set(fit, *diagnosis.checks, options.confidence);
  if (!set) return set.outcome();
  result.set = *set;
  if (Outcome outcome = design_gain(*set, options, result); !outcome) return outcome;
  return result;
}

}  // namespace detail

inline Outcome check(const IdentifyOptions& options, Index states, Index inputs) {
  if (states < 1 || inputs < 1) return {Status::wrong_size, "a model needs a state and an input"};
  if (states + inputs > max_states_and_inputs) {
    return {Status::too_large,
            "the states and inputs are past the limit of " + std::to_string(max_states_and_inputs)};
  }
  return first_failure({detail::completed_weights(options.weights, states, inputs).outcome(),
                        confidence_constant(1, 1, options.confidence).outcome(),
                        detail::check_set_point(options.set_point, states)});
}

/// From samples to a checked gain, or to a refusal that says what to do next. A refusal is a verdict, and no
/// failure: the call fails only for bad options or a source that cannot be read. Memory does not grow with
/// the number of samples.
template <SampleSource Source>
Result<Identification> identify(const Source& source, const IdentifyOptions& options = {}) {
  if (Outcome valid = check(options, source.states(), source.inputs()); !valid) return valid;
  const Result<Diagnosis> diagnosis =
      options.lags == 0 ? choose_lags(source, options.names) : diagnose(source, options.lags, options.names);
  if (!diagnosis) return diagnosis.outcome();
  return detail::reach_verdict(*diagnosis, options);
}

/// The LQR gain of the fitted model, whatever the verdict. Nothing says that it stabilises the plant.
inline Result<Eigen::MatrixXd> uncertified_gain(const Identification& result) {
  if (!result.checks) return {Status::insufficient_data, "the data do not determine a model"};
  const auto solution = lqr(result.fit.model.A(), result.fit.model.B(), result.weights);
  if (!solution) return solution.outcome();
  return solution->K;
}

}  // namespace probedyn
