#pragma once

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/core/result.hpp"
#include "probedyn/numerics/doubling.hpp"
#include "probedyn/numerics/matrix_checks.hpp"

namespace probedyn {

namespace detail {

/// Powers of two d such that D⁻¹ A D has rows and columns of like size. `inflow` and `outflow` are squared
/// sizes that scale like a row and like a column of A.
inline Eigen::VectorXd balancing_scales(Eigen::MatrixXd A, Eigen::VectorXd inflow, Eigen::VectorXd outflow) {
  Eigen::VectorXd scales = Eigen::VectorXd::Ones(A.rows());
  A.diagonal().setZero();
  bool changed = true;
  for (int sweep = 0; changed && sweep < 100; ++sweep) {
    changed = false;
    for (Index i = 0; i < A.rows(); ++i) {
      const double ratio = (A.row(i).squaredNorm() + inflow(i)) / (A.col(i).squaredNorm() + outflow(i));
      if (!std::isnormal(ratio) || (ratio > 1.0 / 16 && ratio < 16)) continue;
      const double factor = std::ldexp(1.0, static_cast<int>(std::log2(ratio) / 4));
      A.row(i) /= factor;
      A.col(i) *= factor;
      inflow(i) /= factor * factor;
      outflow(i) *= factor * factor;
      scales(i) *= factor;
      changed = true;
    }
  }
  return scales;
}

/// A = D U T Uᵀ D⁻¹, with D = diag(scales), U orthogonal and T triangular but for 2 x 2 blocks.
struct SchurForm {
  Eigen::VectorXd scales;
  Eigen::MatrixXd U;
  Eigen::MatrixXd T;
};

PROBEDYN_HEAVY std::optional<SchurForm> schur_form(const Eigen::MatrixXd& A) {
  if (!A.allFinite()) return std::nullopt;
  const Index n = A.rows();
  const Eigen::VectorXd d = balancing_scales(A, Eigen::VectorXd::Zero(n), Eigen::VectorXd::Zero(n));
  const Eigen::RealSchur<Eigen::MatrixXd> schur(
      Eigen::MatrixXd(d.cwiseInverse().asDiagonal() * A * d.asDiagonal()));
  if (schur.info() != Eigen::Success) return std::nullopt;
  return SchurForm{d, schur.matrixU(), schur.matrixT()};
}
PROBEDYN_PRECOMPILE(schur_form);

inline std::optional<Eigen::MatrixXd> lyapunov_by_doubling(const Eigen::MatrixXd& A,
                                                           const Eigen::MatrixXd& N) {
  const padded::Matrix W(N);
  if (!Doubling(A.rows()).lyapunov(padded::Matrix(A), W)) return std::nullopt;
  return Eigen::MatrixXd(W.map());
}

}  // namespace detail

/// The W with W = A W Aᵀ + N: the stationary covariance of x⁺ = A x + w when w has the covariance N.
/// Fails with `unstable` unless the powers of A die out.
PROBEDYN_HEAVY Result<Eigen::MatrixXd> solve_lyapunov(const Eigen::MatrixXd& A, const Eigen::MatrixXd& N) {
  const Index n = A.rows();
  if (auto valid = first_failure({check_matrix("A", A, n, n), check_matrix("N", N, n, n)}); !valid)
    return valid;
  if (auto W = detail::lyapunov_by_doubling(A, N)) return std::move(*W);

  // Rounding can move the eigenvalues of the powers of a far from normal A, but not those of a triangular
  // one.
  const auto form = detail::schur_form(A);
  if (!form) return Status::unstable;
  const Eigen::MatrixXd into = (form->scales.cwiseInverse().asDiagonal() * form->U).transpose();
  const auto W = detail::lyapunov_by_doubling(form->T, congruence(into, N));
  if (!W) return Status::unstable;
  return congruence(form->scales.asDiagonal() * form->U, *W);
}
PROBEDYN_PRECOMPILE(solve_lyapunov);

/// The eigenvalues, after balancing; none unless A is square and finite and the iteration converges.
PROBEDYN_HEAVY std::vector<std::complex<double>> eigenvalues(const Eigen::MatrixXd& A) {
  const Index n = A.rows();
  if (n == 0 || !check_matrix("A", A, n, n)) return {};
  const Eigen::VectorXd d = detail::balancing_scales(A, Eigen::VectorXd::Zero(n), Eigen::VectorXd::Zero(n));
  const Eigen::EigenSolver<Eigen::MatrixXd> solver(
      Eigen::MatrixXd(d.cwiseInverse().asDiagonal() * A * d.asDiagonal()), false);
  if (solver.info() != Eigen::Success) return {};
  return {solver.eigenvalues().data(), solver.eigenvalues().data() + n};
}
PROBEDYN_PRECOMPILE(eigenvalues);

/// The largest modulus of an eigenvalue; infinite if eigenvalues() gives none.
PROBEDYN_HEAVY double spectral_radius(const Eigen::MatrixXd& A) {
  const auto values = eigenvalues(A);
  double radius = values.empty() ? std::numeric_limits<double>::infinity() : 0;
  for (const auto value : values) radius = std::max(radius, std::abs(value));
  return radius;
}

}  // namespace probedyn
