#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/result.hpp"
#include "probedyn/numerics/kernels/lanes.hpp"
#include "probedyn/numerics/matrix_checks.hpp"

namespace probedyn {

/// Streaming least squares for y ≈ Θ z. For a plant, z = [x; u], y is the next state and Θ = [A B].
///
/// It keeps the triangular factor of the data [z; y], updated by Givens rotations, so the estimate's error
/// follows the data's condition number and not its square. Samples may come from any number of runs, in any
/// order. Adding one takes O((regressors + outputs)²) operations and no allocation.
class LeastSquares {
 public:
  using Sample = Eigen::Ref<const Eigen::VectorXd, 0, Eigen::InnerStride<>>;

  LeastSquares() : LeastSquares(0, 0) {}
  LeastSquares(Index regressors, Index outputs)
      : regressors_(std::max<Index>(regressors, 0)),
        row_(regressors_ + std::max<Index>(outputs, 0)),
        factor_(Eigen::MatrixXd::Zero(row_.size(), row_.size())) {}

  /// For a plant with these sizes.
  static LeastSquares for_plant(Index states, Index inputs) { return {states + inputs, states}; }

  Index regressors() const { return regressors_; }
  Index outputs() const { return row_.size() - regressors_; }
  std::int64_t samples() const { return samples_; }

  /// Forgets every sample.
  void clear() {
    factor_.setZero();
    samples_ = 0;
  }

  Status add(const Sample& z, const Sample& y) {
    if (z.size() != regressors() || y.size() != outputs()) return Status::wrong_size;
    row_.head(z.size()) = z;
    row_.tail(y.size()) = y;
    return add_row();
  }

  /// One transition of a plant, with the input that was really applied.
  Status add(const Sample& x, const Sample& u, const Sample& next_x) {
    if (x.size() != outputs() || next_x.size() != outputs() || x.size() + u.size() != regressors())
      return Status::wrong_size;
    row_.head(x.size()) = x;
    row_.segment(x.size(), u.size()) = u;
    row_.tail(next_x.size()) = next_x;
    return add_row();
  }

  /// Adds the samples [z; y] in the first `count` columns, and overwrites them. That is several times faster
  /// than one at a time.
  Status add_columns(Eigen::MatrixXd& samples, Index count) {
    if (samples.rows() != row_.size() || count < 0 || count > samples.cols()) return Status::wrong_size;
    if (!(samples.leftCols(count).array().abs() <= largest_entry).all()) return Status::non_finite;
    for (Index j = 0; j < row_.size(); ++j) reflect_in(samples, j, count);
    samples_ += count;
    return Status::ok;
  }

  /// Adds each weight × |that column of Θ|² to what is minimised, which counts as no sample. `room` has the
  /// factor's rows, and a column for each regressor.
  void add_ridge(const Eigen::VectorXd& weights, Eigen::MatrixXd& room) {
    room.setZero();
    for (Index j = 0; j < row_.size(); ++j) {
      if (j < regressors()) room(j, j) = std::sqrt(weights(j));
      reflect_in(room, j, std::min(j + 1, regressors()));
    }
  }

  /// Adds every sample of another fit of the same sizes.
  Status merge(const LeastSquares& other) {
    if (other.regressors() != regressors() || other.outputs() != outputs()) return Status::wrong_size;
    const Eigen::MatrixXd columns = other.factor_;  // a copy, since `other` may be this object
    for (Index j = 0; j < columns.cols(); ++j) {
      row_ = columns.col(j);
      rotate_in();
    }
    samples_ += other.samples_;
    return Status::ok;
  }

  /// The lower-triangular L with L Lᵀ = Σ [z; y][z; y]ᵀ. Its leading blocks fit every nested model.
  const Eigen::MatrixXd& factor() const { return factor_; }

  /// G = Σ z zᵀ.
  Eigen::MatrixXd gram() const { return square_of(factor_.topLeftCorner(regressors(), regressors())); }

  /// Σ e eᵀ over the residuals e = y − Θ̂ z.
  Eigen::MatrixXd residual_gram() const { return square_of(factor_.bottomRightCorner(outputs(), outputs())); }

