#pragma once

#include <cmath>
#include <cstdint>
#include <utility>

#include "probedyn/design/guard.hpp"
#include "probedyn/design/lookahead.hpp"
#include "probedyn/learn/gauss_newton.hpp"
#include "probedyn/learn/outlier_gate.hpp"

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

/// What the caller knows about a sample. Only a `clean` one is learned from.
enum class Mark {
  clean,
  reset,      ///< the plant was put into the next state; plans start afresh
  dropped,    ///< a sample is missing between the two states
  saturated,  ///< a state or its sensor hit a stop
};

/// Where the last proposed input came from.
enum class Source { designer, fallback };

/// Online exploration inside the caller's loop: propose an input, apply it, and observe what followed.
/// Neither call allocates, locks or does I/O, and both do bounded work.
template <Learner L, Designer<typename L::ModelType> D>
class Explorer {
 public:
  using ModelType = typename L::ModelType;
  using Scalar = typename ModelType::Scalar;
  using State = typename ModelType::State;
  using Input = typename ModelType::Input;
  using Controller = typename Setting<ModelType>::Controller;

  /// The default learner and designer.
  Explorer(const ModelType& model, const ExplorerOptions& options) : Explorer(L(model), D(model), options) {}

  /// A designer that takes a model must have been given the learner's.
  Explorer(L learner, D designer, const ExplorerOptions& options)
      : learner_(std::move(learner)),
        designer_(std::move(designer)),
        guard_(model(), options.guard),
        gate_(model()),
        outcome_(validate(options)),
        setting_{
            .dt = static_cast<Scalar>(options.dt),
            .hold = options.inputs.hold,
            .inputs = {options.inputs.check(model().inputs()) ? options.inputs : InputLimits{.max_norm = 1},
                       model().inputs()},
            .region = {options.region, model().states()},
            .saturation = {options.saturation, model().states()},
            .limits = {options.state_limits, model().states()},
            .amplitude = static_cast<Scalar>(options.amplitude)},
        amplitude_(setting_.amplitude),
        reject_outliers_(options.reject_outliers),
        random_(options.seed, design_stream),
        x_(State::Zero(model().states())),
        drift_(x_),
        input_(setting_.inputs.safe()),
        previous_(input_),
        applied_(input_),
        excitation_(input_) {}

  /// Why the explorer cannot run, if so. propose() and observe() then return the same status.
  const Outcome& check() const { return outcome_; }

  const L& learner() const { return learner_; }
  const ModelType& model() const { return learner_.model(); }
  Source source() const { return source_; }
  std::int64_t samples() const { return samples_; }  ///< learned from so far

  /// Adds exploration on top of this controller, which is also the fallback unless another is set.
  void set_stabiliser(Controller controller) { setting_.stabiliser = std::move(controller); }

  /// Takes over when no input is safe or a state limit is crossed. Without one, that is the safe input.
  /// Controllers are also called on predicted states, so they must keep no state of their own.
  void set_fallback(Controller controller) { fallback_ = std::move(controller); }

  /// Sets u, which is finite and keeps every input limit whatever the status. On a failure it heads for the
  /// safe input.
  template <Dense X>
  Status propose(const X& x, Input& u) {
    Status status = outcome_.status;
    if (status == Status::ok) status = read(x, x_);
    if (held_ == 0) {
      previous_ = input_;
      if (status == Status::ok) {
        decide();
      } else {
        source_ = Source::fallback;
        Guard<ModelType>::fall_back(setting_, {}, x_, previous_, input_);
      }
    }
    if (outcome_) held_ = (held_ + 1) % setting_.hold;
    u = input_;
    return status;
  }

  /// Learns from one transition. `applied` is the input that really acted. A failure leaves the learner as it
  /// was.
  template <Dense X, Dense U, Dense Y>
  Status observe(const X& x, const U& applied, const Y& next, Mark mark = Mark::clean) {
    if (!outcome_) return outcome_.status;
    if (mark == Mark::reset) restarted_ = true;
    if (mark != Mark::clean) return Status::ok;
    for (const Status status : {read(x, x_), read(applied, applied_), read(next, drift_)}) {
      if (status != Status::ok) return status;
    }
    drift_ -= x_;
    model().wrap(drift_);
    drift_ /= setting_.dt;
    if (reject_outliers_ && gate_.wild(learner_, x_, applied_, drift_)) return Status::outlier;
    const Status status = learner_.update(x_, applied_, drift_);
    if (status != Status::ok) return status;
    if (reject_outliers_) gate_.accept();
    ++samples_;
    return Status::ok;
  }

