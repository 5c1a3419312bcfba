#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <utility>

#include "probedyn/core/wording.hpp"
#include "probedyn/design/random_levels.hpp"
#include "probedyn/learn/samples.hpp"
#include "probedyn/loops/detail/escort.hpp"
#include "probedyn/loops/detail/regulator_method.hpp"
#include "probedyn/loops/detail/territory.hpp"
#include "probedyn/loops/loop.hpp"

namespace probedyn::detail {

/// One step of a plant, in readings whose angles count whole turns.
struct Transition {
  const Eigen::VectorXd &before, &sent, &applied, &after;
  Mark mark;
  bool believed;  ///< whether `after` is a reading, and not a prediction
  bool sound;     ///< whether the step may be learned from
  bool trusted;   ///< whether the supervisor has no doubt about it
};

/// The part of a policy that runs checked controllers: it keeps the samples, counts the epochs, adopts each
/// plan, and puts its controller on probation. Only the constructor, and the calls that say so, allocate.
template <RegulatorMethod Method>
class Regulation {
 public:
  using Signal = Eigen::VectorXd;
  using Snapshot = typename Method::Snapshot;
  using Plan = typename Method::Plan;
  using SnapshotMaker = std::shared_ptr<const std::function<Snapshot()>>;

  Method method;
  Territory territory;
  RandomLevels levels;

  Regulation(typename Method::Data initial_data, const typename Method::Options& options)
      : method(std::move(initial_data), options),
        territory(method.territory()),
        levels(inputs(), options.seed),
        maker_(std::make_shared<const std::function<Snapshot()>>(method.snapshot_maker())),
        pilot_(method.idle_pilot()),
        reserve_(pilot_),
        random_(options.seed, dither_stream),
        aim_(Signal::Zero(states())),
        goal_(aim_),
        one_sided_(aim_),
        dither_(Signal::Zero(inputs())),
        shared_dither_(dither_),
        asked_(dither_) {
    method.open(progress_);
  }

  const Outcome& check() const { return method.check(); }
  Index states() const { return method.states(); }
  Index inputs() const { return method.inputs(); }
  const typename Method::Data& data() const { return method.data(); }

  /// These are BasicRegulator's, which explains them.
  Index epoch() const { return progress_.epoch; }
  bool finished() const { return method.finished(progress_); }
  bool plan_due() const { return !finished() && progress_.planned_epoch < epoch(); }
  const typename Method::Claim& policy() const { return method.claim_of(pilot_); }
  Index policy_epoch() const { return pilot_.active ? pilot_.epoch : -1; }
  const Dither& dither() const { return pilot_.dither; }
  bool on_probation() const { return pilot_.active && pilot_.probation && !pilot_.probation->passed(); }
  Index setbacks() const { return progress_.setbacks; }
  std::int64_t clipped_inputs() const { return clipped_; }
  Box covered() const {
    return {{territory.low.begin(), territory.low.end()}, {territory.high.begin(), territory.high.end()}};
  }

  /// The longest that the controller's model knows of.
  Index delay() const { return pilot_.active ? std::ranges::max(pilot_.feedback.law().delays) : 0; }

  bool steering() const { return pilot_.active && !escort_.waiting(); }

  /// What a steering controller is to hold, whether the last reading was within its tolerance of that, and
  /// whether the readings have been for a while.
  const Signal& goal() const { return goal_; }
  bool there() const { return there_for_ > 0; }
  bool holding() const {
    return pilot_.probation && steering() &&
           there_for_ >= std::max(least_hold, pilot_.probation->window() / 2);
  }

  /// Returns whether the new one has yet to be held. One within the tolerance of the last, as on a ramp, is
  /// still the same target.
  bool move_set_point(const Signal& point)
    requires TrackingMethod<Method>
  {
    territory.set_point = point;
    bool jumped = !steering();
    for (Index i = 0; i < states(); ++i)
      jumped = jumped || std::isnan(point(i)) != std::isnan(goal_(i)) ||
               std::abs(point(i) - goal_(i)) > tolerance(i);
    if (jumped) there_for_ = 0;
    return jumped;
  }

  /// The likeliest reason why the readings are not held, given the last, and what to try. It allocates.
  std::string shortfall(const Signal& y) const {
    if (!steering()) return "the run ended before a controller had the plant. Run for longer";
    for (Index i = 0; i < states(); ++i) {
      if (!(std::abs(y(i) - goal_(i)) > tolerance(i))) continue;
      return ChannelNames().of(i, states()) + " is at " + brief(y(i), 4) + ", and not within " +
             brief(tolerance(i)) + " of " + brief(goal_(i), 4) +
             (states() - goal_.array().isNaN().count() <= inputs()
                  ? ". It is still on its way, or friction or a load keeps it off: run for longer, or widen "
                    "the tolerance"
                  : ". The inputs cannot hold so many readings apart: leave some free");
    }
    return "the readings do not stay within their tolerance of the set point. Run for longer; if they swing, "
           "friction or backlash may be the cause, and the tolerance needs widening";
  }

