#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "probedyn/core/delay_line.hpp"
#include "probedyn/numerics/kernels/lanes.hpp"
#include "probedyn/numerics/robust_loss.hpp"
#include "probedyn/rigid/detail/acceleration_window.hpp"
#include "probedyn/rigid/detail/working_robot.hpp"

namespace probedyn {

/// Learns a robot from its positions and inputs as they come, by a Kalman filter on
///
///     u_j(t − delay) = Y_j(q, v, a)ᵀ phi / gain_j,
///
/// where phi is linear_parameters(). The mean acceleration under a smooth window is a weighted sum of the
/// positions, so the inputs, the motion and the dry friction are averaged under the same one. Nothing
/// allocates after construction but robot().
class TorqueLearner {
 public:
  using Signal = Eigen::VectorXd;
  static constexpr Index longest_delay = 6;  ///< samples

  /// The robot must pass its check, and each joint needs a finite max_torque. `delay` is in samples.
  TorqueLearner(const Robot& robot, double dt, std::optional<double> delay)
      : TorqueLearner(RobotParameters(robot), dt, delay) {}

  static Index unknowns(Index joints) { return detail::WorkingRobot::unknowns(joints); }

  Index size() const { return n_; }
  double delay() const { return z_(z_.size() - 1); }
  std::int64_t updates() const { return updates_; }

  /// As learned so far. The data fix only combinations of the links' inertias, so one alone may be
  /// impossible.
  Robot robot() const {
    Robot robot = working_.start();
    for (Index j = 0; j < n_; ++j) working_.write(z_, j, robot.joints[j]);
    return robot;
  }

  /// The input that a motion needs, and the motion that an input gives over a sample.
  void inputs_for(const RigidDynamics::Values& q, const RigidDynamics::Values& v, const Signal& a,
                  Signal& u) const {
    working_.dynamics().torques(q, v, a, u);
    u.array() *= per_torque().array();
  }
  void accelerations(const RigidDynamics::Values& q, const RigidDynamics::Values& v, const Signal& u,
                     RigidDynamics::Output a) const {
    working_.accelerations(q, v, u, a);
  }

  /// The input of each joint for a unit of acceleration of each, at the latest positions that were learned
  /// from.
  const Eigen::MatrixXd& inertia() const { return working_.inertia(); }

  /// Of the unknowns, whose order is the filter's own.
  const Eigen::MatrixXd& covariance() const { return covariance_; }

  /// The variance of the part of each joint's torque that no parameter explains.
  double usual_error(Index j) const { return usual_(j) / (per_torque()(j) * per_torque()(j)); }

  /// The most input that may hold joint j still.
  double most_friction(Index j) const {
    const Index dry = joint_terms * j + dry_term;
    return std::abs(per_torque()(j)) * (std::abs(z_(dry)) + 2 * deviation(dry));
  }

  /// The deviation of the part of joint j's input that no parameter explains.
  double usual_miss(Index j) const { return std::sqrt(usual_(j)); }

  /// Sets column j to the slopes in the unknowns of the torque that joint j would be sent for this motion.
  void slopes(const Signal& q, const Signal& v, const Signal& a, Eigen::MatrixXd& out) const {
    working_.dynamics().regressor(q, v, a, Y_);
    out.setZero().topRows(Y_.rows()) = Y_;
    for (Index j = 0; j < n_; ++j)
      out(Y_.rows() + j, j) = Y_.col(j).dot(z_.head(Y_.rows())) / per_torque()(j);
  }

  /// The inputs have long been u.
  void rest_at(const Signal& u) { sent_.fill(u), unbroken_ = 0; }

  /// The input that acts `age` samples after the step of the last take().
  void acting(Signal& u, double age = 0) const {
    const double late = std::max(delay() - age, 0.0);
    const auto whole = static_cast<Index>(late);
    u = sent_[whole] + (late - static_cast<double>(whole)) * (sent_[whole + 1] - sent_[whole]);
  }

  /// q followed u. Unless it is `sound`, nothing is learned from a window that holds it.
  void take(const Signal& u, const Signal& q, bool sound) {
    u.allFinite() ? sent_.push(u) : sent_.repeat();
    positions_.push(q);
    unbroken_ = sound && u.allFinite() ? unbroken_ + 1 : 0;
  }

  /// After take(). `noise` is the deviation of each position.
  void learn(const Signal& noise);

  void serialise(Archive auto& archive) {
    archive.section("torque learner", 1, [&](int) {
      archive.expect(dt_, linear_parameters(working_.start()));
      archive.sized(z_, covariance_, working_, usual_, positions_, sent_, unbroken_, updates_, due_,
                    surprise_);
      archive.require(delay() >= 0 && delay() <= longest_delay);
    });
  }

