#pragma once

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "probedyn/numerics/kernels/padded.hpp"

namespace probedyn {

namespace detail {

/// A B, or A Bᵀ if `transposed`. Each of Eigen's own products is slow to compile, and cannot use AVX2 unless
/// the whole program does.
PROBEDYN_OUTLINE Eigen::MatrixXd product_of(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B,
                                            bool transposed = false) {
  eigen_assert(A.cols() == (transposed ? B.cols() : B.rows()));
  Eigen::MatrixXd C(A.rows(), transposed ? B.rows() : B.cols());
  if (A.size() == 0) return std::move(C.setZero());
  const auto view = [](const Eigen::MatrixXd& M) -> padded::View {
    return {const_cast<double*>(M.data()), M.rows(), M.cols(), M.rows()};  // only C is written
  };
  multiply_unpadded(view(C), view(A), transposed ? view(B).transposed() : view(B));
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
PROBEDYN_OUTLINE std::optional<Eigen::MatrixXd> cholesky_factor(Eigen::MatrixXd M) {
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
PROBEDYN_OUTLINE Eigen::MatrixXd solve_lower(const Eigen::MatrixXd& L, Eigen::MatrixXd M) {
  for (Index i = 0; i < L.rows(); ++i) {
    for (Index j = 0; j < M.cols(); ++j) {
      double rest = M(i, j);
      for (Index k = 0; k < i; ++k) rest -= L(i, k) * M(k, j);
      M(i, j) = rest / L(i, i);
    }
  }
  return M;
}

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

namespace detail {

/// Replaces M by the Hessenberg matrix Qᵀ M Q / scale, which is tridiagonal if M is symmetric, and returns
/// the scale. The rotations are applied to the columns of `basis`, which may have no rows. Eigen's own
/// reductions bring in its blocked Householder code, which is slow to compile.
PROBEDYN_OUTLINE double reduce_to_hessenberg(Eigen::MatrixXd& M, Eigen::MatrixXd& basis) {
  const Index n = M.rows();
  const double scale = n > 0 && !M.isZero(0) ? M.cwiseAbs().maxCoeff() : 1;
  M /= scale;
  for (Index j = 0; j + 2 < n; ++j) {
    for (Index i = j + 2; i < n; ++i) {
      const double radius = std::sqrt(M(j + 1, j) * M(j + 1, j) + M(i, j) * M(i, j));
      if (radius > 1e-150) {
        const auto rotate = [cosine = M(j + 1, j) / radius, sine = M(i, j) / radius](double& a, double& b) {
          b = cosine * b - sine * std::exchange(a, cosine * a + sine * b);
        };
        for (Index k = j; k < n; ++k) rotate(M(j + 1, k), M(i, k));
        for (Index k = 0; k < n; ++k) rotate(M(k, j + 1), M(k, i));
        for (Index k = 0; k < basis.rows(); ++k) rotate(basis(k, j + 1), basis(k, i));
      }
      M(i, j) = 0;
    }
  }
  return scale;
}

}  // namespace detail

/// Increasing eigenvalues, and orthonormal eigenvectors as columns.
struct SymmetricEigen {
  Eigen::VectorXd values;
  Eigen::MatrixXd vectors;
};

PROBEDYN_HEAVY SymmetricEigen symmetric_eigen(const Eigen::MatrixXd& M, bool with_vectors = true) {
  if (M.size() == 0) return {};
  Eigen::MatrixXd reduced = symmetric_part(M);
  Eigen::MatrixXd basis = Eigen::MatrixXd::Identity(with_vectors ? M.rows() : 0, M.rows());
  const double scale = detail::reduce_to_hessenberg(reduced, basis);
  Eigen::VectorXd below(M.rows() - 1);
  for (Index i = 0; i < below.size(); ++i) below(i) = reduced(i + 1, i);
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver;
  solver.computeFromTridiagonal(reduced.diagonal(), below,
                                with_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  if (with_vectors) basis = detail::product_of(basis, solver.eigenvectors());
  return {scale * solver.eigenvalues(), std::move(basis)};
}
PROBEDYN_PRECOMPILE(symmetric_eigen);

/// The eigenvalues of a symmetric matrix, in increasing order.
PROBEDYN_OUTLINE Eigen::VectorXd symmetric_eigenvalues(const Eigen::MatrixXd& M) {
  return symmetric_eigen(M, false).values;
}

}  // namespace probedyn
