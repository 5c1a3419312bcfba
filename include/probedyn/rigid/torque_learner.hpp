#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "probedyn/core/delay_line.hpp"
#include "probedyn/numerics/kernels/lanes.hpp"
#include "probedyn/numerics/robust_loss.hpp"
#include "probedyn/rigid/detail/acceleration_window.hpp"
#include "probedyn/rigid/detail/robot_parameters.hpp"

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

  static Index unknowns(Index joints) { return (joint_terms + 2) * joints + 1; }

  Index size() const { return n_; }
  double delay() const { return z_(z_.size() - 1); }
  std::int64_t updates() const { return updates_; }

  /// As learned so far. The data fix only combinations of the links' inertias, so one alone may be
  /// impossible.
  Robot robot() const {
    Robot robot = start_;
    for (Index j = 0; j < n_; ++j) write(z_, j, robot.joints[j]);
    return robot;
  }

  /// The input that a motion needs, and the motion that an input gives over a sample.
  void inputs_for(const RigidDynamics::Values& q, const RigidDynamics::Values& v, const Signal& a,
                  Signal& u) const {
    dynamics_.torques(q, v, a, u);
    u.array() *= per_torque().array();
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

  /// The input of each joint for a unit of acceleration of each, at the latest positions that were learned
  /// from.
  const Eigen::MatrixXd& inertia() const { return inertia_; }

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
    dynamics_.regressor(q, v, a, Y_);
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
      archive.expect(dt_, linear_parameters(start_));
      archive.sized(z_, adopted_, covariance_, usual_, doubt_, inertia_, positions_, sent_, unbroken_,
                    updates_, due_, surprise_, floor_);
      archive.require(delay() >= 0 && delay() <= longest_delay);
    });
    for (Index j = 0; archive.loading && j < n_; ++j) adopt(adopted_, j);
  }

 private:
  static constexpr double first_floor = 0.02, last_floor = 0.7, floor_rise = 0.06;  // the last in s
  static constexpr double sure_rotor = 0.8;
  static constexpr double slip_speed = 0.01;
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

  /// 1 / gain
  Eigen::VectorBlock<const Signal> per_torque() const { return adopted_.segment(joint_terms * n_, n_); }

  Index slip_of(Index j) const { return (joint_terms + 1) * n_ + j; }

  double slip_speed_of(const Signal& z, Index j) const { return slip_speed * std::exp(z(slip_of(j))); }
  double deviation(Index k) const { return std::sqrt(std::max(covariance_(k, k), 0.0)); }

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

  void adopt(const Signal& z, Index j) {
    Joint joint;
    write(z, j, joint);
    dynamics_.set_parameters(j, joint);
  }

  /// Sets gain_ to P row_, and returns row_ᵀ P row_.
  double spread() const {
    detail::column_dots(gain_.data(), detail::patch(covariance_), row_.data());
    return gain_.dot(row_);
  }

  static Robot with_slip(Robot robot) {
    for (Joint& joint : robot.joints) joint.slip_speed = slip_speed;
    return robot;
  }

  /// A gear that twists in step with its input accelerates its link by this much, which no encoder on the
  /// motor shows.
  void find_wobble() {
    wobble_.setZero();
    for (Index k = 0; k < 2 * window_.half(); ++k)
      wobble_ += window_.bend_of(k) * sent_[k + std::lround(delay())];
    for (Index j = 0; j < n_; ++j) wobble_(j) *= twist * start_.joints[j].gain / start_.joints[j].max_torque;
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

  /// The estimate's mass matrix may not be definite. The rotors make up for that, most where it is most in
  /// doubt.
  void put_in_force();

  /// Whether factor_ is positive definite, which this spoils.
  bool definite() {
    for (Index j = 0; j < n_; ++j) {
      if (factor_(j, j) <= 0) return false;
      for (Index k = j + 1; k < n_; ++k) factor_.col(k) -= factor_(k, j) / factor_(j, j) * factor_.col(j);
    }
    return true;
  }

  void find_doubts() {
    v_.setZero(), a_.setZero();
    dynamics_.regressor(q_, v_, a_, resting_);
    for (Index j = 0; j < n_; ++j) {
      dynamics_.regressor(q_, v_, a_ = Signal::Unit(n_, j), Y_);
      row_.setZero().head(Y_.rows()) = Y_.col(j) - resting_.col(j);
      doubt_(j) = std::sqrt(std::max(spread(), 0.0));
    }
  }

  /// A joint that has yet to answer is probably heavy, since a light one would have. So its rotor is taken to
  /// be a share of its doubt, which rises with the inputs that it has ignored. Doubt of the links does not
  /// count, since they hardly move when neighbouring joints turn against each other. Nor is a joint lighter
  /// than most of the rotor that it has shown.
  double least_inertia(Index j) const {
    const Index rotor = joint_terms * j + rotor_term;
    const double doubt = std::min(doubt_(j), deviation(rotor));
    return std::max(
        {start_.joints[j].rotor / 2, floor_ * doubt, sure_rotor * (z_(rotor) - deviation(rotor))});
  }

  Robot start_;
  Index n_;
  double dt_;
  detail::AccelerationWindow window_;
  mutable RigidDynamics dynamics_;
  Signal z_;        // phi, 1 / gain, log(slip speed / its first value), and the delay
  Signal adopted_;  // z_ as it is in force
  Signal payload_;  // what a payload adds to the variance of z_
  Signal usual_;    // each joint's squared error
  Signal doubt_;    // the deviations of the mass matrix's diagonal
  Eigen::MatrixXd covariance_, inertia_, factor_;
  DelayLine positions_, sent_;
  std::int64_t unbroken_ = 0, updates_ = 0;
  Index due_ = 0;                              // samples until the next update
  double surprise_ = 0, floor_ = first_floor;  // the latter is least_inertia()'s share
  Signal q_, v_, a_, wobble_;
  mutable Signal row_, gain_, scratch_;
  mutable Eigen::MatrixXd Y_;
  Eigen::MatrixXd resting_;  // Y_ at rest, or at another moment
};

