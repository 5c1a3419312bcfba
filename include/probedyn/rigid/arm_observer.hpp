#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/estimate/observer.hpp"
#include "probedyn/numerics/matrix_checks.hpp"
#include "probedyn/rigid/detail/joint_modes.hpp"
#include "probedyn/rigid/detail/joint_speed.hpp"
#include "probedyn/rigid/detail/ringing.hpp"
#include "probedyn/rigid/torque_learner.hpp"

namespace probedyn {

/// The Observer of a robot arm. It follows each joint's position, its speed, and the input that the
/// learned model misses. A joint's three poles lie at one bandwidth, which is the highest that the delay
/// allows, that keeps the sensors' noise out of the inputs, and at which the joint does not ring. Nothing
/// allocates after construction.
class ArmObserver {
 public:
  using ModelType = ArmObserver;
  using Scalar = double;
  using State = Eigen::VectorXd;
  using Input = Eigen::VectorXd;
  using Reading = Eigen::VectorXd;
  static constexpr int fixed_states = Dynamic, fixed_inputs = Dynamic;

  /// As for a TorqueLearner. `most_bandwidth` is in rad/s.
  ArmObserver(const Robot& robot, double dt, std::optional<double> delay, double most_bandwidth)
      : learner_(robot, dt, delay),
        n_(robot.size()),
        dt_(dt),
        most_bandwidth_(most_bandwidth),
        bandwidth_(Reading::Constant(n_, std::min(first_bandwidth, ceiling()))),
        modes_(n_),
        ringing_(n_),
        unseen_(n_),
        x_(State::Zero(2 * n_)),
        ahead_(x_),
        missed_(Reading::Zero(n_)),
        innovation_(missed_),
        leap_(missed_),
        gained_(missed_),
        noise_(missed_),
        variance_(missed_),
        reach_(missed_),
        speed_limits_(missed_),
        y_(missed_),
        between_(missed_),
        u_(missed_),
        a_(missed_),
        poles_(missed_),
        change_(missed_),
        recent_(n_, 3) {
    for (Index j = 0; j < n_; ++j) {
      reach_(j) = std::abs(robot.joints[j].max_torque / robot.joints[j].gain);
      speed_limits_(j) = robot.joints[j].max_speed;
    }
    modes_.find(learner_.inertia(), bandwidth_);
  }

  const TorqueLearner& learner() const { return learner_; }
  const State& state() const { return x_; }  ///< the positions, and then the speeds
  const State& ahead() const { return ahead_; }
  const Reading& missed() const { return missed_; }
  const Reading& noise() const { return noise_; }  ///< the deviation of each reading
  const Reading& bandwidth() const { return bandwidth_; }
  const detail::JointModes& modes() const { return modes_; }

  const ArmObserver& model() const { return *this; }
  const ArmObserver& brake_model() const { return *this; }
  Index readings() const { return n_; }
  Index states() const { return 2 * n_; }
  Index inputs() const { return n_; }
  const Coordinates& coordinates() const { return coordinates_; }
  static Integration integration() { return Integration::runge_kutta; }
  static bool informed() { return true; }
  static bool answers(bool /*moved*/) { return true; }
  bool misled() { return std::exchange(misled_, false); }
  static void doubt(const State&, const Input&, State& deviation) { deviation.setZero(); }
  static void forget() {}
  Index delay() const { return std::lround(learner_.delay()); }
  const Reading& innovation() const { return innovation_; }
  double speed_gain(Index s) const { return gained_(s); }

  /// The speed that joint j's readings prove, and the speed that it would have if its encoder had frozen.
  double seen_speed(Index j) const {
    return std::max(leap_(j), detail::least_speed(recent_, j, noise_(j), dt_));
  }
  double unseen_speed(Index j) const {
    return recent_[0](j) == recent_[1](j) ? std::abs(unseen_[j].value) : 0;
  }

  void drift(const State& x, const Input& u, State& f) const {
    f.head(n_) = x.tail(n_);
    learner_.accelerations(x.head(n_), x.tail(n_), u, f.tail(n_));
  }

  void rest_at(const Input& u) { learner_.rest_at(u), relocate(); }
  void relocate() { seen_ = 0; }

