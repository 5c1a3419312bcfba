#pragma once

#include "probedyn/control/certified_policy.hpp"
#include "probedyn/control/detail/sdp_method.hpp"
#include "probedyn/learn/credible_set.hpp"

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

}  // namespace detail

/// The gain u = K x whose bound on the worst cost over the set is least. It is returned only once a check
/// that is independent of the solver has passed. Fails with `infeasible`, saying how far the information must
/// grow, or with `undecided` where rounding prevents a verdict.
inline Result<CertifiedPolicy> robust_lqr(const CredibleSet& set, const CostWeights& weights,
                                          RobustMethod method = RobustMethod::sdp) {
  if (auto valid = detail::check_problem(set, weights); !valid) return valid;
  return detail::certify({set, weights}, method);
}

/// A checked bound on the cost of a given policy over the set. Fails as robust_lqr does.
inline Result<CertifiedPolicy> worst_case_cost(const CredibleSet& set, const CostWeights& weights,
                                               const LinearPolicy& policy,
                                               RobustMethod method = RobustMethod::sdp) {
  const auto valid = detail::checked_policy(set, weights, policy);
  if (!valid) return valid.outcome();
  return detail::certify({set, weights, &*valid}, method);
}

/// The least factor on set.gram with which some gain can be certified: above 1 if none can be now, and
/// infinite if no amount of data with this estimate helps. It does not depend on the weights or the method.
inline Result<double> information_factor(const CredibleSet& set) {
  if (auto valid = check(set); !valid) return valid;
  return detail::information_factor({set, detail::unit_weights(set)});
}

/// The same for one given gain.
inline Result<double> information_factor(const CredibleSet& set, const Eigen::MatrixXd& K) {
  if (auto valid = first_failure({check(set), check_matrix("K", K, set.inputs(), set.states())}); !valid)
    return valid;
  const auto policy = LinearPolicy::without_dither(K);
  return detail::information_factor({set, detail::unit_weights(set), &policy});
}

}  // namespace probedyn
