#pragma once

#include <optional>

#include "probedyn/control/linear_policy.hpp"
#include "probedyn/learn/credible_set.hpp"

namespace probedyn::detail {

/// A credible set and its cost in coordinates that suit the arithmetic. [x; u] = basis z for a
/// lower-triangular basis, which rescales the states, takes a feedback out of the inputs and rescales what is
/// left. In them the set is {theta + noise_root Γ spread : ‖Γ‖ ≤ 1}.
struct Frame {
  Eigen::MatrixXd basis;
  Eigen::MatrixXd theta;
  Eigen::MatrixXd noise_root;  ///< F with S = F Fᵀ
  Eigen::MatrixXd cost;        ///< [Q N; Nᵀ R]
  Eigen::MatrixXd spread;      ///< spreadᵀ spread = c_delta gram⁻¹

  /// The frame in which spread = I. It does not depend on the units of a valid set.
  static Frame whitened(const CredibleSet& set, const CostWeights& weights) {
    const Index p = set.gram.rows();
    const Eigen::MatrixXd identity = Eigen::MatrixXd::Identity(p, p);
    Frame given{identity, Eigen::MatrixXd(set.states(), p),
                semidefinite_factor(symmetric_part(set.noise_covariance)), weights.joint(), identity};
    given.theta << set.A, set.B;
    // A valid set has a root; a zero in its place would fail every check that follows.
    const Eigen::MatrixXd root = cholesky_factor(symmetric_part(set.gram)).value_or(0 * identity);
    Frame frame = given.rebased(root / std::sqrt(set.c_delta));
    frame.spread = identity;
    return frame;
  }

  Index states() const { return theta.rows(); }
  Index inputs() const { return theta.cols() - theta.rows(); }
  Eigen::MatrixXd noise() const { return square_of(noise_root); }

  /// The frame whose z is L⁻¹ times this one's, for a lower-triangular L.
  Frame rebased(const Eigen::MatrixXd& L) const {
    const Eigen::MatrixXd on_states = L.topLeftCorner(states(), states());
    return {product_of(basis, L), solve_lower(on_states, product_of(theta, L)),
            solve_lower(on_states, noise_root), congruence(L.transpose(), cost), product_of(spread, L)};
  }

  LinearPolicy to_user(const LinearPolicy& policy) const {
    const Eigen::MatrixXd to_inputs = basis.bottomRows(inputs());
    const Eigen::MatrixXd gain = product_of(to_inputs, stacked_gain(policy.K));
    return {product_of(gain, invert_lower(basis.topLeftCorner(states(), states()))),
            congruence(to_inputs.rightCols(inputs()), policy.Sigma)};
  }

  LinearPolicy from_user(const LinearPolicy& policy) const {
    const Eigen::MatrixXd on_states = basis.topLeftCorner(states(), states());
    const Eigen::MatrixXd from_inputs = invert_lower(basis.bottomRightCorner(inputs(), inputs()));
    Eigen::MatrixXd gain = product_of(policy.K, on_states);
    gain -= basis.bottomLeftCorner(inputs(), states());
    return {product_of(from_inputs, gain), congruence(from_inputs, policy.Sigma)};
  }
};

}  // namespace probedyn::detail