 private:
  static constexpr double slip_width = 0.7, least_slip = -1, most_slip = 2.5;  // in its logarithm
  // Prior widths: a rotor is the joint's torque over an acceleration, and a payload a share of the robot's
  // mass.
  static constexpr double rotor_acceleration = 100, payload_share = 0.15, payload_reach = 0.1,
                          gain_width = 0.1;
  static constexpr double first_error = 0.003, least_error = 0.001, push_width = 0.05;  // of a joint's torque
  static constexpr double twist = 0.005;  // rad, of a usual gear under that torque
  static constexpr double overlap = 3;    // windows that share an error
  static constexpr double changed = 3;    // the mean squared error, in variances, that means a new payload

  TorqueLearner(const RobotParameters& map, double dt, std::optional<double> delay);

  const Joint& drawn(Index j) const { return working_.start().joints[j]; }
  Eigen::VectorBlock<const Signal> per_torque() const { return working_.per_torque(); }
  double deviation(Index k) const { return std::sqrt(std::max(covariance_(k, k), 0.0)); }

  /// A gear that twists in step with its input accelerates its link by this much, which no encoder on the
  /// motor shows.
  void find_wobble() {
    wobble_.setZero();
    for (Index k = 0; k < 2 * window_.half(); ++k)
      wobble_ += window_.bend_of(k) * sent_[k + std::lround(delay())];
    for (Index j = 0; j < n_; ++j) wobble_(j) *= twist * drawn(j).gain / drawn(j).max_torque;
  }

  /// Rotors and friction are not negative. One that is goes to zero, and takes along what is correlated with
  /// it.
  void keep_possible() {
    for (Index j = 0; j < n_; ++j) {
      for (const Index term : {rotor_term, viscous_term, dry_term}) {
        const Index k = joint_terms * j + term;
        if (z_(k) < 0 && covariance_(k, k) > 0) z_ -= z_(k) / covariance_(k, k) * covariance_.col(k);
      }
    }
    z_.tail<1>()(0) = std::clamp<double>(delay(), 0, longest_delay);
  }

  /// Conditions on joint j's input under the window. Returns its squared error, in variances.
  double update(Index j, double noise);

