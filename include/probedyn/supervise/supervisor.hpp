#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "probedyn/learn/mark.hpp"
#include "probedyn/supervise/detail/answer_watch.hpp"
#include "probedyn/supervise/detail/limit_watch.hpp"
#include "probedyn/supervise/fault.hpp"

namespace probedyn {

struct SupervisorOptions {
  bool enabled = true;  ///< without it nothing is stopped, and every sample is learned from
  double patience = 1;  ///< a factor on the waits for an answer and for a stalled plant, from 0.1 to 1000
};

/// What a loop is doing with its plant.
struct Intent {
  const Eigen::VectorXd* target = nullptr;  ///< for each reading, or NaN; none while it explores
  bool there = false;                       ///< whether the readings are within their tolerance of it
  bool probing = false;                     ///< whether the inputs are an experiment and nothing else
};

/// Decides whether a loop may go on. It judges each sample by the model as it was before that sample, and by
/// what each reading has done so far. While it is in doubt nothing is learned, so a fault is not explained
/// away. A fault latches until restart(). Nothing allocates after construction.
class Supervisor {
 public:
  /// `angles` and `limits` are of the readings. `dt` is in seconds, or 0 if it is not known.
  template <Real Scalar, int Size>
  Supervisor(Index readings, const std::vector<Index>& angles, const Box& limits,
             const InputSet<Scalar, Size>& inputs, double dt, const SupervisorOptions& options)
      : options_(options), readings_(readings), limits_(readings), inputs_(inputs), answer_(readings, dt, options.patience),
        blocked_(Eigen::VectorXd::Zero(inputs.safe().size())) {
    for (Index s = 0; s < readings; ++s) {
      readings_[s].angle = std::ranges::count(angles, s) > 0;
      limits_[s].lower = limits.low(s), limits_[s].upper = limits.high(s);
    }
  }

  Outcome check() const {
    if (options_.patience >= 0.1 && options_.patience <= 1000) return {};
    return {Status::invalid_option, "the supervisor's patience must be from 0.1 to 1000"};
  }

  const Fault& fault() const { return fault_; }
  const Fault& doubt() const { return doubt_; }  ///< what it suspects of the last sample, if anything

  bool outside() const { return outside_; }    ///< whether the last believed reading was past a limit
  bool kept_limits() const { return !breach_; }  ///< whether none has left them, once inside
  const Fault& breach() const { return breach_; }  ///< the first reading that did, at its farthest
  void note_broken_limits() { breach_.status = Status::runaway; }

  /// Whether nothing suggests that the plant is elsewhere than its readings say.
  bool believes_readings() const { return !fault_ && doubt_.status != Status::sensor_stuck; }

  /// Whether the fault speaks against a controller. A sensor or an actuator that fails under one that has held
  /// its target does not.
  bool refutes_model() const { return fault_ && (!achieved_ || fault_.status == Status::plant_changed || fault_.status == Status::runaway); }

  /// There is a new target, which has yet to be held.
  void retarget() { achieved_ = false, there_for_ = 0; }

  /// The share of the inputs' reach that exploration may use.
  double power() const { return answer_.power; }

  /// Whether a plant that had ignored large inputs came alive in the last sample.
  bool woke() const { return woke_; }
  bool moved() const { return answer_.moved; }

  /// Turns an excitation away from the stop that the plant is at, if it is at one.
  template <Dense V>
  void back_off(V& excitation) const {
    if (stop_ < 0) return;
    const double into = std::max(blocked_.dot(excitation.template cast<double>()), 0.0);
    excitation -= (2 * into * blocked_).cast<typename V::Scalar>();
  }

  /// One sample: `y` followed `applied`. `innovation` is what the model had not expected of it, and NaN where
  /// it was not believed. `answers` says whether the data have shown what the inputs do.
  template <Dense U, Dense Y>
  void watch(const U& applied, const Y& y, const Y& innovation, Mark mark, bool answers, const Intent& intent) {
    ++samples_;
    doubt_.status = Status::ok;
    woke_ = outside_ = false;
    inputs_.take(applied);
    if (mark == Mark::reset) relocate();
    for (Index s = 0; s < y.size(); ++s) {
      if (std::isnan(innovation(s))) {
        readings_[s].take_wild(y(s));
        continue;
      }
      placed_ && mark != Mark::dropped ? readings_[s].take(y(s), innovation(s)) : readings_[s].place(y(s));
      limits_[s].take(readings_[s]);
      outside_ = outside_ || limits_[s].outside > 0;
      if (limits_[s].entered && limits_[s].outside > 0 && (!breach_ || (breach_.reading == s && limits_[s].excess(y(s)) > limits_[s].excess(breach_.value))))
        breach_ = finding(Status::runaway, s, limits_[s].outside, limits_[s].nearest(y(s)));
    }
    placed_ = placed_ || !innovation.hasNaN();
    there_for_ = intent.there ? there_for_ + 1 : 0;
    achieved_ = achieved_ || there_for_ >= least_wait;
    if (!options_.enabled) return;

    answer_.recover();
    if (!answers) await_answer(intent);
    for (Index s = 0; s < y.size(); ++s) {
      check_limit(s);
      if (!answers) continue;
      check_stillness(s, intent);
      check_stall(s, mark, intent);
      check_surprise(s, intent);
    }
    struggle_ = std::max(struggle_ - struggle_leak, 0.0);
  }

