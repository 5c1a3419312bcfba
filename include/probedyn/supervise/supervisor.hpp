#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "probedyn/estimate/observer.hpp"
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
  bool local = false;    ///< whether the controller could not bring the plant back from far away
  bool probing = false;  ///< whether the inputs are an experiment and nothing else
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
        blocked_(Eigen::VectorXd::Zero(inputs.safe().size())),
        knock_(std::max<double>(lasting, dt > 0 ? longest_knock / dt : 0)),
        pressed_at_(Eigen::VectorXd::Zero(readings)) {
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

  /// Whether the last sample may be learned from.
  bool trusts() const { return !doubt_ && challenge_.reading < 0; }

  /// Lays the test of a reading that stands still over u, if one is under way.
  template <Dense V>
  void challenge(V& u) const {
    for (Index j = 0; j < u.size() && challenge_.reading >= 0; ++j) {
      const double share = challenge_.share(j),
                   from = std::clamp<double>(u(j), inputs_.end(j, false), inputs_.end(j, true));
      u(j) = static_cast<typename V::Scalar>(from + std::abs(share) * (inputs_.end(j, share > 0) - from));
    }
  }

  /// Turns u away from the stop that the plant is at, if it is at one.
  template <Dense V>
  void back_off(V& u) const {
    double into = 0;
    for (Index j = 0; j < u.size() && stop_ >= 0; ++j)
      into += blocked_(j) * (u(j) - inputs_.safe(j)) / inputs_.reach(j);
    for (Index j = 0; j < u.size() && into > 0; ++j)
      u(j) -= static_cast<typename V::Scalar>(2 * into * blocked_(j) * inputs_.reach(j));
  }

  /// One sample: `y` followed `applied`, and the observer has tracked it.
  template <Observer O>
  void watch(const O& observer, const typename O::Input& applied, const typename O::Reading& y, Mark mark,
             const Intent& intent) {
    const typename O::Reading& innovation = observer.innovation();
    ++samples_;
    doubt_.status = Status::ok;
    woke_ = outside_ = false;
    inputs_.take(applied, challenge_.reading >= 0);
    if (mark == Mark::reset) relocate();
    for (Index s = 0; s < y.size(); ++s) {
      if (std::isnan(innovation(s))) {
        readings_[s].take_wild(y(s));
        continue;
      }
      placed_&& mark != Mark::dropped ? readings_[s].take(y(s), innovation(s), observer.speed_gain(s))
                                      : readings_[s].place(y(s));
      limits_[s].take(readings_[s]);
      outside_ = outside_ || limits_[s].outside > 0;
      if (limits_[s].entered && limits_[s].outside > 0 &&
          (!breach_ || (breach_.reading == s && limits_[s].excess(y(s)) > limits_[s].excess(breach_.value))))
        breach_ = finding(Status::runaway, s, limits_[s].outside, limits_[s].nearest(y(s)));
    }
    placed_ = placed_ || !innovation.hasNaN();
    pursued_for_ = intent.target != nullptr ? pursued_for_ + 1 : 0;
    there_for_ = intent.there ? there_for_ + 1 : 0;
    achieved_ = achieved_ || there_for_ >= least_wait;
    if (!options_.enabled) return;

    const bool answers = observer.answers(answer_.moved);
    answer_.recover();
    if (!answers) await_answer(intent);
    if (challenge_.reading >= 0) follow_challenge(intent, mark);
    Evidence evidence;
    for (Index s = 0; s < y.size(); ++s) {
      check_limit(s);
      if (!answers) continue;
      check_stall(s, mark, intent);
      check_stillness(s, mark, intent);
      check_model(s, intent, evidence);
    }
    calm_for_ = answers && (!evidence.surprised || proven()) ? calm_for_ + 1 : 0;
    const bool settled = there_for_ >= least_wait && !evidence.surprised;
    shaken_ = proven() && (evidence.surprised || (shaken_ && !settled));
    ignored_ = settled ? 0 : std::max(ignored_ + (evidence.ignored ? 1 : -leak), 0.0);
    opposed_ =
        std::max(opposed_ + (evidence.opposed ? std::min(inputs_.push * inputs_.push, 1.0) : -leak), 0.0);
  }

  /// The plant is somewhere else. What is known of its habits stays.
  void relocate() {
    placed_ = false;
    stop_ = challenge_.reading = -1;
    ignored_ = opposed_ = 0;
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
      archive.sized(readings_, limits_, inputs_, answer_, challenge_, calm_for_, pursued_for_, fault_, doubt_,
                    blocked_, stop_, ignored_, opposed_, shaken_, pressed_at_, samples_, there_for_, placed_,
                    outside_, breach_, achieved_, challenged_there_);
      archive.require(std::max(stop_, challenge_.reading) < std::ssize(readings_));
    });
  }

 private:
  // Times in samples, which are short beside any plant that a loop can control.
  static constexpr Index lasting = 6;  // longer than a glitch or a knock
  static constexpr Index least_wait = 25;
  static constexpr double longest_knock = 0.12;                      // s
  static constexpr double sizeable = detail::InputWatch::large / 3;  // a share of an input
  static constexpr double least_obedience = 1.0 / 3;
  static constexpr double leak = 0.25;  // of evidence, in each sample that adds none

  /// What the readings say of the model in one sample.
  struct Evidence {
    bool surprised = false, ignored = false, opposed = false;
  };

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
    if (reading.leapt) return raise(reading.still >= lasting, Status::sensor_stuck, s, reading.still);
    const bool suspect = reading.must_move() && reading.surprised > 0;
    const double wait = std::min(2 * reading.rest + lasting, 4 * options_.patience * response_time(reading));
    const bool matters = intent.target == nullptr || !std::isnan(target_of(intent, s));
    // A reading at a stop gets the time to come off it.
    const bool due = static_cast<double>(reading.still) > wait || (suspect && stop_ != s);
    if (challenge_.reading >= 0 || !matters || !reading.practised() || !due) return;
    challenge_.begin(
        s, std::max({reading.crossing() / 8, 2.0 * static_cast<double>(intent.delay), lasting / 2.0}),
        intent.delay, suspect);
    challenged_there_ = intent.there;
    stop_ = -1;
  }

  void follow_challenge(const Intent& intent, Mark mark) {
    detail::ReadingWatch& reading = readings_[challenge_.reading];
    // A faint test that drives the other readings off their target is given up, and tried again later.
    if (reading.still == 0 || mark == Mark::saturated ||
        (challenged_there_ && !intent.there && !challenge_.overdue())) {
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
        reading.at_edge() && (mark == Mark::saturated || (reading.must_move() && reading.held_back() &&
                                                          reading.obedience() < least_obedience));
    if (stop_ < 0 && challenge_.reading < 0 && resisted) {
      for (Index j = 0; j < blocked_.size(); ++j) blocked_(j) = inputs_.lately(j);
      if (blocked_.norm() >= (mark == Mark::saturated ? sizeable / 10 : sizeable))
        stop_ = s, blocked_.normalize();
    }
    if (stop_ == s) raise(false, Status::stalled, s, reading.pinned);

    // A plant that was slow on its way here is given as long again.
    const double target = target_of(intent, s),
                 wait = options_.patience * response_time(reading) + static_cast<double>(intent.delay);
    const Index stalled =
                    std::min<Index>({reading.pinned, inputs_.pressed, stop_ == s ? samples_ : pursued_for_}),
                approach = inputs_.pressed - stalled;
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

  /// A load is what the inputs can counter, and a payload leaves them some effect. Anything else that lasts
  /// is another plant.
  void check_model(Index s, const Intent& intent, Evidence& evidence) {
    detail::ReadingWatch& reading = readings_[s];
    const auto delay = static_cast<double>(intent.delay);
    const double time = options_.patience * response_time(reading), target = target_of(intent, s);
    evidence.surprised = evidence.surprised || reading.surprised > 0;
    const bool contrary = shaken_ && reading.still == 0 && reading.obedience() < least_obedience;
    if (contrary && reading.surprised > 0 && reading.obedience() < -least_obedience) {
      evidence.opposed = true;
      if (opposed_ >= knock_ + delay) raise(true, Status::plant_changed, s, reading.surprised, target);
    }
    if (contrary && !intent.there && (inputs_.push >= sizeable || inputs_.at_end)) {
      evidence.ignored = true;
      if (ignored_ > 2 * time + delay)
        raise(true, Status::plant_changed, s, static_cast<Index>(ignored_), target);
    }
    // A rough model of a smooth plant predicts well whatever the inputs do, so this needs none.
    if (inputs_.pressed <= 1) pressed_at_(s) = reading.position;
    const double lost = (reading.position - pressed_at_(s)) * (reading.last > target   ? 1
                                                               : reading.last < target ? -1
                                                                                       : 0);
    if (intent.local && achieved_ && !intent.there && inputs_.push >= detail::InputWatch::large &&
        static_cast<double>(inputs_.pressed) > time / 2 + 2 * delay && lost > reading.span() / 5)
      raise(true, Status::plant_changed, s, inputs_.pressed, target);
    if (reading.surprised < lasting / 2) return;

    // To a young model or an explorer a surprise is what is sought. Otherwise one that does no harm is a
    // load.
    if (!proven() || (intent.target == nullptr && !contrary) || static_cast<double>(reading.surprised) > time)
      return reading.accept_news();
    raise(false, Status::plant_changed, s, reading.surprised, target);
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
  // Samples in which the plant has ignored sizeable inputs, and in which it has opposed full ones.
  double ignored_ = 0, opposed_ = 0;
  double knock_;                // samples that a push by hand may last
  bool shaken_ = false;         // whether there has been a surprise since the plant was last held
  Eigen::VectorXd pressed_at_;  // each reading's position when the present push began
  std::int64_t samples_ = 0, there_for_ = 0, pursued_for_ = 0, calm_for_ = 0;
  bool placed_ = false, outside_ = false, achieved_ = false, challenged_there_ = false, woke_ = false;
};

}  // namespace probedyn
