#pragma once

#include <Eigen/Eigenvalues>
#include <cmath>
#include <optional>

#include "probedyn/core/types.hpp"

namespace probedyn {

/// (M + Mᵀ) / 2.
inline Eigen::MatrixXd symmetric_part(const Eigen::MatrixXd& M) { return 0.5 * (M + M.transpose()); }

/// T M Tᵀ, exactly symmetric.
inline Eigen::MatrixXd congruence(const Eigen::MatrixXd& T, const Eigen::MatrixXd& M) {
  const Eigen::MatrixXd left = T * M;
  return symmetric_part(left * T.transpose());
}

/// F Fᵀ, exactly symmetric.
inline Eigen::MatrixXd square_of(const Eigen::MatrixXd& F) { return symmetric_part(F * F.transpose()); }

/// tr(AᵀB).
inline double inner_product(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) {
  return A.cwiseProduct(B).sum();
}

inline Eigen::MatrixXd block_diagonal(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) {
  Eigen::MatrixXd both = Eigen::MatrixXd::Zero(A.rows() + B.rows(), A.cols() + B.cols());
  both.topLeftCorner(A.rows(), A.cols()) = A;
  both.bottomRightCorner(B.rows(), B.cols()) = B;
  return both;
}

/// The lower-triangular L with L Lᵀ = M, or nothing unless M is finite and positive definite.
inline std::optional<Eigen::MatrixXd> cholesky_factor(Eigen::MatrixXd M) {
  const Index n = M.rows();
  for (Index j = 0; j < n; ++j) {
    for (Index k = 0; k < j; ++k) M.col(j).tail(n - j) -= M(j, k) * M.col(k).tail(n - j);
    if (!(M(j, j) > 0) || !std::isfinite(M(j, j))) return std::nullopt;
    M.col(j).tail(n - j) /= std::sqrt(M(j, j));
    M.col(j).head(j).setZero();
  }
  return M;
}

/// L⁻¹ M for a lower-triangular L.
inline Eigen::MatrixXd solve_lower(const Eigen::MatrixXd& L, Eigen::MatrixXd M) {
  for (Index i = 0; i < L.rows(); ++i) {
    for (Index k = 0; k < i; ++k) M.row(i) -= L(i, k) * M.row(k);
    M.row(i) /= L(i, i);
  }
  return M;
}

inline Eigen::MatrixXd invert_lower(const Eigen::MatrixXd& L) {
  return solve_lower(L, Eigen::MatrixXd::Identity(L.rows(), L.rows()));
}

/// M⁻¹, or nothing unless M is positive definite.
inline std::optional<Eigen::MatrixXd> invert_definite(const Eigen::MatrixXd& M) {
  const auto L = cholesky_factor(M);
  if (!L) return std::nullopt;
  const Eigen::MatrixXd root = invert_lower(*L).transpose();
  return root * root.transpose();
}

/// F with F Fᵀ = M and as many columns as the semidefinite M has rank. Whatever the units, a direction counts
/// as empty once all but `tolerance` of each diagonal entry is explained; this also drops negative rounding.
inline Eigen::MatrixXd semidefinite_factor(Eigen::MatrixXd M, double tolerance = 1e-14) {
  const Eigen::VectorXd diagonal = M.diagonal();
  Eigen::MatrixXd F(M.rows(), M.rows());
  Index rank = 0;
  for (; rank < M.rows(); ++rank) {
    Index pivot = -1;
    double largest = tolerance;
    for (Index i = 0; i < M.rows(); ++i) {
      if (diagonal(i) <= 0 || M(i, i) <= largest * diagonal(i)) continue;
      largest = M(i, i) / diagonal(i);
      pivot = i;
    }
    if (pivot < 0) break;
    F.col(rank) = M.col(pivot) / std::sqrt(M(pivot, pivot));
    for (Index j = 0; j < M.rows(); ++j) M.col(j) -= F(j, rank) * F.col(rank);
    M(pivot, pivot) = 0;
  }
  return F.leftCols(rank);
}

/// The eigenvalues of a symmetric matrix, in increasing order.
inline Eigen::VectorXd symmetric_eigenvalues(const Eigen::MatrixXd& M) {
  return Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>(M, Eigen::EigenvaluesOnly).eigenvalues();
}

/// Increasing eigenvalues, and orthonormal eigenvectors as columns.
struct SymmetricEigen {
  Eigen::VectorXd values;
  Eigen::MatrixXd vectors;
};

inline SymmetricEigen symmetric_eigen(const Eigen::MatrixXd& M) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(M);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

}  // namespace probedyn
