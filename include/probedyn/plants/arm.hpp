#pragma once

#include <cmath>

#include "probedyn/plants/plant.hpp"

namespace probedyn {

/// A two-link arm with unit masses and lengths. The state is (angle 1, speed 1, angle 2, speed 2), with both
/// angles measured from hanging. As in Blanke and Lelarge's benchmark, the second input does not act on the
/// first link. That is not physical, and is kept so that figures compare.
template <Real Scalar = double>
struct Arm {
  using State = Vector<Scalar, 4>;
  using Input = Vector<Scalar, 2>;

  Scalar gravity = Scalar(9.8);
  Scalar friction = 2;

  State drift(const State& x, const Input& u) const {
    const Scalar w1 = x(1), w2 = x(3);
    const Scalar c1 = std::cos(x(0)), s1 = std::sin(x(0));
    const Scalar c2 = std::cos(x(2)), s2 = std::sin(x(2));
    const Scalar c = c1 * c2 + s1 * s2;  // of the difference between the angles
    const Scalar s = s1 * c2 - c1 * s2;
    const Scalar first =
        u(0) - s * (w1 * w1 * c + w2 * w2) - gravity * (c2 * s + s1) - friction * (w1 - w2 * c);
    const Scalar second = 2 * u(1) - c * u(0) + s * (w2 * w2 * c + 2 * w1 * w1 + 2 * gravity * c1) -
                          friction * (2 * w2 - w1 * c);
    return {w1, first / (1 + s * s), w2, second / (1 + s * s)};
  }

  static PlantSettings settings() {
    return {.dt = 0.04014179846308986,
            .gamma = 5,
            .start = {0, 0, 0, 0},
            .saturation = Box::symmetric({unlimited, 3, unlimited, 3})};
  }
};

}  // namespace probedyn
