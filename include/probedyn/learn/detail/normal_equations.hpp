#pragma once

#include <cmath>
#include <limits>

#include "probedyn/numerics/square_root.hpp"

namespace probedyn::detail {

/// A residual of this many variances gets half weight (Cauchy).
inline constexpr int outlier_variances = 40;

/// H = sum of w j j' and g = sum of w e j, gathered a few rows at a time.
template <Real Scalar>
class NormalEquations {
 public:
  explicit NormalEquations(Index size)
      : hessian_(Matrix<Scalar>::Zero((size + 7) / 8 * 8, (size + 7) / 8 * 8)),
        rows_(Matrix<Scalar>::Zero(hessian_.rows(), batch)),
        gradient_(Vector<Scalar>::Zero(size)) {}

  void clear() {
    hessian_.setZero();
    gradient_.setZero();
  }

  void add(const Scalar* j, Scalar error, Scalar weight) {
    add_scaled(gradient_.data(), weight * error, j, gradient_.size());
    add_curvature(j, weight);
  }

  /// The same for H alone.
  void add_curvature(const Scalar* j, Scalar weight) {
    set_scaled(&rows_(0, waiting_), std::sqrt(weight), j, gradient_.size());
    if (++waiting_ == batch) flush();
  }

  /// Must follow the last add().
  void flush() {
    add_outer_products(rows_, waiting_, gradient_.size(), hessian_);
    waiting_ = 0;
  }

  /// Adds equations that were gathered elsewhere, and flushed.
  void merge(const NormalEquations& other) {
    hessian_ += other.hessian_;
    gradient_ += other.gradient_;
  }

  /// After flush(): multiplies H by F F', entry by entry.
  void modulate(const Matrix<Scalar>& F) {
    Scalar* factors = rows_.data();
    for (Index j = 0; j < F.rows(); ++j) {
      set_product(patch(factors, j + 1), patch(F).corner(j + 1, F.cols()),
                  patch(F).block(j, 0, 1, F.cols()).transposed());
      for (Index i = 0; i <= j; ++i) hessian_(i, j) *= factors[i];
    }
  }

  Vector<Scalar>& gradient() { return gradient_; }
  Scalar curvature(Index i) const { return hessian_(i, i); }

  /// Takes the Schur complement of one more unknown, given its row of H and its entry of g.
  void eliminate(const Vector<Scalar>& cross, Scalar curvature, Scalar gradient) {
    for (Index j = 0; j < cross.size(); ++j)
      add_scaled(&hessian_(0, j), -cross(j) / curvature, cross.data(), j + 1);
    gradient_ -= gradient / curvature * cross;
  }

  /// Column j of the square root of (H + diag(ridge))^-1; call it for j = 0, 1, ... The diagonal is raised by
  /// a few roundings, which keeps the matrix definite in float.
  void invert_column(Index j, Scalar ridge, SquareRoot<Scalar>& root) const {
    const Scalar raised = ridge + 32 * std::numeric_limits<Scalar>::epsilon() * hessian_(j, j);
    root.invert_column(j, &hessian_(0, j), hessian_(j, j) + raised, raised);
  }

  void serialise(Archive auto& archive) {
    archive.sized(hessian_, rows_, gradient_, waiting_);
    archive.require(waiting_ >= 0 && waiting_ < batch);
  }

 private:
  static constexpr Index batch = 32;

  Matrix<Scalar> hessian_, rows_;
  Vector<Scalar> gradient_;
  Index waiting_ = 0;
};

}  // namespace probedyn::detail
