#pragma once

#include "probedyn/control/detail/sdp_method.hpp"
#include "probedyn/control/robust_lqr.hpp"

// What robust_lqr() and its kin check, and which method they call.

namespace probedyn {
namespace detail {

inline Outcome check_problem(const CredibleSet& set, const CostWeights& weights) {
  if (auto valid = check(set); !valid) return valid;
  return check(weights, set.states(), set.inputs());
}

/// The policy, once the whole problem is valid. A Σ that should be zero comes from another solver as noise of
/// either sign, so it is judged against the inputs that the process noise causes, and raised if need be.
inline Result<LinearPolicy> checked_policy(const CredibleSet& set, const CostWeights& weights,
                                           LinearPolicy policy) {
  if (auto valid = check_problem(set, weights); !valid) return valid;
  const Outcome given = check(policy, set.states(), set.inputs());
  if (given) return policy;
  if (given.status != Status::not_semidefinite) return given;
  policy.Sigma.diagonal() += 1e-7 * congruence(policy.K, set.noise_covariance).diagonal();
  if (!check(policy, set.states(), set.inputs())) return given;
  return policy;
}

inline Result<CertifiedPolicy> certify(const RobustProblem& problem, RobustMethod method) {
  return method == RobustMethod::sdp ? sdp_method(problem) : riccati_method(problem);
}

inline CostWeights unit_weights(const CredibleSet& set) {
  return {Eigen::MatrixXd::Identity(set.states(), set.states()),
          Eigen::MatrixXd::Identity(set.inputs(), set.inputs())};
}

template <class>
Result<double> factor_for(const CredibleSet& set, const LinearPolicy* policy) {
  return information_factor({set, unit_weights(set), policy});
}
PROBEDYN_PRECOMPILE(factor_for);

template <class>
bool admits_gain(const CredibleSet& set, double growth) {
  if (!check(set)) return false;
  return RobustProblem(set, unit_weights(set)).reconditioned().game().feasible(growth);
}
PROBEDYN_PRECOMPILE(admits_gain);

}  // namespace detail

template <class>
Result<CertifiedPolicy> robust_lqr(const CredibleSet& set, const CostWeights& weights, RobustMethod method) {
  if (auto valid = detail::check_problem(set, weights); !valid) return valid;
  return detail::certify({set, weights}, method);
}
PROBEDYN_PRECOMPILE(robust_lqr);

template <class>
Result<CertifiedPolicy> worst_case_cost(const CredibleSet& set, const CostWeights& weights,
                                        const LinearPolicy& policy, RobustMethod method) {
  const auto valid = detail::checked_policy(set, weights, policy);
  if (!valid) return valid.outcome();
  return detail::certify({set, weights, &*valid}, method);
}
PROBEDYN_PRECOMPILE(worst_case_cost);

}  // namespace probedyn
