#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "probedyn/models/regressor.hpp"
#include "probedyn/rigid/detail/pseudo_inertia.hpp"
#include "probedyn/rigid/rigid_dynamics.hpp"

namespace probedyn {

/// A joint's parameters: one in the place of each of its joint_terms, then one for its gain.
inline constexpr Index joint_parameters = joint_terms + 1, gain_parameter = joint_terms;

/// Coordinates theta for what is learned of a Robot, in which every link is physically possible. They are the
/// log-Cholesky form of its pseudo-inertia U Uᵀ, taken about the start, so that theta = 0 is start():
///
///     U = sqrt(m0 exp(theta_0)) [ L0 E   c0 + theta_1..3 ]
///                               [  0           1         ]
///
/// L0 L0ᵀ is the spread of the mass at the start, and E is upper triangular, from theta_4..9, with their
/// exponentials on its diagonal. The rotor and the gain are multiplied by the exponentials of theirs. The
/// friction and the bias have theirs added.
class RobotParameters {
 public:
  /// The derivatives of a joint's linear parameters in its first joint_terms of theta.
  using Slopes = Matrix<double, joint_terms, joint_terms>;

  static constexpr double usual_speed = 1, usual_acceleration = 10;  ///< of a joint, in SI units

  /// The robot must pass its check. A link with no mass gets a guess from its length, an impossible one is
  /// thickened until it is possible, and a rotor of zero gets a small inertia.
  explicit RobotParameters(Robot robot) : start_(std::move(robot)), deviation_(size()) {
    double length = 0;
    for (const Joint& joint : start_.joints) length += joint.parent < 0 ? 0 : joint.origin.position.norm();
    length = length > 0 ? length : usual_length;
    for (Index i = 0; i < start_.size(); ++i) complete_link(i, length);
    complete_drives();
  }

  Index size() const { return joint_parameters * start_.size(); }
  const Robot& start() const { return start_; }

  /// The joints whose links' inertias were missing or impossible.
  const std::vector<Index>& guessed() const { return guessed_; }

  Prior<double> prior() const { return {.start = Eigen::VectorXd::Zero(size()), .deviation = deviation_}; }

  /// Sets what is learned of joint i from its part of theta, and the slopes if asked. Allocates nothing.
  void apply(const Eigen::VectorXd& all, Index i, Joint& joint, Slopes* slopes = nullptr) const {
    constexpr std::array<std::array<int, 2>, 6> places{{{0, 0}, {0, 1}, {1, 1}, {0, 2}, {1, 2}, {2, 2}}};
    const double* const theta = all.data() + joint_parameters * i;
    const Joint& start = start_.joints[i];
    const double mass = start.inertia.mass * std::exp(theta[0]);
    const Eigen::Vector3d centre = start.inertia.centre() + Eigen::Vector3d(theta[1], theta[2], theta[3]);
    Eigen::Matrix3d E = Eigen::Matrix3d::Zero();
    for (int k = 0; const auto& [r, c] : places)
      E(r, c) = r == c ? std::exp(theta[4 + k]) : theta[4 + k], ++k;
    const Eigen::Matrix3d L = shapes_[i] * E;
    joint.inertia =
        Inertia::from_moments(mass, mass * centre, mass * (L * L.transpose() + centre * centre.transpose()));
    joint.rotor = start.rotor * std::exp(theta[rotor_term]);
    joint.viscous = start.viscous + theta[viscous_term];
    joint.dry = start.dry + theta[dry_term];
    joint.bias = start.bias + theta[bias_term];
    joint.gain = start.gain * std::exp(theta[gain_parameter]);
    if (slopes == nullptr) return;

    const auto set = [&](int k, const Eigen::Vector3d& first, const Eigen::Vector3d& a,
                         const Eigen::Vector3d& b) {
      Eigen::Matrix3d second = mass * a * b.transpose();
      second += second.transpose().eval();
      slopes->col(k).head<10>() = Inertia::from_moments(0, mass * first, second).parameters();
    };
    slopes->setIdentity();
    slopes->col(0).head<10>() = joint.inertia.parameters();
    for (int k = 0; k < 3; ++k) set(1 + k, Eigen::Vector3d::Unit(k), Eigen::Vector3d::Unit(k), centre);
    for (int k = 4; const auto& [r, c] : places)
      set(k++, Eigen::Vector3d::Zero(), shapes_[i].col(r) * (r == c ? E(r, c) : 1), L.col(c));
    (*slopes)(rotor_term, rotor_term) = joint.rotor;
  }

