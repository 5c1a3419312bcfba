#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/rigid/detail/settled_fit.hpp"

// A robot's controller and its URDF often differ in a joint's sign or zero, or in how it is mounted. A fit
// would bend the inertias to make up for that, so each such difference is tried as a rival drawing.

namespace probedyn::detail {

struct RivalDrawing {
  Robot robot;
  std::vector<std::string> changes{};  ///< that would make the log agree with the given drawing
  double gain = 0;                     ///< the logarithm of the factor on the product of the joints' errors

  RivalDrawing with_turn(Index j, int degrees) const {
    RivalDrawing turned = *this;
    Joint& joint = turned.robot.joints[j];
    joint.origin.rotation *=
        Eigen::AngleAxisd(degrees * std::numbers::pi / 180, joint.axis).toRotationMatrix();
    turned.changes.push_back(std::to_string(degrees) + " degrees added to " + robot.name_of(j));
    return turned;
  }

  std::vector<RivalDrawing> neighbours() const {
    std::vector<RivalDrawing> all;
    const double strength = robot.gravity.isZero(0) ? Robot().gravity.norm() : robot.gravity.norm();
    for (Index k = 0; k < 7; ++k) {
      const Eigen::Vector3d gravity = (k < 3   ? strength
                                       : k < 6 ? -strength
                                               : 0) *
                                      Eigen::Vector3d::Unit(k % 3);
      if (gravity == robot.gravity) continue;
      all.push_back(*this);
      all.back().robot.gravity = gravity;
      all.back().changes.push_back(k == 6 ? "no gravity"
                                          : std::string("gravity along the base's ") + (k < 3 ? '+' : '-') +
                                                "xyz"[k % 3]);
    }
    for (Index j = 0; j < robot.size(); ++j) {
      const Joint& joint = robot.joints[j];
      all.push_back(*this);
      all.back().robot.joints[j].axis *= -1, all.back().changes.push_back(robot.name_of(j) + " negated");
      // The zero of a last joint cannot be told from the place of a payload.
      if (joint.kind != Joint::Kind::hinge || std::ranges::count(robot.joints, j, &Joint::parent) == 0)
        continue;
      // Offsets of parallel hinges may cancel beyond them, and then neither helps alone.
      const Joint& parent = robot.joints[std::max<Index>(joint.parent, 0)];
      const auto along = static_cast<int>(std::lround(parent.axis.dot(joint.origin.rotation * joint.axis)));
      for (const int degrees : {90, -90, 180}) {
        all.push_back(with_turn(j, degrees));
        if (joint.parent >= 0 && parent.kind == Joint::Kind::hinge && along != 0)
          all.push_back(with_turn(joint.parent, -along * degrees).with_turn(j, degrees));
      }
    }
    return all;
  }
};

/// The logarithm of the product of the inputs' errors, after a rough fit.
inline double misfit(const Robot& robot, const JointMotion& motion, const JointColumns& columns) {
  InputErrors errors(robot, motion, columns);
  const TorqueFit fit = rough_fit(with_rough_gains(robot, motion, errors), errors, motion, 2);
  return shares_left(fit, errors, motion).log().sum() / 2;
}

/// Takes one change after another, while each at least halves the product of the errors of `fit`. The work
/// grows as the fourth power of the joints, so a large robot is not tried.
inline RivalDrawing best_drawing(const Robot& robot, const TorqueFit& fit, const JointMotion& motion,
                                 JointColumns columns) {
  constexpr Index most_joints = 10, most_columns = 200;
  RivalDrawing best{robot};
  if (robot.size() > most_joints) return best;
  for (std::vector<Index>& own : columns) own = some_of(own, most_columns);
  const double given = std::min(misfit(robot, motion, columns),
                                shares_left(fit, {robot, motion, columns}, motion).log().sum() / 2);
  for (Index round = 0; round < robot.size(); ++round) {
    RivalDrawing leader = best;
    for (RivalDrawing& rival : best.neighbours()) {
      rival.gain = given - misfit(rival.robot, motion, columns);
      if (rival.gain > leader.gain) leader = std::move(rival);
    }
    if (leader.gain < best.gain + std::numbers::ln2) break;
    best = std::move(leader);
  }
  return best;
}

}  // namespace probedyn::detail
