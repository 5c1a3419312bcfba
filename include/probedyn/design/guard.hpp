#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/design/setting.hpp"

namespace probedyn {

struct GuardOptions {
  int horizon = 60;   ///< samples for which the fallback must keep the predicted state inside, up to 100000
  double margin = 1;  ///< in standard deviations of the model
  double first_amplitude = 0.03;  ///< the share of the inputs' reach with which exploration starts
  int ramp = 60;                  ///< samples that the amplitude takes to grow from there to full
};

/// Keeps exploration inside the state limits, as far as a model that is still being learned can tell.
///
/// An input is admitted if the fallback controller, taking over right after it, keeps a pessimistic
/// prediction inside. That prediction pushes every learned row outwards by `margin` standard deviations of
/// the model.
template <DynamicsModel M>
class Guard {
 public:
  using Scalar = typename M::Scalar;
  using State = typename M::State;
  using Input = typename M::Input;
  using Controller = typename Setting<M>::Controller;

  Guard(const M& model, const GuardOptions& options)
      : options_(options),
        gentleness_(static_cast<Scalar>(options.first_amplitude)),
        probing_(gentleness_),
        prediction_(model),
        home_(State::Zero(model.states())),
        x_(home_),
        drift_(home_),
        scaled_(Input::Zero(model.inputs())),
        u_(scaled_),
        previous_(scaled_) {}

  Outcome check() const {
    if (options_.horizon >= 1 && options_.horizon <= 100000 && options_.margin >= 0 &&
        std::isfinite(options_.margin) && options_.first_amplitude > 0 && options_.first_amplitude <= 1 &&
        options_.ramp >= 1) {
      return {};
    }
    return {Status::invalid_option,
            "the guard needs a horizon from 1 to 100000, a margin of 0 or more, a first_amplitude in (0, 1] "
            "and a positive ramp"};
  }

  /// Notes where the state is, once a sample. Returns the share of the full amplitude that may be used now.
  Scalar watch(const Setting<M>& setting, const State& x) {
    const auto first = static_cast<Scalar>(options_.first_amplitude);
    const bool inside = setting.limits.contains(x);
    if (inside && !has_home_) home_ = x;
    has_home_ = has_home_ || inside;
    if (inside) gentleness_ = std::min<Scalar>(gentleness_ * growth(), 1);
    if (!inside && was_inside_) {
      gentleness_ = std::max(gentleness_ * retreat, first);
      probing_ = std::max(probing_ * retreat, first);
    }
    was_inside_ = inside;
    return gentleness_;
  }

  /// Sets u from the excitation, or from a weaker or reversed one. Returns false if none of them is safe.
  template <Learner L>
  bool admit(const L& learner, const Situation<M>& now, const Controller& fallback, const Input& excitation,
             Input& u) {
    for (const Scalar factor : {Scalar(1), Scalar(0.3), Scalar(-1)}) {
      scaled_ = factor * excitation;
      now.setting.input_for(now.x, scaled_, now.previous, u);
      if (recoverable(learner, now, fallback, u)) return true;
    }
    // A model that knows too little to vouch for anything must still get data. Near the start it may probe,
    // harder and harder until the plant answers.
    if (usage(now.setting, now.x) > probing_room) return false;
    if (usage(now.setting, now.x) < probing_room / 2) probing_ = std::min(probing_ * growth(), gentleness_);
    scaled_ = std::min<Scalar>(probing_ / gentleness_, 1) * excitation;
    now.setting.input_for(now.x, scaled_, now.previous, u);
    return true;
  }

  /// The fallback controller's input, or the safe input without one, within the input limits.
  static void fall_back(const Setting<M>& setting, const Controller& fallback, const State& x,
                        const Input& previous, Input& u) {
    u = setting.inputs.safe();
    if (fallback) fallback(x, u);
    setting.inputs.project(previous, u);
  }

  void serialise(Archive auto& archive) {
    archive.expect(options_.horizon, options_.margin, options_.first_amplitude, options_.ramp);
    archive(gentleness_, probing_, home_, has_home_, was_inside_);
  }

 private:
  static constexpr Scalar retreat = Scalar(0.5);       // on the amplitude, at each crossing
  static constexpr Scalar probing_room = Scalar(0.5);  // of the way from the start to a limit

  static constexpr Scalar usable = Scalar(0.97);  // of the way from the start to a limit
  static constexpr Index deviation_interval = 4;  // samples between evaluations of the model's deviation

  Scalar growth() const {
    return static_cast<Scalar>(std::pow(options_.first_amplitude, -1.0 / options_.ramp));
  }

  /// How far x has gone from the start towards its nearest limit; 1 is on it.
  Scalar usage(const Setting<M>& setting, const State& x) const {
    Scalar most = 0;
    for (Index i = 0; i < x.size(); ++i) {
      const Scalar room =
          x(i) > home_(i) ? setting.limits.upper(i) - home_(i) : home_(i) - setting.limits.lower(i);
      if (x(i) != home_(i)) most = std::max(most, std::abs(x(i) - home_(i)) / room);
    }
    return most;
  }

  template <Learner L>
  bool recoverable(const L& learner, const Situation<M>& now, const Controller& fallback, const Input& u) {
    const Setting<M>& setting = now.setting;
    const auto margin = static_cast<Scalar>(options_.margin);
    x_ = now.x;
    u_ = u;
    for (Index t = 0; t < setting.hold + options_.horizon; ++t) {
      if (t > 0 && t % setting.hold == 0) {
        previous_ = u_;
        fall_back(setting, fallback, x_, previous_, u_);
      }
      if (t % deviation_interval == 0 || t == setting.hold) prediction_.evaluate(learner, x_, u_);
      now.model.drift(x_, u_, drift_);
      for (const Index i : now.model.learned_rows()) {
        drift_(i) +=
            std::copysign(margin * prediction_.deviation(i), x_(i) + setting.dt * drift_(i) - home_(i));
      }
      x_ += setting.dt * drift_;
      if (!x_.allFinite() || usage(setting, x_) > usable) return false;
    }
    return true;
  }

  GuardOptions options_;
  Scalar gentleness_, probing_;  // shares of the full amplitude
  Prediction<M> prediction_;
  State home_;  // the first state seen inside the limits
  bool has_home_ = false, was_inside_ = true;
  State x_, drift_;
  Input scaled_, u_, previous_;
};

}  // namespace probedyn
