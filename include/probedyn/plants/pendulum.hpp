#pragma once

#include <cmath>

#include "probedyn/plants/plant.hpp"

namespace probedyn {

/// A damped pendulum. The state is (angle from hanging, angular speed).
template <Real Scalar = double>
struct Pendulum {
  using State = Vector<Scalar, 2>;
  using Input = Vector<Scalar, 1>;

  Scalar gravity = 15;  ///< 1/s^2
  Scalar friction = 1;  ///< 1/s
  Scalar input_gain = 3;

  State drift(const State& x, const Input& u) const {
    return {x(1), -gravity * std::sin(x(0)) - friction * x(1) + input_gain * u(0)};
  }

  static PlantSettings settings() {
    return {.dt = 0.05,
            .sigma = 0.001,
            .gamma = 1,
            .start = {0.001, 0},
            .saturation = Box::symmetric({unlimited, 8})};
  }
};

}  // namespace probedyn
