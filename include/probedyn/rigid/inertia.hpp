#pragma once

#include <Eigen/Geometry>

#include "probedyn/core/types.hpp"

namespace probedyn {

/// A frame in another: a point x of the first is rotation * x + position in the second.
struct Placement {
  Eigen::Matrix3d rotation = Eigen::Matrix3d::Identity();
  Eigen::Vector3d position = Eigen::Vector3d::Zero();

  Placement operator*(const Placement& inner) const {
    return {rotation * inner.rotation, rotation * inner.position + position};
  }

  Placement inverse() const { return {rotation.transpose(), -(rotation.transpose() * position)}; }
};

/// A body's ten inertial parameters, about the origin of its frame. Torque is linear in them.
struct Inertia {
  double mass = 0;                                       ///< kg
  Eigen::Vector3d moment = Eigen::Vector3d::Zero();      ///< the mass times its centre, kg m
  Eigen::Matrix3d rotational = Eigen::Matrix3d::Zero();  ///< kg m²

  /// From a mass, its centre, and the rotational inertia about that centre.
  static Inertia at(double mass, const Eigen::Vector3d& centre,
                    const Eigen::Matrix3d& central = Eigen::Matrix3d::Zero()) {
    return {mass, mass * centre, central + about_axes(mass * centre * centre.transpose())};
  }

  /// From the first moment, and the second: the integral of x xᵀ over the mass.
  static Inertia from_moments(double mass, const Eigen::Vector3d& first, const Eigen::Matrix3d& second) {
    return {mass, first, about_axes(second)};
  }

  // These need a mass.
  Eigen::Vector3d centre() const { return moment / mass; }
  Eigen::Matrix3d central() const { return rotational - about_axes(moment * centre().transpose()); }

  /// The covariance of the mass about its centre, in m².
  Eigen::Matrix3d spread() const {
    const Eigen::Matrix3d about_centre = central();
    return (about_centre.trace() / 2 * Eigen::Matrix3d::Identity() - about_centre) / mass;
  }

  /// Whether some solid body has these parameters, which is when the pseudo-inertia is positive definite. It
  /// includes the triangle inequalities. A point, a rod and a plate lie on the boundary.
  bool possible() const {
    if (!(mass > 0)) return false;
    const Eigen::Matrix3d S = spread();
    return S(0, 0) > 0 && S(0, 0) * S(1, 1) > S(0, 1) * S(0, 1) && S.determinant() > 0;
  }

  /// The same body, in the frame in which its own has this placement.
  Inertia placed(const Placement& placement) const {
    const auto& [R, p] = placement;
    const Eigen::Vector3d turned = R * moment;
    const Eigen::Matrix3d mixed = (turned + mass / 2 * p) * p.transpose(), partly = R * rotational;
    return {mass, turned + mass * p, partly * R.transpose() + about_axes(mixed + mixed.transpose())};
  }

  Inertia& operator+=(const Inertia& other) {
    mass += other.mass;
    moment += other.moment;
    rotational += other.rotational;
    return *this;
  }

  /// (m, mx, my, mz, Ixx, Ixy, Iyy, Ixz, Iyz, Izz).
  Vector<double, 10> parameters() const {
    const Eigen::Matrix3d& J = rotational;
    return {mass, moment(0), moment(1), moment(2), J(0, 0), J(0, 1), J(1, 1), J(0, 2), J(1, 2), J(2, 2)};
  }

 private:
  static Eigen::Matrix3d about_axes(const Eigen::Matrix3d& second) {
    return second.trace() * Eigen::Matrix3d::Identity() - second;
  }
};

}  // namespace probedyn
