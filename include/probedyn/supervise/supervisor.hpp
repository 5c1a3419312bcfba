#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "probedyn/estimate/observer.hpp"
#include "probedyn/numerics/matrix_checks.hpp"
#include "probedyn/supervise/detail/limit_watch.hpp"
#include "probedyn/supervise/detail/model_watch.hpp"
#include "probedyn/supervise/detail/stall_watch.hpp"
#include "probedyn/supervise/detail/stillness_watch.hpp"
#include "probedyn/supervise/detail/tracking_watch.hpp"
#include "probedyn/supervise/supervisor_options.hpp"

namespace probedyn {

/// Decides whether a loop may go on. It judges each sample by the model as it was before that sample, and by
/// what each reading has done so far. While it is in doubt nothing is learned, so a fault is not explained
/// away. A fault latches until restart(). Nothing allocates after construction.
class Supervisor {
 public:
  /// `angles` and `limits` are of the readings. `dt` is in seconds, or 0 if it is not known.
  template <Real Scalar, int Size>
  Supervisor(Index readings, const std::vector<Index>& angles, const Box& limits,
             const InputSet<Scalar, Size>& inputs, double dt, const SupervisorOptions& options)
      : enabled_(options.enabled),
        seen_{std::vector<detail::ReadingWatch>(readings),
              detail::InputWatch(inputs),
              {readings, dt, options.patience},
              options.patience},
        limits_(readings),
        stall_(inputs.safe().size()),
        model_(readings, dt) {
    for (Index s = 0; s < readings; ++s) {
      seen_.readings[s].angle = std::ranges::count(angles, s) > 0;
      limits_[s].lower = limits.low(s), limits_[s].upper = limits.high(s);
    }
  }

  Outcome check() const {
    if (seen_.patience >= 0.1 && seen_.patience <= 1000) return {};
    return {Status::invalid_option, "the supervisor's patience must be from 0.1 to 1000"};
  }

  const Fault& fault() const { return seen_.fault; }
  const Fault& doubt() const { return seen_.doubt; }  ///< what it suspects of the last sample, if anything

  bool outside() const { return outside_; }        ///< whether the last believed reading was past a limit
  bool kept_limits() const { return !breach_; }    ///< whether none has left them, once inside
  const Fault& breach() const { return breach_; }  ///< the first reading that did, at its farthest
  void note_broken_limits() { breach_.status = Status::runaway; }

  /// Whether nothing suggests that the plant is elsewhere than its readings say.
  bool believes_readings() const { return !seen_.fault && seen_.doubt.status != Status::sensor_stuck; }

  /// Whether the fault speaks against a controller. A sensor or an actuator that fails under one that has
  /// held its target does not.
  bool refutes_model() const {
    return seen_.fault && (!seen_.achieved || seen_.fault.status == Status::plant_changed ||
                           seen_.fault.status == Status::runaway);
  }

  /// There is a new target, which has yet to be held.
  void retarget() { seen_.achieved = false, seen_.there_for = 0; }

  /// The share of the inputs' reach that exploration may use.
  double power() const { return seen_.answer.power; }

  /// Whether a plant that had ignored large inputs came alive in the last sample.
  bool woke() const { return woke_; }

  /// Whether the last sample may be learned from.
  bool trusts() const { return !seen_.doubt && !stillness_.testing(); }

  /// Lays the test of a reading that stands still over u, if one is under way.
  template <Dense V>
  void challenge(V& u) const {
    stillness_.overlay(seen_.inputs, u);
  }

  /// Turns u away from the stop that the plant is at, if it is at one.
  template <Dense V>
  void back_off(V& u) const {
    stall_.back_off(seen_.inputs, u);
  }

  /// One sample: `y` followed `applied`, and the observer has tracked it.
  template <Observer O>
  void watch(const O& observer, const typename O::Input& applied, const typename O::Reading& y, Mark mark,
             const Intent& intent) {
    const typename O::Reading& innovation = observer.innovation();
    ++seen_.samples;
    seen_.doubt.status = Status::ok;
    woke_ = outside_ = false;
    seen_.inputs.take(applied, stillness_.testing());
    if (mark == Mark::reset) relocate();
    for (Index s = 0; s < y.size(); ++s) {
      if (std::isnan(innovation(s))) {
        seen_.readings[s].take_wild(y(s));
        continue;
      }
      if (placed_ && mark != Mark::dropped) {
        seen_.readings[s].take(y(s), innovation(s), observer.speed_gain(s));
      } else {
        seen_.readings[s].place(y(s));
      }
      follow_limit(s);
    }
    placed_ = placed_ || !innovation.hasNaN();
    seen_.count(intent);
    check_blindness(y, intent);
    if (!enabled_) return;

    // A loop makes for its target only on a model that has found an answer.
    const bool answers = intent.target != nullptr || observer.answers(seen_.answer.moved);
    seen_.answer.recover();
    if (!answers) await_answer(intent);
    if (stillness_.testing()) stillness_.follow(seen_, mark, intent);
    for (Index s = 0; s < y.size(); ++s) {
      check_limit(s, intent);
      if (!answers && !seen_.readings[s].leapt) continue;
      stall_.check(seen_, s, mark, intent, stillness_.testing());
      if (stillness_.check(seen_, s, mark, intent, stall_.stop)) stall_.stop = -1;
      model_.check(seen_, s, intent);
    }
    if constexpr (detail::SpeedObserver<O>) note_speed(tracking_.check(seen_, observer, intent));
    model_.end_sample(seen_, intent, answers);
  }

