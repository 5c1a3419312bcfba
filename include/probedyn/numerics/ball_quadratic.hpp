#pragma once

#include <Eigen/Jacobi>
#include <algorithm>
#include <cmath>
#include <limits>

#include "probedyn/core/types.hpp"

namespace probedyn {

/// The global maximum of u' Q u + 2 b' u over |u| <= radius, for any symmetric Q: the trust-region problem.
/// At the maximum (lambda I - Q) u = b with lambda >= max(0, largest eigenvalue of Q). Nothing allocates
/// after construction.
template <Real Scalar, int Size = Dynamic>
class BallQuadratic {
 public:
  using Point = Vector<Scalar, Size>;
  using Square = Matrix<Scalar, Size, Size>;

  explicit BallQuadratic(Index size = Size)
      : diagonal_(Square::Zero(size, size)),
        basis_(diagonal_),
        gap_(Point::Zero(size)),
        slope_(gap_),
        point_(gap_) {}

  /// Where the maximum is reached at two mirror points, `sign` (1 or -1) picks one. Returns false, and leaves
  /// u alone, if the quadratic is zero or not finite.
  [[nodiscard]] bool maximise(const Square& Q, const Point& b, Scalar radius, Point& u, Scalar sign = 1) {
    const Scalar scale = Q.cwiseAbs().sum() * radius + b.cwiseAbs().sum();
    if (!(scale > std::numeric_limits<Scalar>::min() && std::isfinite(scale))) return false;

    // In the eigenbasis, on the unit ball: point = slope / (gap + shift), with shift >= 0.
    diagonal_ = Q * (radius / scale);
    diagonalise();
    Index top = 0;
    const Scalar largest = diagonal_.diagonal().maxCoeff(&top);
    gap_ = std::max<Scalar>(largest, 0) - diagonal_.diagonal().array();
    slope_ = basis_.transpose().lazyProduct(b) / scale;

    const Scalar length = solve_secular_equation();
    if (length > 1) {
      point_ /= length;
    } else if (largest >= 0) {
      // The hard case: b has no part along the top eigenvector, which takes up the remaining length.
      const Scalar rest = std::sqrt(1 - length * length + point_(top) * point_(top));
      point_(top) = std::copysign(rest, point_(top) != 0 ? point_(top) : sign);
    }
    u = basis_.lazyProduct(point_) * radius;
    return true;
  }

  /// Whether the last quadratic had almost no curvature along some direction.
  bool flat_somewhere() const {
    return diagonal_.diagonal().cwiseAbs().minCoeff() <=
           Scalar(1e-4) * diagonal_.diagonal().cwiseAbs().maxCoeff();
  }

 private:
  static constexpr Scalar epsilon = std::numeric_limits<Scalar>::epsilon();

  /// Cyclic Jacobi rotations; Eigen's dynamic eigensolver allocates.
  void diagonalise() {
    basis_.setIdentity();
    bool rotated = true;
    for (int sweep = 0; sweep < 30 && rotated; ++sweep) {
      rotated = false;
      for (Index j = 1; j < basis_.cols(); ++j) {
        for (Index i = 0; i < j; ++i) {
          if (std::abs(diagonal_(i, j)) <= epsilon) continue;
          Eigen::JacobiRotation<Scalar> rotation;
          rotation.makeJacobi(diagonal_, i, j);
          diagonal_.applyOnTheLeft(i, j, rotation.adjoint());
          diagonal_.applyOnTheRight(i, j, rotation);
          basis_.applyOnTheRight(i, j, rotation);
          rotated = true;
        }
      }
    }
  }

  /// Newton's method on 1 / |point| = 1, which is concave in the shift and so converges from the left.
  Scalar solve_secular_equation() {
    Scalar shift = std::max((slope_.cwiseAbs() - gap_).maxCoeff(), epsilon);
    Scalar length = 0;
    for (int iteration = 0; iteration < 60; ++iteration) {
      Scalar squared = 0;
      Scalar curvature = 0;
      for (Index i = 0; i < point_.size(); ++i) {
        const Scalar inverse = 1 / (gap_(i) + shift);
        point_(i) = slope_(i) * inverse;
        squared += point_(i) * point_(i);
        curvature += point_(i) * point_(i) * inverse;
      }
      length = std::sqrt(squared);
      if (length <= 1 + 16 * epsilon) break;
      shift += (length - 1) * squared / curvature;
    }
    return length;
  }

  Square diagonal_, basis_;
  Point gap_, slope_, point_;
};

}  // namespace probedyn
