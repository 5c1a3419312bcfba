#pragma once

#include <cmath>
#include <cstdio>
#include <initializer_list>
#include <string>
#include <string_view>

#include "probedyn/core/result.hpp"
#include "probedyn/numerics/symmetric.hpp"

namespace probedyn {

/// Squares and sums of values up to this size stay finite.
inline constexpr double max_magnitude = 1e150;

namespace detail {

/// Six significant digits, for messages.
inline std::string short_number(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.6g", value);
  return text;
}

inline std::string shape_text(Index rows, Index cols) {
  return std::to_string(rows) + " x " + std::to_string(cols);
}

/// The asymmetry or negativity, relative to the diagonal, that is put down to rounding.
inline constexpr double rounding_allowance = 1e-9;

/// The size against which row i is judged: its diagonal entry, so that units do not matter, but no less than
/// the rounding error of the largest entry.
inline double row_size(const Eigen::MatrixXd& M, Index i, double largest) {
  return std::abs(M(i, i)) + 1e-5 * largest;
}

}  // namespace detail

/// The first of several checks that failed, or success.
inline Outcome first_failure(std::initializer_list<Outcome> outcomes) {
  for (const Outcome& outcome : outcomes) {
    if (!outcome) return outcome;
  }
  return {};
}

/// Checks the shape, and that every entry is finite. `name` appears in the message.
inline Outcome check_matrix(std::string_view name, const Eigen::MatrixXd& M, Index rows, Index cols) {
  if (M.rows() != rows || M.cols() != cols) {
    return {Status::wrong_size, std::string(name) + " is " + detail::shape_text(M.rows(), M.cols()) +
                                    " but must be " + detail::shape_text(rows, cols)};
  }
  if (!(M.array().abs() <= max_magnitude).all())
    return {Status::non_finite, std::string(name) + " has an entry that is NaN, infinite or above 1e150"};
  return {};
}

/// As check_matrix, and symmetric up to rounding.
inline Outcome check_symmetric(std::string_view name, const Eigen::MatrixXd& M, Index size) {
  if (auto shape = check_matrix(name, M, size, size); !shape || size == 0) return shape;
  const double largest = M.cwiseAbs().maxCoeff();
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i < j; ++i) {
      const double scale = std::sqrt(detail::row_size(M, i, largest) * detail::row_size(M, j, largest));
      if (std::abs(M(i, j) - M(j, i)) <= detail::rounding_allowance * scale) continue;
      return {Status::not_symmetric, std::string(name) + " is not symmetric: row " + std::to_string(i + 1) +
                                         ", column " + std::to_string(j + 1) + " differs from its mirror"};
    }
  }
  return {};
}

/// As check_symmetric, and positive semidefinite up to rounding.
PROBEDYN_HEAVY Outcome check_semidefinite(std::string_view name, const Eigen::MatrixXd& M, Index size) {
  if (auto symmetry = check_symmetric(name, M, size); !symmetry || size == 0) return symmetry;
  const double largest = M.cwiseAbs().maxCoeff();
  Eigen::MatrixXd lifted = symmetric_part(M);
  for (Index i = 0; i < size; ++i)
    lifted(i, i) += detail::rounding_allowance * detail::row_size(M, i, largest);
  if (largest == 0 || cholesky_factor(lifted)) return {};
  return {Status::not_semidefinite, std::string(name) +
                                        " is not positive semidefinite: it has the eigenvalue " +
                                        detail::short_number(symmetric_eigenvalues(M)(0))};
}

/// As check_symmetric, and positive definite by more than rounding, whatever the units of its rows.
PROBEDYN_HEAVY Outcome check_definite(std::string_view name, const Eigen::MatrixXd& M, Index size) {
  if (auto symmetry = check_symmetric(name, M, size); !symmetry) return symmetry;
  Eigen::MatrixXd lowered = symmetric_part(M);
  lowered.diagonal() *= 1 - 4e-15;
  if (semidefinite_factor(lowered).cols() == size && cholesky_factor(lowered)) return {};
  if (auto sign = check_semidefinite(name, M, size); !sign) return sign;
  return {Status::not_definite, std::string(name) + " is singular, and must be positive definite"};
}

/// The most states and inputs, together, that the estimators and designs accept.
inline constexpr Index max_states_and_inputs = 64;

/// Checks the matrices of x⁺ = A x + B u.
inline Outcome check_plant(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) {
  if (A.rows() == 0 || B.cols() == 0) return {Status::wrong_size, "A and B must not be empty"};
  if (A.rows() + B.cols() > max_states_and_inputs) {
    return {Status::too_large, std::to_string(A.rows() + B.cols()) +
                                   " states and inputs are past the limit of " +
                                   std::to_string(max_states_and_inputs)};
  }
  return first_failure({check_matrix("A", A, A.rows(), A.rows()), check_matrix("B", B, A.rows(), B.cols())});
}

}  // namespace probedyn