  Robot robot(const Eigen::VectorXd& theta) const {
    Robot robot = start_;
    for (Index i = 0; i < robot.size(); ++i) apply(theta, i, robot.joints[i]);
    return robot;
  }

 private:
  static constexpr double usual_length = 0.3;  // m, where the drawing has none
  static constexpr double usual_density = 10;  // kg for each metre of a link
  static constexpr double thin = 0.05;  // of the robot's length: a link's girth, and the doubt of its centre

  void complete_link(Index i, double length) {
    constexpr double mass_width = 0.4, shape_width = 0.5, guess_factor = 3;
    Inertia& body = start_.joints[i].inertia;
    const double girth = thin * length;
    const bool missing = !(body.mass > 0), given = detail::solid(body);
    if (missing) {  // a rod to each joint that it carries
      body = Inertia::at(usual_density * girth, Eigen::Vector3d::Zero());
      for (const Joint& child : start_.joints) {
        const Eigen::Vector3d end = child.origin.position;
        const double mass = child.parent == i ? usual_density * end.norm() : 0;
        body += Inertia::from_moments(mass, mass / 2 * end, mass / 3 * end * end.transpose());
      }
    }
    if (!given) body = detail::thickened(body, girth / 2), guessed_.push_back(i);
    shapes_.emplace_back(detail::pseudo_inertia_factor(body).topLeftCorner<3, 3>() / std::sqrt(body.mass));
    double* const width = deviation_.data() + joint_parameters * i;
    width[0] = mass_width * (missing ? guess_factor : 1);
    std::fill_n(width + 1, 3, (girth + shapes_.back().norm()) * (missing ? 1 : shape_width));
    std::fill_n(width + 4, 6, shape_width * (given ? 1 : guess_factor));
  }

  void complete_drives() {
    // A geared rotor can outweigh its link a thousandfold, and no drawing says so.
    constexpr double rotor_share = 0.03, guessed_rotor_width = 3, rotor_width = 0.5, gain_width = 0.2;
    constexpr double friction_share = 0.05, bias_share = 0.01;  // of the joint's torque
    const Index n = start_.size();
    const Eigen::VectorXd zero = Eigen::VectorXd::Zero(n);
    Eigen::MatrixXd M(n, n), by_q(n, n), by_v(n, n);
    RigidDynamics(start_).torque_slopes(zero, zero, zero, by_q, by_v, M);
    for (Index i = 0; i < n; ++i) {
      Joint& joint = start_.joints[i];
      double* const width = deviation_.data() + joint_parameters * i;
      width[rotor_term] = joint.rotor > 0 ? rotor_width : guessed_rotor_width;
      if (joint.rotor == 0) joint.rotor = rotor_share * M(i, i);
      const double torque = joint.max_torque < unlimited ? joint.max_torque : M(i, i) * usual_acceleration;
      width[viscous_term] = friction_share * torque / usual_speed + std::abs(joint.viscous);
      width[dry_term] = friction_share * torque + std::abs(joint.dry);
      width[bias_term] = bias_share * torque;
      width[gain_parameter] = gain_width;
    }
  }

  Robot start_;
  Eigen::VectorXd deviation_;
  std::vector<Eigen::Matrix3d> shapes_;
  std::vector<Index> guessed_;
};

}  // namespace probedyn
