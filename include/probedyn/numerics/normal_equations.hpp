#pragma once

#include <cmath>
#include <limits>

#include "probedyn/numerics/square_root.hpp"

namespace probedyn::detail {

/// H = sum of w j j' and g = sum of w e j, gathered a few rows at a time. With a prior of
/// precision P and mean m, a damped step solves
///
///     (H + (1 + damping) P) step = g + P (m - theta),
///
/// so damping shortens it in the prior's units.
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

  /// Ends the gathering of the equations at theta.
  void add_prior(const Vector<Scalar>& precision, const Vector<Scalar>& mean, const Vector<Scalar>& theta) {
    flush();
    gradient_ += precision.cwiseProduct(mean - theta);
  }

  /// Sets column j of the square root of the damped matrix's inverse, counts j on from 0, and returns whether
  /// that was the last. The diagonal is raised by a few roundings, which keeps the matrix definite in float.
  bool invert_next(Index& j, const Vector<Scalar>& precision, Scalar damping,
                   SquareRoot<Scalar>& root) const {
    const Scalar ridge = (1 + damping) * precision(j);
    const Scalar raised = ridge + 32 * std::numeric_limits<Scalar>::epsilon() * hessian_(j, j);
    root.invert_column(j, &hessian_(0, j), hessian_(j, j) + raised, raised);
    return ++j == root.size();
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

/// The step for a gradient, once `root` is whole.
template <Real Scalar>
void solve_step(const Vector<Scalar>& gradient, const SquareRoot<Scalar>& root, Vector<Scalar>& scratch,
                Vector<Scalar>& step) {
  root.whiten(gradient.data(), scratch.data());
  root.colour(scratch.data(), step.data());
}

}  // namespace probedyn::detail
