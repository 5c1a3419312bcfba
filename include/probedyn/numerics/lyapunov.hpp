#pragma once

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <vector>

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

/// The eigenvalues, after balancing; none unless A is square and finite and the iteration converges.
inline std::vector<std::complex<double>> eigenvalues(const Eigen::MatrixXd& A) {
  const Index n = A.rows();
  if (n == 0 || !check_matrix("A", A, n, n)) return {};
  const Eigen::VectorXd none = Eigen::VectorXd::Zero(n);
  const Eigen::VectorXd d = detail::balancing_scales(A, none, none);
  Eigen::MatrixXd reduced = d.cwiseInverse().asDiagonal() * A * d.asDiagonal();
  Eigen::MatrixXd no_basis;
  const double scale = detail::reduce_to_hessenberg(reduced, no_basis);
  Eigen::RealSchur<Eigen::MatrixXd> schur(n);
  if (schur.computeFromHessenberg(reduced, no_basis, false).info() != Eigen::Success) return {};
  const Eigen::MatrixXd& T = schur.matrixT();
  std::vector<std::complex<double>> values;
  for (Index i = 0; i < n; ++i) {
    if (i + 1 == n || T(i + 1, i) == 0) {
      values.emplace_back(scale * T(i, i));
      continue;
    }
    const double half_gap = (T(i, i) - T(i + 1, i + 1)) / 2;  // a 2 x 2 block holds a conjugate pair
    const double imaginary = std::sqrt(std::abs(half_gap * half_gap + T(i + 1, i) * T(i, i + 1)));
    values.emplace_back(scale * (T(i, i) - half_gap), scale * imaginary);
    values.push_back(std::conj(values.back()));
    ++i;
  }
  return values;
}

/// The largest modulus of an eigenvalue; infinite if eigenvalues() gives none.
inline double spectral_radius(const Eigen::MatrixXd& A) {
  const auto values = eigenvalues(A);
  double radius = values.empty() ? std::numeric_limits<double>::infinity() : 0;
  for (const auto value : values) radius = std::max(radius, std::abs(value));
  return radius;
}

}  // namespace probedyn
