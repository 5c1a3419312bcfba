#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "probedyn/rigid/fit_robot.hpp"

namespace probedyn {

struct TrajectoryOptions {
  std::uint64_t seed = 0;
  Index spans = 40;  ///< of the spline, from 8 to 1000. The log's speeds and accelerations set their duration
  double effort = 1;  ///< a factor on the trials of the search, from 0 to 100
};

/// A motion of the joints, from rest to rest at one place. Each column is a sample.
struct JointTrajectory {
  double dt = 0;
  Eigen::MatrixXd q, v, a;
  /// The factor by which it shrinks the intervals of the base parameters, as a geometric mean over their
  /// axes.
  double shrinkage = 1;
};

namespace detail {

/// A uniform cubic B-spline. It lies within the range of its control points, its speed within that of their
/// differences, and its acceleration within that of their second differences.
struct JointSpline {
  Eigen::MatrixXd points;
  double span = 0;  ///< seconds

  Index spans() const { return points.cols() - 3; }

  /// The columns of `state` are q, v and a, at a share s of span k.
  void evaluate(Index k, double s, Eigen::MatrixXd& state) const {
    for (Index i = 0; i < points.rows(); ++i) {
      const double p0 = points(i, k), p1 = points(i, k + 1), p2 = points(i, k + 2), p3 = points(i, k + 3);
      const double first = (p2 - p0) / 2, second = (p2 - p1) - (p1 - p0), third = (p3 - p0) - 3 * (p2 - p1);
      state(i, 0) = p1 + second / 6 + s * (first + s * (second / 2 + s * third / 6));
      state(i, 1) = (first + s * (second + s * third / 2)) / span;
      state(i, 2) = (second + s * third) / (span * span);
    }
  }
};

/// Raises log det of the information by exchanging a few control points of one joint at a time.
class TrajectorySearch {
 public:
  JointSpline spline;

  TrajectorySearch(const RobotFit& fit, const JointMotion& motion, Index spans)
      : fit_(&fit),
        dynamics_(fit.robot),
        n_(fit.robot.size()),
        lower_(n_),
        upper_(n_),
        speed_(n_),
        acceleration_(n_),
        torque_(n_),
        state_(n_, 3),
        Y_(joint_terms * n_, n_),
        total_(fit.information),
        parts_(spans) {
    constexpr double span_share = 1.5;  // of the time to reach full speed
    spline.points.resize(n_, spans + 3);
    for (Index i = 0; i < n_; ++i) {
      const Joint& joint = fit.robot.joints[i];
      lower_(i) = std::clamp(motion.q.row(i).minCoeff(), joint.lower, joint.upper);
      upper_(i) = std::clamp(motion.q.row(i).maxCoeff(), joint.lower, joint.upper);
      speed_(i) = std::min(motion.v.row(i).cwiseAbs().maxCoeff(), joint.max_speed);
      acceleration_(i) = motion.a.row(i).cwiseAbs().maxCoeff();
      spline.points.row(i).setConstant(std::clamp(motion.q(i, 0), lower_(i), upper_(i)));
    }
    const double longest = motion.times.back() - motion.times.front();
    spline.span =
        std::ceil(std::min(span_share * speed_.sum() / acceleration_.sum(), longest) / motion.dt) * motion.dt;
  }

  /// False if the robot cannot stand at the start.
  bool start() {
    for (Index k = 0; k < spline.spans(); ++k) {
      if (!inform(k, parts_[k])) return false;
      total_ += parts_[k];
    }
    score_ = score_of(total_);
    return true;
  }

  /// Tries one exchange. Returns whether it kept the limits of the motion, and so cost an evaluation.
  bool exchange(Random& random) {
    constexpr Index held = 3, widest = 4;  // three equal points at each end are a state of rest
    const Index i = random.below(n_), first = held + random.below(spline.spans() - held);
    const Index end = std::min(first + 1 + random.below(widest), spline.spans());
    const Eigen::VectorXd before = spline.points.row(i);
    const double move = speed_(i) * spline.span * random.uniform(-1, 1);
    for (Index k = first; k < end; ++k)
      spline.points(i, k) = std::clamp(before(k) + move, lower_(i), upper_(i));
    const bool allowed = within_limits(i);
    if (!allowed || !improves(first - held, end)) spline.points.row(i) = before;
    return allowed;
  }

  double shrinkage() const {
    return std::exp((score_of(fit_->information) - score_) / static_cast<double>(total_.rows()));
  }

  /// Whether the torques for a state keep a share of their limits.
  bool bearable(const Eigen::MatrixXd& state, double share) {
    dynamics_.torques(state.col(0), state.col(1), state.col(2), torque_);
    for (Index i = 0; i < n_; ++i) {
      if (!(std::abs(torque_(i)) <= share * fit_->robot.joints[i].max_torque)) return false;
    }
    return true;
  }

