#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>

#include "probedyn/loops/detail/arm_guide.hpp"
#include "probedyn/loops/detail/arm_moves.hpp"
#include "probedyn/loops/detail/policy.hpp"
#include "probedyn/rigid/arm_observer.hpp"

namespace probedyn::detail {

/// The Policy of a robot arm. Computed torque on the model so far always has the plant, and only its goal
/// changes:
///
///     waking     at the start, with a shake that grows until each joint moves, which shows the rotors
///     exploring  by designed moves, for as long as there is time
///     working    on the target or the path, as the ArmGuide leads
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
        tolerance_(std::move(tolerance)),
        lower_(of_joints(robot, &Joint::lower)),
        upper_(of_joints(robot, &Joint::upper)),
        speeds_(of_joints(robot, &Joint::max_speed)),
        guide_(lower_ + tolerance_, upper_ - tolerance_, speeds_, dt),
        station_(goal_.q),
        now_(station_),
        low_(station_),
        high_(station_),
        shake_(station_),
        falling_(station_),
        scratch_(station_) {}

  const Signal& goal() const { return now_; }  ///< for the latest reading
  const Signal& tolerance() const { return tolerance_; }
  const Signal& lower() const { return lower_; }
  const Signal& upper() const { return upper_; }
  const Signal& speeds() const { return speeds_; }
  std::int64_t arrival() const { return arrival_; }

  double path_error() const { return path_error_; }
  bool braking() const { return guide_.braking(); }
  bool aims_at(const Signal& point) const { return guide_.aims_at(point); }
  void aim_at(const Signal& point) { guide_.aim_at(point), arrival_ = samples_; }

  /// The path's time starts now, and it is swapped with the last.
  void follow(Reference& path) { guide_.follow(path, time()), arrival_ = samples_, path_error_ = 0; }

  Proposal choose(const Occasion<ArmObserver>& now, Signal& wanted) {
    const ArmObserver& seen = now.observer;
    const double late = static_cast<double>(seen.delay()) * dt_, acts = time() + late;
    if (phase_ == Phase::unplaced) place(seen.state(), now.setting.inputs);
    if (phase_ != Phase::working) explore(now, acts);
    if (phase_ == Phase::working) guide_.advance(effort(now), acts);

    goal_at(time());
    now_ = goal_.q;
    path_error_ = std::max(path_error_, guide_.distance(time(), seen.state().head(n_)));
    const auto error = (seen.state().head(n_) - now_).cwiseAbs();
    if (phase_ != Phase::working || !guide_.joined(time()) || (error - tolerance_).maxCoeff() > 0)
      arrival_ = samples_ + 1;
    if ((error - leeway() * lost_time * speeds_).maxCoeff(&lost_) <= 0) lost_ = -1;

    // The input acts over a whole sample, so it is that of the middle.
    goal_at(acts + dt_ / 2);
    const Signal& w = seen.bandwidth();
    scratch_ = goal_.q - dt_ / 2 * (goal_.v - dt_ / 4 * goal_.a) - now.x.head(n_);
    goal_.q -= scratch_;
    // Both poles lie at w. A joint that has fallen behind, as under a full input, catches up within its
    // speed.
    seen.modes().amplify(w / 2, scratch_);
    scratch_ = (goal_.v - dt_ / 2 * goal_.a + scratch_).cwiseMin(speeds_).cwiseMax(-speeds_) - now.x.tail(n_);
    seen.modes().amplify(2 * w, scratch_);
    seen.learner().inputs_for(goal_.q, goal_.v, scratch_ += goal_.a, wanted);
    wanted -= seen.missed();
    give_way(now, wanted);
    if (phase_ == Phase::waking) shake(now, wanted);
    return {Proposal::unguarded, phase_ == Phase::working ? Source::policy : Source::designer};
  }

  void sent(const Signal&, Source, Status) { ++samples_; }
  static bool learns(const ArmObserver&) { return true; }

