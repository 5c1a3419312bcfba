#pragma once

#include "probedyn/control/certified_policy.hpp"
#include "probedyn/learn/credible_set.hpp"
#include "probedyn/numerics/riccati.hpp"

namespace probedyn {
namespace detail {

/// information_factor() of a valid set, for one policy or for any.
PROBEDYN_HEAVY Result<double> factor_for(const CredibleSet& set, const LinearPolicy* policy);

/// Whether information_factor(set) is below `growth`, at a small part of the cost of finding it.
PROBEDYN_HEAVY bool admits_gain(const CredibleSet& set, double growth = 1);

}  // namespace detail

/// The gain u = K x whose bound on the worst cost over the set is least. It is returned only once a check
/// that is independent of the solver has passed. Fails with `infeasible`, saying how far the information must
/// grow, or with `undecided` where rounding prevents a verdict.
PROBEDYN_HEAVY Result<CertifiedPolicy> robust_lqr(const CredibleSet& set, const CostWeights& weights,
                                                  RobustMethod method = RobustMethod::sdp);

/// A checked bound on the cost of a given policy over the set. Fails as robust_lqr does.
PROBEDYN_HEAVY Result<CertifiedPolicy> worst_case_cost(const CredibleSet& set, const CostWeights& weights,
                                                       const LinearPolicy& policy,
                                                       RobustMethod method = RobustMethod::sdp);

/// The least factor on set.gram with which some gain can be certified: above 1 if none can be now, and
/// infinite if no amount of data with this estimate helps. It does not depend on the weights or the method.
inline Result<double> information_factor(const CredibleSet& set) {
  if (auto valid = check(set); !valid) return valid;
  return detail::factor_for(set, nullptr);
}

/// The same for one given gain.
inline Result<double> information_factor(const CredibleSet& set, const Eigen::MatrixXd& K) {
  if (auto valid = first_failure({check(set), check_matrix("K", K, set.inputs(), set.states())}); !valid)
    return valid;
  const auto policy = LinearPolicy::without_dither(K);
  return detail::factor_for(set, &policy);
}

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/control/detail/robust_gain.hpp"
#endif
