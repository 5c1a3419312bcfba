#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "probedyn/core/input_limiter.hpp"
#include "probedyn/loops/detail/escort.hpp"
#include "probedyn/loops/detail/regulator_method.hpp"
#include "probedyn/loops/detail/senses.hpp"
#include "probedyn/loops/loop.hpp"

namespace probedyn {

/// Regulates an unknown plant while learning it, with a new checked controller in each epoch. It is a Loop.
///
/// For each sample: replan() if plan_due(), propose() an input, apply it, and observe() the result. replan()
/// is snapshot(), plan_epoch() and adopt(). Only plan_epoch() takes long, and it may run on another thread
/// while this object goes on with the last controller. The object itself belongs to one thread.
template <detail::RegulatorMethod Method>
class BasicRegulator {
 public:
  using Reading = Eigen::VectorXd;
  using Input = Eigen::VectorXd;
  using Data = typename Method::Data;
  using Options = typename Method::Options;
  using Snapshot = typename Method::Snapshot;
  using Plan = typename Method::Plan;

  /// The sizes are those of `initial_data`, which may hold no samples.
  BasicRegulator(Data initial_data, const Options& options)
      : method_(std::move(initial_data), options),
        limiter_(options.inputs, inputs()),
        outcome_(validate(options)),
        senses_(method_.territory(), outcome_ && method_.probes()
                                         ? std::optional<detail::Prober>(
                                               {states(), limiter_.allowed(), options.limits, options.seed})
                                         : std::nullopt),
        pilot_(method_.idle_pilot()),
        random_(options.seed, dither_stream),
        given_(Reading::Zero(states())),
        aim_(given_),
        wanted_(limiter_.input()),
        applied_(wanted_),
        dither_(Input::Zero(inputs())),
        shared_dither_(dither_) {
    if constexpr (tracking) {
      if (senses_.prober) method_.open(progress_, senses_.territory, *senses_.prober);
    }
  }

  /// The constructor and check() in one: it returns a Result of the regulator.
  static auto create(Data initial_data, const Options& options) {
    using Created = Result<BasicRegulator>;
    BasicRegulator regulator(std::move(initial_data), options);
    return regulator.check() ? Created(std::move(regulator)) : Created(regulator.check());
  }

  const Outcome& check() const { return outcome_; }
  Index states() const { return method_.states(); }
  Index inputs() const { return method_.inputs(); }
  const Data& data() const { return method_.data(); }
  Source source() const { return source_; }

  /// Counted from 0. Once the epochs are over, the last controller goes on.
  Index epoch() const { return progress_.epoch; }
  bool finished() const { return method_.finished(progress_); }

  /// Whether no plan, successful or not, has been adopted for the current epoch.
  bool plan_due() const { return outcome_ && !finished() && progress_.planned_epoch < epoch(); }

  /// What is claimed of the controller in charge, and the epoch whose plan it is: -1 if there is none.
  const typename Method::Claim& policy() const { return pilot_.claim; }
  Index policy_epoch() const { return pilot_.active ? pilot_.epoch : -1; }
  const Dither& dither() const { return pilot_.dither; }

  /// Whether the controller has yet to show that it does what its model predicts, and how many have failed
  /// to.
  bool on_probation() const { return pilot_.active && pilot_.probation && !pilot_.probation->passed(); }
  Index setbacks() const { return progress_.setbacks; }
  std::int64_t clipped_inputs() const { return clipped_; }  ///< of the controllers
  bool kept_limits() const { return senses_.territory.kept_limits(); }

  /// The range of the readings that were learned from. No guarantee reaches beyond it.
  Box covered() const {
    return {{senses_.territory.low.begin(), senses_.territory.low.end()},
            {senses_.territory.high.begin(), senses_.territory.high.end()}};
  }

  /// Whether a reading is within the radius of the set point.
  template <Dense Y>
  bool near(const Y& reading) {
    return detail::copy_entries(reading, given_) == Status::ok && given_.allFinite() &&
           senses_.territory.distance(given_) <= 1;
  }

