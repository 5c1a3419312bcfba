#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "probedyn/numerics/kernels/padded.hpp"

namespace probedyn::detail {

/// Riccati and Lyapunov equations by doubling: step k accounts for 2^k samples, so a time constant of 1e15
/// samples takes some 55 steps. A is never inverted. Holds the workspace for one size.
class Doubling {
 public:
  using Matrix = padded::Matrix;

  explicit Doubling(Index n)
      : n_(n), A_(n, n), G_(n, n), inverse_(n, n), left_(n, n), work_(n, n), step_(n, n) {}

  /// Replaces X ≻ 0 by the stabilising solution of P = X + Aᵀ P (I + G P)⁻¹ A. G may be indefinite, as in a
  /// game against a disturbance. False if the cost of ever longer horizons does not rise to a limit.
  bool riccati(const Matrix& A, const Matrix& G, const Matrix& X) {
    set_scaled(A_, 1, A);
    set_scaled(G_, 1, G);
    for (int k = 0; k < max_steps; ++k) {
      if (!invert_loop(G_, X)) return false;
      multiply(left_, X, inverse_);  // X += Aᵀ X (I + G X)⁻¹ A
      multiply(work_, left_, A_);
      transpose(left_, work_);
      multiply(step_, left_, A_);
      for (Index i = 0; i < n_; ++i) {
        if (!(step_(i, i) >= -1e-6 * X(i, i) && step_(i, i) < overflow)) return false;
      }
      add_scaled(X, 1, step_);
      symmetrise(X);
      multiply(left_, A_, inverse_);  // A ← A (I + G X)⁻¹ A,  G += A (I + G X)⁻¹ G Aᵀ
      multiply(step_, left_, A_);
      if (has_died_out(step_, X)) return true;
      multiply(work_, left_, G_);
      multiply_add(G_, work_, A_.transposed());
      symmetrise(G_);
      std::swap(A_, step_);
    }
    return false;
  }

  /// Replaces X by the solution of W = X + A W Aᵀ, to about `tolerance` squared. False unless A is stable.
  bool lyapunov(const Matrix& A, const Matrix& X, double tolerance = 1e-9) {
    set_scaled(A_, 1, A);
    for (int k = 0; k < max_steps; ++k) {
      multiply(work_, A_, X);
      multiply(step_, work_, A_.transposed());
      add_scaled(X, 1, step_);
      bool settled = true;
      for (Index i = 0; i < n_; ++i)
        settled = settled && std::abs(step_(i, i)) <= tolerance * std::abs(X(i, i));
      multiply(step_, A_, A_);
      std::swap(A_, step_);
      const double size = dot(A_, A_);
      if (!(size < overflow)) return false;
      if (settled && size < tolerance) {
        symmetrise(X);
        return true;
      }
    }
    return false;
  }

  /// Sets loop_inverse() to (I + G X)⁻¹, by Gauss-Jordan elimination on columns. The pivots are weighed by
  /// the diagonal of X ≻ 0, so that they do not depend on units.
  bool invert_loop(const Matrix& G, const Matrix& X) {
    multiply(work_, G, X);
    add_to_diagonal(work_, 1);
    inverse_.reset(n_, n_);
    add_to_diagonal(inverse_, 1);
    double* weight = step_.data;
    for (Index j = 0; j < n_; ++j) weight[j] = X(j, j);
    for (Index k = 0; k < n_; ++k) {
      Index pivot = k;
      for (Index j = k + 1; j < n_; ++j) {
        if (work_(k, j) * work_(k, j) * weight[pivot] > work_(k, pivot) * work_(k, pivot) * weight[j])
          pivot = j;
      }
      if (pivot != k) {
        std::swap_ranges(work_.col(k), work_.col(k) + n_, work_.col(pivot));
        std::swap_ranges(inverse_.col(k), inverse_.col(k) + n_, inverse_.col(pivot));
        std::swap(weight[k], weight[pivot]);
      }
      if (!(std::abs(work_(k, k)) > 0)) return false;
      eliminate(work_, inverse_, k);
    }
    return true;
  }

  const Matrix& loop_inverse() const { return inverse_; }

 private:
  static constexpr int max_steps = 56;
  static constexpr double overflow = 1e300;

  /// Whether Aᵀ X A is lost in the rounding of X.
  bool has_died_out(const Matrix& A, const Matrix& X) const {
    for (Index j = 0; j < n_; ++j) {
      for (Index i = 0; i < n_; ++i) {
        if (!(A(i, j) * A(i, j) * X(i, i) <= 1e-17 * X(j, j))) return false;
      }
    }
    return true;
  }

  Index n_;
  Matrix A_, G_, inverse_, left_, work_, step_;
};

}  // namespace probedyn::detail