  /// Tells the explorer which input the actuators hold now, after a pause or a manual override. Rate limits
  /// count from there, and plans start afresh.
  template <Dense U>
  Status resume_from(const U& input) {
    if (const Status status = read(input, applied_); status != Status::ok) return status;
    input_ = applied_;
    setting_.inputs.project(input_);
    held_ = 0;
    restarted_ = true;
    return Status::ok;
  }

  /// Controllers are code, so they are not saved: set them again before or after loading.
  void serialise(Archive auto& archive) {
    archive.expect(setting_.dt, setting_.hold, setting_.inputs, setting_.region, setting_.saturation,
                   setting_.limits, amplitude_, reject_outliers_);
    archive(learner_, designer_, guard_, gate_, random_, input_, held_, restarted_, source_, samples_);
  }

 private:
  static constexpr std::uint64_t design_stream = 3;

  Outcome validate(const ExplorerOptions& options) const {
    if (!learner_.check()) return learner_.check();
    if constexpr (requires { designer_.check(model()); }) {
      if (Outcome outcome = designer_.check(model()); !outcome) return outcome;
    }
    if (!(options.dt > 0 && std::isnormal(static_cast<Scalar>(options.dt)))) return Status::invalid_time_step;
    if (!(options.amplitude > 0 && options.amplitude <= 1))
      return {Status::invalid_option, "amplitude must be above 0 and at most 1"};
    const Index states = model().states();
    for (const Outcome& outcome :
         {options.inputs.check(model().inputs()), options.region.check("region", states),
          options.saturation.check("saturation", states), options.state_limits.check("state_limits", states),
          guard_.check()}) {
      if (!outcome) return outcome;
    }
    return {};
  }

  template <Dense From, Dense To>
  static Status read(const From& from, To& to) {
    if (from.size() != to.size() || (from.rows() != 1 && from.cols() != 1)) return Status::wrong_size;
    for (Index i = 0; i < to.size(); ++i) {
      to(i) = static_cast<Scalar>(from.cols() == 1 ? from(i, 0) : from(0, i));
      if (!std::isfinite(to(i))) return Status::non_finite;
    }
    return Status::ok;
  }

  void decide() {
    const bool guarded = setting_.limits.active;
    if (guarded) setting_.amplitude = amplitude_ * guard_.watch(setting_, x_);
    const Controller& fallback = fallback_ ? fallback_ : setting_.stabiliser;
    const Situation<ModelType> now{model(), learner_.information(), setting_, x_, previous_, restarted_,
                                   random_};
    source_ = Source::designer;
    if (!guarded || setting_.limits.contains(x_)) {
      designer_.choose(now, excitation_);
      restarted_ = false;
      if (!guarded) return setting_.input_for(x_, excitation_, previous_, input_);
      if (guard_.admit(learner_, now, fallback, excitation_, input_)) return;
    }
    source_ = Source::fallback;
    Guard<ModelType>::fall_back(setting_, fallback, x_, previous_, input_);
  }

  L learner_;
  D designer_;
  Guard<ModelType> guard_;
  OutlierGate<ModelType> gate_;
  Outcome outcome_;
  Setting<ModelType> setting_;
  Controller fallback_;
  Scalar amplitude_;
  bool reject_outliers_;
  Random random_;
  State x_, drift_;
  Input input_, previous_, applied_, excitation_;
  int held_ = 0;  // samples for which input_ has been proposed, modulo the hold
  bool restarted_ = true;
  Source source_ = Source::fallback;
  std::int64_t samples_ = 0;
};

template <DynamicsModel M>
Explorer(const M&, const ExplorerOptions&) -> Explorer<GaussNewton<M>, Lookahead<M>>;

}  // namespace probedyn