  /// Sets u. With no controller it probes, or fails with insufficient_data if it has no input limits.
  template <Dense Y, class U>
    requires Dense<std::remove_cvref_t<U>>
  Status propose(const Y& reading, U&& u) {
    Status status = sense(reading);
    if (status == Status::ok) status = decide(nullptr);
    return deliver(status, u);
  }

  /// The same beside a controller of the caller's own, whose input now is `nominal`. With no controller it
  /// adds dither to that in place of probing.
  template <Dense Y, class U, Dense V>
    requires Dense<std::remove_cvref_t<U>> && detail::TrackingMethod<Method>
  Status propose(const Y& reading, U&& u, const V& nominal) {
    Status status = sense(reading);
    if (status == Status::ok) status = detail::take_signal(nominal, applied_);
    if (status == Status::ok) status = decide(&applied_);
    return deliver(status, u);
  }

  /// Learns from one transition, and counts a sample. A wild or missing `next` is left out, and the loop
  /// coasts over it on a prediction.
  template <Dense Y, Dense U, Dense Z>
  Status observe(const Y& reading, const U& applied, const Z& next, Mark mark = Mark::clean) {
    Status status = outcome_ && next.size() != states() ? Status::wrong_size : sense(reading);
    if (status == Status::ok) status = detail::take_signal(applied, applied_);
    if (status == Status::ok) return learn(senses_.advance(applied_, next, mark), mark);
    if (status == Status::non_finite) break_off();
    return status;
  }

  /// Counts a sample of which nothing is known.
  void skip() {
    break_off();
    count();
  }

  template <Dense U>
  Status resume_from(const U& input) {
    if (const Status status = outcome_ ? detail::take_signal(input, applied_) : outcome_.status;
        status != Status::ok)
      return status;
    limiter_.resume_from(applied_);
    jump();
    return Status::ok;
  }

  /// One value a reading, with NaN for a free one. The plant is led there no faster than the data follow.
  template <Dense Y>
    requires detail::TrackingMethod<Method>
  Status set_point(const Y& point) {
    if (const Status status = detail::copy_entries(point, given_); status != Status::ok) return status;
    if (!senses_.territory.allows(given_)) return Status::invalid_limits;
    senses_.territory.set_point = given_;
    return Status::ok;
  }

  /// Changes the option of that name.
  template <Dense Y>
    requires detail::TrackingMethod<Method>
  Status set_radius(const Y& radius) {
    if (const Status status = detail::copy_entries(radius, given_); status != Status::ok) return status;
    if (!(given_.array() > 0).all()) return Status::invalid_option;
    senses_.territory.radius = given_;
    return Status::ok;
  }

  /// Fails the controller in charge, as its probation would: the last one that worked takes over.
  void reject()
    requires detail::TrackingMethod<Method>
  {
    if (!pilot_.active) return;
    method_.withdraw(pilot_, reserve_);
    std::swap(pilot_, reserve_);
    reserve_.active = false;
    take_over();
    ++progress_.setbacks;
    progress_.wary = true;
  }

  /// Copies what planning needs.
  void snapshot(Snapshot& into) const { method_.snapshot(progress_, senses_.territory, pilot_, into); }

  Snapshot snapshot() const {
    Snapshot fresh;
    snapshot(fresh);
    return fresh;
  }

  /// Switches to the plan's controller. If it has none, keeps the last and returns the plan's status. A plan
  /// that is older than the last one adopted is refused.
  Status adopt(const Plan& plan) {
    if (!outcome_) return outcome_.status;
    if (plan.epoch() < std::max<Index>(progress_.planned_epoch, 0) || plan.epoch() > epoch())
      return Status::invalid_option;
    const FeedbackLaw& law = plan.pilot().feedback.law();
    if (plan.pilot().active && (law.inputs() != inputs() || law.outputs() != states()))
      return Status::wrong_size;
    progress_.planned_epoch = plan.epoch();
    if (const Status status = method_.accept(plan, progress_, pilot_); status != Status::ok) return status;
    if (!plan.pilot().active) return Status::ok;
    escort_.set_waiting(progress_.beside_nominal && !steering() && plan.pilot().unstable);
    if constexpr (tracking) {
      if (pilot_.active && !on_probation()) method_.retire(pilot_), std::swap(pilot_, reserve_);
    }
    pilot_ = plan.pilot();
    if (!escort_.waiting()) take_over();
    return Status::ok;
  }