  /// The plant is somewhere else. What is known of its habits stays.
  void relocate() {
    placed_ = false;
    stop_ = -1;
    struggle_ = 0;
    inputs_.restart();
    for (detail::LimitWatch& limit : limits_) limit.restart();
  }

  /// The same, and any fault is cleared.
  void restart() {
    relocate();
    if (fault_.status == Status::no_response) answer_.restart();
    fault_ = doubt_ = {};
  }

  /// The readings so far included a wild one, so what was made of them is dropped.
  void forget() {
    for (detail::ReadingWatch& reading : readings_) {
      const bool angle = reading.angle;
      reading = {};
      reading.angle = angle;
    }
    answer_.restart();
    relocate();
    breach_ = {};
  }

  void serialise(Archive auto& archive) {
    archive.section("supervisor", 1, [&](int) {
      archive.sized(readings_, limits_, inputs_, answer_, fault_, doubt_, blocked_, stop_, struggle_, samples_,
                    there_for_, placed_, outside_, breach_, achieved_);
      archive.require(stop_ < std::ssize(readings_));
    });
  }

 private:
  // Times in samples, which are short beside any plant that a loop can control.
  static constexpr Index lasting = 6;      // longer than a glitch or a knock
  static constexpr Index least_wait = 25;
  static constexpr double telling_silence = 8;
  static constexpr double struggle_leak = 0.25;

  Fault finding(Status status, Index s, Index lasted, double bound) const {
    const detail::ReadingWatch& reading = readings_[s];
    return {status, s, inputs_.lead, reading.last, inputs_.value(inputs_.lead), bound, reading.lowest, reading.highest, samples_, lasted};
  }

  /// A doubt, which is a fault if it is `certain`.
  void raise(bool certain, Status status, Index s, Index lasted, double bound = std::numeric_limits<double>::quiet_NaN()) {
    if (fault_) return;
    if (certain || !doubt_) doubt_ = finding(status, s, lasted, bound);
    if (!certain) return;
    // A frozen sensor misleads the loop into faults that show first in other readings.
    for (Index other = 0; other < std::ssize(readings_) && status != Status::no_response; ++other) {
      const detail::ReadingWatch& reading = readings_[other];
      if (other != s && reading.still >= lasting && reading.must_move() && readings_[s].still < lasting)
        doubt_ = finding(Status::sensor_stuck, other, reading.still, bound);
    }
    fault_ = doubt_;
  }

  /// The time in which a healthy plant shows what an input does, from its own motion.
  double response_time(const detail::ReadingWatch& reading) const {
    return std::max({reading.crossing(), static_cast<double>(answer_.waited) / 2, static_cast<double>(least_wait)});
  }

  static double target_of(const Intent& intent, Index s) {
    return intent.target != nullptr ? (*intent.target)(s) : std::numeric_limits<double>::quiet_NaN();
  }

  void await_answer(const Intent& intent) {
    woke_ = answer_.take(readings_, inputs_, intent.probing);
    if (!answer_.exhausted()) return;
    raise(true, Status::no_response, 0, answer_.samples);
    fault_.input = answer_.input, fault_.applied = answer_.farthest;
  }

  void check_limit(Index s) {
    const detail::LimitWatch& limit = limits_[s];
    if (limit.losing < lasting) return;
    // One that is receding must soon slow down. One that is just outside has time to turn.
    const detail::ReadingWatch& reading = readings_[s];
    const bool receding = limit.excess(reading.last + reading.speed) > limit.excess(reading.last) && reading.pinned < lasting;
    const double allowed = receding ? response_time(reading) / 2 : 2 * response_time(reading);
    if (static_cast<double>(limit.losing) > allowed)
      raise(true, Status::runaway, s, limit.outside, limit.nearest(reading.last));
  }

