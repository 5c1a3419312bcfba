#pragma once

#include <algorithm>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "probedyn/core/input_limiter.hpp"
#include "probedyn/design/drive_ramp.hpp"
#include "probedyn/design/guard.hpp"
#include "probedyn/design/speed_governor.hpp"
#include "probedyn/loops/detail/policy.hpp"
#include "probedyn/loops/detail/stabiliser.hpp"
#include "probedyn/loops/detail/turn_counter.hpp"

namespace probedyn {
namespace detail {

/// All that a FlatLoop is told, but for its observer and its policy.
struct LoopSetup {
  double dt = 0;        ///< in the model's time
  double seconds = dt;  ///< the same in seconds; 0 if that is not known
  InputLimits inputs{};
  Box region{}, saturation{}, state_limits{};
  std::vector<Index> measured{};  ///< the state that each reading is of; the first ones if empty
  std::vector<Index> angles{};    ///< the states that are angles
  GuardOptions guard{};
  bool guarded = true;  ///< otherwise the policy keeps the limits by itself
  bool ramps = false;   ///< whether the guard sets the amplitude even with no limits
  double amplitude = 1;
  SupervisorOptions supervisor{};

  Index state_of(Index reading) const { return measured.empty() ? reading : measured[reading]; }
};

}  // namespace detail

/// The one loop, of which Explorer, TaskLoop, CheckedTask, ArmLoop, Regulator and RecedingHorizon are
/// set-ups. Each stage acts once on a sample:
///
///     observe:  reading -> observer tracks -> supervisor judges -> observer and policy learn
///     propose:  state -> policy -> guard -> input limiter -> input
///
/// It is a Loop. Its calls do bounded work, and none allocates, locks or does I/O.
template <Observer O, detail::Policy<O> P>
class FlatLoop {
 public:
  using ModelType = typename O::ModelType;
  using Scalar = typename O::Scalar;
  using State = typename O::State;
  using Input = typename O::Input;
  using Reading = typename O::Reading;

  /// Why the loop cannot run, if so. Every call then returns the same status, and proposes the safe input.
  const Outcome& check() const { return outcome_; }

  /// Why it has stopped, if it has. Every call then returns that status, and proposes the safe input, until
  /// restart().
  const Fault& fault() const { return supervisor_.fault(); }

  Status status() const { return status_; }  ///< of the last step()
  Source source() const { return source_; }
  Stage stage() const { return policy_.stage(); }
  const Supervisor& supervisor() const { return supervisor_; }
  const O& observer() const { return observer_; }
  const Setting<ModelType>& setting() const { return setting_; }

  /// One sample: takes `y` as what followed the last input, and returns the next. See status() and fault().
  template <Dense Y>
  const Input& step(const Y& y, Mark mark = Mark::clean) {
    const Status observed = awaited_ ? observe(reading_, limiter_.input(), y, mark) : Status::ok;
    const Status proposed = send(take(y, reading_));
    status_ = proposed != Status::ok ? proposed : observed;
    return limiter_.input();
  }

  /// Sets u, which is finite and keeps every input limit whatever the status. On a failure it heads for the
  /// safe input. With the status no_skill, exploration goes on.
  template <Dense Y, class U>
    requires Dense<std::remove_cvref_t<U>>
  Status propose(const Y& reading, U&& u) {
    return deliver(send(take(reading, reading_)), u);
  }

  /// Takes what followed. `applied` is the input that really went to the plant. A sample that fails is left
  /// out.
  template <Dense Y, Dense U, Dense Z>
  Status observe(const Y& reading, const U& applied, const Z& next, Mark mark = Mark::clean) {
    awaited_ = false;
    Status status = take(reading, reading_);
    if (status == Status::ok) status = detail::copy_entries(applied, applied_);
    if (status == Status::ok && mark == Mark::reset && next.size() == next_.size()) turns_.restart();
    if (status == Status::ok) status = take(next, next_);
    return status == Status::ok ? receive(mark) : status;
  }

  /// Tells the loop which input the actuators hold now, after a pause or a manual override. Rate limits count
  /// from there, and plans start afresh.
  template <Dense U>
  Status resume_from(const U& input) {
    if (!outcome_) return outcome_.status;
    if (const Status status = detail::copy_entries(input, applied_); status != Status::ok) return status;
    if (!applied_.allFinite()) return Status::non_finite;
    limiter_.resume_from(applied_);
    interrupt(limiter_.input());
    return Status::ok;
  }

  /// For a plant that cannot be left alone: this controller of the readings keeps it whenever the loop
  /// explores. Set it before loading a checkpoint.
  Outcome set_stabiliser(const FeedbackLaw& law) {
    if (Outcome valid = outcome_ ? probedyn::check(law) : outcome_; !valid) return valid;
    if (law.outputs() != reading_.size() || law.inputs() != wanted_.size() || law.disturbances() > 0)
      return {Status::wrong_size, "the stabiliser must take the loop's readings and give its inputs"};
    if (limiter_.hold() != 1)
      return {Status::invalid_option, "a stabiliser acts at every sample, so hold must be 1"};
    stabiliser_.emplace(law);
    return {};
  }

