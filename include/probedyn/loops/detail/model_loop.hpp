#pragma once

#include <cmath>
#include <cstdint>
#include <utility>

#include "probedyn/loops/flat_loop.hpp"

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
  SupervisorOptions supervisor{};
};

namespace detail {

/// What the set-ups that learn a model of the user's choice have in common.
template <Observer O, Policy<O> P>
class ModelLoop : public FlatLoop<O, P> {
 public:
  const typename O::ModelType& model() const { return this->observer_.model(); }
  const typename O::State& state() const { return this->observer_.state(); }  ///< given or estimated
  std::int64_t samples() const { return this->observer_.samples(); }          ///< learned from so far

  using FlatLoop<O, P>::set_stabiliser;

  /// Adds exploration on top of this controller, which is also the fallback unless another is set.
  void set_stabiliser(typename Setting<typename O::ModelType>::Controller controller) {
    this->setting_.stabiliser = std::move(controller);
  }

  /// Takes over when no input is safe or a state limit is crossed, in place of the guard's own brake.
  /// Controllers are also called on predicted states, so they must keep no state of their own.
  void set_fallback(typename Setting<typename O::ModelType>::Controller controller) {
    this->fallback_ = std::move(controller);
  }

 protected:
  /// The observer and the policy are moved from.
  ModelLoop(O&& observer, P&& policy, const ExplorerOptions& options)
      : ModelLoop(setup_for(observer, options), std::move(observer), std::move(policy)) {
    if (Outcome outcome = validate(options); !outcome) this->outcome_ = std::move(outcome);
    reject_outliers_ = options.reject_outliers;
  }

  /// Controllers are code, so they are not saved.
  template <class Explored>
  void serialise_loop(Archive auto& archive, Explored& exploration) {
    archive.section("explorer", 4, [&](int version) {
      const auto& setting = this->setting_;
      archive.expect(setting.dt, setting.hold, setting.inputs, setting.region, setting.saturation,
                     setting.limits, this->amplitude_, reject_outliers_);
      if constexpr (Belief<O>) {
        archive(this->observer_, exploration.designer, this->guard_);
      } else {
        archive(this->observer_.learner, exploration.designer, this->guard_, this->observer_.gate);
      }
      archive(exploration.random, this->limiter_, exploration.restarted, this->source_);
      if constexpr (!Belief<O>) this->observer_.serialise_count(archive, version);
      if (version >= 2) archive(exploration.opening);
      if (version >= 3) this->serialise_supervision(archive);
      if (version >= 4) archive(this->drive_ramp_);
    });
  }

 private:
  ModelLoop(const LoopSetup& setup, O&& observer, P&& policy)
      : FlatLoop<O, P>(std::move(observer), std::move(policy), setup) {}

  static LoopSetup setup_for(const O& observer, const ExplorerOptions& options) {
    LoopSetup setup{.dt = options.dt,
                    .inputs = options.inputs,
                    .region = options.region,
                    .saturation = options.saturation,
                    .state_limits = options.state_limits,
                    .angles = observer.coordinates().angles(),
                    .guard = options.guard,
                    .amplitude = options.amplitude,
                    .supervisor = options.supervisor};
    if constexpr (Belief<O>) setup.measured = observer.measured();
    return setup;
  }

  Outcome validate(const ExplorerOptions& options) const {
    if (!this->observer_.check()) return this->observer_.check();
    if (Outcome outcome = this->policy_.check(model()); !outcome) return outcome;
    if (!(options.dt > 0 && std::isnormal(static_cast<typename O::Scalar>(options.dt))))
      return Status::invalid_time_step;
    if (this->observer_.dt() != options.dt)
      return {Status::invalid_time_step, "the learner was built for another dt"};
    if (!(options.amplitude > 0 && options.amplitude <= 1))
      return {Status::invalid_option, "amplitude must be above 0 and at most 1"};
    const Index states = model().states();
    for (const Outcome& outcome : {this->outcome_, options.region.check("region", states),
                                   options.saturation.check("saturation", states),
                                   options.state_limits.check("state_limits", states)}) {
      if (!outcome) return outcome;
    }
    return {};
  }

  bool reject_outliers_ = true;
};

}  // namespace detail
}  // namespace probedyn
