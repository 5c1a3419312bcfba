#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>

#include "probedyn/control/reference.hpp"
#include "probedyn/loops/detail/arm_moves.hpp"
#include "probedyn/loops/detail/policy.hpp"
#include "probedyn/rigid/arm_observer.hpp"

namespace probedyn::detail {

/// The Policy of a robot arm. Computed torque on the model so far always has the plant, and only its goal
/// changes:
///
///     waking     at the start, with a shake that grows until each joint moves, which shows the rotors
///     exploring  by designed moves, for as long as there is time
///     working    on the target or the path, after an approach from wherever the goal was
class ArmPolicy {
 public:
  using Signal = Eigen::VectorXd;

  /// The robot's limits on speed must be finite. `exploration` is in seconds.
  ArmPolicy(const Robot& robot, double dt, double exploration, Signal tolerance, int candidates,
            std::uint64_t seed)
      : n_(robot.size()),
        dt_(dt),
        exploration_(exploration),
        designer_(n_, candidates, seed),
        moves_{{JointGoal(n_)}},
        goal_(n_),
        last_(n_),
        tolerance_(std::move(tolerance)),
        point_(goal_.q),
        station_(point_),
        now_(point_),
        low_(point_),
        high_(point_),
        lower_(point_),
        upper_(point_),
        speeds_(point_),
        shake_(point_),
        falling_(point_),
        scratch_(point_) {
    for (Index j = 0; j < n_; ++j)
      lower_(j) = robot.joints[j].lower, upper_(j) = robot.joints[j].upper,
      speeds_(j) = robot.joints[j].max_speed;
  }

  const Signal& goal() const { return now_; }  ///< for the latest reading
  const Signal& tolerance() const { return tolerance_; }
  const Signal& lower() const { return lower_; }
  const Signal& upper() const { return upper_; }
  const Signal& speeds() const { return speeds_; }
  std::int64_t arrival() const { return arrival_; }

  void aim_at(const Signal& point) { point_ = point, following_ = false, retarget(); }

  /// The path's time starts now, and it is swapped with the last.
  void follow(Reference& path) {
    std::swap(path_, path);
    point_ = path_.points.col(0);
    following_ = true, path_start_ = time();
    retarget();
  }

  Proposal choose(const Occasion<ArmObserver>& now, Signal& wanted) {
    const ArmObserver& seen = now.observer;
    const double late = static_cast<double>(seen.delay()) * dt_, acts = time() + late;
    if (phase_ == Phase::unplaced) place(seen.state(), now.setting.inputs);
    if (phase_ != Phase::working) explore(now, acts);
    if (std::exchange(retargeted_, false)) start_approach(now, acts);

    goal_at(time());
    now_ = goal_.q;
    const auto error = (seen.state().head(n_) - now_).cwiseAbs();
    if (phase_ != Phase::working || !moves_.latest.over(time()) || (error - tolerance_).maxCoeff() > 0)
      arrival_ = samples_ + 1;
    if ((error - leeway() * lost_time * speeds_).maxCoeff(&lost_) <= 0) lost_ = -1;

    // The input acts over a whole sample, so it is that of the middle.
    goal_at(acts + dt_ / 2);
    last_ = goal_;
    const Signal& w = seen.bandwidth();
    scratch_ = goal_.q - dt_ / 2 * (goal_.v - dt_ / 4 * goal_.a) - now.x.head(n_);
    goal_.q -= scratch_;
    // Both poles lie at w. A joint that has fallen behind, as under a full input, catches up within its
    // speed.
    scratch_ =
        (goal_.v - dt_ / 2 * goal_.a + w.cwiseProduct(scratch_) / 2).cwiseMin(speeds_).cwiseMax(-speeds_);
    scratch_ = goal_.a + 2 * w.cwiseProduct(scratch_ - now.x.tail(n_));
    seen.learner().inputs_for(goal_.q, goal_.v, scratch_, wanted);
    wanted -= seen.missed();
    give_way(now, wanted);
    if (phase_ == Phase::waking) shake(now, wanted);
    return {Proposal::unguarded, phase_ == Phase::working ? Source::policy : Source::designer};
  }

  void sent(const Signal&, Source, Status) { ++samples_; }
  static bool learns(const ArmObserver&) { return true; }

  Status observe(const Sequel<ArmObserver>& sequel) {
    if (sequel.mark == Mark::reset) interrupt();
    return Status::ok;
  }

  Stage stage() const {
    if (phase_ != Phase::working) return Stage::exploring;
    return static_cast<double>(samples_ - arrival_) * dt_ >= settling ? Stage::holding : Stage::moving;
  }

