#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/core/input_limits.hpp"
#include "probedyn/rigid/torque_learner.hpp"

namespace probedyn::detail {

/// Where a robot's joints should be, with their speeds and accelerations.
struct JointGoal {
  Eigen::VectorXd q, v, a;

  explicit JointGoal(Index joints) : q(Eigen::VectorXd::Zero(joints)), v(q), a(q) {}

  void rest_at(const Eigen::VectorXd& point) { q = point, v.setZero(), a.setZero(); }
  void serialise(Archive auto& archive) { archive.sized(q, v, a); }
};

/// An offset from a goal that dies away as a quintic in time.
struct Approach {
  JointGoal first;
  double start = 0, duration = 0;  ///< s

  static constexpr double peak_speed = 1.875;  ///< over the mean, from rest to rest

  bool over(double time) const { return time >= start + duration; }

  void add_to(JointGoal& goal, double time) const {
    if (over(time)) return;
    const double s = std::max(time - start, 0.0) / duration, T = duration;
    for (Index j = 0; j < goal.q.size(); ++j) {
      const double q = first.q(j), v = first.v(j) * T, a = first.a(j) * T * T / 2;
      const double c3 = -10 * q - 6 * v - 3 * a, c4 = 15 * q + 8 * v + 3 * a, c5 = -6 * q - 3 * v - a;
      goal.q(j) += q + s * (v + s * (a + s * (c3 + s * (c4 + s * c5))));
      goal.v(j) += (v + s * (2 * a + s * (3 * c3 + s * (4 * c4 + s * 5 * c5)))) / T;
      goal.a(j) += (2 * a + s * (6 * c3 + s * (12 * c4 + s * 20 * c5))) / (T * T);
    }
  }

  void serialise(Archive auto& archive) { archive.sized(first, start, duration); }
};

/// The greatest share that a motion needs of the input that gravity leaves to a joint.
struct Effort {
  const TorqueLearner& learner;
  const InputSet<double>& inputs;
  JointGoal& scratch;

  /// From rest, where it is in proportion to the acceleration.
  double operator()(const Eigen::VectorXd& q, const Eigen::VectorXd& a) const {
    return of(q, scratch.v.setZero(), a);
  }
  double operator()(const JointGoal& goal) const { return of(goal.q, goal.v, goal.a); }

  double of(const Eigen::VectorXd& q, const Eigen::VectorXd& v, const Eigen::VectorXd& a) const {
    auto& [holding, rest, needed] = scratch;
    learner.inputs_for(q, v, a, needed);
    rest.setZero();
    learner.inputs_for(q, rest, rest, holding);
    double most = 0;
    for (Index j = 0; j < q.size(); ++j) {
      const double limit = needed(j) > holding(j) ? inputs.highest(j) : inputs.lowest(j);
      const double share = (needed(j) - holding(j)) / (limit - holding(j));
      if (std::isfinite(share)) most = std::max(most, share);
    }
    return most;
  }
};

}  // namespace probedyn::detail