  Status observe(const Sequel<ArmObserver>& sequel) {
    if (sequel.mark == Mark::reset) interrupt();
    samples_ += sequel.observer.lost_samples();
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
    archive.sized(designer_, moves_, guide_, station_, now_, low_, high_, shake_, falling_, phase_,
                  placed_at_, explored_, path_error_, samples_, arrival_, lost_);
    archive.require(lost_ < n_);
  }

 private:
  enum class Phase { unplaced, waking, exploring, working };

  static constexpr double waking_time = 0.6, settling = 0.1;  // s
  static constexpr double lost_time = 0.05;                   // s at full speed, that a joint may be off
  static constexpr double first_leeway = 3;                   // until the first moves have shown the friction
  static constexpr double room_share = 0.8,
                          open_room = std::numbers::pi / 2;  // the latter for a joint with no stops
  static constexpr double first_pace = 0.4;                  // of the speed limits
  // The shake, in shares of an input's reach, grows by a factor of e in this time until its joint is so fast.
  static constexpr double first_shake = 0.002, most_shake = 0.15, shake_growth = 0.06, shaken_speed = 0.07;
  static constexpr double shake_frequency = 40;  // rad/s, of the first joint

  double leeway() const {
    return time() - placed_at_ < waking_time + 1.5 * Moves::duration ? first_leeway : 1;
  }
  double time() const { return static_cast<double>(samples_) * dt_; }
  Effort effort(const Occasion<ArmObserver>& now) {
    return {now.observer.learner(), now.setting.inputs, goal_};
  }

  static Signal of_joints(const Robot& robot, double Joint::* value) {
    return Signal::NullaryExpr(robot.size(), [&](Index j) { return robot.joints[j].*value; });
  }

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
    phase_ = Phase::waking, placed_at_ = time();
  }

  void explore(const Occasion<ArmObserver>& now, double acts) {
    const TorqueLearner& learner = now.observer.learner();
    // The model should hold beyond the part of the room that is explored.
    goal_.q = lower_.cwiseMax(low_ - (high_ - low_) / 2),
    goal_.v = upper_.cwiseMin(high_ + (high_ - low_) / 2);
    designer_.survey(learner, {goal_.q, goal_.v, speeds_});
    const double ready = std::max(placed_at_ + waking_time, moves_.latest.start + moves_.latest.duration / 2);
    scratch_ = (explored_ > 0 ? ArmGuide::speed_share : first_pace) * speeds_;
    if (acts >= ready - Moves::interval - dt_)
      designer_.weigh(learner, now.setting.inputs, moves_, station_, {low_, high_, scratch_});
    if (acts < ready) return;
    const double back =
        guide_.time_for(effort(now), designer_.best(), guide_.point()) + Moves::duration + settling;
    if ((guide_.aimed() && explored_ + Moves::duration > exploration_) || acts + back > guide_.due()) {
      if (moves_.latest.over(acts)) guide_.start_from(station_, acts), phase_ = Phase::working;
      return;
    }
    std::swap(moves_.earlier, moves_.latest);
    moves_.latest.first.rest_at(scratch_ = station_ - designer_.best());
    moves_.latest.start = acts, moves_.latest.duration = Moves::duration;
    designer_.begin(station_ = designer_.best());
    explored_ += Moves::interval;
    phase_ = Phase::exploring;
  }

  void goal_at(double time) {
    if (phase_ == Phase::working) return guide_.at(time, goal_);
    goal_.rest_at(station_);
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
  JointGoal goal_;
  Signal tolerance_, lower_, upper_, speeds_;
  ArmGuide guide_;
  Signal station_;  // where the present move of exploration ends
  Signal now_, low_, high_, shake_, falling_, scratch_;
  Phase phase_ = Phase::unplaced;
  double placed_at_ = 0, explored_ = 0;  // s
  double path_error_ = 0;
  std::int64_t samples_ = 0, arrival_ = 0;
  Index lost_ = -1;
};

}  // namespace probedyn::detail
