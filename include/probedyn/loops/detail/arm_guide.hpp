#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "probedyn/control/reference.hpp"
#include "probedyn/loops/detail/joint_goal.hpp"

namespace probedyn::detail {

/// Turns an arm's target or path into a goal that the arm can keep to. The goal is the path itself, but on a
/// bridge: a quintic within the limits, from the goal as it was to where the path will be. One leads to each
/// new target or path, and one cuts each corner that the inputs could not turn. If none fits, the goal
/// brakes.
class ArmGuide {
 public:
  using Signal = Eigen::VectorXd;

  static constexpr double speed_share = 0.8;  ///< of the speed limits, that a move is planned for

  /// Bridges stay between `low` and `high`, or no farther out than their ends.
  ArmGuide(Signal low, Signal high, Signal speeds, double dt)
      : low_(std::move(low)),
        high_(std::move(high)),
        speeds_(std::move(speeds)),
        dt_(dt),
        point_(Signal::Zero(low_.size())),
        bridge_{JointGoal(low_.size())},
        end_(low_.size()),
        from_(end_),
        moment_(end_),
        scratch_(point_) {}

  const Signal& point() const { return point_; }  ///< the target, or the start of the path
  bool aimed() const { return aimed_; }
  bool braking() const { return braking_; }
  bool aims_at(const Signal& point) const { return aimed_ && !following_ && point == point_; }

  /// When the arm is needed at the start of its path.
  double due() const { return following_ ? path_start_ + path_.times.front() : unlimited; }
  bool joined(double time) const { return !pending_ && bridge_.over(time); }

  void aim_at(const Signal& point) { point_ = point, following_ = false, aimed_ = pending_ = true; }

  /// The path is swapped with the last.
  void follow(Reference& path, double time) {
    std::swap(path_, path);
    point_ = path_.points.col(0);
    following_ = aimed_ = pending_ = true, path_start_ = time;
  }

  /// Of the joint that is farthest from the path itself. It is 0 until the path is due.
  double distance(double time, const Eigen::Ref<const Signal>& q) {
    if (time < due()) return 0;
    path_.at(time - path_start_, scratch_);
    return (q - scratch_).cwiseAbs().maxCoeff();
  }

  void start_from(const Signal& rest, double time) {
    from_.rest_at(rest);
    from_time_ = time, pending_ = true, braking_ = false;
  }

  /// The time that a move from rest to rest takes.
  double time_for(Effort effort, const Signal& from, const Signal& to) {
    scratch_ = from - to;
    double squared = 0;
    for (const double s : {0.21, 0.79}) {  // of the time: the greatest acceleration and braking
      moment_.q = to + (1 - s * s * s * (10 - s * (15 - 6 * s))) * scratch_;
      moment_.a = -60 * s * (1 - s) * (1 - 2 * s) * scratch_;
      squared = std::max(squared, effort(moment_.q, moment_.a) / planned_effort);
    }
    return std::max(
        {shortest_move, std::sqrt(squared),
         Approach::peak_speed * scratch_.cwiseAbs().cwiseQuotient(speeds_).maxCoeff() / speed_share});
  }

  /// Once a sample, with the time from which its input acts.
  void advance(Effort effort, double acts) {
    if (pending_ && (!braking_ || bridge_.over(from_time_))) {
      wanted_at(from_time_, end_);
      join(effort, time_for(effort, from_.q, end_.q));
    } else if (following_ && !pending_) {
      look_ahead(effort);
      if (corner_width_ > 0 && from_time_ >= corner_ - corner_width_)
        join(effort, corner_ + corner_width_ - from_time_);
    }
    at(from_time_ = acts + dt_, from_);
  }

  void at(double time, JointGoal& goal) {
    if (!braking_ && bridge_.over(time)) return wanted_at(time, goal);
    const double left = std::min(std::max(time, bridge_.start) - bridge_.start - bridge_.duration, 0.0);
    goal.q = end_.q + left * (end_.v + left / 2 * end_.a), goal.v = end_.v + left * end_.a, goal.a = end_.a;
    bridge_.add_to(goal, time);
    goal.q += std::min(time - bridge_.start, 0.0) * goal.v;
  }

  void serialise(Archive auto& archive) {
    archive(path_);
    archive.sized(point_, bridge_, end_, from_, from_time_, path_start_, corner_, corner_width_, aimed_,
                  following_, pending_, braking_);
    archive.require(!following_ || path_.check(point_.size()));
  }

 private:
  static constexpr double shortest_move = 0.5, shortest_turn = 0.1;  // s
  static constexpr double longest_blend = 0.05;  // s, over which a slight corner is rounded in its speed
  static constexpr double cell = 0.02,
                          horizon = 2;  // s: a path is searched for corners in cells, this far ahead
  static constexpr double planned_effort = 0.8, turning_effort = 0.5, most_share = 0.9;

