#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "probedyn/core/input_limiter.hpp"
#include "probedyn/design/guard.hpp"
#include "probedyn/design/lookahead.hpp"
#include "probedyn/design/opening.hpp"
#include "probedyn/estimate/sensor_learner.hpp"
#include "probedyn/learn/gauss_newton.hpp"
#include "probedyn/loops/detail/foresight.hpp"
#include "probedyn/loops/detail/state_reader.hpp"
#include "probedyn/loops/loop.hpp"

namespace probedyn {

struct ExplorerOptions {
  double dt = 0;  ///< the sample time, s
  InputLimits inputs{};
  Box region{};        ///< the states where the model should be good; everywhere if empty
  Box saturation{};    ///< where the plant clamps its own state, if it does
  Box state_limits{};  ///< where the state must stay; best effort
  GuardOptions guard{};
  double amplitude = 1;  ///< the share of the inputs' reach that exploration may use, in (0, 1]
  bool reject_outliers = true;
  std::uint64_t seed = 0;
};

/// A Belief that learns from readings and estimates the state, as SensorLearner does.
template <class L>
concept Estimator = Belief<L> && requires(L& learner, const typename L::Reading& reading,
                                          const typename L::ModelType::Input& u) {
  { learner.sense(reading) } -> std::same_as<Status>;
  { learner.observe(reading, u, reading, Mark::clean) } -> std::same_as<Status>;
  { learner.ahead() } -> std::convertible_to<const typename L::ModelType::State&>;
};

namespace detail {

template <class L>
struct ObserverOf {
  using Type = L;
};

template <Learner L>
struct ObserverOf<L> {
  using Type = StateReader<L>;
};

}  // namespace detail

/// Online exploration inside the caller's loop: propose an input, apply it, and observe what followed. With a
/// Learner it is given states, and with an Estimator readings. Neither call allocates, locks or does I/O, and
/// both do bounded work.
template <Belief L, Designer<typename L::ModelType> D>
  requires Learner<L> || Estimator<L>
class Explorer {
 public:
  using ModelType = typename L::ModelType;
  using Scalar = typename ModelType::Scalar;
  using State = typename ModelType::State;
  using Input = typename ModelType::Input;
  using Controller = typename Setting<ModelType>::Controller;
  using Observer = typename detail::ObserverOf<L>::Type;
  using Reading = typename Observer::Reading;

  /// The default learner and designer, for states.
  Explorer(const ModelType& model, const ExplorerOptions& options) : Explorer(L(model), D(model), options) {}

  /// The same for readings.
  Explorer(const ModelType& model, const Sensors& sensors, const ExplorerOptions& options)
      : Explorer(L(model, options.dt, sensors), D(model), options) {}

  /// A designer that takes a model must have been given the learner's.
  Explorer(L learner, D designer, const ExplorerOptions& options)
      : observer_(observer_for(std::move(learner), options)),
        designer_(std::move(designer)),
        opening_(model().inputs()),
        guard_(model(), options.guard, limited(model(), options)),
        doubt_(model()),
        limiter_(options.inputs, model().inputs()),
        outcome_(validate(options)),
        setting_{.dt = static_cast<Scalar>(options.dt),
                 .hold = limiter_.hold(),
                 .inputs = limiter_.allowed(),
                 .region = {options.region, model().states()},
                 .saturation = {options.saturation, model().states()},
                 .limits = {options.state_limits, model().states()},
                 .amplitude = static_cast<Scalar>(options.amplitude)},
        amplitude_(setting_.amplitude),
        reject_outliers_(options.reject_outliers),
        random_(options.seed, design_stream),
        reading_(Reading::Zero(observer_.readings())),
        next_(reading_),
        wanted_(limiter_.input()),
        applied_(wanted_),
        excitation_(wanted_) {
    if constexpr (Estimator<L>) observer_.rest_at(limiter_.input());
  }

  /// Why the explorer cannot run, if so. propose() and observe() then return the same status.
  const Outcome& check() const { return outcome_; }