  /// Plans on this thread, and adopts the plan.
  Outcome replan() { return outcome_ ? follow(plan_epoch(snapshot())) : outcome_; }

  /// Judges the whole run, after which policy() is its answer. Succeeds only if that has a checked
  /// controller, and the plant has kept its limits and has not run away.
  Outcome conclude()
    requires detail::TrackingMethod<Method>
  {
    if (!outcome_) return outcome_;
    Snapshot all = snapshot();
    all.last = true;
    if (Outcome outcome = follow(plan_epoch(all)); !outcome) return outcome;
    return kept_limits() ? Outcome() : Outcome(Status::check_failed, "the readings passed their limits");
  }

  void serialise(Archive auto& archive) {
    archive.section("regulator", 2, [&](int version) {
      method_.serialise(archive, version, random_, progress_, pilot_, reserve_);
      archive.require(progress_.epoch >= 0 && progress_.sample >= 0);
      if (version == 1) return;
      archive.expect(limiter_.allowed());
      archive.sized(limiter_, senses_, dither_, progress_.total, progress_.setbacks, progress_.wary,
                    progress_.beside_nominal, progress_.foreign_input, clipped_, escort_, source_);
      archive.require(!escort_.waiting() || (pilot_.active && pilot_.probation));
    });
  }

 private:
  using Pilot = detail::Pilot<typename Method::Claim>;
  static constexpr bool tracking = detail::TrackingMethod<Method>;

  /// Keeps the dither independent of a simulator's noise that was given the same seed.
  static constexpr std::uint64_t dither_stream = 0x646974686572;
  static constexpr double set_point_lead = 0.5;  // of the range of the data
  static constexpr double trial_distance = 0.8;  // in radii, that a new controller must keep
  static constexpr double rounding = 1e-6;       // of the inputs' reach

  Outcome validate(const Options& options) const {
    if (Outcome outcome =
            first_failure({method_.check(), limiter_.check(), options.limits.check("limits", states())});
        !outcome || options.inputs.hold == 1)
      return outcome;
    return {Status::invalid_option, "a regulator chooses an input at every sample, so the hold must be 1"};
  }

  template <Dense Y>
  Status sense(const Y& reading) {
    return outcome_ ? senses_.sense(reading) : outcome_.status;
  }

  template <Dense U>
  Status deliver(Status status, U& u) {
    if (status != Status::ok) source_ = Source::fallback;
    const Input& input = status == Status::ok ? limiter_.pass(wanted_) : limiter_.retreat();
    if (steering()) static_cast<void>(pilot_.feedback.report_applied(input));
    clipped_ += source_ == Source::policy && input != wanted_ ? 1 : 0;
    if constexpr (std::same_as<U, Eigen::VectorXd>) u.resize(input.size());
    if (u.size() != input.size()) return Status::wrong_size;
    for (Index j = 0; j < input.size(); ++j) u(j) = input(j);
    return status;
  }

  /// Sets wanted_.
  Status decide(const Input* nominal) {
    if (!pilot_.active && !senses_.prober) return Status::insufficient_data;
    progress_.beside_nominal = nominal != nullptr;
    if (escort_.waiting() &&
        (nominal == nullptr || escort_.is_calm(pilot_.probation->distance(senses_.y(), aim()))))
      take_over();
    source_ = steering() ? Source::policy : Source::designer;
    if (steering()) {
      steer();
    } else if (nominal != nullptr) {
      const double share =
          escort_.waiting() ? 0 : senses_.territory.dither_share(senses_.territory.home(), senses_.y());
      if constexpr (tracking) {
        wanted_ = *nominal + escort_.dither(share) * method_.options().dither *
                                 limiter_.allowed().reach().cwiseProduct(senses_.prober->excite());
        progress_.foreign_input = progress_.foreign_input || !method_.options().nominal_from_readings;
      }
    } else {
      senses_.prober->probe(senses_.y(), limiter_.input(), wanted_);
      return Status::ok;
    }
    if (senses_.prober && !senses_.prober->vet(senses_.y(), limiter_.input(), wanted_))
      source_ = Source::fallback;
    return Status::ok;
  }

