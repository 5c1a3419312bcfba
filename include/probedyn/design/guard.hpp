#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <optional>

#include "probedyn/design/brake.hpp"
#include "probedyn/design/detail/envelope.hpp"
#include "probedyn/estimate/observer.hpp"

namespace probedyn {

struct GuardOptions {
  /// Samples for which the predicted state must stay inside, up to 100000. By default, twice the time that
  /// the inputs take to cross the room.
  std::optional<int> horizon{};
  double margin = 1;              ///< in standard deviations of the model
  double first_amplitude = 0.03;  ///< the share of the inputs' reach with which exploration starts
  int ramp = 60;       ///< samples for it to grow to full; it grows twice as fast once the model has skill
  double room = 0.92;  ///< the share of the way to each limit that may be used, from 0.5 to 1
};

/// Keeps a plant inside its state limits, as far as a predictor that is still being learned can tell. M gives
/// the sizes.
///
/// An input is admitted if a backup, taking over right after it, keeps a pessimistic prediction inside. The
/// backup is the user's fallback, or else a brake designed on the model. The prediction pushes every row
/// outwards by `margin` standard deviations. The amplitude and the room both start small, and grow while no
/// limit is crossed. Nothing allocates after construction.
template <Drift M>
class Guard {
 public:
  using Scalar = typename M::Scalar;
  using State = typename M::State;
  using Input = typename M::Input;
  using Controller = typename Setting<M>::Controller;

  /// What one choice is made from. `x` is the state at which the input will start to act.
  template <Predictor P>
  struct Moment {
    const P& model;
    const Setting<M>& setting;
    const Controller& fallback;  ///< may be empty
    const State& x;
    const Input& previous;
  };

  /// A guard that will never see a limit needs no brake.
  Guard(const M& model, const GuardOptions& options, bool limited = true)
      : options_(options),
        gentleness_(static_cast<Scalar>(options.first_amplitude)),
        probing_(gentleness_),
        home_(State::Zero(model.states())),
        seen_(home_),
        x_(home_),
        middle_(home_),
        drift_(home_),
        push_(home_),
        scaled_(Input::Zero(model.inputs())),
        u_(scaled_),
        previous_(scaled_),
        envelope_(model.states()) {
    if (limited) brake_.emplace(model);
  }

  Outcome check() const {
    const int horizon = options_.horizon.value_or(1);
    if (horizon >= 1 && horizon <= 100000 && options_.margin >= 0 && std::isfinite(options_.margin) &&
        options_.first_amplitude > 0 && options_.first_amplitude <= 1 && options_.ramp >= 1 &&
        options_.room >= first_room && options_.room <= 1) {
      return {};
    }
    return {Status::invalid_option,
            "the guard needs a horizon from 1 to 100000, a margin of 0 or more, a first_amplitude in (0, 1], "
            "a positive ramp, and a room from 0.5 to 1"};
  }

  /// Notes where the state is, once a choice. Returns the share of the full amplitude that may be used now.
  template <Predictor P>
  Scalar watch(const Moment<P>& now) {
    const auto first = static_cast<Scalar>(options_.first_amplitude);
    const bool inside = now.setting.limits.contains(now.x);
    vouched_ = std::max<Index>(vouched_ - 1, 0);
    if (inside && !has_home_) home_ = now.x;
    has_home_ = has_home_ || inside;
    if (!inside && was_inside_) {
      gentleness_ = std::max(gentleness_ * retreat, first);
      probing_ = std::max(probing_ * retreat, first);
    }
    was_inside_ = inside;
    if (!has_home_) return gentleness_;
    if (inside) seen_ = seen_.cwiseMax((now.x - home_).cwiseAbs());
    const Scalar used = usage(now, now.x);
    if (inside && (now.model.informed() || used < blind_room))
      gentleness_ = std::min<Scalar>(gentleness_ * std::pow(growth(now), now.model.informed() ? 2 : 1), 1);
    if (!now.model.informed() && used > 2 * blind_room)
      gentleness_ = std::max(gentleness_ / growth(now), first);
    if (!now.model.informed() || !now.setting.limits.active) return gentleness_;

    if ((design_in_ -= now.setting.hold) <= 0) {
      brake_->design(now.model, now.setting, home_, seen_, authority());
      design_in_ = std::max(2 * brake_->stride(), least_design_interval);
    }
    // The room runs only a little ahead of where the plant has been, and leaves space for the overshoots so
    // far.
    const Scalar horizons = static_cast<Scalar>(now.setting.hold) / static_cast<Scalar>(brake_->horizon());
    if (used < 1) farthest_ = std::max(farthest_, used);
    if (used <= room_) promised_ = room_;
    overshoot_ = std::max(overshoot_ * (1 - horizons / overshoot_memory), used - promised_);
    const Scalar allowed = std::min<Scalar>(
        farthest_ + room_lead, static_cast<Scalar>(options_.room) - overshoot_allowance * overshoot_);
    room_ = std::max(std::min(room_ + room_growth * horizons, allowed), first_room);
    return gentleness_;
  }