  detail::WorkingRobot working_;
  Index n_;
  double dt_;
  detail::AccelerationWindow window_;
  Signal z_;        // as WorkingRobot lays it out
  Signal payload_;  // what a payload adds to the variance of z_
  Signal usual_;    // each joint's squared error
  Eigen::MatrixXd covariance_;
  DelayLine positions_, sent_;
  std::int64_t unbroken_ = 0, updates_ = 0;
  Index due_ = 0;  // samples until the next update
  double surprise_ = 0;
  Signal q_, v_, a_, wobble_, row_, gain_;
  mutable Eigen::MatrixXd Y_;
  Eigen::MatrixXd earlier_;  // Y_ at another moment
};

inline TorqueLearner::TorqueLearner(const RobotParameters& map, double dt, std::optional<double> delay)
    : working_(map.start(), dt),
      n_(map.start().size()),
      dt_(dt),
      window_(dt),
      z_(Signal::Zero(unknowns(n_))),
      payload_(z_),
      usual_(n_),
      covariance_(Eigen::MatrixXd::Zero(z_.size(), z_.size())),
      positions_(n_, window_.most_steps()),
      sent_(n_, window_.most_steps() + longest_delay + 1),
      q_(Signal::Zero(n_)),
      v_(q_),
      a_(q_),
      wobble_(q_),
      row_(z_),
      gain_(z_),
      Y_(joint_terms * n_, n_),
      earlier_(Y_.rows(), n_) {
  const Prior<double> prior = map.prior();
  double load = 0;
  for (const Joint& joint : working_.start().joints) load += payload_share * joint.inertia.mass;
  z_.head(joint_terms * n_) = linear_parameters(working_.start());
  for (Index j = 0; j < n_; ++j) {
    const Index first = joint_terms * j, gain = joint_terms * n_ + j;
    Joint joint = drawn(j);
    RobotParameters::Slopes slopes;
    map.apply(prior.start, j, joint, &slopes);
    slopes *= prior.deviation.segment<joint_terms>(joint_parameters * j).asDiagonal();
    covariance_.block<joint_terms, joint_terms>(first, first) = slopes.lazyProduct(slopes.transpose());
    covariance_(first + rotor_term, first + rotor_term) += std::pow(joint.max_torque / rotor_acceleration, 2);
    z_(gain) = 1 / joint.gain;
    covariance_(gain, gain) = std::pow(gain_width / joint.gain, 2);
    covariance_(working_.slip_of(j), working_.slip_of(j)) = slip_width * slip_width;
    usual_(j) = std::pow(first_error * joint.max_torque / joint.gain, 2);
    if (std::ranges::count(working_.start().joints, j, &Joint::parent) > 0) continue;
    for (Index k = 0; k < rotor_term; ++k)
      payload_(first + k) = std::pow(load * std::pow(payload_reach, k == 0 ? 0 : k < 4 ? 1 : 2), 2);
  }
  covariance_.diagonal() += payload_;
  // A change may be a push, which no payload explains. It must go into the biases, and spare the inertias.
  for (Index j = 0; j < n_; ++j)
    payload_(joint_terms * j + bias_term) = std::pow(push_width * drawn(j).max_torque, 2);
  z_(z_.size() - 1) = delay.value_or(1);
  covariance_(z_.size() - 1, z_.size() - 1) = delay ? 0 : 1;
  working_.put_in_force(z_, covariance_, q_, 0);
}

inline void TorqueLearner::learn(const Signal& noise) {
  if (--due_ > 0) return;
  double coarsest = 0;
  for (Index j = 0; j < n_; ++j) coarsest = std::max(coarsest, noise(j) / drawn(j).max_speed);
  if (!window_.fit(coarsest, unbroken_)) return;
  due_ = std::max<Index>(window_.half() / 6, 1);
  window_.average(positions_, q_, v_, a_, -1);
  working_.dynamics().regressor(q_, v_, a_, earlier_);
  window_.average(positions_, q_, v_, a_, 1);
  working_.dynamics().regressor(q_, v_, a_, Y_);
  Y_ = (Y_ + earlier_) / 2;
  find_wobble();
  double surprise = 0;
  for (Index j = 0; j < n_; ++j) surprise += update(j, noise(j)) / static_cast<double>(n_);
  surprise_ += (std::min(surprise, 4 * changed) - surprise_) / 8;
  if (surprise_ > changed) covariance_.diagonal() += payload_, surprise_ = 0;
  ++updates_;
  keep_possible();
  working_.put_in_force(z_, covariance_, q_, static_cast<double>(due_) * dt_);
}

inline double TorqueLearner::update(Index j, double noise) {
  const auto whole = std::min(static_cast<Index>(delay()), longest_delay - 1);
  const double turning = dt_ * working_.slip_speed_of(z_, j);  // a move
  double input = 0, later = 0, slip = 0, by_turning = 0, stuck = 0;
  for (Index k = 0; k < 2 * window_.half(); ++k) {
    const double weight = window_.weight_of(k);
    const double move = positions_[k](j) - positions_[k + 1](j);
    input += weight * sent_[k + whole](j);
    later += weight * (sent_[k + whole + 1](j) - sent_[k + whole](j));
    const double share = std::tanh(move / turning);
    slip += weight * share, by_turning -= weight * move / turning * (1 - share * share);
    if (std::abs(move) <= 2 * noise) stuck += weight;
  }
  const Index terms = joint_terms * n_, last = z_.size() - 1, dry = joint_terms * j + dry_term;
  Y_(dry, j) = slip;
  const double torque = Y_.col(j).dot(z_.head(terms)), per_torque = z_(terms + j);
  row_.setZero().head(terms) = per_torque * Y_.col(j);
  row_(terms + j) = torque, row_(working_.slip_of(j)) = per_torque * z_(dry) * by_turning,
               row_(last) = -later;
  const double error = input + (delay() - static_cast<double>(whole)) * later - per_torque * torque;
  // A joint that sticks has any friction up to its greatest.
  const double friction = stuck * most_friction(j);
  const double jitter =
      std::hypot(inertia().row(j).norm(), per_torque * working_.doubt(j)) * noise * window_.blur();
  const double flex = inertia().row(j).transpose().cwiseProduct(wobble_).squaredNorm();
  detail::column_dots(gain_.data(), detail::patch(covariance_), row_.data());
  const double variance =
      gain_.dot(row_) + overlap * (usual_(j) + flex + jitter * jitter + friction * friction);
  if (!std::isfinite(error / variance)) return 0;
  const double surprise = overlap * error * error / variance;
  // Until a new payload is noticed, the gains and the friction must not make up for it.
  const double trust = detail::RobustLoss<double>().weight(error, variance);
  z_ += trust * error * gain_;
  z_(last) = std::clamp<double>(z_(last), 0, longest_delay);
  for (double& entry : z_.segment(working_.slip_of(0), n_)) entry = std::clamp(entry, least_slip, most_slip);
  gain_ *= std::sqrt(trust);
  for (Index k = 0; k <= last; ++k) detail::add_scaled(&covariance_(0, k), -gain_(k), gain_.data(), last + 1);
  const double floor = std::pow(least_error * drawn(j).max_torque / drawn(j).gain, 2);
  usual_(j) = std::max(usual_(j) * (1 + (std::min(surprise, 4.0) - 1) / 50), floor);
  return surprise;
}

}  // namespace probedyn
