#pragma once

#include <cmath>

#include "probedyn/plants/plant.hpp"

namespace probedyn {

/// Four pendulums in a row, each joined to the next by a torsion spring. The state is (angle, speed) for each
/// in turn. The inputs are torques on the first, the second and the fourth.
template <Real Scalar = double>
struct Chain {
  using State = Vector<Scalar, 8>;
  using Input = Vector<Scalar, 3>;

  Scalar gravity = 10;  ///< 1/s^2
  Scalar spring = 4;    ///< 1/s^2
  Scalar friction = 1;  ///< 1/s

  State drift(const State& x, const Input& u) const {
    const Vector<Scalar, 4> torque(u(0), u(1), 0, u(2));
    State f;
    for (Index i = 0; i < 8; i += 2) {
      const Scalar twist = (i > 0 ? x(i - 2) - x(i) : 0) + (i < 6 ? x(i + 2) - x(i) : 0);
      f(i) = x(i + 1);
      f(i + 1) = torque(i / 2) - gravity * std::sin(x(i)) + spring * twist - friction * x(i + 1);
    }
    return f;
  }

  static PlantSettings settings() {
    return {.dt = 0.03, .sigma = 0.001, .gamma = 5, .start = std::vector<double>(8)};
  }
};

}  // namespace probedyn
