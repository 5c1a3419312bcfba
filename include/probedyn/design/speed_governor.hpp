#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/design/setting.hpp"

namespace probedyn {

/// Keeps inputs from spinning a joint faster than the sample rate can follow. An angle that turns by much
/// of a radian in a sample cannot be filtered, fitted or planned on. Nothing allocates after construction.
template <Drift M>
class SpeedGovernor {
 public:
  using Scalar = typename M::Scalar;
  using State = typename M::State;
  using Input = typename M::Input;

  explicit SpeedGovernor(const M& model) : drift_(State::Zero(model.states())) {}

  /// Whether u may go out: it leaves every joint slow enough, or slower than the safe input would.
  bool allows(const M& model, const Setting<M>& setting, const State& x, const Input& u) {
    if constexpr (DynamicsModel<M>) {
      if (model.rates().empty()) return true;
      const Scalar driven = fastest(model, setting.dt, x, u);
      return !(driven > largest_turn) || driven < fastest(model, setting.dt, x, setting.inputs.safe());
    }
    return true;
  }

 private:
  static constexpr Scalar largest_turn = Scalar(0.6);  // rad in a sample

  /// The length of the angles' moves in a sample, once u has acted for one.
  Scalar fastest(const M& model, Scalar dt, const State& x, const Input& u) {
    model.drift(x, u, drift_);
    Scalar square = 0;
    for (const auto& [position, speed] : model.rates()) {
      const Scalar turn = dt * (x(speed) + dt * drift_(speed));
      square += model.coordinates().is_angle(position) ? turn * turn : 0;
    }
    return std::sqrt(square);
  }

  State drift_;
};

}  // namespace probedyn
