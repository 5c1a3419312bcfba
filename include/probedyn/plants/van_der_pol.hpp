#pragma once

#include "probedyn/plants/plant.hpp"

namespace probedyn {

/// A forced Van der Pol oscillator, whose rest point is unstable. The state is (position, speed).
template <Real Scalar = double>
struct VanDerPol {
  using State = Vector<Scalar, 2>;
  using Input = Vector<Scalar, 1>;

  Scalar nonlinearity = 1;

  State drift(const State& x, const Input& u) const {
    return {x(1), nonlinearity * (1 - x(0) * x(0)) * x(1) - x(0) + u(0)};
  }

  static PlantSettings settings() { return {.dt = 0.05, .sigma = 0.001, .gamma = 2, .start = {0, 0}}; }
};

}  // namespace probedyn
