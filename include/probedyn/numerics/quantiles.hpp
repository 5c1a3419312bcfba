#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <string>

#include "probedyn/core/result.hpp"
#include "probedyn/numerics/matrix_checks.hpp"

namespace probedyn {

inline constexpr Index max_degrees_of_freedom = 100'000;
inline constexpr Index max_wishart_size = 256;

inline Outcome check_confidence(double delta) {
  if (delta > 0 && delta < 1) return {};
  return {Status::invalid_confidence,
          "delta is " + detail::short_number(delta) + " but must lie strictly between 0 and 1"};
}

/// P(χ² > x) with `degrees` ≥ 1 degrees of freedom, from the finite sum that whole degrees allow.
inline double chi_square_tail(Index degrees, double x) {
  if (x <= 0) return 1;
  if (std::isinf(x)) return 0;
  const double half = x / 2;
  const bool odd = degrees % 2 == 1;
  double tail = odd ? std::erfc(std::sqrt(half)) : 0;
  double power = odd ? 0.5 : 0;  // each term is exp(−half) half^power / Γ(power + 1)
  double log_term = odd ? 0.5 * std::log(4 * half / std::numbers::pi) - half : -half;
  for (Index k = 0; k < degrees / 2; ++k) {
    tail += std::exp(log_term);
    log_term += std::log(half / ++power);
  }
  return std::min(tail, 1.0);
}

namespace detail {

/// A bound that the largest singular value of a standard normal matrix passes with probability below delta.
inline double singular_value_bound(Index rows, Index cols, double delta) {
  return std::sqrt(static_cast<double>(rows)) + std::sqrt(static_cast<double>(cols)) +
         std::sqrt(-2 * std::log(delta));
}

/// The law of the largest singular value r of a standard normal matrix, small × large.
///
/// By de Bruijn's identity P(r ≤ x)² = det A(x) / det A(∞), with A_ij(x) = ∫₀ˣ (Φ_i φ_j − φ_i Φ_j) and Φ = ∫
/// φ, where the φ_i span r^(large − small + 2i) exp(−r²/2). An orthonormal φ keeps A well conditioned.
///
/// With `spare` ≥ 0 it is the law of the angle r whose squared tangent is Roy's largest root, for which the
/// φ_i span sin(r)^(large − small + 2i) cos(r)^spare (Chiani, 2016).
class LargestSingularValue {
 public:
  static constexpr Index cells = 2048;

  LargestSingularValue(Index small, Index large, double cell_width, std::optional<double> spare = {})
      : density_(Eigen::MatrixXd::Zero(cells, small + small % 2)), integral_(density_) {
    const auto place = [&](Index i) { return cell_width * (static_cast<double>(i) + 0.5); };
    const auto r = [&](Index i) { return spare ? std::sin(place(i)) : place(i); };
    const auto power = static_cast<double>(large - small);
    Eigen::VectorXd next(cells);
    for (Index i = 0; i < cells; ++i)
      next(i) = power * std::log(r(i)) + (spare ? *spare * std::log(std::cos(place(i))) : -r(i) * r(i) / 2);
    const double largest = next.maxCoeff();
    for (double& value : next) value = std::exp(value - largest);
    for (Index j = 0; j < small; ++j) {
      for (Index k = 0; k < j; ++k) next -= density_.col(k).dot(next) * density_.col(k);
      density_.col(j) = next.normalized();
      for (Index i = 0; i < cells; ++i) next(i) = r(i) * r(i) * density_(i, j);
      double sum = 0;
      for (Index i = 0; i < cells; ++i) integral_(i, j) = (sum += density_(i, j)) - density_(i, j) / 2;
    }
    if (small % 2 == 1) integral_.col(small).setOnes();  // an odd size is bordered by ∫ φ
    const Eigen::MatrixXd whole = skew_from(0);          // A⁻¹ = −A (A Aᵀ)⁻¹, as A is skew
    inverse_whole_ = -product_of(whole, invert_definite(square_of(whole)).value_or(whole));
  }

  /// P(r > cell × cell_width).
  double tail(Index cell) const {
    const Eigen::MatrixXd share = product_of(inverse_whole_, skew_from(cell));
    const double first_order = share.trace() / 2;
    if (std::abs(first_order) < 1e-7) return first_order;
    const Eigen::MatrixXd rest = Eigen::MatrixXd::Identity(share.rows(), share.rows()) - share;
    const auto root = cholesky_factor(square_of(rest));  // its determinant is that of `rest`
    return root ? 1 - std::sqrt(root->diagonal().prod()) : 1;
  }

