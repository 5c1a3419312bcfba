#pragma once

#include <optional>

#include "probedyn/control/detail/frame.hpp"

/// Each check rebuilds a matrix inequality from the policy that will be returned, and tests it by a Cholesky
/// factorisation. None uses a solver's status, residuals or workspace.
namespace probedyn::detail {

/// ε times the bound on the cost that P proves, if it proves that the policy stabilises the whole set:
/// P ≻ 0 and xᵀP x > x⁺ᵀP x⁺ + ε zᵀC z + |spread z|² − |d|² for every x and disturbance d.
inline std::optional<double> check_value(const Frame& frame, const LinearPolicy& policy,
                                         const Eigen::MatrixXd& P, double price) {
  const Index n = frame.states();
  const Index m = frame.inputs();
  const Index r = frame.noise_root.cols();
  const Eigen::MatrixXd spread_t = frame.spread.transpose();
  const Eigen::MatrixXd weight = price * frame.cost + square_of(spread_t);
  const Eigen::MatrixXd stacked = stacked_gain(policy.K);
  Eigen::MatrixXd step(n, r + n);  // x⁺ = step [d; x]
  step << frame.noise_root, product_of(frame.theta, stacked);
  const Eigen::MatrixXd next_value = congruence(step.transpose(), P);
  const Eigen::MatrixXd supply =
      block_diagonal(Eigen::MatrixXd::Identity(r, r), P - congruence(stacked.transpose(), weight));
  const auto L = cholesky_factor(supply - next_value);
  if (!L || !cholesky_factor(P)) return std::nullopt;

  const double from_noise = next_value.topLeftCorner(r, r).trace();
  if (policy.Sigma.isZero(0)) return from_noise;
  const Eigen::MatrixXd B = frame.theta.rightCols(m);
  const Eigen::MatrixXd noise_t = frame.noise_root.transpose();
  const Eigen::MatrixXd provoked = solve_lower(L->topLeftCorner(r, r), product_of(noise_t, product_of(P, B)));
  return from_noise + inner_product(weight.bottomRightCorner(m, m), policy.Sigma) +
         inner_product(P, congruence(B, policy.Sigma)) + congruence(provoked, policy.Sigma).trace();
}

/// The bound on the cost that W proves, if it proves that the policy stabilises the whole set: W ≻ 0 and
/// blkdiag(W − (1 + μ) S, μ I) ≻ [Θ; spread] Ξ [Θ; spread]ᵀ.
inline std::optional<double> check_covariance(const Frame& frame, const LinearPolicy& policy,
                                              const Eigen::MatrixXd& W, double multiplier) {
  const Index p = frame.theta.cols();
  const Eigen::MatrixXd joint = joint_covariance(policy, W);
  Eigen::MatrixXd outputs(frame.states() + p, p);
  outputs << frame.theta, frame.spread;
  const Eigen::MatrixXd room =
      block_diagonal(W - (1 + multiplier) * frame.noise(), multiplier * Eigen::MatrixXd::Identity(p, p));
  if (!cholesky_factor(W) || !cholesky_factor(room - congruence(outputs, joint))) return std::nullopt;
  return inner_product(frame.cost, joint);
}

}  // namespace probedyn::detail
