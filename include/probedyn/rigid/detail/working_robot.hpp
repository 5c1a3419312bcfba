#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/core/archive.hpp"
#include "probedyn/numerics/kernels/lanes.hpp"
#include "probedyn/rigid/detail/robot_parameters.hpp"

namespace probedyn::detail {

/// The robot that an arm's loop acts on: an estimate, made safe to invert. An estimate z holds phi, 1 / gain,
/// log(slip speed / its first value), and the delay.
class WorkingRobot {
 public:
  using Signal = Eigen::VectorXd;

  static Index unknowns(Index joints) { return (joint_terms + 2) * joints + 1; }

  WorkingRobot(Robot start, double dt)
      : start_(with_slip(std::move(start))),
        n_(start_.size()),
        dt_(dt),
        dynamics_(start_),
        adopted_(Signal::Zero(unknowns(n_))),
        doubt_(n_),
        inertia_(Eigen::MatrixXd::Zero(n_, n_)),
        factor_(inertia_),
        rest_(Signal::Zero(n_)),
        row_(adopted_),
        gain_(adopted_),
        scratch_(n_),
        Y_(joint_terms * n_, n_),
        resting_(Y_.rows(), n_) {
    for (Index j = 0; j < n_; ++j) adopted_(joint_terms * n_ + j) = 1 / start_.joints[j].gain;
  }

  const Robot& start() const { return start_; }
  RigidDynamics& dynamics() const { return dynamics_; }
  const Eigen::MatrixXd& inertia() const { return inertia_; }
  double doubt(Index j) const { return doubt_(j); }  ///< the deviation of the mass matrix's diagonal

  /// 1 / gain
  Eigen::VectorBlock<const Signal> per_torque() const { return adopted_.segment(joint_terms * n_, n_); }

  Index slip_of(Index j) const { return (joint_terms + 1) * n_ + j; }
  double slip_speed_of(const Signal& z, Index j) const { return slip_speed * std::exp(z(slip_of(j))); }

  void write(const Signal& z, Index j, Joint& joint) const {
    const double* const p = z.data() + joint_terms * j;
    joint.inertia.mass = p[0];
    joint.inertia.moment << p[1], p[2], p[3];
    joint.inertia.rotational << p[4], p[5], p[7], p[5], p[6], p[8], p[7], p[8], p[9];
    joint.rotor = p[rotor_term], joint.bias = p[bias_term];
    joint.viscous = p[viscous_term], joint.dry = std::max(p[dry_term], 0.0);
    joint.gain = 1 / z(joint_terms * n_ + j);
    joint.slip_speed = slip_speed_of(z, j);
  }

  void accelerations(const RigidDynamics::Values& q, const RigidDynamics::Values& v, const Signal& u,
                     RigidDynamics::Output a) const {
    scratch_ = u.cwiseQuotient(per_torque());
    // Friction that could reverse a joint within a sample is spread out, or a step under it would chatter.
    for (Index j = 0; j < n_; ++j) {
      const double dry = adopted_(joint_terms * j + dry_term), slip = slip_speed_of(adopted_, j);
      const double stopped = dt_ * dry * per_torque()(j) / inertia_(j, j);
      if (stopped > slip) scratch_(j) += dry * (std::tanh(v(j) / slip) - std::tanh(v(j) / stopped));
    }
    dynamics_.accelerations(q, v, scratch_, a);
    if (!a.allFinite()) a.setZero();
  }

