#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/design/setting.hpp"
#include "probedyn/estimate/observer.hpp"

namespace probedyn {

/// Keeps inputs from spinning a joint faster than the sample rate can follow. An angle that turns by much
/// of a radian in a sample cannot be filtered, fitted or planned on. Nothing allocates after construction.
template <Drift M>
class SpeedGovernor {
 public:
  using Scalar = typename M::Scalar;
  using State = typename M::State;
  using Input = typename M::Input;

  explicit SpeedGovernor(const M& model) : next_(State::Zero(model.states())) {}

  /// Whether u may go out: it leaves every joint slow enough, or slower than the safe input would.
  template <Observer O>
  bool allows(const O& observer, const Setting<M>& setting, const State& x, const Input& u, bool probing) {
    if constexpr (DynamicsModel<M>) {
      if (observer.model().rates().empty()) return true;
      const Scalar driven = fastest(observer, setting.dt, x, u);
      return !(driven > (probing ? probing_turn : largest_turn)) ||
             driven < fastest(observer, setting.dt, x, setting.inputs.safe());
    }
    return true;
  }

 private:
  // In rad a sample. Exploration with no task has no need of speed, and what one joint has gained may whip
  // another round.
  static constexpr Scalar largest_turn = Scalar(0.6), probing_turn = Scalar(0.25);

  /// The length of the angles' moves in a sample, once u has acted for one.
  template <Observer O>
  Scalar fastest(const O& observer, Scalar dt, const State& x, const Input& u) {
    const M& model = observer.model();
    model.drift(x, u, next_);
    next_ = x + dt * next_;
    if constexpr (requires { observer.stiff(); }) {
      if (observer.stiff()) observer.advance(next_ = x, u, 1);
    }
    Scalar square = 0;
    for (const auto& [position, speed] : model.rates()) {
      const Scalar turn = dt * next_(speed);
      square += model.coordinates().is_angle(position) ? turn * turn : 0;
    }
    return std::sqrt(square);
  }

  State next_;
};

}  // namespace probedyn