  const State& home() const { return home_; }

  /// The next state inside the limits becomes the one to return to.
  void forget_home() {
    seen_.setZero();
    has_home_ = false;
  }

  /// The amplitude grows again from its first value.
  void start_gently() { gentleness_ = probing_ = static_cast<Scalar>(options_.first_amplitude); }

  /// Sets u from the excitation, or from a weaker or reversed one. Returns false if none of them is safe.
  template <Predictor P>
  bool admit(const Moment<P>& now, const Input& excitation, Input& u) {
    const auto scale = [&](Scalar factor) {
      scaled_ = factor * excitation;
      now.setting.input_for(now.x, scaled_, now.previous, u);
    };
    if (!has_home_ || usage(now, now.x) > 1) return false;
    if (!now.model.informed()) return scale(1), usage(now, now.x) < first_room;
    const auto margin = static_cast<Scalar>(options_.margin);
    if (vouched_ > 0 && usage(now, now.x) <= room_ && (scale(admitted_factor_), u == admitted_)) return true;
    // Where a sample is short beside the brake's stride, one prediction vouches for an input twice over.
    const Index choices = !now.fallback && brake_->stride() >= 2 * now.setting.hold ? 2 : 1;
    // Refusals come in runs, during which the factors take turns.
    for (std::size_t k = 0; k < factors.size(); ++k) {
      if (refusals_ > 0 && k != refusals_ - 1) continue;
      scale(factors[k]);
      if (!recoverable(room_, now, u, margin, choices)) continue;
      admitted_ = u, admitted_factor_ = factors[k], vouched_ = choices, refusals_ = 0;
      return true;
    }
    refusals_ = refusals_ % factors.size() + 1;
    // A model that knows too little to vouch for anything must still get data. Near home it may probe, harder
    // and harder until the plant answers.
    scale(std::min<Scalar>(probing_ / gentleness_, 1));
    if (!stays_within(first_room, now, u, true)) return false;
    probing_ = std::min(probing_ * growth(now), gentleness_);
    return true;
  }

  /// Whether another controller's input leaves the backup able to keep the limits, by the model as it is.
  template <Predictor P>
  bool tolerates(const Moment<P>& now, const Input& u) {
    return recoverable(1, now, u);
  }

  /// The input when none is admitted: the fallback's, or the safe input if that will do, or the brake's.
  template <Predictor P>
  void fall_back(const Moment<P>& now, Input& u) {
    back_up(now, false, now.x, u);
    now.setting.inputs.project(now.previous, u);
    if (now.fallback || !now.model.informed() || !has_home_ ||
        stays_within(room_ * coasting_room, now, u, false))
      return;
    // A brake that was designed on a young model may push the wrong way, which its own inputs soon show.
    design_in_ = std::min(design_in_, least_design_interval);
    back_up(now, true, now.x, u);
  }

  void serialise(Archive auto& archive) {
    archive.section("guard", 2, [&](int version) {
      archive.expect(options_.horizon.value_or(version == 1 ? 60 : 0), options_.margin,
                     options_.first_amplitude, options_.ramp);
      archive.sized(gentleness_, probing_, home_, has_home_, was_inside_);
      if (version == 1) return;
      archive.expect(options_.room);
      archive.sized(seen_, room_, farthest_, overshoot_, promised_, design_in_, refusals_, admitted_,
                    admitted_factor_, vouched_);
      if (brake_) archive(*brake_);
    });
  }

 private:
  // Shares of the way from home to a limit.
  static constexpr Scalar blind_room = Scalar(0.1), first_room = Scalar(0.5);
  static constexpr Scalar room_growth = Scalar(0.15);  // in each horizon
  static constexpr Scalar overshoot_allowance = Scalar(1.5);
  static constexpr Scalar overshoot_memory = 100;  // horizons
  static constexpr Scalar room_lead = Scalar(0.25);
  static constexpr Scalar retreat = Scalar(0.5);         // on the amplitude, at each crossing
  static constexpr Scalar coasting_room = Scalar(0.85);  // of the room, within which the safe input will do
  /// The brake may be this much stronger than exploration, and predictions count on only a share of it.
  static constexpr Scalar overdrive = 3, counted = Scalar(0.7);
  static constexpr std::array<Scalar, 3> factors{1, Scalar(0.3), -1};  // on an excitation
  /// A prediction ends after some of its stretches, each of some steps, if it would stay inside even while
  /// spreading this many times as fast as in the last.
  static constexpr Index stretches = 6, least_stretch = 4;
  static constexpr Scalar spread_allowance = 2;
  static constexpr Index doubt_interval = 4;         // steps of a prediction
  static constexpr Index least_design_interval = 4;  // samples

  template <Predictor P>
  Scalar growth(const Moment<P>& now) const {
    return static_cast<Scalar>(std::pow(options_.first_amplitude, -1.0 * now.setting.hold / options_.ramp));
  }

  Scalar authority() const { return std::min<Scalar>(overdrive * gentleness_, 1); }
  template <Predictor P>
  Scalar usage(const Moment<P>& now, const State& x) const {
    return Coordinates::usage(now.setting.limits, home_, x);
  }