  Status sense(const Reading& y) {
    if (seen_ > 0) return refused_ > longest_coast ? Status::non_finite : Status::ok;
    if (!(y.array().abs() <= max_magnitude).all()) return Status::non_finite;
    x_.setZero().head(n_) = y;
    ahead_ = x_;
    missed_.setZero();
    std::ranges::fill(unseen_, detail::UnseenSpeed{});
    recent_.fill(y);
    seen_ = 1, refused_ = 0;
    return Status::ok;
  }

  /// Samples that were dropped are made up, on the line to the next reading.
  Status track(const Reading& y, const Input& applied, const Reading& next, Mark mark) {
    static_cast<void>(sense(y));
    lost_ = mark == Mark::dropped ? count_lost(next) : 0;
    for (Index left = lost_; left > 0; --left)
      static_cast<void>(take(applied, between_ = y_ + (next - y_) / static_cast<double>(left + 1), mark));
    return take(applied, next, mark);
  }

  Index lost_samples() const { return lost_; }  ///< before the last reading

  Status learn(bool trusted) {
    if (trusted) learner_.learn(noise_);
    tune();
    ahead_ = x_;
    for (Index age = 1; age <= delay(); ++age) learner_.acting(u_, static_cast<double>(age)), advance(ahead_);
    return Status::ok;
  }

  void serialise(Archive auto& archive) {
    archive.sized(learner_, bandwidth_, ringing_, unseen_, x_, ahead_, missed_, noise_, variance_, y_,
                  recent_, seen_, refused_, awake_);
    if (archive.loading) modes_.find(learner_.inertia(), bandwidth_);
  }

 private:
  static constexpr double first_bandwidth = 15, bandwidth_growth = 2;  // rad/s; the logarithm's, in a second
  static constexpr double delay_phase =
      0.3;                                  // rad, that the delay and the sampling may cost at the bandwidth
  static constexpr double chatter = 0.005;  // of an input's reach, from one sample to the next
  static constexpr double wild_samples = 10;                // at full speed
  static constexpr double longest_gap = 0.05, slow = 0.02;  // s; of the speed limits
  static constexpr Index longest_glitch = 2, noise_memory = 200;

  double ceiling() const {
    return std::min(most_bandwidth_, delay_phase / (dt_ * (1 + static_cast<double>(delay()))));
  }

  /// By how far the joints have gone at their speeds. It is 0 if that does not explain the reading.
  Index count_lost(const Reading& next) const {
    const auto move = (next - y_).cwiseQuotient(dt_ * speed_limits_);
    const auto pace = x_.tail(n_).cwiseQuotient(speed_limits_);
    const double blur = 9 * noise_.cwiseQuotient(dt_ * speed_limits_).squaredNorm() + slow * slow;
    const double steps = (move.dot(pace) + 2 * blur) / (pace.squaredNorm() + blur);  // 2, if it is slow
    const bool explained =
        steps * dt_ < longest_gap + 2 * dt_ && (move - steps * pace).cwiseAbs().maxCoeff() < 1;
    return explained && seen_ > 0 && refused_ == 0 ? std::max<Index>(std::lround(steps) - 1, 1) : 0;
  }

  Status take(const Input& applied, const Reading& next, Mark mark) {
    innovation_ = next - x_.head(n_) - dt_ * x_.tail(n_);
    const bool usable = (next.array().abs() <= max_magnitude).all();
    const bool wild =
        mark == Mark::clean && (innovation_.array().abs() > wild_samples * dt_ * speed_limits_.array()).any();
    const double unseen_for = dt_ * static_cast<double>(refused_ + 1);
    refused_ = !usable || (wild && refused_ < longest_glitch) ? refused_ + 1 : 0;
    const bool seam =
        refused_ == 0 && (wild || mark == Mark::reset || (mark == Mark::dropped && lost_ == 0) || seen_ == 0);
    learner_.take(applied, refused_ == 0 ? next : y_, refused_ == 0 && !seam && mark == Mark::clean);
    // A driver may send zeros until it is ready. Any later leap is a fault.
    misled_ = seam && wild && !awake_;
    awake_ = awake_ || (refused_ == 0 && seen_ > 0 && next != recent_[0]);
    leap_.setZero();
    if (seam && wild && !misled_) leap_ = (next - recent_[0]).cwiseAbs() / unseen_for;
    if (seam) return relocate(), innovation_.setZero(), sense(next);

    learner_.acting(u_);
    advance(x_);
    gained_ = dt_ * dt_ * a_;
    refused_ == 0 ? correct(next) : void(innovation_.setConstant(std::numeric_limits<double>::quiet_NaN()));
    return refused_ == 0 ? Status::ok : usable ? Status::outlier : Status::non_finite;
  }