  /// The set point, or the nearest to it that the data allow.
  const Reading& aim() {
    for (Index i = 0; i < states(); ++i) {
      const double nearest = senses_.territory.approachable(i, set_point_lead);
      aim_(i) = std::isnan(nearest) ? pilot_.feedback.law().point.x(i) : nearest;
    }
    return aim_;
  }

  void steer() {
    static_cast<void>(pilot_.feedback.set_point(aim()));
    static_cast<void>(pilot_.feedback.step(senses_.y()));
    pilot_.dither.advance(random_, dither_);
    shared_dither_ = senses_.territory.dither_share(aim_, senses_.y()) * dither_;
    wanted_ = pilot_.feedback.input() + shared_dither_;
    if (!pilot_.probation) return;
    pilot_.probation->see(senses_.y(), aim_, pilot_.feedback.input(), shared_dither_, limiter_.allowed());
    if (pilot_.probation->passed()) progress_.wary = false;
  }

  Status learn(const detail::Senses::Step& step, Mark mark) {
    const Status added = step.sound ? method_.add(senses_.before(), applied_, senses_.y()) : step.status;
    if constexpr (tracking) {
      if (!step.sound) method_.end_segment();
    }
    if (!step.moved || (step.sound && added != Status::ok)) return added;
    if (((applied_ - limiter_.input()).cwiseAbs() - rounding * limiter_.allowed().reach()).maxCoeff() > 0)
      progress_.foreign_input = true;
    if (steering()) static_cast<void>(pilot_.feedback.report_applied(applied_));
    if (mark == Mark::reset) jump();
    if constexpr (tracking) {
      const bool strayed = steering() && on_probation() && mark != Mark::reset &&
                           senses_.territory.distance(senses_.before()) <= trial_distance &&
                           senses_.territory.distance(senses_.y()) > trial_distance;
      if (strayed || (pilot_.active && pilot_.probation && pilot_.probation->failed())) reject();
    }
    count();
    return step.status;
  }

  /// What follows cannot be learned together with what came before.
  void break_off() {
    if constexpr (tracking) method_.end_segment();
    senses_.break_off();
  }

  /// The plant is somewhere else, under applied_.
  void jump() {
    break_off();
    senses_.jump(applied_);
    pilot_.feedback.reset();
    if (pilot_.probation) pilot_.probation->excuse_jump();
  }

  void count() {
    if (!outcome_ || finished()) return;
    ++progress_.sample;
    ++progress_.total;
    if (!method_.epoch_over(progress_, pilot_.active)) return;
    progress_.sample = 0;
    ++progress_.epoch;
  }

  bool steering() const { return pilot_.active && !escort_.waiting(); }

  void take_over() {
    escort_.set_waiting(false);
    if constexpr (tracking) {
      if (!pilot_.active) return;
      method_.catch_up(pilot_);
      if (pilot_.probation) pilot_.probation->restart();
    }
  }

  Outcome follow(const Plan& plan) { return detail::outcome_of(plan, adopt(plan)); }

  Method method_;
  InputLimiter<double> limiter_;
  Outcome outcome_;
  detail::Senses senses_;
  Pilot pilot_;
  Pilot reserve_;  // the last controller that passed its trial
  detail::RunState progress_;
  Random random_;
  Reading given_, aim_;
  Input wanted_, applied_, dither_, shared_dither_;
  std::int64_t clipped_ = 0;
  detail::Escort escort_;
  Source source_ = Source::fallback;
};

}  // namespace probedyn
