#pragma once

#include "probedyn/control/linear_policy.hpp"
#include "probedyn/numerics/lyapunov.hpp"
#include "probedyn/numerics/riccati.hpp"

namespace probedyn {

/// The optimal gain for the known plant x⁺ = A x + B u, with u = K x, and the cost-to-go xᵀX x.
/// Fails with not_stabilisable, naming the mode, or with no_stabilising_solution.
inline Result<RiccatiSolution> lqr(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B,
                                   const CostWeights& weights) {
  return solve_riccati(A, B, weights.Q, weights.R);
}

/// The long-run mean cost of one step of a policy on a known plant. Fails with `unstable` if it has none.
inline Result<double> policy_cost(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B,
                                  const Eigen::MatrixXd& noise_covariance, const CostWeights& weights,
                                  const LinearPolicy& policy) {
  if (auto plant = check_plant(A, B); !plant) return plant;
  if (auto valid = first_failure({check_semidefinite("the noise covariance", noise_covariance, A.rows()),
                                  check(weights, A.rows(), B.cols()), check(policy, A.rows(), B.cols())});
      !valid) {
    return valid;
  }
  const Eigen::MatrixXd feedback = B * policy.K;
  const auto W = solve_lyapunov(A + feedback, noise_covariance + congruence(B, policy.Sigma));
  if (!W) return W.outcome();
  return inner_product(block_diagonal(weights.Q, weights.R), detail::joint_covariance(policy, *W));
}

}  // namespace probedyn
