#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "probedyn/learn/mark.hpp"
#include "probedyn/supervise/detail/answer_watch.hpp"
#include "probedyn/supervise/detail/challenge.hpp"
#include "probedyn/supervise/detail/limit_watch.hpp"
#include "probedyn/supervise/fault.hpp"
#include "probedyn/supervise/supervisor_options.hpp"

namespace probedyn {

/// What a loop is doing with its plant.
struct Intent {
  const Eigen::VectorXd* target = nullptr;  ///< for each reading, or NaN; none while it explores
  bool there = false;                       ///< whether the readings are within their tolerance of it
  Index delay = 0;                          ///< samples before an input acts, as far as that is known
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
      : options_(options),
        readings_(readings),
        limits_(readings),
        inputs_(inputs),
        answer_(readings, dt, options.patience),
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

  bool outside() const { return outside_; }        ///< whether the last believed reading was past a limit
  bool kept_limits() const { return !breach_; }    ///< whether none has left them, once inside
  const Fault& breach() const { return breach_; }  ///< the first reading that did, at its farthest
  void note_broken_limits() { breach_.status = Status::runaway; }

  /// Whether nothing suggests that the plant is elsewhere than its readings say.
  bool believes_readings() const { return !fault_ && doubt_.status != Status::sensor_stuck; }

  /// Whether the fault speaks against a controller. A sensor or an actuator that fails under one that has
  /// held its target does not.
  bool refutes_model() const {
    return fault_ &&
           (!achieved_ || fault_.status == Status::plant_changed || fault_.status == Status::runaway);
  }

  /// There is a new target, which has yet to be held.
  void retarget() { achieved_ = false, there_for_ = 0; }

  /// The share of the inputs' reach that exploration may use.
  double power() const { return answer_.power; }

  /// Whether a plant that had ignored large inputs came alive in the last sample.
  bool woke() const { return woke_; }
  bool moved() const { return answer_.moved; }

  /// Whether the last sample may be learned from.
  bool trusts() const { return !doubt_ && challenge_.reading < 0; }

  /// Adds the test of a reading that stands still, if one is under way.
  template <Dense V>
  void challenge(V& u) const {
    for (Index j = 0; j < u.size() && challenge_.reading >= 0; ++j)
      u(j) += static_cast<typename V::Scalar>(challenge_.share(j) * inputs_.reach(j));
  }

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
  void watch(const U& applied, const Y& y, const Y& innovation, Mark mark, bool answers,
             const Intent& intent) {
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
      placed_&& mark != Mark::dropped ? readings_[s].take(y(s), innovation(s)) : readings_[s].place(y(s));
      limits_[s].take(readings_[s]);
      outside_ = outside_ || limits_[s].outside > 0;
      if (limits_[s].entered && limits_[s].outside > 0 &&
          (!breach_ || (breach_.reading == s && limits_[s].excess(y(s)) > limits_[s].excess(breach_.value))))
        breach_ = finding(Status::runaway, s, limits_[s].outside, limits_[s].nearest(y(s)));
    }
    placed_ = placed_ || !innovation.hasNaN();
    there_for_ = intent.there ? there_for_ + 1 : 0;
    achieved_ = achieved_ || there_for_ >= least_wait;
    if (!options_.enabled) return;

    answer_.recover();
    if (!answers) await_answer(intent);
    if (challenge_.reading >= 0) follow_challenge(intent, mark);
    bool surprised = false, contrary = false;
    for (Index s = 0; s < y.size(); ++s) {
      check_limit(s);
      if (!answers) continue;
      check_stillness(s, mark, intent);
      check_stall(s, mark, intent);
      surprised = surprised || readings_[s].surprised > 0;
      contrary = check_surprise(s, intent) || contrary;
    }
    calm_for_ = answers && (!surprised || proven()) ? calm_for_ + 1 : 0;
    struggle_ = there_for_ >= least_wait ? 0 : std::max(struggle_ + (contrary ? 1 : -struggle_leak), 0.0);
  }

