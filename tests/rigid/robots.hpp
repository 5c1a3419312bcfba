#pragma once

#include <string>

#include "probedyn/core/random.hpp"
#include "probedyn/rigid/robot.hpp"

namespace testing {

inline Eigen::Matrix3d turn(double angle, const Eigen::Vector3d& axis) {
  return Eigen::AngleAxisd(angle, axis).toRotationMatrix();
}

/// A branching tree of hinges and slides with nothing aligned, whose parents come after their children.
inline probedyn::Robot random_tree(Eigen::Index joints, probedyn::Random& random) {
  const auto vector = [&] { return Eigen::Vector3d(random.normal(3, 1)); };
  probedyn::Robot robot{.gravity = 5 * vector()};
  for (Eigen::Index i = 0; i < joints; ++i) {
    const Eigen::Index parent = i + 1 + random.below(3);
    probedyn::Joint joint{.kind = i % 3 == 1 ? probedyn::Joint::Kind::slide : probedyn::Joint::Kind::hinge,
                          .parent = parent < joints ? parent : -1,
                          .origin = {turn(random.normal(), vector().normalized()), 0.3 * vector()},
                          .axis = vector().normalized(),
                          .rotor = random.uniform(0.01, 0.1),
                          .viscous = random.uniform(),
                          .dry = random.uniform(),
                          .bias = random.normal(),
                          .gain = random.uniform(0.5, 2),
                          .slip_speed = 0.5};
    for (int point = 0; point < 6; ++point)
      joint.inertia += probedyn::Inertia::at(random.uniform(), 0.2 * vector());
    robot.joints.push_back(joint);
  }
  return robot;
}

/// The same as a chain of hinges, with the limits that a loop needs.
inline probedyn::Robot random_chain(Eigen::Index joints, probedyn::Random& random) {
  probedyn::Robot robot = random_tree(joints, random);
  for (Eigen::Index j = 0; j < joints; ++j) {
    probedyn::Joint& joint = robot.joints[j];
    joint.kind = probedyn::Joint::Kind::hinge, joint.parent = j - 1;
    joint.lower = -2, joint.upper = 2, joint.max_torque = 2000;
  }
  return robot;
}

/// The slopes of f at x, by central differences.
template <class F>
Eigen::MatrixXd differenced(const F& f, Eigen::VectorXd x, double step = 1e-6) {
  Eigen::MatrixXd slopes(f(x).size(), x.size());
  for (Eigen::Index j = 0; j < x.size(); ++j) {
    x(j) += step;
    const Eigen::VectorXd above = f(x);
    x(j) -= 2 * step;
    slopes.col(j) = (above - f(x)) / (2 * step);
    x(j) += step;
  }
  return slopes;
}

inline double gap(const Eigen::MatrixXd& found, const Eigen::MatrixXd& truth) {
  return (found - truth).norm() / truth.norm();
}

}  // namespace testing