inline TorqueLearner::TorqueLearner(const RobotParameters& map, double dt, std::optional<double> delay)
    : start_(with_slip(map.start())),
      n_(start_.size()),
      dt_(dt),
      window_(dt),
      dynamics_(start_),
      z_(Signal::Zero(unknowns(n_))),
      payload_(z_),
      usual_(n_),
      doubt_(n_),
      covariance_(Eigen::MatrixXd::Zero(z_.size(), z_.size())),
      inertia_(Eigen::MatrixXd::Zero(n_, n_)),
      factor_(inertia_),
      positions_(n_, window_.most_steps()),
      sent_(n_, window_.most_steps() + longest_delay + 1),
      q_(Signal::Zero(n_)),
      v_(q_),
      a_(q_),
      wobble_(q_),
      row_(z_),
      gain_(z_),
      scratch_(q_),
      Y_(joint_terms * n_, n_),
      resting_(Y_.rows(), n_) {
  const Prior<double> prior = map.prior();
  double load = 0;
  for (const Joint& joint : start_.joints) load += payload_share * joint.inertia.mass;
  z_.head(joint_terms * n_) = linear_parameters(start_);
  for (Index j = 0; j < n_; ++j) {
    const Index first = joint_terms * j, gain = joint_terms * n_ + j;
    Joint joint = start_.joints[j];
    RobotParameters::Slopes slopes;
    map.apply(prior.start, j, joint, &slopes);
    slopes *= prior.deviation.segment<joint_terms>(joint_parameters * j).asDiagonal();
    covariance_.block<joint_terms, joint_terms>(first, first) = slopes.lazyProduct(slopes.transpose());
    covariance_(first + rotor_term, first + rotor_term) += std::pow(joint.max_torque / rotor_acceleration, 2);
    z_(gain) = 1 / joint.gain;
    covariance_(gain, gain) = std::pow(gain_width / joint.gain, 2);
    covariance_(slip_of(j), slip_of(j)) = slip_width * slip_width;
    usual_(j) = std::pow(first_error * joint.max_torque / joint.gain, 2);
    if (std::ranges::count(start_.joints, j, &Joint::parent) > 0) continue;
    for (Index k = 0; k < rotor_term; ++k)
      payload_(first + k) = std::pow(load * std::pow(payload_reach, k == 0 ? 0 : k < 4 ? 1 : 2), 2);
  }
  covariance_.diagonal() += payload_;
  // A change may be a push, which no payload explains. It must go into the biases, and spare the inertias.
  for (Index j = 0; j < n_; ++j)
    payload_(joint_terms * j + bias_term) = std::pow(push_width * start_.joints[j].max_torque, 2);
  z_(z_.size() - 1) = delay.value_or(1);
  covariance_(z_.size() - 1, z_.size() - 1) = delay ? 0 : 1;
  adopted_ = z_;
  put_in_force();
}