 private:
  static double score_of(const Eigen::MatrixXd& information) {
    const auto L = cholesky_factor(information);
    return L ? L->diagonal().array().log().sum() : -unlimited;
  }

  bool within_limits(Index i) const {
    const auto step = [&](Index k) { return (spline.points(i, k + 1) - spline.points(i, k)) / spline.span; };
    for (Index k = 0; k <= spline.spans(); ++k) {
      if (std::abs(step(k)) > speed_(i) || std::abs(step(k + 1) - step(k)) > acceleration_(i) * spline.span)
        return false;
    }
    return true;
  }

  /// Sets the information in span k, or returns false if a torque there is too large.
  bool inform(Index k, Eigen::MatrixXd& information) {
    constexpr Index probes = 4;
    constexpr double torque_share =
        0.8;  // leaves room for the model's error, and for what lies between probes
    Eigen::MatrixXd rows(fit_->base.size(), probes * n_);
    for (Index probe = 0; probe < probes; ++probe) {
      spline.evaluate(k, static_cast<double>(probe) / probes, state_);
      if (!bearable(state_, torque_share)) return false;
      dynamics_.regressor(state_.col(0), state_.col(1), state_.col(2), Y_);
      for (Index j = 0; j < n_; ++j) {
        const double weight = std::sqrt(fit_->precision(j) * spline.span / probes);
        for (Index b = 0; b < rows.rows(); ++b)
          rows(b, probe * n_ + j) = weight * Y_(fit_->base.leading[b], j);
      }
    }
    information = square_of(rows);
    return true;
  }

  /// Keeps the information of the spans from `first` up to `end` if it is better.
  bool improves(Index first, Index end) {
    std::vector<Eigen::MatrixXd> changed(end - first);
    Eigen::MatrixXd total = total_;
    for (Index k = first; k < end; ++k) {
      if (!inform(k, changed[k - first])) return false;
      total += changed[k - first] - parts_[k];
    }
    const double score = score_of(total);
    if (!(score > score_)) return false;
    std::ranges::move(changed, parts_.begin() + first);
    total_ = std::move(total), score_ = score;
    return true;
  }

  const RobotFit* fit_;
  RigidDynamics dynamics_;
  Index n_;
  Eigen::VectorXd lower_, upper_, speed_, acceleration_, torque_;
  Eigen::MatrixXd state_, Y_, total_;
  std::vector<Eigen::MatrixXd> parts_;
  double score_ = 0;
};

}  // namespace detail

/// The next experiment after a fit to a motion: a trajectory with continuous accelerations that is locally
/// D-optimal for the base parameters, given what the fit knows. Each joint stays within the robot's limits,
/// and within the range, speed and acceleration that it had in the motion. The torques are those by the fit.
/// Obstacles are unknown to it: the joints together take poses that the motion never had.
inline Result<JointTrajectory> next_trajectory(const RobotFit& fit, const JointMotion& motion,
                                               const TrajectoryOptions& options = {}) {
  constexpr double trials_a_point = 20, most_work = 2e10, draws_a_trial = 20;
  const Index n = fit.robot.size();
  if (n < 1 || motion.q.rows() != n || motion.size() < 2)
    return {Status::wrong_size, "the motion is not of this robot"};
  if (options.spans < 8 || options.spans > 1000 || !(options.effort >= 0 && options.effort <= 100))
    return {Status::invalid_option, "spans must be from 8 to 1000, and the effort from 0 to 100"};
  detail::TrajectorySearch search(fit, motion, options.spans);
  if (!search.start())
    return {Status::infeasible,
            "by the fit, the pose at which the log starts takes nearly all of a joint's torque"};
  const auto work = static_cast<double>(fit.base.size() * fit.base.size() * (fit.base.size() + 40 * n));
  double left =
      options.effort * std::min(trials_a_point * static_cast<double>(n * options.spans), most_work / work);
  for (Random random(options.seed); left > 0;) left -= search.exchange(random) ? 1 : 1 / draws_a_trial;

  const Index each = std::lround(search.spline.span / motion.dt);
  Eigen::MatrixXd state(n, 3), samples(n, options.spans * each + 1);
  JointTrajectory found{motion.dt, samples.setZero(), samples, samples, search.shrinkage()};
  for (Index t = 0; t < samples.cols(); ++t) {
    const Index k = std::min(t / each, options.spans - 1);
    search.spline.evaluate(k, static_cast<double>(t - k * each) / static_cast<double>(each), state);
    if (!search.bearable(state, 1))
      return {Status::check_failed, "the trajectory that was found passes a torque limit"};
    found.q.col(t) = state.col(0), found.v.col(t) = state.col(1), found.a.col(t) = state.col(2);
  }
  return found;
}

}  // namespace probedyn