  /// The plant was put somewhere else. What was learned stays; the state, the plan and any fault are cleared.
  void restart() {
    if (!outcome_) return;
    if (fault().status == Status::no_response) start_again();
    if (fault()) guard_.start_gently();
    supervisor_.restart();
    observer_.relocate();
    policy_.restart();
    guard_.forget_home();
    interrupt(limiter_.input());
  }

 protected:
  FlatLoop(O observer, P policy, const detail::LoopSetup& setup);

  /// A reading, with the turns of its angles counted.
  template <Dense Y>
  Status take(const Y& given, Reading& reading) {
    if (!outcome_) return outcome_.status;
    if (fault()) return fault().status;
    if (const Status status = detail::copy_entries(given, reading); status != Status::ok) return status;
    turns_.count(reading);
    return Status::ok;
  }

  /// From next_, which followed reading_ under applied_, to the learners.
  Status receive(Mark mark);

  /// From reading_ to the limiter's input.
  Status send(Status taken);

  template <Dense U>
  Status deliver(Status status, U& u) const {
    if constexpr (std::same_as<U, typename U::PlainObject> && U::SizeAtCompileTime == Dynamic) {
      if (u.size() != wanted_.size() && u.cols() <= 1) u.resize(wanted_.size(), 1);
    }
    return detail::copy_entries(limiter_.input(), u) == Status::ok ? status : Status::wrong_size;
  }

  /// What no set-up stored in release 0.2.0.
  void serialise_supervision(Archive auto& archive) {
    archive.sized(supervisor_, turns_, reading_, awaited_, probing_, status_);
    if (stabiliser_) archive(*stabiliser_);
  }

  O observer_;
  P policy_;
  Guard<ModelType> guard_;
  SpeedGovernor<ModelType> governor_;
  DriveRamp<ModelType> drive_ramp_;
  InputLimiter<Scalar, ModelType::fixed_inputs> limiter_;
  Setting<ModelType> setting_;
  Supervisor supervisor_;
  detail::TurnCounter turns_;
  typename Setting<ModelType>::Controller fallback_;
  std::optional<detail::Stabiliser> stabiliser_;
  Outcome outcome_;
  Scalar amplitude_;
  bool guarded_, ramps_;
  Reading reading_, next_;
  Input wanted_, applied_, excitation_;
  Source source_ = Source::fallback;
  Status status_ = Status::ok;
  bool awaited_ = false;  // whether an input has gone out that observe() has not followed
  bool probing_ = false;  // whether the policy last put an excitation forward

 private:
  static Supervisor supervisor_for(Index readings, const InputSet<Scalar, ModelType::fixed_inputs>& inputs,
                                   const detail::LoopSetup& setup) {
    Box limits;
    std::vector<Index> angles;
    for (Index s = 0; s < readings; ++s) {
      limits.lower.push_back(setup.state_limits.low(setup.state_of(s)));
      limits.upper.push_back(setup.state_limits.high(setup.state_of(s)));
      if (std::ranges::count(setup.angles, setup.state_of(s)) > 0) angles.push_back(s);
    }
    return {readings, angles, limits, inputs, setup.seconds, setup.supervisor};
  }

  /// Sets wanted_.
  Status decide();

  void interrupt(const Input& held) {
    awaited_ = false;
    turns_.restart();
    if (stabiliser_) stabiliser_->rest();
    supervisor_.relocate();
    observer_.rest_at(held);
    policy_.interrupt();
  }