  /// The plant is somewhere else. What is known of its habits stays.
  void relocate() {
    placed_ = false;
    stop_ = challenge_.reading = -1;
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
      archive.sized(readings_, limits_, inputs_, answer_, challenge_, calm_for_, fault_, doubt_, blocked_,
                    stop_, struggle_, samples_, there_for_, placed_, outside_, breach_, achieved_,
                    challenged_there_);
      archive.require(std::max(stop_, challenge_.reading) < std::ssize(readings_));
    });
  }

 private:
  // Times in samples, which are short beside any plant that a loop can control.
  static constexpr Index lasting = 6;  // longer than a glitch or a knock
  static constexpr Index least_wait = 25;
  static constexpr double struggle_leak = 0.25;

  Fault finding(Status status, Index s, Index lasted, double bound) const {
    const detail::ReadingWatch& reading = readings_[s];
    return {status,
            s,
            inputs_.lead,
            reading.last,
            inputs_.value(inputs_.lead),
            bound,
            reading.lowest,
            reading.highest,
            samples_,
            lasted};
  }

  /// A doubt, which is a fault if it is `certain`.
  void raise(bool certain, Status status, Index s, Index lasted,
             double bound = std::numeric_limits<double>::quiet_NaN()) {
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
    return std::max(
        {reading.crossing(), static_cast<double>(answer_.waited) / 2, static_cast<double>(least_wait)});
  }

  /// Whether the model has once predicted well for long enough that a surprise says something of the plant.
  bool proven() const { return calm_for_ >= 4 * least_wait || achieved_; }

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
    if (limit.outside < lasting) return;
    // One that is receding must soon slow down. One that is just outside has time to turn.
    const detail::ReadingWatch& reading = readings_[s];
    const bool receding =
        limit.excess(reading.last + reading.speed) > limit.excess(reading.last) && reading.pinned < lasting;
    const double time = response_time(reading);
    if (static_cast<double>(limit.losing) > (receding ? time / 2 : 2 * time) ||
        (limit.entered && static_cast<double>(limit.outside) > 4 * options_.patience * time))
      raise(true, Status::runaway, s, limit.outside, limit.nearest(reading.last));
  }

  void check_stillness(Index s, Mark mark, const Intent& intent) {
    const detail::ReadingWatch& reading = readings_[s];
    if (reading.still < lasting / 2 || mark == Mark::saturated) return;
    // At the edge of its range a reading may be at a stop, and move as soon as it is pushed the other way.
    const bool owing = reading.leapt || (reading.must_move() && !reading.at_edge());
    if (owing) raise(reading.still >= lasting, Status::sensor_stuck, s, reading.still);

    const double wait = std::min(2 * reading.rest + lasting, 4 * options_.patience * response_time(reading));
    const bool matters = intent.target == nullptr || !std::isnan(target_of(intent, s));
    if (challenge_.reading < 0 && matters && reading.practised() &&
        static_cast<double>(reading.still) > wait) {
      challenge_.begin(
          s, std::max({reading.crossing() / 8, 2.0 * static_cast<double>(intent.delay), lasting / 2.0}),
          intent.delay);
      challenged_there_ = intent.there;
    }
  }

  void follow_challenge(const Intent& intent, Mark mark) {
    detail::ReadingWatch& reading = readings_[challenge_.reading];
    // A test that drives the other readings off their target is given up, and tried again later.
    if (reading.still == 0 || mark == Mark::saturated || (challenged_there_ && !intent.there)) {
      challenge_.end(reading.still == 0);
      reading.rest = std::max(reading.rest, static_cast<double>(reading.still));
      return;
    }
    challenge_.go_on(inputs_);
    if (challenge_.overdue())
      raise(challenge_.failed(), Status::sensor_stuck, challenge_.reading, reading.still);
  }

  void check_stall(Index s, Mark mark, const Intent& intent) {
    const detail::ReadingWatch& reading = readings_[s];
    if (stop_ == s && (reading.pinned == 0 || intent.there)) stop_ = -1;
    if (reading.pinned < lasting / 2 || intent.there) return;
    const bool resisted =
        reading.at_edge() &&
        (mark == Mark::saturated ||
         (reading.practised() && std::abs(reading.owed) > reading.span() / 20 && reading.surprised > 0));
    if (stop_ < 0 && resisted && inputs_.push > 0) {
      stop_ = s;
      for (Index j = 0; j < blocked_.size(); ++j) blocked_(j) = inputs_.share(j) / inputs_.push;
    }
    if (stop_ == s) raise(false, Status::stalled, s, reading.pinned);

    // A plant that was slow on its way here is given as long again.
    const double target = target_of(intent, s),
                 wait = options_.patience * response_time(reading) + static_cast<double>(intent.delay);
    const Index stalled = std::min(reading.pinned, inputs_.pressed), approach = inputs_.pressed - stalled;
    if (static_cast<double>(stalled) < wait || stalled < approach || (std::isnan(target) && stop_ != s))
      return;
    for (Index other = 0; other < std::ssize(readings_) && stop_ != s; ++other) {
      if (!std::isnan(target_of(intent, other)) && readings_[other].pinned < stalled) return;
    }
    const bool abrupt = stop_ == s || static_cast<double>(approach) < reading.crossing();
    if (inputs_.push >= detail::InputWatch::large && (abrupt || achieved_))
      return raise(true, Status::stalled, s, stalled, target);
    if (inputs_.at_end && !achieved_ && !std::isnan(target) && static_cast<double>(stalled) > 2 * wait)
      raise(true, Status::unreachable, s, stalled, target);
  }

  /// Returns whether sizeable inputs are failing to do what the model says.
  bool check_surprise(Index s, const Intent& intent) {
    detail::ReadingWatch& reading = readings_[s];
    const bool contrary = proven() && reading.contrary() && reading.still == 0;
    const bool struggling =
        contrary && (inputs_.push >= detail::InputWatch::large / 3 || inputs_.at_end) && !intent.there;
    if (struggling &&
        struggle_ > 2 * options_.patience * response_time(reading) + static_cast<double>(intent.delay))
      raise(true, Status::plant_changed, s, static_cast<Index>(struggle_), target_of(intent, s));
    if (reading.surprised < lasting / 2) return struggling;

    // The guard rests on the model, so without that a limit is lost as soon as the plant would coast to it.
    const double coasted = reading.last + reading.speed * response_time(reading);
    const bool escaping = contrary && limits_[s].entered && limits_[s].excess(coasted) > 0 &&
                          reading.news() * reading.speed > 0 && reading.acceleration * reading.speed > 0;
    const bool lost = escaping && struggling && struggle_ >= static_cast<double>(lasting + intent.delay);
    if (proven() && (escaping || intent.target != nullptr))
      raise(lost, Status::plant_changed, s, reading.surprised, limits_[s].nearest(coasted));
    // To a young model or an explorer a surprise is what is sought. Otherwise one that does no harm is a
    // load.
    const bool sought = !proven() || (intent.target == nullptr && !contrary);
    if (!escaping && (sought || static_cast<double>(reading.surprised) > response_time(reading)))
      reading.accept_news();
    return struggling;
  }

  SupervisorOptions options_;
  std::vector<detail::ReadingWatch> readings_;
  std::vector<detail::LimitWatch> limits_;
  detail::InputWatch inputs_;
  detail::AnswerWatch answer_;
  detail::Challenge challenge_;
  Fault fault_, doubt_, breach_;
  Eigen::VectorXd blocked_;  // the direction of the inputs that ran into a stop
  Index stop_ = -1;          // the reading that is at it
  double struggle_ = 0;      // samples in which large inputs have failed to do what the model says
  std::int64_t samples_ = 0, there_for_ = 0, calm_for_ = 0;
  bool placed_ = false, outside_ = false, achieved_ = false, challenged_there_ = false, woke_ = false;
};

}  // namespace probedyn