  /// The r that is passed with probability delta, in cells. It is `cells` if the grid cannot resolve it.
  double quantile(double delta) const {
    Index low = 0;
    Index high = cells;
    while (high - low > 1) {
      const Index middle = (low + high) / 2;
      (tail(middle) > delta ? low : high) = middle;
    }
    if (high == cells) return cells;
    const double above = tail(low);
    return static_cast<double>(low) + std::log(above / delta) / std::log(above / tail(high));
  }

 private:
  Eigen::MatrixXd skew_from(Index cell) const {
    const Eigen::MatrixXd left = integral_.bottomRows(cells - cell).transpose();
    const Eigen::MatrixXd right = density_.bottomRows(cells - cell);
    const Eigen::MatrixXd half = product_of(left, right);
    return half - half.transpose();
  }

  Eigen::MatrixXd density_;
  Eigen::MatrixXd integral_;
  Eigen::MatrixXd inverse_whole_;
};

}  // namespace detail

/// The x with P(χ² > x) = delta.
inline Result<double> chi_square_quantile(Index degrees, double delta) {
  if (auto level = check_confidence(delta); !level) return level;
  if (degrees < 1) return {Status::wrong_size, "a chi-square law needs at least one degree of freedom"};
  if (degrees > max_degrees_of_freedom) return {Status::too_large, "more than 100000 degrees of freedom"};
  double low = 0;
  double high = std::pow(detail::singular_value_bound(degrees, 1, delta), 2);
  while (high - low > 1e-13 * high) {
    const double middle = (low + high) / 2;
    (chi_square_tail(degrees, middle) > delta ? low : high) = middle;
  }
  return high;
}

/// The x that the largest eigenvalue of N Nᵀ passes with probability delta, for a standard normal matrix N of
/// rows × cols. The law is exact, and its quadrature is good to about 1e-4. Below delta = 1e-50 the answer is
/// an upper bound.
PROBEDYN_HEAVY Result<double> wishart_quantile(Index rows, Index cols, double delta) {
  const auto [small, large] = std::minmax(rows, cols);
  if (auto level = check_confidence(delta); !level) return level;
  if (small < 1) return {Status::wrong_size, "a Wishart matrix needs at least one row and one column"};
  if (large > max_wishart_size) return {Status::too_large, "a Wishart matrix is limited to 256 x 256"};
  if (small == 1) return chi_square_quantile(large, delta);
  const double bound = detail::singular_value_bound(small, large, delta);
  if (delta < 1e-50) return bound * bound;

  const double width = (bound + 4) / detail::LargestSingularValue::cells;
  return std::pow(width * detail::LargestSingularValue(small, large, width).quantile(delta), 2);
}
PROBEDYN_PRECOMPILE(wishart_quantile);

/// The x that the largest eigenvalue of Ŝ⁻¹ N Nᵀ passes with probability delta, where Ŝ estimates the
/// identity with `freedom` degrees of freedom. For one row it is cols times the quantile of F(cols, freedom).
PROBEDYN_HEAVY Result<double> largest_root_quantile(Index rows, Index cols, Index freedom, double delta) {
  const auto [small, large] = std::minmax(rows, cols);
  if (auto level = check_confidence(delta); !level) return level;
  if (small < 1) return {Status::wrong_size, "a Wishart matrix needs at least one row and one column"};
  if (large > max_wishart_size) return {Status::too_large, "a Wishart matrix is limited to 256 x 256"};
  const Outcome too_few{Status::too_few_samples, "too few samples to estimate the noise at this confidence"};
  if (freedom <= rows) return too_few;
  constexpr double cells = detail::LargestSingularValue::cells;
  constexpr double resolved_cells = 8;  // the least distance from a right angle
  const auto spare = static_cast<double>(freedom - rows);
  const double reach = (detail::singular_value_bound(small, large, delta) + 4) / std::sqrt(spare);
  const double width = std::min(reach, std::numbers::pi / 2) / cells;
  const double place = detail::LargestSingularValue(small, large, width, spare).quantile(delta);
  if (!(place < cells - resolved_cells)) return too_few;
  return static_cast<double>(freedom) * std::pow(std::tan(width * place), 2);
}
PROBEDYN_PRECOMPILE(largest_root_quantile);

}  // namespace probedyn