  template <Predictor P>
  void back_up(const Moment<P>& now, bool brake, const State& x, Input& u, Scalar share = 1) const {
    const Input& safe = now.setting.inputs.safe();
    if (now.fallback || !brake) {
      u = safe;
      if (now.fallback) now.fallback(x, u);
      return;
    }
    brake_->steer(now.setting, home_, x, u);
    now.setting.inputs.project(u);
    Scalar square = 0;
    for (Index j = 0; j < u.size(); ++j) {
      const Scalar strength = (u(j) - safe(j)) / now.setting.inputs.reach()(j);
      square += strength * strength;
    }
    const Scalar allowed = share * authority();
    if (!(square > allowed * allowed)) return;
    const Scalar factor = allowed / std::sqrt(square);
    for (Index j = 0; j < u.size(); ++j) u(j) = safe(j) + factor * (u(j) - safe(j));
  }

  /// Moves x_ on under u_, by the midpoint rule. For Euler steps that is exact over one or two samples. A
  /// predictor whose time constants are near a sample or shorter takes its own steps.
  template <Predictor P>
  void predict(const Moment<P>& now, Index samples) {
    if constexpr (requires { now.model.stiff(); }) {
      if (now.model.stiff()) return now.model.advance(x_, u_, samples);
    }
    const Scalar dt = now.setting.dt, early = now.model.integration() == Integration::euler ? dt : 0;
    for (Index done = 0; done < samples; done += brake_->leap()) {
      const Scalar span = dt * static_cast<Scalar>(std::min(brake_->leap(), samples - done));
      now.model.drift(x_, u_, drift_);
      if (span > early) {
        for (Index i = 0; i < x_.size(); ++i) middle_(i) = x_(i) + (span - early) / 2 * drift_(i);
        now.model.drift(middle_, u_, drift_);
      }
      for (Index i = 0; i < x_.size(); ++i) x_(i) += span * drift_(i);
    }
  }

  /// Whether either of fall_back()'s ways would keep the plant inside.
  template <Predictor P>
  bool recoverable(Scalar room, const Moment<P>& now, const Input& u, Scalar margin = 0, Index choices = 1) {
    return stays_within(room, now, u, true, margin, choices) ||
           (!now.fallback && stays_within(room * coasting_room, now, u, false, margin, choices));
  }

  /// Predicts u for some choices, and then the backup. A user's fallback may be fast, so it gets every
  /// choice.
  template <Predictor P>
  bool stays_within(Scalar room, const Moment<P>& now, const Input& u, bool brake, Scalar margin = 0,
                    Index choices = 1) {
    const Setting<M>& setting = now.setting;
    const Index stride = now.fallback ? setting.hold : std::max<Index>(brake_->stride(), setting.hold);
    const Index end = choices * setting.hold + options_.horizon.value_or(brake_->horizon());
    const Index stretch = std::max<Index>(end / (stretches * stride), least_stretch);
    x_ = now.x;
    u_ = u;
    envelope_.begin();
    for (Index t = 0, step = 0; t < end; ++step) {
      const Index samples = step == 0 ? choices * setting.hold : stride;
      if (step > 0) {
        previous_ = u_;
        back_up(now, brake, x_, u_, counted);
        setting.inputs.project(previous_, u_, stride / setting.hold);
      }
      if (margin > 0 && step % doubt_interval == 0) now.model.doubt(x_, u_, push_);
      predict(now, samples);
      for (Index i = 0; margin > 0 && i < x_.size(); ++i)
        x_(i) +=
            std::copysign(margin * setting.dt * static_cast<Scalar>(samples) * push_(i), x_(i) - home_(i));
      if (!x_.allFinite() || usage(now, x_) > room) return false;
      t += samples;
      envelope_.cover(x_);
      if (options_.horizon || (step + 1) % stretch != 0) continue;
      const Scalar to_come = static_cast<Scalar>(end - t) / static_cast<Scalar>(stretch * stride);
      if (step >= stretch && envelope_.clears(setting.limits, home_, room, spread_allowance * to_come)) break;
      envelope_.begin();
    }
    return true;
  }

  GuardOptions options_;
  Scalar gentleness_, probing_;  // shares of the full amplitude
  Scalar room_ = first_room, farthest_ = 0, overshoot_ = 0;
  Scalar promised_ = room_;  // the room when the state was last inside it
  std::optional<detail::Brake<M>> brake_;
  Index design_in_ = 0;       // samples
  std::size_t refusals_ = 0;  // in a row, counted from 1 round the factors
  State home_;                // the first state seen inside the limits
  State seen_;                // how far each state has been from there
  bool has_home_ = false, was_inside_ = true;
  State x_, middle_, drift_, push_;
  Input scaled_, u_, previous_;
  Input admitted_ = scaled_;
  Scalar admitted_factor_ = 1;
  Index vouched_ = 0;  // choices for which admitted_ needs no new prediction
  detail::Envelope<Scalar, M::fixed_states> envelope_;
};

}  // namespace probedyn