  /// Differences over a cell keep the rounding of a recorded path out of the inputs.
  void wanted_at(double time, JointGoal& goal) {
    if (!following_) return goal.rest_at(point_);
    const double t = time - path_start_,
                 step = std::min(path_.spacing(t, std::max(2 * dt_, cell)), longest_blend);
    differentiate(t, step, goal);
  }

  /// By central differences, of the fourth order for the speed.
  void differentiate(double t, double step, JointGoal& goal) {
    path_.at(t, goal.q);
    goal.v.setZero(), goal.a = -2 / (step * step) * goal.q;
    for (const double side : {-step, step}) {
      path_.at(t + side, scratch_);
      goal.v += 2 / (3 * side) * scratch_, goal.a += scratch_ / (step * step);
      path_.at(t + 2 * side, scratch_);
      goal.v -= scratch_ / (12 * side);
    }
  }

  /// A quintic that changes the speeds by `change` in a time T has a greatest acceleration of 1.5 change / T.
  static double time_to_turn(Effort effort, const Signal& q, const Signal& change) {
    return std::max(shortest_turn, 1.5 * effort(q, change) / turning_effort);
  }

  /// Sets scratch_ to where the goal would come to rest, and returns the time that this takes.
  double find_stop(Effort effort, const JointGoal& goal) {
    const double duration = time_to_turn(effort, goal.q, scratch_ = -goal.v);
    scratch_ = goal.q + duration / 2 * (goal.v + duration / 6 * goal.a);
    return duration;
  }

  /// Moves corner_ on, by a few cells, until it is at one.
  void look_ahead(Effort effort) {
    corner_ = std::max(corner_, from_time_);
    for (int left = 4 + static_cast<int>(dt_ / cell); left > 0; --left) {
      if (corner_width_ > 0 || corner_ > from_time_ + horizon) return;
      const double t = (corner_ += cell) - path_start_;
      differentiate(t, cell, moment_);
      if (effort(moment_) <= 1) continue;
      differentiate(t, 2 * cell, moment_);
      corner_width_ = std::max(time_to_turn(effort, moment_.q, moment_.a *= 2 * cell) / 2, shortest_turn);
    }
  }

  /// Starts a bridge of at least this duration, or else brakes.
  void join(Effort effort, double duration) {
    constexpr int tries = 16;
    constexpr double growth = 1.2;
    from_.a /= std::max(effort(from_.q, from_.a), 1.0);
    pending_ = braking_ = false, corner_width_ = 0;
    for (int tried = 0; tried < tries; ++tried, duration *= growth) {
      wanted_at(corner_ = from_time_ + duration, end_);
      lay(duration);
      if (fits(effort)) return;
    }
    duration = find_stop(effort, from_);
    end_.rest_at(scratch_);
    lay(duration);
    pending_ = braking_ = true;
  }

  /// The bridge is an offset from the parabola through end_.
  void lay(double T) {
    bridge_.first.q = from_.q - end_.q + T * (end_.v - T / 2 * end_.a);
    bridge_.first.v = from_.v - end_.v + T * end_.a;
    bridge_.first.a = from_.a - end_.a;
    bridge_.start = from_time_, bridge_.duration = T;
  }

  bool inside(const Signal& q) const {
    constexpr double rounding = 1e-9;
    return (q.array() + rounding >= low_.cwiseMin(from_.q).cwiseMin(end_.q).array() &&
            q.array() - rounding <= high_.cwiseMax(from_.q).cwiseMax(end_.q).array())
        .all();
  }

  /// It must also leave room to brake, since a corner may follow.
  bool fits(Effort effort) {
    constexpr int points = 16;
    find_stop(effort, end_);
    if (!inside(scratch_) || effort(end_) > 1) return false;
    const auto ends = from_.v.cwiseAbs().cwiseMax(end_.v.cwiseAbs());
    for (int k = 1; k < points; ++k) {
      at(bridge_.start + bridge_.duration * k / points, moment_);
      const auto fastest = (most_share * speeds_).cwiseMax((speeds_ + ends) / 2);
      if (!inside(moment_.q) || (moment_.v.cwiseAbs() - fastest).maxCoeff() > 0 || effort(moment_) > 1)
        return false;
    }
    return true;
  }

  Signal low_, high_, speeds_;
  double dt_;
  Reference path_;
  Signal point_;
  Approach bridge_;
  JointGoal end_, from_, moment_;  // where the bridge ends, and where a new one would start
  Signal scratch_;
  double from_time_ = 0, path_start_ = 0;  // s
  double corner_ = 0, corner_width_ = 0;   // s: how far the search has come, and half the turn's time, if any
  bool aimed_ = false, following_ = false;
  bool pending_ = false, braking_ = false;  // the former until a bridge to the target or the path is laid
};

}  // namespace probedyn::detail
