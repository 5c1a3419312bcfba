#pragma once

#include "probedyn/control/linear_policy.hpp"
#include "probedyn/sdp/report.hpp"

namespace probedyn {

/// Two upper bounds on the worst cost over a set. They exist for the same sets, and neither is always lower.
enum class RobustMethod {
  sdp,     ///< a covariance that bounds every plant's, from a semidefinite program; O((n_x + n_u)⁶)
  riccati  ///< a cost-to-go that bounds every plant's, from Riccati equations; O((n_x + n_u)³)
};

/// An answer is called optimal if its cost is within this share of the least that its method allows.
inline constexpr double optimality_tolerance = 1e-6;

/// A policy that has been checked to stabilise every plant of a credible set.
struct CertifiedPolicy {
  LinearPolicy policy;
  double cost = 0;        ///< no plant of the set has a higher long-run mean cost of one step
  double multiplier = 0;  ///< μ = λ / σ² of the semidefinite program, or ν of the Riccati method
  bool optimal = true;    ///< false if rounding kept the bound, though valid, from that tolerance
  sdp::Report report{};   ///< of the semidefinite program; zeros for the Riccati method

  void serialise(Archive auto& archive) { archive(policy, cost, multiplier, optimal, report); }
};

}  // namespace probedyn
