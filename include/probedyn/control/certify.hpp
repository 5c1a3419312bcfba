#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "probedyn/control/lqr.hpp"
#include "probedyn/control/next_experiment.hpp"
#include "probedyn/control/operating_point.hpp"
#include "probedyn/control/verdict.hpp"
#include "probedyn/learn/lag_selection.hpp"
#include "probedyn/learn/lagged_set.hpp"

namespace probedyn {

/// What a certificate rests on, and the data cannot prove.
inline constexpr std::array<std::string_view, 4> certificate_assumptions{
    "The plant stays linear and unchanged, with signals in the range that the data cover.",
    "The noise is Gaussian and independent from sample to sample, with a constant covariance.",
    "Each logged input acted until the next sample, and depended only on logged values and independent "
    "dither.",
    "The cost is that of deviations from the operating point under K, with any measured disturbance at "
    "rest."};

/// The lagged model, and what can be proved about it.
struct Certification {
  Verdict verdict = Verdict::insufficient_data;
  std::string reason;  ///< why, and what to do next
  LaggedFit fit;
  CostWeights weights;                      ///< on the lagged state
  std::vector<Index> idle_inputs;           ///< those that get no gain: their rows of K are zero
  RobustMethod method = RobustMethod::sdp;  ///< that of the certificate

  std::optional<ResidualChecks> checks;  ///< unless the data are too few or leave something unexcited
  std::optional<OperatingPoint> operating_point;  ///< likewise
  std::optional<CredibleSet> set;                 ///< only if the checks passed
  std::optional<CertifiedPolicy> certificate;     ///< exactly if certified
  std::optional<NextExperiment>
      next_experiment;  ///< if the data are insufficient, or an input has only two levels
};

namespace detail {

/// Gives a set without a gain its next experiment, and a reason unless there is one. That takes many Riccati
/// equations, so it waits until the refusal is final.
PROBEDYN_HEAVY void explain_large_set(Certification& result, const ChannelNames& names);

/// The `idle` inputs get no gain, and nor do the disturbances.
PROBEDYN_HEAVY Result<Certification> reach_verdict(const Diagnosis& diagnosis, const IdentifyOptions& options,
                                                   std::vector<Index> idle = {});

template <SampleSource Source>
Result<Diagnosis> diagnose(const Source& source, const IdentifyOptions& options) {
  return options.lags == 0 ? choose_lags(source, options.names)
                           : probedyn::diagnose(source, options.lags, options.names);
}

}  // namespace detail

/// The proof alone: a lagged model, its residual checks and robust LQR over its credible set. It trusts every
/// sample and never gives Verdict::validated. For a log, use identify(), which also screens the samples and
/// tries the gain on the models that the lagged one leaves out.
template <SampleSource Source>
Result<Certification> certify(const Source& source, const IdentifyOptions& options = {}) {
  if (Outcome valid = check(options, source.states(), source.inputs()); !valid) return valid;
  const Result<Diagnosis> diagnosis = detail::diagnose(source, options);
  if (!diagnosis) return diagnosis.outcome();
  Result<Certification> result = detail::reach_verdict(*diagnosis, options);
  if (result) detail::explain_large_set(*result, options.names);
  return result;
}

/// The LQR gain of the fitted model, whatever the verdict. Nothing says that it stabilises the plant.
inline Result<Eigen::MatrixXd> uncertified_gain(const Certification& result) {
  if (!result.checks) return {Status::insufficient_data, "the data do not determine a model"};
  Eigen::MatrixXd B = result.fit.model.B();
  for (const Index input : result.idle_inputs) B.col(input).setZero();
  const auto solution = lqr(result.fit.model.A(), B, result.weights);
  if (!solution) return solution.outcome();
  return solution->K;
}

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/control/detail/proof.hpp"
#endif