inline void TorqueLearner::learn(const Signal& noise) {
  if (--due_ > 0) return;
  double coarsest = 0;
  for (Index j = 0; j < n_; ++j) coarsest = std::max(coarsest, noise(j) / start_.joints[j].max_speed);
  if (!window_.fit(coarsest, unbroken_)) return;
  due_ = std::max<Index>(window_.half() / 6, 1);
  window_.average(positions_, q_, v_, a_, -1);
  dynamics_.regressor(q_, v_, a_, resting_);
  window_.average(positions_, q_, v_, a_, 1);
  dynamics_.regressor(q_, v_, a_, Y_);
  Y_ = (Y_ + resting_) / 2;
  find_wobble();
  double surprise = 0;
  for (Index j = 0; j < n_; ++j) surprise += update(j, noise(j)) / static_cast<double>(n_);
  surprise_ += (std::min(surprise, 4 * changed) - surprise_) / 8;
  if (surprise_ > changed) covariance_.diagonal() += payload_, surprise_ = 0;
  ++updates_;
  floor_ = std::min(floor_ * std::exp(static_cast<double>(due_) * dt_ / floor_rise), last_floor);
  keep_possible();
  put_in_force();
}

inline double TorqueLearner::update(Index j, double noise) {
  const auto whole = std::min(static_cast<Index>(delay()), longest_delay - 1);
  const double turning = dt_ * slip_speed_of(z_, j);  // a move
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
  row_(terms + j) = torque, row_(slip_of(j)) = per_torque * z_(dry) * by_turning, row_(last) = -later;
  const double error = input + (delay() - static_cast<double>(whole)) * later - per_torque * torque;
  // A joint that sticks has any friction up to its greatest.
  const double friction = stuck * most_friction(j);
  const double jitter = std::hypot(inertia_.row(j).norm(), per_torque * doubt_(j)) * noise * window_.blur();
  const double flex = inertia_.row(j).transpose().cwiseProduct(wobble_).squaredNorm();
  const double variance = spread() + overlap * (usual_(j) + flex + jitter * jitter + friction * friction);
  if (!std::isfinite(error / variance)) return 0;
  const double surprise = overlap * error * error / variance;
  // Until a new payload is noticed, the gains and the friction must not make up for it.
  const double trust = detail::RobustLoss<double>().weight(error, variance);
  z_ += trust * error * gain_;
  z_(last) = std::clamp<double>(z_(last), 0, longest_delay);
  for (double& entry : z_.segment(slip_of(0), n_)) entry = std::clamp(entry, least_slip, most_slip);
  gain_ *= std::sqrt(trust);
  for (Index k = 0; k <= last; ++k) detail::add_scaled(&covariance_(0, k), -gain_(k), gain_.data(), last + 1);
  const double floor = std::pow(least_error * start_.joints[j].max_torque / start_.joints[j].gain, 2);
  usual_(j) = std::max(usual_(j) * (1 + (std::min(surprise, 4.0) - 1) / 50), floor);
  return surprise;
}

inline void TorqueLearner::put_in_force() {
  constexpr double first_share = 0.01, growth = 1.5, most_share = 1e6;  // of a joint's doubt
  const Index terms = joint_terms * n_;
  if ((z_.segment(terms, n_).array() * per_torque().array() > 0).all()) adopted_ = z_;
  for (Index j = 0; j < n_; ++j) adopt(adopted_, j);
  dynamics_.torque_slopes(q_, v_, a_, factor_, factor_, inertia_);
  find_doubts();
  for (double share = 0;; share = std::max(growth * share, first_share)) {
    factor_ = inertia_;
    for (Index j = 0; j < n_; ++j) {
      const double least = least_inertia(j);
      scratch_(j) = std::max(least - inertia_(j, j), 0.0) + share * (doubt_(j) + least);
      factor_(j, j) += scratch_(j) - least;
    }
    if (definite() || share > most_share) break;
  }
  inertia_.diagonal() += scratch_;
  for (Index j = 0; j < n_; ++j) adopted_(joint_terms * j + rotor_term) += scratch_(j), adopt(adopted_, j);
  for (Index j = 0; j < n_; ++j) inertia_.row(j) *= per_torque()(j);
}

}  // namespace probedyn