  Intent intent() const {
    if (phase_ == Phase::unplaced) return {};
    return {.target = &now_,
            .there = arrival_ < samples_,
            .speeds = &speeds_,
            .leeway = leeway(),
            .shakes = phase_ == Phase::waking,
            .lost = lost_};
  }

  void interrupt() { phase_ = Phase::unplaced, lost_ = -1; }
  void restart() { interrupt(); }
  static void forget() {}

  void serialise(Archive auto& archive) {
    archive(path_);
    archive.sized(designer_, moves_, last_, point_, station_, now_, low_, high_, shake_, falling_, phase_,
                  aimed_, following_, retargeted_, path_start_, placed_at_, explored_, samples_, arrival_,
                  lost_);
    archive.require((!following_ || path_.check(n_)) && lost_ < n_);
  }

 private:
  enum class Phase { unplaced, waking, exploring, working };

  static constexpr double waking_time = 0.6, shortest_approach = 0.5, settling = 0.1;  // s
  static constexpr double longest_blend = 0.05;  // s, over which a path's corner is rounded in its speed
  static constexpr double lost_time = 0.05;      // s at full speed, that a joint may be off
  static constexpr double first_leeway = 3;      // until the first moves have shown the friction
  static constexpr double room_share = 0.8,
                          open_room = std::numbers::pi / 2;     // the latter for a joint with no stops
  static constexpr double speed_share = 0.8, first_pace = 0.4;  // of the speed limits
  // The shake, in shares of an input's reach, grows by a factor of e in this time until its joint is so fast.
  static constexpr double first_shake = 0.002, most_shake = 0.15, shake_growth = 0.06, shaken_speed = 0.07;
  static constexpr double shake_frequency = 40;  // rad/s, of the first joint

  double leeway() const {
    return time() - placed_at_ < waking_time + 1.5 * Moves::duration ? first_leeway : 1;
  }
  double time() const { return static_cast<double>(samples_) * dt_; }
  void retarget() { aimed_ = true, retargeted_ = phase_ == Phase::working, arrival_ = samples_; }

  void place(const Signal& x, const InputSet<double>& inputs) {
    station_ = x.head(n_);
    for (Index j = 0; j < n_; ++j) {
      const double low = std::max(lower_(j), station_(j) - open_room),
                   high = std::min(upper_(j), station_(j) + open_room);
      const double margin = (1 - room_share) * (high - low) / 2;
      low_(j) = low + margin, high_(j) = std::max(high - margin, low_(j));
      // A joint that starts on a stop is eased off it.
      const double clear = std::min(std::max(margin, 0.0), lost_time * speeds_(j));
      station_(j) +=
          std::clamp(lower_(j) + clear - x(j), 0.0, clear) - std::clamp(x(j) + clear - upper_(j), 0.0, clear);
      shake_(j) = first_shake * (inputs.highest(j) - inputs.lowest(j)) / 2;
    }
    moves_.latest.first.rest_at(scratch_ = x.head(n_) - station_);
    moves_.latest.start = time(), moves_.latest.duration = waking_time, moves_.earlier.duration = 0;
    designer_.begin(station_);
    phase_ = Phase::waking, placed_at_ = time(), retargeted_ = false;
  }

  /// The time that a move from rest to rest takes at a share of the speed limits, and within the inputs'.
  double time_for(const Occasion<ArmObserver>& now, const Signal& from, const Signal& to, double share) {
    return std::max({shortest_approach,
                     Approach::peak_speed * (to - from).cwiseAbs().cwiseQuotient(speeds_).maxCoeff() / share,
                     designer_.time_for(now.observer.learner(), now.setting.inputs, from, to)});
  }

  void explore(const Occasion<ArmObserver>& now, double acts) {
    const TorqueLearner& learner = now.observer.learner();
    // The model should hold beyond the part of the room that is explored.
    goal_.q = lower_.cwiseMax(low_ - (high_ - low_) / 2),
    goal_.v = upper_.cwiseMin(high_ + (high_ - low_) / 2);
    designer_.survey(learner, {goal_.q, goal_.v, speeds_});
    const double ready = std::max(placed_at_ + waking_time, moves_.latest.start + moves_.latest.duration / 2);
    scratch_ = (explored_ > 0 ? speed_share : first_pace) * speeds_;
    if (acts >= ready - Moves::interval - dt_)
      designer_.weigh(learner, now.setting.inputs, moves_, station_, {low_, high_, scratch_});
    if (acts < ready) return;
    const double back = time_for(now, designer_.best(), point_, speed_share) + Moves::duration + settling;
    if ((aimed_ && explored_ + Moves::duration > exploration_) ||
        (following_ && acts + back > path_start_ + path_.times.front())) {
      if (moves_.latest.over(acts)) start_approach(now, acts);
      return;
    }
    std::swap(moves_.earlier, moves_.latest);
    moves_.latest.first.rest_at(scratch_ = station_ - designer_.best());
    moves_.latest.start = acts, moves_.latest.duration = Moves::duration;
    designer_.begin(station_ = designer_.best());
    explored_ += Moves::interval;
    phase_ = Phase::exploring;
  }

