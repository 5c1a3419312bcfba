#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/design/setting.hpp"
#include "probedyn/estimate/observer.hpp"

namespace probedyn {

/// Finds drives that take their input as a command of speed or of position. To follow a leap of it they would
/// need more force than they have, which no model here describes, so such an input is given a rate limit.
/// Nothing allocates after construction.
template <Drift M>
class DriveRamp {
 public:
  using Scalar = typename M::Scalar;
  using State = typename M::State;
  using Input = typename M::Input;

  explicit DriveRamp(const M& model)
      : x_(State::Zero(model.states())), above_(x_), below_(x_), u_(Input::Zero(model.inputs())) {}

  /// The share of its range by which an input may change in a choice, or 0 for any. `home` is a state amid
  /// the data.
  template <Observer O>
  Scalar operator()(const O& observer, const Setting<M>& setting, const State& home) {
    if constexpr (requires { observer.stiff(), observer.imperfections(); }) {
      // A servo that falls behind only arrives later, unless a joint with no motor depends on its motion.
      const auto& joints = observer.model().rates();
      const auto servo = [&](const auto& joint) {
        return follows(observer, setting, home, joint[0], joint[1]);
      };
      if (std::ssize(joints) > u_.size() && observer.informed()) {
        // A poor fit is what leaps would leave, so it speaks for nothing else.
        const bool found = std::ranges::any_of(joints, servo);
        if (found || observer.fitted().unexplained() < poor_fit)
          votes_ += fading * ((found ? 1 : 0) - votes_);
      }
      if (votes_ > least_votes)
        return std::min(setting.dt * static_cast<Scalar>(setting.hold) / servo_stroke, speed_ramp);
      return observer.stiff() ? speed_ramp : 0;
    }
    return 0;
  }

  /// A brake must not wait for a servo that may be none.
  static void pace_brake(const Setting<M>& setting, const Input& previous, Input& u) {
    const Scalar ramp = setting.inputs.ramp();
    if (ramp > 0) setting.inputs.project(previous, u, std::lround(speed_ramp / ramp));
  }

  void serialise(Archive auto& archive) { archive(votes_); }

 private:
  static constexpr Scalar speed_ramp = Scalar(0.1);  // for a plant that settles within a sample
  static constexpr Scalar servo_stroke = 1;          // s
  static constexpr Scalar least_damping_ratio = Scalar(0.45), least_frequency = 8;  // rad/s
  static constexpr Scalar most_travel = 4;  // between that of a full input and the range, either way
  /// A young model changes its mind, and one leap spoils its data. So any recent finding counts.
  static constexpr Scalar fading = Scalar(0.1), least_votes = Scalar(0.05);
  static constexpr double poor_fit = 0.1;  // the share of the motion that is unexplained

  /// Whether a well damped spring ties this joint to a place inside its range that the inputs choose. The
  /// slopes are secants, which do not take dry friction for damping.
  template <Observer O>
  bool follows(const O& observer, const Setting<M>& setting, const State& home, Index position, Index speed) {
    if (!setting.limits.closed(position)) return false;
    x_ = home, u_ = setting.inputs.safe();
    const auto change = [&](Scalar& entry, Scalar half) {
      const Scalar centre = entry;
      entry = centre + half, observer.drift(x_, u_, above_);
      entry = centre - half, observer.drift(x_, u_, below_);
      entry = centre;
      return (above_(speed) - below_(speed)) / 2;
    };
    const auto& spread = observer.imperfections().spread;
    const Scalar range = setting.limits.radius(position);
    const Scalar span = std::min(spread(position), range / 4);
    const Scalar stiffness = -change(x_(position), span) / span;
    if (!(stiffness > least_frequency * least_frequency)) return false;
    const Scalar damping = -change(x_(speed), spread(speed)) / spread(speed);
    if (!(damping > 2 * least_damping_ratio * std::sqrt(stiffness))) return false;
    Scalar push = 0;
    for (Index j = 0; j < u_.size(); ++j) push += std::abs(change(u_(j), setting.inputs.reach()(j)));
    return push < most_travel * stiffness * range && most_travel * push > stiffness * range;
  }

  State x_, above_, below_;
  Input u_;
  Scalar votes_ = 0;
};

}  // namespace probedyn