  /// The estimate's mass matrix at q may not be definite. The rotors make up for that, most where it is most
  /// in doubt. It stands for `elapsed` more seconds of data than the last one.
  void put_in_force(const Signal& z, const Eigen::MatrixXd& covariance, const Signal& q, double elapsed) {
    constexpr double first_share = 0.01, growth = 1.5, most_share = 1e6;  // of a joint's doubt
    floor_ = std::min(floor_ * std::exp(elapsed / floor_rise), last_floor);
    if ((z.segment(joint_terms * n_, n_).array() * per_torque().array() > 0).all()) adopted_ = z;
    for (Index j = 0; j < n_; ++j) adopt(j);
    dynamics_.torque_slopes(q, rest_, rest_, factor_, factor_, inertia_);
    find_doubts(covariance, q);
    for (double share = 0;; share = std::max(growth * share, first_share)) {
      factor_ = inertia_;
      for (Index j = 0; j < n_; ++j) {
        const double least = least_inertia(z, covariance, j);
        scratch_(j) = std::max(least - inertia_(j, j), 0.0) + share * (doubt_(j) + least);
        factor_(j, j) += scratch_(j) - least;
      }
      if (definite() || share > most_share) break;
    }
    inertia_.diagonal() += scratch_;
    for (Index j = 0; j < n_; ++j) adopted_(joint_terms * j + rotor_term) += scratch_(j), adopt(j);
    for (Index j = 0; j < n_; ++j) inertia_.row(j) *= per_torque()(j);
  }

  void serialise(Archive auto& archive) {
    archive.sized(adopted_, doubt_, inertia_, floor_);
    for (Index j = 0; archive.loading && j < n_; ++j) adopt(j);
  }

 private:
  static constexpr double first_floor = 0.02, last_floor = 0.7, floor_rise = 0.06;  // the last in s
  static constexpr double sure_rotor = 0.8;
  static constexpr double slip_speed = 0.01;

  static Robot with_slip(Robot robot) {
    for (Joint& joint : robot.joints) joint.slip_speed = slip_speed;
    return robot;
  }

  void adopt(Index j) {
    Joint joint;
    write(adopted_, j, joint);
    dynamics_.set_parameters(j, joint);
  }

  /// Whether factor_ is positive definite, which this spoils.
  bool definite() {
    for (Index j = 0; j < n_; ++j) {
      if (factor_(j, j) <= 0) return false;
      for (Index k = j + 1; k < n_; ++k) factor_.col(k) -= factor_(k, j) / factor_(j, j) * factor_.col(j);
    }
    return true;
  }

  void find_doubts(const Eigen::MatrixXd& covariance, const Signal& q) {
    dynamics_.regressor(q, rest_, rest_, resting_);
    for (Index j = 0; j < n_; ++j) {
      dynamics_.regressor(q, rest_, scratch_ = Signal::Unit(n_, j), Y_);
      row_.head(Y_.rows()) = Y_.col(j) - resting_.col(j);
      column_dots(gain_.data(), patch(covariance), row_.data());
      doubt_(j) = std::sqrt(std::max(gain_.dot(row_), 0.0));
    }
  }

  /// A joint that has yet to answer is probably heavy, since a light one would have. So its rotor is taken to
  /// be a share of its doubt, which rises with the inputs that it has ignored. Doubt of the links does not
  /// count, since they hardly move when neighbouring joints turn against each other. Nor is a joint lighter
  /// than most of the rotor that it has shown.
  double least_inertia(const Signal& z, const Eigen::MatrixXd& covariance, Index j) const {
    const Index rotor = joint_terms * j + rotor_term;
    const double deviation = std::sqrt(std::max(covariance(rotor, rotor), 0.0));
    return std::max({start_.joints[j].rotor / 2, floor_ * std::min(doubt_(j), deviation),
                     sure_rotor * (z(rotor) - deviation)});
  }

  Robot start_;
  Index n_;
  double dt_;
  mutable RigidDynamics dynamics_;
  Signal adopted_;  // z as it is in force
  Signal doubt_;
  Eigen::MatrixXd inertia_, factor_;
  double floor_ = first_floor;  // least_inertia()'s share
  Signal rest_, row_, gain_;
  mutable Signal scratch_;
  Eigen::MatrixXd Y_, resting_;
};

}  // namespace probedyn::detail