  /// From the goal as it was, so that nothing jumps.
  void start_approach(const Occasion<ArmObserver>& now, double acts) {
    if (phase_ != Phase::working) last_.rest_at(station_);
    JointGoal& offset = moves_.latest.first = last_;
    offset.q += dt_ / 2 * offset.v, offset.v += dt_ / 2 * offset.a;
    phase_ = Phase::working, moves_.latest.duration = 0;
    goal_at(acts);
    // A goal that moves, or that was moving, takes its share of the speed.
    const bool still =
        offset.v.isZero(0) && (!following_ || acts + time_for(now, offset.q, goal_.q, speed_share) <=
                                                  path_start_ + path_.times.front());
    moves_.latest.start = acts,
    moves_.latest.duration = time_for(now, offset.q, goal_.q, still ? speed_share : first_pace);
    offset.q -= goal_.q, offset.v -= goal_.v, offset.a -= goal_.a;
  }

  void goal_at(double time) {
    goal_.rest_at(phase_ == Phase::working ? point_ : station_);
    if (phase_ == Phase::working && following_) {
      const double t = time - path_start_, step = std::min(path_.spacing(t, 2 * dt_), longest_blend);
      path_.at(t, goal_.q), path_.at(t + step, goal_.v), path_.at(t - step, scratch_);
      goal_.a = (goal_.v - 2 * goal_.q + scratch_) / (step * step);
      goal_.v = (goal_.v - scratch_) / (2 * step);
    }
    moves_.add_to(goal_, time);
  }

  /// A joint whose input is at a limit gets the acceleration that this gives, and the others keep theirs.
  void give_way(const Occasion<ArmObserver>& now, Signal& u) {
    const Eigen::MatrixXd& inertia = now.observer.learner().inertia();
    for (Index round = 0; round < 2 * n_; ++round) {
      now.setting.inputs.project(scratch_ = u);
      scratch_ = (u - scratch_).cwiseQuotient(inertia.diagonal());
      Index j = 0;
      if (!(scratch_.cwiseAbs().maxCoeff(&j) > 0)) return;
      u -= scratch_(j) * inertia.col(j);
    }
  }

  void shake(const Occasion<ArmObserver>& now, Signal& u) {
    const double age = time() - placed_at_, fading = std::clamp(6 * (1 - age / waking_time), 0.0, 1.0);
    for (Index j = 0; j < n_; ++j) {
      const double most = most_shake * (now.setting.inputs.highest(j) - now.setting.inputs.lowest(j)) / 2;
      // A joint that falls is fast too, but that is no answer to the shake.
      falling_(j) += std::min(shake_frequency * dt_, 1.0) * (now.x(n_ + j) - falling_(j));
      const bool fast = std::abs(now.x(n_ + j) - falling_(j)) > shaken_speed * speeds_(j);
      shake_(j) = std::min(shake_(j) * std::exp((fast ? -2 : 1) * dt_ / shake_growth), most);
      u(j) += fading * shake_(j) *
              std::sin(shake_frequency * (1 + static_cast<double>(j) / static_cast<double>(n_)) * age);
    }
  }

  Index n_;
  double dt_, exploration_;
  MoveDesigner designer_;
  Moves moves_;
  JointGoal goal_, last_;  // the latter for the middle of the last input
  Reference path_;
  Signal tolerance_;
  Signal point_;    // the target, or the start of the path
  Signal station_;  // where the present move of exploration ends
  Signal now_, low_, high_, lower_, upper_, speeds_, shake_, falling_, scratch_;
  Phase phase_ = Phase::unplaced;
  bool aimed_ = false, following_ = false, retargeted_ = false;
  double path_start_ = 0, placed_at_ = 0, explored_ = 0;  // s
  std::int64_t samples_ = 0, arrival_ = 0;
  Index lost_ = -1;
};

}  // namespace probedyn::detail
