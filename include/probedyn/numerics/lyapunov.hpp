#pragma once

#include <Eigen/Eigenvalues>
#include <limits>

#include "probedyn/core/result.hpp"
#include "probedyn/numerics/detail/doubling.hpp"
#include "probedyn/numerics/matrix_checks.hpp"

namespace probedyn {

/// The W with W = A W Aᵀ + N: the stationary covariance of x⁺ = A x + w when w has the covariance N.
/// Fails with `unstable` unless the powers of A die out.
inline Result<Eigen::MatrixXd> solve_lyapunov(const Eigen::MatrixXd& A, const Eigen::MatrixXd& N) {
  const Index n = A.rows();
  if (auto valid = first_failure({check_matrix("A", A, n, n), check_matrix("N", N, n, n)}); !valid)
    return valid;
  const detail::padded::Matrix W(N);
  if (!detail::Doubling(n).lyapunov(detail::padded::Matrix(A), W)) return Status::unstable;
  return Eigen::MatrixXd(W.map());
}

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

}  // namespace detail

/// The largest modulus of an eigenvalue; infinite unless A is square and finite.
inline double spectral_radius(const Eigen::MatrixXd& A) {
  constexpr double unknown = std::numeric_limits<double>::infinity();
  if (A.size() == 0 || !check_matrix("A", A, A.rows(), A.rows())) return unknown;
  const Eigen::VectorXd none = Eigen::VectorXd::Zero(A.rows());
  const Eigen::VectorXd d = detail::balancing_scales(A, none, none);
  const Eigen::MatrixXd balanced = d.cwiseInverse().asDiagonal() * A * d.asDiagonal();
  const Eigen::EigenSolver<Eigen::MatrixXd> solver(balanced, false);
  return solver.info() == Eigen::Success ? solver.eigenvalues().cwiseAbs().maxCoeff() : unknown;
}

}  // namespace probedyn
