#pragma once

#include <limits>
#include <optional>
#include <utility>

#include "probedyn/core/result.hpp"
#include "probedyn/numerics/lyapunov.hpp"
#include "probedyn/numerics/stabilisability.hpp"

namespace probedyn {

/// The stabilising X = Q + KᵀR K + (A + B K)ᵀ X (A + B K), with K = −(R + BᵀX B)⁻¹ BᵀX A for u = K x.
struct RiccatiSolution {
  Eigen::MatrixXd X;
  Eigen::MatrixXd K;
  double closed_loop_radius = 0;  ///< the spectral radius of A + B K, below 1
  double residual = 0;            ///< of the equation, relative to its terms, in balanced units
};

namespace detail {

/// The equation in balanced units, with inputs scaled so that R = I.
struct BalancedRiccati {
  Eigen::MatrixXd A, B, Q;

  std::optional<Eigen::MatrixXd> gain(const Eigen::MatrixXd& X) const {
    const Eigen::MatrixXd Bt = B.transpose();
    const auto inverse = invert_definite(congruence(Bt, X) + Eigen::MatrixXd::Identity(B.cols(), B.cols()));
    if (!inverse) return std::nullopt;
    return -product_of(*inverse, product_of(Bt, product_of(X, A)));
  }

  Eigen::MatrixXd loop(const Eigen::MatrixXd& K) const { return A + product_of(B, K); }

  Eigen::MatrixXd stage_cost(const Eigen::MatrixXd& K) const {
    return Q + congruence(K.transpose(), Eigen::MatrixXd::Identity(K.rows(), K.rows()));
  }

  /// Q + KᵀK + FᵀX F − X, with F = I + E written out so that a slow loop does not cancel X against itself.
  Eigen::MatrixXd defect(const Eigen::MatrixXd& X, const Eigen::MatrixXd& K) const {
    Eigen::MatrixXd E = A - Eigen::MatrixXd::Identity(A.rows(), A.rows());
    E += product_of(B, K);
    return stage_cost(K) + 2 * symmetric_part(product_of(X, E)) + congruence(E.transpose(), X);
  }

  /// The solution for Q + lift I, which sees every mode and so gives a stabilising gain if there is one.
  std::optional<Eigen::MatrixXd> lifted_solution(double lift) const {
    const padded::Matrix X(Q);
    add_to_diagonal(X, lift);
    if (!Doubling(A.rows()).riccati(padded::Matrix(A), padded::Matrix(square_of(B)), X)) return std::nullopt;
    return Eigen::MatrixXd(X.map());
  }

  /// Newton's method from a stabilising start. It converges only linearly, and so is refused, when the limit
  /// leaves a pole on the unit circle.
  PROBEDYN_HEAVY std::optional<RiccatiSolution> refine(Eigen::MatrixXd X) const {
    double last_change = std::numeric_limits<double>::infinity();
    double last_margin = 0;
    for (int step = 0; step < 100; ++step) {
      auto K = gain(X);
      if (!K) return std::nullopt;
      const Eigen::MatrixXd error = defect(X, *K);
      const auto correction = solve_lyapunov(loop(*K).transpose(), error);
      if (!correction) return std::nullopt;
      const double size = X.norm() + std::numeric_limits<double>::min();
      const double change = correction->norm() / size;
      const double margin = 1 - spectral_radius(loop(*K));
      const bool at_rounding = change < 1e-15 || (change < 1e-6 && change >= last_change);
      if (at_rounding && margin > 1e-14 && margin > 0.99 * last_margin) {
        const double residual = error.norm() / (size * (1 + loop(*K).squaredNorm()));
        if (residual > 1e-10) return std::nullopt;
        return RiccatiSolution{std::move(X), std::move(*K), 1 - margin, residual};
      }
      X += *correction;
      last_change = change;
      last_margin = margin;
    }
    return std::nullopt;
  }

  PROBEDYN_HEAVY std::optional<RiccatiSolution> solve() const {
    if (const double radius = Q.isZero(0) ? spectral_radius(A) : 1; radius < 1 - 1e-14)
      return RiccatiSolution{Q, Eigen::MatrixXd::Zero(B.cols(), B.rows()), radius, 0};
    const double reach = B.isZero(0) ? 1 : 1 / B.squaredNorm();
    for (const double lift : {1e-10 * Q.norm(), Q.norm() + reach, 1e-8 * reach}) {
      const auto start = lift > 0 ? lifted_solution(lift) : std::nullopt;
      if (auto solution = start ? refine(*start) : std::nullopt) return solution;
    }
    return std::nullopt;
  }
};

}  // namespace detail

/// Solves the discrete algebraic Riccati equation for Q ⪰ 0 and R ≻ 0, in bounded work. A may be singular.
/// The answer has been checked by its residual and by the eigenvalues of its closed loop.
PROBEDYN_HEAVY Result<RiccatiSolution> solve_riccati(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B,
                                                     const Eigen::MatrixXd& Q, const Eigen::MatrixXd& R) {
  if (auto plant = check_plant(A, B); !plant) return plant;
  if (auto weights = first_failure({check_semidefinite("Q", Q, A.rows()), check_definite("R", R, B.cols())});
      !weights) {
    return weights;
  }
  const auto root = cholesky_factor(symmetric_part(R));
  if (!root) return Status::not_definite;
  const Eigen::MatrixXd input_scale = invert_lower(*root).transpose();
  const Eigen::MatrixXd unit_B = B * input_scale;
  const Eigen::VectorXd d =
      detail::balancing_scales(A, unit_B.rowwise().squaredNorm(), Q.diagonal().cwiseAbs());
  const Eigen::VectorXd e = d.cwiseInverse();
  const detail::BalancedRiccati balanced{e.asDiagonal() * A * d.asDiagonal(), e.asDiagonal() * unit_B,
                                         d.asDiagonal() * symmetric_part(Q) * d.asDiagonal()};
  if (auto solution = balanced.solve()) {
    solution->X = e.asDiagonal() * solution->X * e.asDiagonal();
    solution->K = Eigen::MatrixXd(input_scale * solution->K) * e.asDiagonal();
    if (solution->X.allFinite() && solution->K.allFinite()) return std::move(*solution);
  }
  if (const auto mode = unstabilisable_mode(A, B)) return {Status::not_stabilisable, describe(*mode)};
  return {
      Status::no_stabilising_solution,
      "the Riccati equation has no stabilising solution within rounding: Q may give no weight to a mode on "
      "the unit circle, or the inputs may barely reach an unstable one"};
}
PROBEDYN_PRECOMPILE(solve_riccati);

}  // namespace probedyn