  /// Θ̂, outputs × regressors. Fails with too_few_samples or rank_deficient.
  Result<Eigen::MatrixXd> estimate() const {
    const Index p = regressors();
    if (samples_ < p) {
      return {Status::too_few_samples,
              std::to_string(samples_) + " samples cannot determine " + std::to_string(p) + " coefficients"};
    }
    for (Index j = 0; j < p; ++j) {
      if (factor_(j, j) > rank_tolerance * factor_.row(j).norm()) continue;
      return {Status::rank_deficient, "regressor " + std::to_string(j + 1) + " of " + std::to_string(p) +
                                          " is zero, or a combination of those before it"};
    }
    Eigen::MatrixXd theta(outputs(), p);
    solve(theta);
    return theta;
  }

  /// Sets `theta`, which has its size, with no check and no allocation.
  void solve(Eigen::MatrixXd& theta) const {
    const Index p = regressors();
    for (Index j = p - 1; j >= 0; --j) {
      for (Index i = 0; i < outputs(); ++i) {
        double sum = factor_(p + i, j);
        for (Index k = j + 1; k < p; ++k) sum -= factor_(k, j) * theta(i, k);
        theta(i, j) = sum / factor_(j, j);
      }
    }
  }

  /// zᵀG⁻¹z: the variance of Θ̂ z, in variances of the noise. It overwrites z.
  double leverage(Eigen::VectorXd& z) const {
    double sum = 0;
    for (Index j = 0; j < regressors(); ++j) {
      const double whitened = z(j) * (1 / factor_(j, j));  // so that no division waits for z
      for (Index i = j + 1; i < regressors(); ++i) z(i) -= whitened * factor_(i, j);
      sum += whitened * whitened;
    }
    return sum;
  }

  void serialise(Archive auto& archive) {
    archive.expect(regressors(), outputs());
    archive.sized(samples_, factor_);
  }

 private:
  /// The share of a regressor's norm that must be its own. Rounding leaves about 1e-16 √samples.
  static constexpr double rank_tolerance = 1e-11;
  static constexpr double largest_entry = 1e-10 * max_magnitude;

  Status add_row() {
    if (!(row_.array().abs() <= largest_entry).all()) return Status::non_finite;
    rotate_in();
    ++samples_;
    return Status::ok;
  }

  /// One reflection, which moves row j of the first `count` columns into the factor.
  void reflect_in(Eigen::MatrixXd& columns, Index j, Index count) {
    using detail::patch;
    const Index below = row_.size() - j - 1;
    const auto tail = patch(columns).block(j, 0, 1, count),
               rest = patch(columns).block(j + 1, 0, below, count);
    double square = 0;
    for (Index k = 0; k < count; ++k) square += tail(0, k) * tail(0, k);
    const double radius = std::sqrt(factor_(j, j) * factor_(j, j) + square);
    if (!std::isnormal(square)) return;
    // It is along [head; tail].
    const double head = -square / (factor_(j, j) + radius);
    double* column = &factor_(j, j) + 1;
    factor_(j, j) = radius;
    detail::set_scaled(row_.data(), head, column, below);
    detail::add_product(patch(row_.data(), below), rest, tail.transposed());
    detail::set_scaled(row_.data(), -2 / (head * head + square), row_.data(), below);
    detail::add_scaled(column, head, row_.data(), below);
    detail::add_product(rest, patch(row_.data(), below), tail);
  }

  void rotate_in() {
    const Index size = row_.size();
    double* row = row_.data();
    for (Index j = 0; j < size; ++j) {
      double* column = &factor_(0, j);
      const double radius = std::sqrt(column[j] * column[j] + row[j] * row[j]);
      if (row[j] == 0 || radius == 0) continue;
      const double cosine = column[j] / radius;
      const double sine = row[j] / radius;
      column[j] = radius;
      detail::rotate(column + j + 1, row + j + 1, cosine, sine, size - j - 1);
    }
  }

  Index regressors_;
  std::int64_t samples_ = 0;
  Eigen::VectorXd row_;
  Eigen::MatrixXd factor_;
};

}  // namespace probedyn
