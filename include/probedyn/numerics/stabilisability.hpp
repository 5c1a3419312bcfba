#pragma once

#include <algorithm>
#include <complex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/numerics/lyapunov.hpp"

namespace probedyn {

/// A mode that does not decay and that no input reaches: wᵀA = eigenvalue wᵀ and wᵀB = 0.
struct UnstabilisableMode {
  std::complex<double> eigenvalue;
  std::vector<std::complex<double>> left_eigenvector;  ///< w, with 1 as its largest entry
};

namespace detail {

/// Appends to the first `count` orthonormal columns the part of `v` outside them, if it is above `threshold`.
inline void extend_basis(Eigen::MatrixXd& basis, Index& count, Eigen::VectorXd v, double threshold) {
  for (int pass = 0; pass < 2; ++pass) {
    for (Index k = 0; k < count; ++k) v -= basis.col(k).dot(v) * basis.col(k);
  }
  if (count < basis.cols() && v.norm() > threshold) basis.col(count++) = v.normalized();
}

/// Orthonormal columns that span the states which the inputs cannot reach, up to rounding.
inline Eigen::MatrixXd unreachable_subspace(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) {
  constexpr double tolerance = 1e-11;
  const Index n = A.rows();
  Eigen::MatrixXd basis(n, n);
  Index count = 0;
  for (Index j = 0; j < B.cols(); ++j) extend_basis(basis, count, B.col(j), tolerance * B.col(j).norm());
  for (Index k = 0; k < count; ++k)
    extend_basis(basis, count, product_of(A, basis.col(k)), tolerance * A.norm());
  const Index reachable = count;
  for (Index i = 0; i < n; ++i) extend_basis(basis, count, Eigen::VectorXd::Unit(n, i), 0.1);
  return basis.middleCols(reachable, count - reachable);
}

inline std::string complex_text(std::complex<double> value) {
  const double noise = 1e-9 * std::max(1.0, std::abs(value));
  std::string real = short_number(std::abs(value.real()) > noise ? value.real() : 0);
  if (std::abs(value.imag()) <= noise) return real;
  return real + (value.imag() > 0 ? "+" : "") + short_number(value.imag()) + "i";
}

}  // namespace detail

/// The fastest-growing mode of a valid plant that the inputs cannot reach, if there is one.
PROBEDYN_HEAVY std::optional<UnstabilisableMode> unstabilisable_mode(const Eigen::MatrixXd& A,
                                                                     const Eigen::MatrixXd& B) {
  const Index n = A.rows();
  const Eigen::VectorXd d =
      detail::balancing_scales(A, Eigen::VectorXd::Zero(n), Eigen::VectorXd::Zero(n)).cwiseInverse();
  const Eigen::MatrixXd balanced = d.asDiagonal() * A * d.cwiseInverse().asDiagonal();
  const Eigen::MatrixXd hidden = detail::unreachable_subspace(balanced, d.asDiagonal() * B);
  if (hidden.cols() == 0) return std::nullopt;
  const Eigen::MatrixXd projection = hidden.transpose();
  const Eigen::MatrixXd moved = projection * balanced;
  const Eigen::MatrixXd dynamics = moved * hidden;
  const auto values = eigenvalues(dynamics);
  const auto modulus = [](std::complex<double> value) { return std::abs(value); };
  const auto worst = std::ranges::max_element(values, {}, modulus);
  if (worst == values.end() || modulus(*worst) < 1 - 1e-12) return std::nullopt;

  // The real and imaginary parts of w are the left null vector of the real form of dynamics − eigenvalue.
  const Index size = dynamics.rows();
  Eigen::MatrixXd shifted = block_diagonal(dynamics, dynamics);
  for (Index i = 0; i < 2 * size; ++i) {
    shifted(i, i) -= worst->real();
    shifted(i, (i + size) % (2 * size)) = i < size ? -worst->imag() : worst->imag();
  }
  const Eigen::MatrixXd null = symmetric_eigen(square_of(shifted)).vectors;
  std::vector<std::complex<double>> w(n);
  for (Index k = 0; k < size; ++k) {
    for (Index i = 0; i < n; ++i) w[i] += d(i) * hidden(i, k) * std::complex(null(k, 0), null(k + size, 0));
  }
  const std::complex<double> largest = std::ranges::max(w, {}, modulus);
  for (auto& entry : w) entry /= largest;
  return UnstabilisableMode{*worst, std::move(w)};
}

/// The mode as a clause of a message.
inline std::string describe(const UnstabilisableMode& mode) {
  std::string text =
      "the mode with eigenvalue " + detail::complex_text(mode.eigenvalue) + " and left eigenvector [";
  for (std::size_t i = 0; i < mode.left_eigenvector.size(); ++i)
    text += (i > 0 ? ", " : "") + detail::complex_text(mode.left_eigenvector[i]);
  return text + "] cannot be reached from the inputs";
}

}  // namespace probedyn
