#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "probedyn/core/box.hpp"
#include "probedyn/rigid/inertia.hpp"

namespace probedyn {

inline constexpr Index max_robot_joints = 32;

/// A joint, its drive, and the link that it moves. Units are SI; for a slide read force for torque.
///
///     gain u = rigid-body torque + rotor a + viscous v + dry tanh(v / slip_speed) + bias
struct Joint {
  enum class Kind { hinge, slide };

  std::string name{};
  Kind kind = Kind::hinge;
  Index parent = -1;   ///< the joint whose link carries this one, or -1 for the base
  Placement origin{};  ///< of the link's frame in its parent's, with the joint at zero
  Eigen::Vector3d axis = Eigen::Vector3d::UnitZ();  ///< of length 1, in the link's frame
  Inertia inertia{};                                ///< of the link, in its frame

  double rotor = 0;  ///< the motor's inertia, as the joint feels it
  double viscous = 0, dry = 0, bias = 0;
  double gain = 1;  ///< torque for a unit of input
  double slip_speed = 0.01;

  double lower = -unlimited, upper = unlimited;
  double max_speed = unlimited, max_torque = unlimited;

  /// Whether it is a hinge with no stops, whose angle wraps.
  bool endless() const { return kind == Kind::hinge && lower == -unlimited && upper == unlimited; }
};

/// A tree of joints on a fixed base. Positions and inputs are in the order of `joints`, in which a parent may
/// come after its child.
struct Robot {
  std::vector<Joint> joints{};
  Eigen::Vector3d gravity{0, 0, -9.81};  ///< in the base's frame

  Index size() const { return std::ssize(joints); }

  std::string name_of(Index i) const {
    return joints[i].name.empty() ? "joint " + std::to_string(i) : joints[i].name;
  }

  /// The joints, with parents first. Those that do not lead to the base are left out.
  std::vector<Index> outwards() const {
    std::vector<Index> order;
    for (Index next = -1; next < std::ssize(order); ++next) {
      for (Index i = 0; i < size(); ++i) {
        if (joints[i].parent == (next < 0 ? -1 : order[next])) order.push_back(i);
      }
    }
    return order;
  }

  /// An inertia may be missing or impossible, but must be finite.
  Outcome check() const {
    if (joints.empty()) return {Status::wrong_size, "a robot needs at least one joint that moves"};
    if (size() > max_robot_joints) {
      return {Status::too_large, "a robot has at most " + std::to_string(max_robot_joints) +
                                     " joints that move, but this has " + std::to_string(size())};
    }
    if (!gravity.allFinite()) return {Status::non_finite, "gravity must be finite"};
    if (std::ssize(outwards()) != size())
      return {Status::invalid_option, "each joint's parents must lead to the base, which is -1"};
    for (Index i = 0; i < size(); ++i) {
      if (const char* const fault = fault_of(joints[i]))
        return {Status::invalid_option, name_of(i) + ": " + fault};
    }
    return {};
  }

 private:
  static const char* fault_of(const Joint& joint) {
    constexpr double rounding = 1e-9;
    const Eigen::Matrix3d& R = joint.origin.rotation;
    if (!(std::abs(joint.axis.norm() - 1) < rounding)) return "the axis must have length 1";
    if (!((R * R.transpose()).isIdentity(rounding) && R.determinant() > 0))
      return "the origin's rotation must be a rotation matrix";
    if (!std::isfinite(joint.origin.position.squaredNorm() + joint.inertia.parameters().squaredNorm()))
      return "the origin and the inertia must be finite";
    if (!std::isfinite(joint.rotor + joint.viscous + joint.dry + joint.bias) || joint.rotor < 0)
      return "the friction and the rotor's inertia must be finite, and the inertia not negative";
    if (!std::isnormal(joint.gain)) return "the gain must be finite and not zero";
    if (!(joint.slip_speed > 0 && joint.max_speed > 0 && joint.max_torque > 0))
      return "slip_speed, max_speed and max_torque must be positive";
    return joint.lower < joint.upper ? nullptr : "the lower limit must be below the upper";
  }
};

}  // namespace probedyn
