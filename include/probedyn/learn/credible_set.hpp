#pragma once

#include <limits>
#include <string>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/result.hpp"
#include "probedyn/learn/least_squares.hpp"
#include "probedyn/numerics/matrix_checks.hpp"
#include "probedyn/numerics/quantiles.hpp"

namespace probedyn {

/// The plants x⁺ = Θ [x; u] + w, w ~ N(0, S), that the data allow: with Δ = Θ − [A B],
///
///     Δ gram Δᵀ ⪯ c_delta S.
///
/// S may be singular; the plant is then known exactly along the directions that have no noise.
struct CredibleSet {
  Eigen::MatrixXd A;
  Eigen::MatrixXd B;
  Eigen::MatrixXd gram;  ///< Σ z zᵀ over the samples z = [x; u]
  double c_delta = 1;
  Eigen::MatrixXd noise_covariance;  ///< S

  Index states() const { return A.rows(); }
  Index inputs() const { return B.cols(); }

  /// The set Δ D Δᵀ ⪯ I with noise σ² I. `c_delta` only sets how much a further sample adds to D.
  static CredibleSet from_information(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B,
                                      const Eigen::MatrixXd& D, double sigma_w, double c_delta = 1) {
    const double variance = sigma_w * sigma_w;
    return {A, B, variance * c_delta * D, c_delta, variance * Eigen::MatrixXd::Identity(A.rows(), A.rows())};
  }

