#pragma once

#include "probedyn/core/archive.hpp"
#include "probedyn/numerics/matrix_checks.hpp"

namespace probedyn {

/// The cost of one step is xᵀQ x + uᵀR u + 2 xᵀN u, with R ≻ 0 and [Q N; Nᵀ R] ⪰ 0.
struct CostWeights {
  Eigen::MatrixXd Q;
  Eigen::MatrixXd R;
  Eigen::MatrixXd N{};  ///< states × inputs; empty for none

  /// [Q N; Nᵀ R], the weight of [x; u].
  Eigen::MatrixXd joint() const {
    Eigen::MatrixXd weight = block_diagonal(Q, R);
    if (N.size() == 0) return weight;
    weight.topRightCorner(N.rows(), N.cols()) = N;
    weight.bottomLeftCorner(N.cols(), N.rows()) = N.transpose();
    return weight;
  }
};

/// u = K x + e, with the dither e ~ N(0, Sigma). MATLAB's dlqr returns −K.
struct LinearPolicy {
  Eigen::MatrixXd K;
  Eigen::MatrixXd Sigma;

  static LinearPolicy without_dither(const Eigen::MatrixXd& K) {
    return {K, Eigen::MatrixXd::Zero(K.rows(), K.rows())};
  }

  void serialise(Archive auto& archive) { archive(K, Sigma); }
};

inline Outcome check(const CostWeights& weights, Index states, Index inputs) {
  Outcome valid =
      first_failure({check_semidefinite("Q", weights.Q, states), check_definite("R", weights.R, inputs)});
  if (!valid || weights.N.size() == 0) return valid;
  if (auto cross = check_matrix("N", weights.N, states, inputs); !cross) return cross;
  return check_semidefinite("[Q N; N' R]", weights.joint(), states + inputs);
}

inline Outcome check(const LinearPolicy& policy, Index states, Index inputs) {
  return first_failure(
      {check_matrix("K", policy.K, inputs, states), check_semidefinite("Sigma", policy.Sigma, inputs)});
}

namespace detail {

/// [I; K], which maps x to [x; u].
inline Eigen::MatrixXd stacked_gain(const Eigen::MatrixXd& K) {
  Eigen::MatrixXd stacked = Eigen::MatrixXd::Identity(K.cols() + K.rows(), K.cols());
  stacked.bottomRows(K.rows()) = K;
  return stacked;
}

/// Ξ, the covariance of [x; u] when x has the covariance W.
inline Eigen::MatrixXd joint_covariance(const LinearPolicy& policy, const Eigen::MatrixXd& W) {
  Eigen::MatrixXd joint = congruence(stacked_gain(policy.K), W);
  joint.bottomRightCorner(policy.K.rows(), policy.K.rows()) += policy.Sigma;
  return joint;
}

}  // namespace detail
}  // namespace probedyn