  /// Once a sample: whether a controller has the plant, or else a nominal one or probing.
  bool takes(const Signal& y, bool beside_nominal) {
    progress_.beside_nominal = beside_nominal;
    if (escort_.waiting() && (!beside_nominal || escort_.is_calm(pilot_.probation->distance(y, aim()))))
      take_over();
    return steering();
  }

  void steer(const Signal& y, const InputSet<double>& allowed, Signal& wanted) {
    static_cast<void>(pilot_.feedback.set_point(aim()));
    static_cast<void>(pilot_.feedback.step(y));
    pilot_.dither.advance(random_, dither_);
    shared_dither_ = territory.dither_share(aim_, y) * dither_;
    wanted = asked_ = pilot_.feedback.input() + shared_dither_;
    if (!pilot_.probation || doubted_) return;
    pilot_.probation->see(y, aim_, pilot_.feedback.input(), shared_dither_, allowed);
    if (pilot_.probation->passed()) progress_.wary = false;
  }

  /// Adds dither to a nominal controller's input.
  void excite(const Signal& y, const InputSet<double>& allowed, Signal& wanted)
    requires TrackingMethod<Method>
  {
    const double share = escort_.waiting() ? 0 : territory.dither_share(territory.home(), y);
    wanted += escort_.dither(share) * method.options().dither *
              allowed.reach().cwiseProduct(levels.next(data().size()));
    progress_.foreign_input = progress_.foreign_input || !method.options().nominal_from_readings;
  }

  void sent(const Signal& u, Source source) {
    if (!steering()) return;
    static_cast<void>(pilot_.feedback.report_applied(u));
    clipped_ += source == Source::policy && !doubted_ && u != asked_ ? 1 : 0;
  }

  Status observe(const Transition& step, const InputSet<double>& allowed) {
    const bool sound = step.sound && step.trusted && territory.distance(step.before) <= 1;
    if (step.believed) territory.visit(step.after);
    if (sound) territory.cover(step.after);
    if (!sound) end_segment();
    if (const Status added = sound ? method.add(step.before, step.applied, step.after) : Status::ok;
        added != Status::ok)
      return added;
    if (((step.applied - step.sent).cwiseAbs() - rounding * allowed.reach()).maxCoeff() > 0)
      progress_.foreign_input = true;
    if (steering()) static_cast<void>(pilot_.feedback.report_applied(step.applied));
    if (step.mark == Mark::reset) jump();
    doubted_ = !step.trusted;
    if constexpr (TrackingMethod<Method>) {
      const bool strayed = steering() && on_probation() && step.mark != Mark::reset &&
                           territory.distance(step.before) <= trial_distance &&
                           territory.distance(step.after) > trial_distance;
      if (strayed || (pilot_.active && pilot_.probation->failed())) reject();
      if (step.believed) there_for_ = steering() && within_tolerance(step.after) ? there_for_ + 1 : 0;
    }
    count();
    return Status::ok;
  }

  /// What follows cannot be learned together with what came before.
  void end_segment() {
    if constexpr (TrackingMethod<Method>) method.end_segment();
  }

  /// The plant is somewhere else.
  void jump() {
    end_segment();
    there_for_ = 0;
    pilot_.feedback.reset();
    if (pilot_.probation) pilot_.probation->excuse_jump();
  }

  void count() {
    if (!check() || finished()) return;
    ++progress_.sample;
    ++progress_.total;
    if (!method.epoch_over(progress_, pilot_.active)) return;
    progress_.sample = 0;
    ++progress_.epoch;
  }

  void reject()
    requires TrackingMethod<Method>
  {
    if (!pilot_.active) return;
    method.withdraw(pilot_, reserve_);
    std::swap(pilot_, reserve_);
    reserve_.active = false;
    take_over();
    ++progress_.setbacks;
    progress_.wary = true;
  }

  /// The controller has lost the plant. One on probation has failed; one that had passed is tried again.
  void lose()
    requires TrackingMethod<Method>
  {
    if (on_probation()) return reject();
    if (pilot_.active) pilot_.probation->restart();
  }

  /// Drops the samples and the controllers, and any plan that is being made from them.
  void start_afresh()
    requires TrackingMethod<Method>
  {
    method.forget();
    territory.uncover();
    pilot_.active = reserve_.active = false;
    pilot_.withdrawn = true;
    escort_ = {};
    progress_.sample = 0;
    progress_.planned_epoch = ++progress_.epoch;
  }

  const SnapshotMaker& snapshot_maker() const { return maker_; }
  bool snapshot(Snapshot& into, Index most) const {
    const bool complete = method.snapshot(progress_, territory, pilot_, into, most);
    if constexpr (TrackingMethod<Method>) into.running.holds = holding();
    return complete;
  }