  const L& learner() const {
    if constexpr (Learner<L>) {
      return observer_.learner;
    } else {
      return observer_;
    }
  }
  const Observer& observer() const { return observer_; }
  const ModelType& model() const { return observer_.model(); }
  const Setting<ModelType>& setting() const { return setting_; }
  D& designer() { return designer_; }
  const State& state() const { return observer_.state(); }  ///< as last given, or as estimated
  Source source() const { return source_; }
  std::int64_t samples() const { return observer_.samples(); }  ///< learned from so far

  /// Adds exploration on top of this controller, which is also the fallback unless another is set.
  void set_stabiliser(Controller controller) { setting_.stabiliser = std::move(controller); }

  /// Takes over when no input is safe or a state limit is crossed, in place of the guard's own brake.
  /// Controllers are also called on predicted states, so they must keep no state of their own.
  void set_fallback(Controller controller) { fallback_ = std::move(controller); }

  /// Sets u, which is finite and keeps every input limit whatever the status. On a failure it heads for the
  /// safe input. With the status no_skill, exploration goes on.
  template <Dense X>
  Status propose(const X& reading, Input& u) {
    return propose(reading, u, [](const State&, const Input&, Input&) { return false; });
  }

  /// The same, with another controller ahead of the designer. Whenever a new input is due, it is asked
  /// `policy(x, previous, u)`, and returns true if it has set u. The guard still has the last word.
  template <Dense X, std::predicate<const State&, const Input&, Input&> Policy>
  Status propose(const X& reading, Input& u, Policy policy) {
    Status status = outcome_.status;
    if (status == Status::ok) status = detail::copy_entries(reading, reading_);
    if (status == Status::ok) status = observer_.sense(reading_);
    if (limiter_.due()) source_ = status == Status::ok ? decide(policy) : Source::fallback;
    u = status == Status::ok ? limiter_.pass(wanted_) : limiter_.retreat();
    return status == Status::ok && source_ != Source::policy && observer_.unskilled() ? Status::no_skill
                                                                                      : status;
  }

  /// Learns from one transition. `applied` is the input that really went to the plant. A sample that fails is
  /// left out.
  template <Dense X, Dense U, Dense Y>
  Status observe(const X& reading, const U& applied, const Y& next, Mark mark = Mark::clean) {
    if (!outcome_) return outcome_.status;
    if (mark == Mark::reset) restarted_ = true;
    for (const Status status : {detail::copy_entries(reading, reading_),
                                detail::copy_entries(applied, applied_), detail::copy_entries(next, next_)}) {
      if (status != Status::ok) return status;
    }
    const Status status = observer_.observe(reading_, applied_, next_, mark);
    if (observer_.misled()) {
      restarted_ = true;
      guard_.forget_home();
    }
    return status;
  }

  /// Tells the explorer which input the actuators hold now, after a pause or a manual override. Rate limits
  /// count from there, and plans start afresh.
  template <Dense U>
  Status resume_from(const U& input) {
    if (!outcome_) return outcome_.status;
    if (const Status status = detail::copy_entries(input, applied_); status != Status::ok) return status;
    if (!applied_.allFinite()) return Status::non_finite;
    limiter_.resume_from(applied_);
    if constexpr (Estimator<L>) observer_.rest_at(limiter_.input());
    restarted_ = true;
    return Status::ok;
  }

  /// Finishes the fit of an Estimator to the readings so far. Not for the real-time thread.
  void settle()
    requires Estimator<L>
  {
    observer_.settle();
  }

  /// Controllers are code, so they are not saved: set them again before or after loading.
  void serialise(Archive auto& archive) {
    archive.section("explorer", 2, [&](int version) {
      archive.expect(setting_.dt, setting_.hold, setting_.inputs, setting_.region, setting_.saturation,
                     setting_.limits, amplitude_, reject_outliers_);
      if constexpr (Learner<L>) {
        archive(observer_.learner, designer_, guard_, observer_.gate, random_, limiter_, restarted_, source_);
        observer_.serialise_count(archive, version);
      } else {
        archive(observer_, designer_, guard_, random_, limiter_, restarted_, source_);
      }
      if (version >= 2) archive(opening_);
    });
  }

