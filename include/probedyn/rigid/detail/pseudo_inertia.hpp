#pragma once

#include <cmath>

#include "probedyn/numerics/symmetric.hpp"
#include "probedyn/rigid/inertia.hpp"

namespace probedyn::detail {

/// A body of the same mass and centre whose extent is at least `thinnest` in every direction.
inline Inertia thickened(const Inertia& body, double thinnest) {
  const SymmetricEigen axes = symmetric_eigen(body.spread());
  const Eigen::Matrix3d V = axes.vectors;
  const Eigen::Vector3d extents = axes.values.cwiseMax(thinnest * thinnest);
  const Eigen::Matrix3d scaled = V * extents.asDiagonal();
  const Eigen::Matrix3d second = body.mass * scaled * V.transpose() + body.moment * body.centre().transpose();
  return Inertia::from_moments(body.mass, body.moment, second);
}

/// Whether a body is possible by more than rounding, so that its spread has a Cholesky factor.
inline bool solid(const Inertia& body) {
  Inertia thinner = body;
  thinner.rotational -= 1e-12 * body.rotational.trace() * Eigen::Matrix3d::Identity();
  return thinner.possible();
}

/// The upper-triangular U with U Uᵀ = the pseudo-inertia [second moment, first; firstᵀ, mass], of a solid
/// body.
inline Eigen::Matrix4d pseudo_inertia_factor(const Inertia& body) {
  const Eigen::Matrix3d reversed = body.spread().reverse();
  const Eigen::Matrix3d lower = cholesky_factor(reversed).value_or(Eigen::MatrixXd::Zero(3, 3));
  Eigen::Matrix4d U = Eigen::Matrix4d::Identity();
  U.topLeftCorner<3, 3>() = lower.reverse();
  U.topRightCorner<3, 1>() = body.centre();
  return std::sqrt(body.mass) * U;
}

inline Inertia from_pseudo_inertia(const Eigen::Matrix4d& P) {
  return Inertia::from_moments(P(3, 3), P.topRightCorner<3, 1>(), P.topLeftCorner<3, 3>());
}

}  // namespace probedyn::detail
