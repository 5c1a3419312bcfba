#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "probedyn/core/input_limits.hpp"
#include "probedyn/core/random.hpp"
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

/// Chooses a robot's next move from rest to rest: of some random ones within its limits, the one that would
/// add most to log det of the information. It weighs one in each call, so that no sample takes long.
class MoveDesigner {
 public:
  using Signal = Eigen::VectorXd;
  static constexpr double duration = 0.5;  ///< s

  MoveDesigner(Index joints, int candidates, std::uint64_t seed)
      : candidates_(candidates),
        random_(seed, move_stream),
        move_{JointGoal(joints), 0, duration},
        moment_(joints),
        best_(moment_.q),
        end_(best_),
        u_(best_) {}

  /// Where the best so far ends.
  const Signal& best() const { return best_; }

  void begin(const Signal& from) { best_ = from, gain_ = -unlimited, weighed_ = 0; }

  /// Each joint ends between `low` and `high`, and is no faster than `speeds`.
  void weigh(const TorqueLearner& learner, const InputSet<double>& inputs, const Signal& from,
             const Signal& low, const Signal& high, const Signal& speeds) {
    if (weighed_ >= candidates_) return;
    for (Index j = 0; j < from.size(); ++j) {
      const double farthest = speeds(j) * duration / Approach::peak_speed;
      const double step = std::copysign(farthest * random_.uniform(least_share, 1), random_.uniform(-1, 1));
      const bool fits = from(j) + step >= low(j) && from(j) + step <= high(j);
      end_(j) = std::clamp(std::clamp(from(j) + (fits ? step : -step), low(j), high(j)), from(j) - farthest,
                           from(j) + farthest);
    }
    move_.first.rest_at(u_ = from - end_);
    double gain = 0;
    // The greatest acceleration, speed and braking.
    for (const double share : {0.21, 0.5, 0.79}) {
      moment_.rest_at(end_);
      move_.add_to(moment_, share * duration);
      learner.inputs_for(moment_.q, moment_.v, moment_.a, u_);
      for (Index j = 0; j < u_.size(); ++j) {
        if (u_(j) < torque_share * inputs.lowest(j) || u_(j) > torque_share * inputs.highest(j)) return;
      }
      gain += learner.gain_from(moment_.q, moment_.v, moment_.a);
    }
    ++weighed_;
    if (gain > gain_) gain_ = gain, best_ = end_;
  }

  void serialise(Archive auto& archive) { archive.sized(random_, best_, gain_, weighed_); }

 private:
  static constexpr std::uint64_t move_stream = 6;
  static constexpr double least_share = 0.3, torque_share = 0.8;

  int candidates_, weighed_ = 0;
  Random random_;
  Approach move_;
  JointGoal moment_;
  Signal best_, end_, u_;
  double gain_ = -unlimited;
};

}  // namespace probedyn::detail