 private:
  static constexpr std::uint64_t design_stream = 3;

  using Foresight = detail::Foresight<Observer, L>;

  static bool limited(const ModelType& model, const ExplorerOptions& options) {
    return Bounds<Scalar>(options.state_limits, model.states()).active;
  }

  static Observer observer_for(L learner, const ExplorerOptions& options) {
    if constexpr (Learner<L>) {
      const bool guarded = limited(learner.model(), options);
      return {std::move(learner), options.dt, options.reject_outliers, guarded};
    } else {
      return learner;
    }
  }

  Outcome validate(const ExplorerOptions& options) const {
    if (!learner().check()) return learner().check();
    if constexpr (requires { designer_.check(model()); }) {
      if (Outcome outcome = designer_.check(model()); !outcome) return outcome;
    }
    if (!(options.dt > 0 && std::isnormal(static_cast<Scalar>(options.dt)))) return Status::invalid_time_step;
    if constexpr (Estimator<L>) {
      if (learner().dt() != options.dt)
        return {Status::invalid_time_step, "the learner was built for another dt"};
    }
    if (!(options.amplitude > 0 && options.amplitude <= 1))
      return {Status::invalid_option, "amplitude must be above 0 and at most 1"};
    const Index states = model().states();
    for (const Outcome& outcome : {limiter_.check(), options.region.check("region", states),
                                   options.saturation.check("saturation", states),
                                   options.state_limits.check("state_limits", states), guard_.check()}) {
      if (!outcome) return outcome;
    }
    return {};
  }

  /// Sets wanted_.
  template <class Policy>
  Source decide(Policy& policy) {
    const State& x = observer_.ahead();
    const Input& previous = limiter_.input();
    const bool guarded = setting_.limits.active;
    Foresight foresight{observer_, learner(), doubt_};
    const typename Guard<ModelType>::template Moment<Foresight> moment{
        foresight, setting_, fallback_ ? fallback_ : setting_.stabiliser, x, previous};
    // The brake is designed here, and one refit that goes astray must not turn its sign.
    foresight.affine_only = true;
    if (guarded) setting_.amplitude = amplitude_ * guard_.watch(moment);
    foresight.affine_only = false;
    if (policy(x, previous, wanted_)) {
      restarted_ = true;
      if (!guarded || guard_.tolerates(moment, wanted_)) return Source::policy;
    } else {
      if (!observer_.informed() && (guarded || Estimator<L>)) {
        opening_.choose(random_, excitation_);
      } else {
        designer_.choose(Situation<ModelType>{model(), learner().information(), setting_, x, previous,
                                              std::exchange(restarted_, false), random_},
                         excitation_);
      }
      if (!guarded) return setting_.input_for(x, excitation_, previous, wanted_), Source::designer;
      if (guard_.admit(moment, excitation_, wanted_)) return Source::designer;
    }
    guard_.fall_back(moment, wanted_);
    return Source::fallback;
  }

  Observer observer_;
  D designer_;
  Opening<Scalar, ModelType::fixed_inputs> opening_;
  Guard<ModelType> guard_;
  Prediction<ModelType> doubt_;
  InputLimiter<Scalar, ModelType::fixed_inputs> limiter_;
  Outcome outcome_;
  Setting<ModelType> setting_;
  Controller fallback_;
  Scalar amplitude_;
  bool reject_outliers_;
  Random random_;
  Reading reading_, next_;
  Input wanted_, applied_, excitation_;
  bool restarted_ = true;
  Source source_ = Source::fallback;
};

template <DynamicsModel M>
Explorer(const M&, const ExplorerOptions&) -> Explorer<GaussNewton<M>, Lookahead<M>>;

template <FilteredModel M>
Explorer(const M&, const Sensors&, const ExplorerOptions&) -> Explorer<SensorLearner<M>, Lookahead<M>>;

}  // namespace probedyn