  /// What was seen of a plant that did not answer says nothing of one that does.
  void start_again() {
    observer_.forget();
    policy_.forget();
    guard_.start_gently();
  }
};

template <Observer O, detail::Policy<O> P>
Status FlatLoop<O, P>::receive(Mark mark) {
  const Status tracked = observer_.track(reading_, applied_, next_, mark);
  turns_.follow(next_, observer_.innovation());

  Intent intent = policy_.intent();
  intent.probing = probing_;
  intent.delay = std::max(intent.delay, observer_.delay()) + limiter_.hold() - 1;
  supervisor_.watch(observer_, applied_, next_, mark, intent);
  const bool trusted = supervisor_.trusts();

  const Status learned = observer_.learn(trusted && policy_.learns(observer_));
  const Status noted = policy_.observe(
      detail::Sequel<O>{observer_, setting_, limiter_.input(), applied_, next_, mark, trusted});
  if (supervisor_.woke()) start_again();
  if (observer_.misled()) {
    supervisor_.forget();
    guard_.forget_home();
    policy_.interrupt();
  }
  for (const Status status : {fault().status, tracked, learned}) {
    if (status != Status::ok) return status;
  }
  return noted;
}

template <Observer O, detail::Policy<O> P>
Status FlatLoop<O, P>::send(Status status) {
  awaited_ = status == Status::ok;
  if (status == Status::ok) status = observer_.sense(reading_);
  if (status == Status::ok && limiter_.due()) status = decide();
  if (status != Status::ok) source_ = Source::fallback, probing_ = false;
  if (status != Status::ok && fault()) limiter_.resume_from(limiter_.input());  // a stop waits for no hold
  status == Status::ok ? limiter_.pass(wanted_) : limiter_.retreat();
  policy_.sent(limiter_.input(), source_, status);
  if constexpr (requires { observer_.unskilled(); }) {
    if (status == Status::ok && source_ != Source::policy && observer_.unskilled()) return Status::no_skill;
  }
  return status;
}

template <Observer O, detail::Policy<O> P>
Status FlatLoop<O, P>::decide() {
  using detail::Proposal;
  using Moment = typename Guard<ModelType>::template Moment<O>;
  using BrakeMoment =
      typename Guard<ModelType>::template Moment<std::remove_cvref_t<decltype(observer_.brake_model())>>;
  const State& x = observer_.ahead();
  const Input& previous = limiter_.input();
  const auto& backup = fallback_ ? fallback_ : setting_.stabiliser;
  const bool guarded = guarded_ && setting_.limits.active;
  auto share = static_cast<Scalar>(supervisor_.power());
  if (guarded || ramps_)
    share =
        std::min(share, guard_.watch(BrakeMoment{observer_.brake_model(), setting_, backup, x, previous}));
  setting_.amplitude = amplitude_ * share;
  setting_.inputs.ramp() = drive_ramp_(observer_, setting_, guard_.home());

  const Proposal proposal =
      policy_.choose(detail::Occasion<O>{observer_, setting_, x, previous, stabiliser_.has_value()}, wanted_);
  if (proposal.kind == Proposal::none) return Status::insufficient_data;
  probing_ = proposal.kind == Proposal::excitation;

  const Moment now{observer_, setting_, backup, x, previous};
  bool admitted = true;
  const bool stabilised = stabiliser_ && probing_;
  if (stabiliser_ && !probing_) stabiliser_->rest();
  if (stabilised) {
    stabiliser_->steer(setting_, reading_, observer_.innovation(),
                       guarded ? Coordinates::usage(setting_.limits, guard_.home(), x) : 0, previous,
                       wanted_);
  } else if (probing_) {
    excitation_ = wanted_;
    guarded ? void(admitted = guard_.admit(now, excitation_, wanted_))
            : setting_.input_for(x, excitation_, previous, wanted_);
  } else if (guarded && proposal.kind == Proposal::input) {
    setting_.inputs.project(previous, excitation_ = wanted_);
    admitted = guard_.tolerates(now, excitation_);
  }
  if (!admitted) guard_.fall_back(now, wanted_);
  if (admitted && !stabilised &&
      !governor_.allows(observer_, setting_, x, wanted_, probing_ && !proposal.brisk))
    admitted = false, wanted_ = setting_.inputs.safe();
  if (probing_) supervisor_.back_off(wanted_);
  if (!admitted) DriveRamp<ModelType>::pace_brake(setting_, previous, wanted_);
  supervisor_.challenge(wanted_);
  source_ = admitted ? proposal.source : Source::fallback;
  return Status::ok;
}

template <Observer O, detail::Policy<O> P>
FlatLoop<O, P>::FlatLoop(O observer, P policy, const detail::LoopSetup& setup)
    : observer_(std::move(observer)),
      policy_(std::move(policy)),
      guard_(observer_.model(), setup.guard,
             setup.ramps || (setup.guarded && Bounds<Scalar>(setup.state_limits, observer_.states()).active)),
      governor_(observer_.model()),
      drive_ramp_(observer_.model()),
      limiter_(setup.inputs, observer_.inputs()),
      setting_{.dt = static_cast<Scalar>(setup.dt),
               .hold = limiter_.hold(),
               .inputs = limiter_.allowed(),
               .region = {setup.region, observer_.states()},
               .saturation = {setup.saturation, observer_.states()},
               .limits = {setup.state_limits, observer_.states()},
               .amplitude = static_cast<Scalar>(setup.amplitude)},
      supervisor_(supervisor_for(observer_.readings(), limiter_.allowed(), setup)),
      amplitude_(setting_.amplitude),
      guarded_(setup.guarded),
      ramps_(setup.ramps),
      reading_(Reading::Zero(observer_.readings())),
      next_(reading_),
      wanted_(limiter_.input()),
      applied_(wanted_),
      excitation_(wanted_) {
  for (const Outcome& outcome : {limiter_.check(), guard_.check(), supervisor_.check()}) {
    if (outcome_) outcome_ = outcome;
  }
  for (Index s = 0; s < reading_.size(); ++s) {
    const Index i = setup.state_of(s);
    const bool limited = std::isfinite(setting_.limits.lower(i)) || std::isfinite(setting_.limits.upper(i));
    const bool in_one_turn = setting_.limits.radius(i) <= std::numbers::pi_v<Scalar>;
    if (limited && std::ranges::count(setup.angles, i) > 0)
      turns_.angles.push_back({s, in_one_turn ? static_cast<double>(setting_.limits.centre(i)) : anywhere});
  }
  observer_.rest_at(limiter_.input());
}

}  // namespace probedyn