  /// Under u_, which this spoils.
  void advance(State& x) {
    learner_.accelerations(x.head(n_), x.tail(n_), u_ += missed_, a_);
    a_ = a_.cwiseMin(speed_limits_ / dt_).cwiseMax(-speed_limits_ / dt_);  // a young model may be wild
    x.head(n_) += dt_ * (x.tail(n_) + dt_ / 2 * a_);
    x.tail(n_) += dt_ * a_;
  }

  void follow_unseen(Index j, bool still) {
    if (!still) return unseen_[j].moved(x_(n_ + j), missed_(j));
    unseen_[j].stood(dt_ * a_(j), missed_(j), learner_.most_friction(j) + 3 * learner_.usual_miss(j),
                     dt_ / learner_.inertia()(j, j));
  }

  void correct(const Reading& y) {
    innovation_ = y - x_.head(n_);
    for (Index j = 0; j < n_; ++j) follow_unseen(j, y(j) == recent_[0](j));
    poles_ = (-dt_ * bandwidth_).array().exp();
    const auto pole = poles_.array();
    const auto step = 1 - pole;
    modes_.amplify(1 - pole.cube(), change_ = innovation_);
    x_.head(n_) += change_;
    modes_.amplify(1.5 / dt_ * step.square() * (1 + pole), change_ = innovation_);
    x_.tail(n_) += change_;
    modes_.amplify(step.cube() / (dt_ * dt_), change_ = innovation_);
    missed_ += learner_.inertia().lazyProduct(change_);
    recent_.push(y_ = y);
    if (++seen_ <= 3) return;
    // A third difference of white noise has 20 times its variance. A joint that stands still shows none.
    for (Index j = 0; j < n_; ++j) {
      const double third = recent_[0](j) - 3 * recent_[1](j) + 3 * recent_[2](j) - recent_[3](j);
      if (recent_[0](j) == recent_[3](j) && third == 0) continue;
      variance_(j) +=
          (third * third / 20 - variance_(j)) / static_cast<double>(std::min(seen_ - 3, noise_memory));
    }
    noise_ = variance_.cwiseSqrt();
  }

  /// With the controller's two poles at the same bandwidth w, a reading's error of e changes the acceleration
  /// that it asks for by about 8 w³ dt e.
  void tune() {
    double highest = ceiling();
    for (Index j = 0; j < n_; ++j) {
      const double shake = learner_.inertia().row(j).transpose().cwiseProduct(noise_).norm();
      highest = std::min(highest, std::cbrt(chatter * reach_(j) / (8 * dt_ * shake)));
    }
    const double factor = std::exp(bandwidth_growth * dt_);
    for (Index j = 0; j < n_; ++j) {
      double& w = bandwidth_(j);
      const double inertia = std::abs(learner_.inertia()(j, j));
      const double stiffness = w * w * learner_.inertia().col(j).cwiseQuotient(reach_).cwiseAbs().maxCoeff();
      if (refused_ == 0)
        ringing_[j].take(innovation_(j), std::max(chatter / stiffness, 3 * noise_(j)), inertia, w, dt_);
      w = std::min(std::clamp(highest, w / factor, w * factor),
                   std::max(std::sqrt(ringing_[j].ceiling() / inertia), first_bandwidth));
    }
    modes_.find(learner_.inertia(), bandwidth_);
  }

  TorqueLearner learner_;
  Index n_;
  double dt_, most_bandwidth_;
  Reading bandwidth_;
  detail::JointModes modes_;
  std::vector<detail::RingingWatch> ringing_;
  std::vector<detail::UnseenSpeed> unseen_;
  Coordinates coordinates_;  // the loop has counted the angles' turns
  State x_, ahead_;
  Reading missed_, innovation_, leap_, gained_, noise_, variance_, reach_, speed_limits_, y_, between_, u_,
      a_, poles_, change_;
  DelayLine recent_;
  bool misled_ = false, awake_ = false;  // the latter once a reading has changed
  Index lost_ = 0;
  Index seen_ = 0, refused_ = 0;  // readings since the last seam; left out in a row
};

}  // namespace probedyn
