#pragma once

#include <cmath>

#include "probedyn/plants/plant.hpp"

namespace probedyn {

/// A planar quadrotor with quadratic drag. The state is (x, x speed, y, y speed, tilt, tilt speed), and the
/// inputs are two thrusts, which may be negative.
template <Real Scalar = double>
struct Quadrotor {
  using State = Vector<Scalar, 6>;
  using Input = Vector<Scalar, 2>;

  Scalar mass = 2;
  Scalar inertia = 10;
  Scalar arm = 1;
  Scalar gravity = 1;
  Scalar drag = Scalar(0.2);

  State drift(const State& x, const Input& u) const {
    const Scalar thrust = u(0) + u(1);
    State f;
    f << x(1), (-std::sin(x(4)) * thrust - drag * std::abs(x(1)) * x(1)) / mass,          //
        x(3), (std::cos(x(4)) * thrust - drag * std::abs(x(3)) * x(3)) / mass - gravity,  //
        x(5), arm * (u(0) - u(1)) / inertia;
    return f;
  }

  static PlantSettings settings() {
    return {.dt = 0.1,
            .gamma = 10,
            .start = {0, 0, 0, 0, 0, 0},
            .saturation =
                Box::symmetric({unlimited, std::sqrt(40.0), unlimited, unlimited, unlimited, unlimited})};
  }
};

}  // namespace probedyn