  /// A plan that is not const is left with the controller that it replaces.
  template <std::convertible_to<Plan> Given>
  Status adopt(Given& plan) {
    if (plan.epoch() < std::max<Index>(progress_.planned_epoch, 0) || plan.epoch() > epoch())
      return Status::invalid_option;
    const FeedbackLaw& law = plan.pilot().feedback.law();
    if (plan.pilot().active && (law.inputs() != inputs() || law.outputs() != states()))
      return Status::wrong_size;
    progress_.planned_epoch = plan.epoch();
    if (const Status status = method.accept(plan, progress_, pilot_); status != Status::ok) return status;
    if (!plan.pilot().active) return Status::ok;
    escort_.set_waiting(progress_.beside_nominal && !steering() && plan.pilot().unstable);
    if constexpr (TrackingMethod<Method>) {
      if (pilot_.active && !on_probation()) method.retire(pilot_), std::swap(pilot_, reserve_);
    }
    take_part(pilot_, plan.pilot());
    if (!escort_.waiting()) take_over();
    return Status::ok;
  }

  /// Its members lie in two places of a regulator's section.
  void serialise_method(Archive auto& archive, int version) {
    method.serialise(archive, version, random_, progress_, pilot_, reserve_);
    archive.require(progress_.epoch >= 0 && progress_.sample >= 0);
  }

  void serialise_progress(Archive auto& archive, int version) {
    archive.sized(dither_, progress_.total, progress_.setbacks, progress_.wary, progress_.beside_nominal,
                  progress_.foreign_input, clipped_, escort_);
    archive.require(!escort_.waiting() || (pilot_.active && pilot_.probation));
    if (version >= 3) escort_.serialise_ceiling(archive);
    if (version >= 3) archive.sized(goal_, one_sided_, there_for_, doubted_);
  }

  /// After a load from release 0.2.0, which did not store it.
  void predict_scatter(const InputSet<double>& allowed) {
    for (auto* pilot : {&pilot_, &reserve_}) {
      if (pilot->active && pilot->probation) pilot->predict_scatter(allowed);
    }
  }

 private:
  /// Keeps the dither independent of a simulator's noise that was given the same seed.
  static constexpr std::uint64_t dither_stream = 0x646974686572;
  static constexpr double set_point_lead = 0.5;  // of the range of the data
  static constexpr double trial_distance = 0.8;  // in radii, that a new controller must keep
  static constexpr double rounding = 1e-6;       // of the inputs' reach
  static constexpr double tolerated_share = 0.02, tolerated_deviations = 5, tolerated_stays = 2;
  static constexpr Index least_hold = 20;  // samples

  /// The set point, or the nearest to it that the data allow.
  const Signal& aim() {
    for (Index i = 0; i < states(); ++i) {
      const double nearest = territory.approachable(i, set_point_lead);
      aim_(i) = std::isnan(nearest) ? pilot_.feedback.law().point.x(i) : nearest;
    }
    return aim_;
  }

  double tolerance(Index i) const
    requires TrackingMethod<Method>
  {
    if (!method.options().tolerance.empty()) return method.options().tolerance[i];
    // Noise excuses only an error that changes its sign about as soon as the model's would.
    const bool scatters = std::abs(one_sided_(i)) <= tolerated_stays * pilot_.scatter.stay(i);
    return std::max(least_tolerance(i), scatters ? tolerated_deviations * pilot_.scatter.deviation(i) : 0);
  }

  double least_tolerance(Index i) const { return tolerated_share * (territory.high(i) - territory.low(i)); }

  /// Sets goal_ too.
  bool within_tolerance(const Signal& y) {
    goal_ = territory.set_point.array().isNaN().all() ? pilot_.feedback.law().point.x : territory.set_point;
    bool within = true;
    for (Index i = 0; i < states(); ++i) {
      const double error = y(i) - goal_(i);
      one_sided_(i) = std::abs(error) > least_tolerance(i) ? Scatter::lengthened(one_sided_(i), error) : 0;
      within = within && !(std::abs(error) > tolerance(i));
    }
    return within;
  }

  void take_over() {
    escort_.set_waiting(false);
    if constexpr (TrackingMethod<Method>) {
      if (!pilot_.active) return;
      method.catch_up(pilot_);
      pilot_.probation->restart();
    }
  }

  SnapshotMaker maker_;
  Pilot<typename Method::Claim> pilot_;
  Pilot<typename Method::Claim> reserve_;  // the last controller that passed its trial
  RunState progress_;
  Random random_;
  Signal aim_, goal_;
  Signal one_sided_;  // samples for which each reading has been above its goal, or below it if negative
  Signal dither_, shared_dither_, asked_;
  std::int64_t clipped_ = 0;
  Index there_for_ = 0;   // samples
  bool doubted_ = false;  // whether the last sample was, which then does not count against the controller
  Escort escort_;
};

}  // namespace probedyn::detail
