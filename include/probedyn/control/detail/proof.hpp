#pragma once

#include <string>
#include <utility>
#include <vector>

#include "probedyn/control/certify.hpp"
#include "probedyn/control/detail/verdict_reasons.hpp"

// From a lagged model's diagnosis to its certificate.

namespace probedyn::detail {

/// Makes an input one that no gain uses: it has no effect, and that is known.
inline void idle_input(CredibleSet& set, Index input) {
  const Index k = set.states() + input;
  const Eigen::MatrixXd shared = set.gram.col(k);
  const double own = set.gram(k, k);
  set.gram -=
      square_of(shared) / own;  // what the other regressors tell once this one's coefficient is unknown
  set.gram.row(k).setZero();
  set.gram.col(k).setZero();
  set.gram(k, k) = own;
  set.B.col(input).setZero();
}

/// Looks for a gain for data that passed the checks. If the set is too large, explain_large_set() follows.
inline Outcome design_gain(const CredibleSet& set, const IdentifyOptions& options, Certification& result) {
  if (result.fit.model.layout.regressors() > max_states_and_inputs) {
    return {Status::too_large,
            "the checks pass, but a gain is certified only up to (states + inputs) x lags = " +
                std::to_string(max_states_and_inputs) + "; use fewer lags"};
  }
  const bool small = result.fit.model.layout.regressors() <= 24;
  result.method = options.method.value_or(small ? RobustMethod::sdp : RobustMethod::riccati);
  constexpr double rounding = 1e-3;
  if (!admits_gain(set, 1 + rounding)) return {};
  Result<CertifiedPolicy> gain = robust_lqr(set, result.weights, result.method);
  if (!gain && gain.status() != Status::infeasible && result.method == RobustMethod::sdp) {
    result.method = RobustMethod::riccati;
    gain = robust_lqr(set, result.weights, result.method);
  }
  if (!gain) {
    result.reason = "The checks pass, but no gain could be verified: " + gain.message() + ".";
    return {};
  }
  result.verdict = Verdict::certified;
  result.reason = certified_reason(result.fit, options.confidence);
  result.certificate = *std::move(gain);
  return {};
}

template <class>
void explain_large_set(Certification& result, const ChannelNames& names) {
  if (!result.set || result.certificate || result.next_experiment) return;
  const Result<double> factor = probedyn::information_factor(*result.set);
  const bool measured = factor && *factor > 1;
  result.next_experiment = next_experiment(result.fit, *result.set, measured ? *factor : 1);
  if (!result.reason.empty()) return;
  result.reason = measured ? information_reason(result.fit, *result.next_experiment, *factor, names)
                           : "The checks pass, but rounding kept any gain from being verified.";
}
PROBEDYN_PRECOMPILE(explain_large_set);

template <class>
Result<Certification> reach_verdict(const Diagnosis& diagnosis, const IdentifyOptions& options,
                                    std::vector<Index> idle) {
  const LaggedFit& fit = diagnosis.fit;
  const LagLayout& layout = fit.model.layout;
  const CostWeights weights =
      *completed_weights(options.weights, layout.states, layout.inputs - options.disturbances);
  const Index lagged = layout.order() - layout.states;
  Certification result;
  result.fit = fit;
  result.weights = {
      block_diagonal(weights.Q, Eigen::MatrixXd::Zero(lagged, lagged)),
      block_diagonal(weights.R, Eigen::MatrixXd::Identity(options.disturbances, options.disturbances))};
  for (Index j = layout.inputs - options.disturbances; j < layout.inputs; ++j) idle.push_back(j);
  result.idle_inputs = idle;
  result.checks = diagnosis.checks;
  if (!diagnosis.checks) {
    result.reason =
        excitation_reason(fit, result.next_experiment.emplace(next_experiment(fit)), options.names);
    return result;
  }
  const Result<OperatingPoint> point = operating_point(fit, options.set_point, idle);
  if (!point) return point.outcome();
  result.operating_point = *point;
  if (!diagnosis.checks->passed()) {
    result.verdict = Verdict::model_inadequate;
    result.reason = inadequacy_reason(diagnosis, *diagnosis.checks, options.lags > 0);
    return result;
  }
  Result<CredibleSet> set = lagged_set(fit, *diagnosis.checks, options.confidence);
  if (!set) return set.outcome();
  for (const Index input : idle) idle_input(*set, input);
  result.set = *set;
  if (Outcome outcome = design_gain(*set, options, result); !outcome) return outcome;
  for (const Index input : idle) {
    if (result.certificate) result.certificate->policy.K.row(input).setZero();  // it was only rounding
  }
  return result;
}
PROBEDYN_PRECOMPILE(reach_verdict);

}  // namespace probedyn::detail