  /// At the edge of its range a still reading may be at a stop, which check_stall() judges.
  void check_stillness(Index s, const Intent&) {
    const detail::ReadingWatch& reading = readings_[s];
    if (reading.still < lasting / 2) return;
    if (reading.at_edge()) {
      const bool inwards = (reading.news() < 0) == (reading.position - reading.lowest < reading.span() / 2);
      if (inwards && reading.must_move() && reading.still >= lasting)
        raise(static_cast<double>(reading.still) > 2 * response_time(reading), Status::sensor_stuck, s, reading.still);
      return;
    }
    const bool owing = reading.leapt || reading.must_move();
    if (owing || reading.silence() > telling_silence / 2) {
      raise((owing && reading.still >= lasting) || reading.silence() > telling_silence, Status::sensor_stuck, s, reading.still);
    }
  }

  void check_stall(Index s, Mark mark, const Intent& intent) {
    const detail::ReadingWatch& reading = readings_[s];
    if (stop_ == s && reading.pinned == 0) stop_ = -1;
    if (reading.pinned < lasting / 2) return;
    const bool resisted = std::abs(reading.owed) > reading.span() / 10;
    if (stop_ < 0 && reading.at_edge() && inputs_.push > 0 && (mark == Mark::saturated || (resisted && reading.must_move()))) {
      stop_ = s;
      for (Index j = 0; j < blocked_.size(); ++j) blocked_(j) = inputs_.share(j) / inputs_.push;
    }
    const double target = target_of(intent, s), wait = options_.patience * response_time(reading);
    if (stop_ == s) raise(intent.target == nullptr && resisted && static_cast<double>(reading.pinned) > 4 * wait, Status::stalled, s, reading.pinned);
    if (std::isnan(target) || intent.there) return;

    // A plant that was slow on its way here is given as long again.
    const Index stalled = std::min(reading.pinned, inputs_.pressed);
    if (static_cast<double>(stalled) < wait || 2 * stalled < inputs_.pressed) return;
    for (Index other = 0; other < std::ssize(readings_) && !resisted; ++other) {
      if (!std::isnan(target_of(intent, other)) && readings_[other].pinned < stalled) return;
    }
    const bool large = inputs_.push >= detail::InputWatch::large;
    if (large && (resisted || achieved_)) return raise(true, Status::stalled, s, stalled, target);
    if (inputs_.at_end && !achieved_ && static_cast<double>(stalled) > 2 * wait) raise(true, Status::unreachable, s, stalled, target);
  }

  void check_surprise(Index s, const Intent& intent) {
    detail::ReadingWatch& reading = readings_[s];
    const double target = target_of(intent, s);
    if (achieved_ && !intent.there && inputs_.push >= detail::InputWatch::large) {
      const double away = reading.angle ? wrapped(reading.last - target) : reading.last - target;
      const bool unexplained = std::abs(reading.error) > std::max(std::abs(reading.acceleration), reading.slack);
      if (unexplained && away * reading.speed > 0 && reading.pinned < lasting) struggle_ += (1 + struggle_leak) / static_cast<double>(readings_.size());
      if (struggle_ > response_time(reading)) raise(true, Status::plant_changed, s, static_cast<Index>(struggle_), target);
    }
    if (reading.surprised < lasting / 2) return;

    // The guard rests on the model, so without that a limit is lost as soon as the plant would coast to it.
    const double coasted = reading.last + reading.speed * reading.crossing() / 2;
    const bool escaping = limits_[s].entered && limits_[s].excess(coasted) > 0 && reading.news() * reading.speed > 0 &&
                          reading.acceleration * reading.speed > 0;
    if (escaping || intent.target != nullptr)
      raise(escaping && reading.surprised > lasting, Status::plant_changed, s, reading.surprised, limits_[s].nearest(coasted));
    // While exploring, a surprise is what is sought. Otherwise one that has done no harm is a load.
    if (!escaping && (intent.target == nullptr || static_cast<double>(reading.surprised) > response_time(reading))) reading.accept_news();
  }

  SupervisorOptions options_;
  std::vector<detail::ReadingWatch> readings_;
  std::vector<detail::LimitWatch> limits_;
  detail::InputWatch inputs_;
  detail::AnswerWatch answer_;
  Fault fault_, doubt_, breach_;
  Eigen::VectorXd blocked_;  // the direction of the inputs that ran into a stop
  Index stop_ = -1;          // the reading that is at it
  double struggle_ = 0;      // samples in which large inputs have failed to do what the model says
  std::int64_t samples_ = 0, there_for_ = 0;
  bool placed_ = false, outside_ = false, achieved_ = false, woke_ = false;
};

}  // namespace probedyn