  void serialise(Archive auto& archive) { archive(A, B, gram, c_delta, noise_covariance); }
};

/// The plants with tr(S⁻¹ Δ gram Δᵀ) ≤ c_delta: the posterior's own ellipsoid. No design takes it.
struct CredibleEllipsoid {
  Eigen::MatrixXd A;
  Eigen::MatrixXd B;
  Eigen::MatrixXd gram;
  double c_delta = 1;
  Eigen::MatrixXd noise_covariance;
};

enum class ConfidenceConstant {
  exact,      ///< the quantile of the largest eigenvalue of a Wishart matrix
  chi_square  ///< χ² with n_x (n_x + n_u) degrees of freedom: valid, and larger than it need be
};

struct Confidence {
  double delta = 0.05;  ///< the probability that the truth is outside
  ConfidenceConstant constant = ConfidenceConstant::exact;
  Index designs = 1;  ///< the level holds for this many sets together, such as every epoch of a run
};

inline Outcome check_noise_covariance(const Eigen::MatrixXd& S, Index states) {
  if (auto sign = check_semidefinite("the noise covariance", S, states); !sign) return sign;
  if ((S.diagonal().array() > 0).any()) return {};
  return {Status::not_definite, "the noise covariance is zero; a plant without noise needs only nominal LQR"};
}

/// Checks the shapes, the signs, and that the Gram matrix has full rank.
inline Outcome check(const CredibleSet& set) {
  if (auto plant = check_plant(set.A, set.B); !plant) return plant;
  if (!(set.c_delta > 0 && set.c_delta <= max_magnitude))
    return {Status::invalid_option, "c_delta must be positive and finite"};
  if (auto noise = check_noise_covariance(set.noise_covariance, set.states()); !noise) return noise;
  Outcome gram = check_definite("the information matrix (gram or D)", set.gram, set.states() + set.inputs());
  if (gram.status != Status::not_definite) return gram;
  return {Status::rank_deficient,
          "the information matrix (gram or D) is singular: the data leave a direction of [x; u] unexcited"};
}

/// c_delta for known noise that enters along `noise_rank` directions.
inline Result<double> confidence_constant(Index noise_rank, Index regressors, const Confidence& level = {}) {
  if (auto valid = check_confidence(level.delta); !valid) return valid;
  if (level.designs < 1) return {Status::invalid_option, "the number of designs must be at least 1"};
  const double delta = level.delta / static_cast<double>(level.designs);
  return level.constant == ConfidenceConstant::exact ? wishart_quantile(noise_rank, regressors, delta)
                                                     : chi_square_quantile(noise_rank * regressors, delta);
}

/// The set about a plant's least-squares fit, with a constant that the caller has worked out.
inline Result<CredibleSet> credible_set_with_constant(const LeastSquares& fit,
                                                      const Eigen::MatrixXd& noise_covariance,
                                                      double c_delta) {
  const Index n = fit.outputs();
  if (fit.regressors() <= n)
    return {Status::wrong_size, "the regressors must be the states, then the inputs"};
  const auto theta = fit.estimate();
  if (!theta) return theta.outcome();
  CredibleSet set{theta->leftCols(n), theta->rightCols(fit.regressors() - n), fit.gram(), c_delta,
                  noise_covariance};
  if (auto valid = check(set); !valid) return valid;
  return set;
}

/// The set that holds the true plant with probability 1 − delta, given its noise covariance.
inline Result<CredibleSet> credible_set(const LeastSquares& fit, const Eigen::MatrixXd& noise_covariance,
                                        const Confidence& level = {}) {
  auto set = credible_set_with_constant(fit, noise_covariance, 1);
  if (!set) return set;
  const auto constant =
      confidence_constant(semidefinite_factor(noise_covariance).cols(), fit.regressors(), level);
  if (!constant) return constant.outcome();
  set->c_delta = *constant;
  return set;
}

/// The ellipsoid that holds the true plant with probability 1 − delta. Its constant is always χ².
inline Result<CredibleEllipsoid> credible_ellipsoid(const LeastSquares& fit,
                                                    const Eigen::MatrixXd& noise_covariance,
                                                    Confidence level = {}) {
  level.constant = ConfidenceConstant::chi_square;
  const auto set = credible_set(fit, noise_covariance, level);
  if (!set) return set.outcome();
  return CredibleEllipsoid{set->A, set->B, set->gram, set->c_delta, set->noise_covariance};
}

namespace detail {

/// The eigenvalues of S⁻¹ Δ gram Δᵀ; infinite if the arguments are not valid. Where S is singular, an error
/// of the size of rounding in the estimate is let through.
inline Eigen::VectorXd normalised_errors(const CredibleSet& set, const Eigen::MatrixXd& A,
                                         const Eigen::MatrixXd& B) {
  const auto invalid = Eigen::VectorXd::Constant(1, std::numeric_limits<double>::infinity());
  const Index n = set.states();
  if (!check(set) || !check_matrix("A", A, n, n) || !check_matrix("B", B, n, set.inputs())) return invalid;
  Eigen::MatrixXd centre(n, set.gram.cols());
  Eigen::MatrixXd plant(n, set.gram.cols());
  centre << set.A, set.B;
  plant << A, B;
  const Eigen::MatrixXd root = semidefinite_factor(set.noise_covariance);
  Eigen::MatrixXd noise = square_of(root);
  noise.diagonal() += 1e-13 * noise.diagonal() + 1e-22 * congruence(centre, set.gram).diagonal();
  noise.diagonal().array() += std::numeric_limits<double>::min();
  const auto L = cholesky_factor(noise);
  if (!L) return invalid;
  return symmetric_eigenvalues(congruence(solve_lower(*L, plant - centre), set.gram));
}

}  // namespace detail

inline bool contains(const CredibleSet& set, const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) {
  return (detail::normalised_errors(set, A, B).array() <= set.c_delta).all();
}

inline bool contains(const CredibleEllipsoid& region, const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) {
  const CredibleSet same{region.A, region.B, region.gram, region.c_delta, region.noise_covariance};
  return detail::normalised_errors(same, A, B).sum() <= region.c_delta;
}

/// 1 / (the largest squared spectral norm of Δ in the set); 1 / λmax(D⁻¹) when S = σ² I.
inline Result<double> information(const CredibleSet& set) {
  if (auto valid = check(set); !valid) return valid;
  return symmetric_eigenvalues(set.gram)(0) /
         (set.c_delta * symmetric_eigenvalues(set.noise_covariance).maxCoeff());
}

}  // namespace probedyn
