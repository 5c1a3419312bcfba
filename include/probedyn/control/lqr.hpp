#pragma once

#include <cmath>

#include "probedyn/control/linear_policy.hpp"
#include "probedyn/numerics/lyapunov.hpp"
#include "probedyn/numerics/riccati.hpp"

namespace probedyn {
namespace detail {

/// Q − M Mᵀ, where that is semidefinite but for rounding. The two cancel wholly if the cost is that of
/// outputs C x + D u with a square D, so what is left is judged against Q.
inline Eigen::MatrixXd remaining_weight(const Eigen::MatrixXd& Q, const Eigen::MatrixXd& M) {
  constexpr double rounding = 1e-14;
  const Eigen::VectorXd scale = Q.diagonal().unaryExpr([](double q) { return q > 0 ? std::sqrt(q) : 1; });
  const Eigen::MatrixXd unscale = scale.cwiseInverse().asDiagonal();
  auto [values, vectors] = symmetric_eigen(congruence(unscale, symmetric_part(Q) - square_of(M)));
  for (Index i = 0; i < values.size(); ++i) vectors.col(i) *= values(i) > rounding ? std::sqrt(values(i)) : 0;
  return square_of(scale.asDiagonal() * vectors);
}

}  // namespace detail

/// The optimal gain for the known plant x⁺ = A x + B u, with u = K x, and the cost-to-go xᵀX x.
/// Fails with not_stabilisable, naming the mode, or with no_stabilising_solution.
PROBEDYN_HEAVY Result<RiccatiSolution> lqr(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B,
                                           const CostWeights& weights) {
  if (weights.N.size() == 0) return solve_riccati(A, B, weights.Q, weights.R);
  if (auto valid = first_failure({check_plant(A, B), check(weights, A.rows(), B.cols())}); !valid)
    return valid;
  const auto root = cholesky_factor(symmetric_part(weights.R));
  if (!root) return Status::not_definite;

  // In the input v = u + R⁻¹ Nᵀ x the cost has no cross term.
  const Eigen::MatrixXd half = solve_lower(*root, weights.N.transpose());
  const Eigen::MatrixXd unroot = invert_lower(*root).transpose();
  const Eigen::MatrixXd shift = unroot * half;
  auto solution = solve_riccati(A - Eigen::MatrixXd(B * shift), B,
                                detail::remaining_weight(weights.Q, half.transpose()), weights.R);
  if (solution) solution->K -= shift;
  return solution;
}
PROBEDYN_PRECOMPILE(lqr);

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
  const Eigen::MatrixXd feedback = detail::product_of(B, policy.K);
  const auto W = solve_lyapunov(A + feedback, noise_covariance + congruence(B, policy.Sigma));
  if (!W) return W.outcome();
  return inner_product(weights.joint(), detail::joint_covariance(policy, *W));
}

}  // namespace probedyn
