#pragma once

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "probedyn/numerics/kernels/padded.hpp"

namespace probedyn {

namespace detail {

/// C = A B, or A Bᵀ if `transposed`, for a C of that size. Each of Eigen's own products is slow to compile,
/// and cannot use AVX2 unless the whole program does.
inline void write_product(Eigen::MatrixXd& C, const Eigen::MatrixXd& A, const Eigen::MatrixXd& B,
                          bool transposed = false) {
  eigen_assert(A.cols() == (transposed ? B.cols() : B.rows()));
  if (A.size() == 0) return void(C.setZero());
  const auto view = [](const Eigen::MatrixXd& M) -> padded::View {
    return {const_cast<double*>(M.data()), M.rows(), M.cols(), M.rows()};  // only C is written
  };
  multiply_unpadded(view(C), view(A), transposed ? view(B).transposed() : view(B));
}

PROBEDYN_OUTLINE Eigen::MatrixXd product_of(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B,
                                            bool transposed = false) {
  Eigen::MatrixXd C(A.rows(), transposed ? B.rows() : B.cols());
  write_product(C, A, B, transposed);
  return C;
}

/// gram += F Fᵀ in the lower triangle. Some entries above the diagonal change too.
PROBEDYN_OUTLINE void add_squares(Eigen::MatrixXd& gram, const Eigen::MatrixXd& F) {
  constexpr Index strip = 3 * padded::widest;
  const Index n = F.rows();
  const padded::View all{const_cast<double*>(F.data()), n, F.cols(), n};  // it is only read
  if (F.size() == 0) return;
  Eigen::MatrixXd part(std::min(n, strip), n);
  for (Index end = n; end > 0; end -= strip) {
    const Index rows = std::min(end, strip);
    const Index computed = std::min(n, padded::round_up(rows));
    multiply_unpadded({part.data(), computed, end, part.rows()}, all.middle_rows(end - rows, computed),
                      all.transposed());
    gram.block(end - rows, 0, rows, end) += part.topLeftCorner(rows, end);
  }
}

}  // namespace detail

/// (M + Mᵀ) / 2.
PROBEDYN_OUTLINE Eigen::MatrixXd symmetric_part(Eigen::MatrixXd M) {
  for (Index j = 1; j < M.cols(); ++j) {
    for (Index i = 0; i < j; ++i) M(i, j) = M(j, i) = 0.5 * (M(i, j) + M(j, i));
  }
  return M;
}

/// T M Tᵀ, exactly symmetric.
PROBEDYN_OUTLINE Eigen::MatrixXd congruence(const Eigen::MatrixXd& T, const Eigen::MatrixXd& M) {
  return symmetric_part(detail::product_of(detail::product_of(T, M), T, true));
}

/// F Fᵀ, exactly symmetric.
PROBEDYN_OUTLINE Eigen::MatrixXd square_of(const Eigen::MatrixXd& F) {
  return symmetric_part(detail::product_of(F, F, true));
}

/// tr(AᵀB).
PROBEDYN_OUTLINE double inner_product(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) {
  return A.cwiseProduct(B).sum();
}

PROBEDYN_OUTLINE Eigen::MatrixXd block_diagonal(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) {
  Eigen::MatrixXd both = Eigen::MatrixXd::Zero(A.rows() + B.rows(), A.cols() + B.cols());
  both.topLeftCorner(A.rows(), A.cols()) = A;
  both.bottomRightCorner(B.rows(), B.cols()) = B;
  return both;
}

/// The lower-triangular L with L Lᵀ = M, or nothing unless M is finite and positive definite.
PROBEDYN_HEAVY std::optional<Eigen::MatrixXd> cholesky_factor(const Eigen::MatrixXd& M) {
  const Eigen::LLT<Eigen::MatrixXd> factors(M);
  if (factors.info() != Eigen::Success || !factors.matrixLLT().diagonal().allFinite()) return std::nullopt;
  return Eigen::MatrixXd(factors.matrixL());
}
PROBEDYN_PRECOMPILE(cholesky_factor);

/// L⁻¹ M for a lower-triangular L.
PROBEDYN_HEAVY Eigen::MatrixXd solve_lower(const Eigen::MatrixXd& L, Eigen::MatrixXd M) {
  if (M.size() > 0) L.triangularView<Eigen::Lower>().solveInPlace(M);
  return M;
}
PROBEDYN_PRECOMPILE(solve_lower);

namespace detail {

/// (L Lᵀ)⁻¹ M for a lower-triangular L.
PROBEDYN_HEAVY Eigen::MatrixXd solve_factored(const Eigen::MatrixXd& L, Eigen::MatrixXd M) {
  M = solve_lower(L, std::move(M));
  if (M.size() > 0) L.transpose().triangularView<Eigen::Upper>().solveInPlace(M);
  return M;
}
PROBEDYN_PRECOMPILE(solve_factored);

}  // namespace detail

PROBEDYN_OUTLINE Eigen::MatrixXd invert_lower(const Eigen::MatrixXd& L) {
  return solve_lower(L, Eigen::MatrixXd::Identity(L.rows(), L.rows()));
}

/// M⁻¹, or nothing unless M is positive definite.
PROBEDYN_OUTLINE std::optional<Eigen::MatrixXd> invert_definite(const Eigen::MatrixXd& M) {
  const auto L = cholesky_factor(M);
  if (!L) return std::nullopt;
  return square_of(invert_lower(*L).transpose());
}

/// F with F Fᵀ = M and as many columns as the semidefinite M has rank. Whatever the units, a direction counts
/// as empty once all but `tolerance` of each diagonal entry is explained; this also drops negative rounding.
/// Eigen's LDLT pivots on the diagonal as it was given, so it does not reveal the rank.
PROBEDYN_OUTLINE Eigen::MatrixXd semidefinite_factor(Eigen::MatrixXd M, double tolerance = 1e-14) {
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

/// Increasing eigenvalues, and orthonormal eigenvectors as columns.
struct SymmetricEigen {
  Eigen::VectorXd values;
  Eigen::MatrixXd vectors;
};

PROBEDYN_HEAVY SymmetricEigen symmetric_eigen(const Eigen::MatrixXd& M, bool with_vectors = true) {
  if (M.size() == 0) return {};
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(
      symmetric_part(M), with_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  return {solver.eigenvalues(), with_vectors ? solver.eigenvectors() : Eigen::MatrixXd()};
}
PROBEDYN_PRECOMPILE(symmetric_eigen);

/// The eigenvalues of a symmetric matrix, in increasing order.
PROBEDYN_HEAVY Eigen::VectorXd symmetric_eigenvalues(const Eigen::MatrixXd& M) {
  return symmetric_eigen(M, false).values;
}

}  // namespace probedyn