  /// The plant is somewhere else. What is known of its habits stays.
  void relocate() {
    placed_ = false;
    stall_.stop = -1;
    stillness_.restart();
    model_.restart();
    tracking_.restart();
    seen_.inputs.restart();
    for (detail::LimitWatch& limit : limits_) limit.restart();
  }

  /// The same, and any fault is cleared.
  void restart() {
    relocate();
    if (seen_.fault.status == Status::no_response) seen_.answer.restart();
    seen_.fault = seen_.doubt = {};
  }

  /// The readings so far included a wild one, so what was made of them is dropped.
  void forget() {
    for (detail::ReadingWatch& reading : seen_.readings) {
      const bool angle = reading.angle;
      reading = {};
      reading.angle = angle;
    }
    seen_.answer.restart();
    relocate();
    breach_ = {};
  }

  void serialise(Archive auto& archive) {
    archive.section("supervisor", 1, [&](int) {
      archive.sized(seen_, limits_, stillness_, stall_, model_, tracking_, breach_, blind_for_, placed_,
                    outside_);
      archive.require(std::max(stall_.stop, stillness_.tested()) < std::ssize(seen_.readings));
    });
  }

 private:
  static constexpr Index lasting = detail::Symptoms::lasting;

  /// Once the observer has given up, the safe input goes out. Under that a plant that tracks may fall.
  template <Dense Y>
  void check_blindness(const Y& y, const Intent& intent) {
    Index s = 0;
    while (s < y.size() && std::abs(static_cast<double>(y(s))) <= max_magnitude) ++s;
    blind_for_ = s < y.size() ? blind_for_ + 1 : 0;
    if (blind_for_ <= longest_coast) return;
    seen_.doubt = seen_.finding(Status::sensor_stuck, s, blind_for_, intent.target_of(s));
    seen_.doubt.value = std::numeric_limits<double>::quiet_NaN();
    if (enabled_ && intent.speeds != nullptr) seen_.fault = seen_.doubt;
  }

  void note_speed(const Fault& fast) {
    if (fast && (!breach_ || (breach_.speed > 0 && fast.speed / fast.bound > breach_.speed / breach_.bound)))
      breach_ = fast;
  }

  void await_answer(const Intent& intent) {
    woke_ = seen_.answer.take(seen_.readings, seen_.inputs, intent.probing);
    if (!seen_.answer.exhausted()) return;
    seen_.raise(true, Status::no_response, 0, seen_.answer.samples);
    seen_.fault.input = seen_.answer.input, seen_.fault.applied = seen_.answer.farthest;
  }

  void follow_limit(Index s) {
    detail::LimitWatch& limit = limits_[s];
    const double y = seen_.readings[s].last;
    limit.take(seen_.readings[s]);
    outside_ = outside_ || limit.outside > 0;
    const bool farthest = !breach_ || (breach_.reading == s && breach_.speed == 0 &&
                                       limit.excess(y) > limit.excess(breach_.value));
    if (limit.entered && limit.outside > 0 && farthest)
      breach_ = seen_.finding(Status::runaway, s, limit.outside, limit.nearest(y));
  }

  void check_limit(Index s, const Intent& intent) {
    const detail::LimitWatch& limit = limits_[s];
    if (limit.outside < lasting) return;
    // One that is receding must soon slow down. It is lost once the inputs have long done all they can, or
    // the controller that held it is withdrawn. One that is just outside has time to turn.
    const detail::ReadingWatch& reading = seen_.readings[s];
    const bool receding =
        limit.excess(reading.last + reading.speed) > limit.excess(reading.last) && reading.pinned < lasting;
    const double time = seen_.response_time(s);
    const bool knows_delay = intent.target != nullptr || seen_.achieved;
    const bool abandoned = seen_.achieved && intent.local && intent.target == nullptr;
    const bool overpowered =
        limit.entered && receding && (abandoned || (knows_delay && seen_.pressed_long(time, intent)));
    if (overpowered || static_cast<double>(limit.losing) > (receding ? time / 2 : 2 * time) ||
        (limit.entered && static_cast<double>(limit.outside) > 4 * seen_.patience * time))
      seen_.raise(true, Status::runaway, s, limit.outside, limit.nearest(reading.last));
  }

  bool enabled_;
  detail::Symptoms seen_;
  std::vector<detail::LimitWatch> limits_;
  detail::StillnessWatch stillness_;
  detail::StallWatch stall_;
  detail::ModelWatch model_;
  detail::TrackingWatch tracking_;
  Fault breach_;
  Index blind_for_ = 0;  // samples since the last whole reading
  bool placed_ = false, outside_ = false, woke_ = false;
};

}  // namespace probedyn
