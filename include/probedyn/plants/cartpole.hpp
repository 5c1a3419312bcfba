#pragma once

#include <cmath>
#include <numbers>

#include "probedyn/plants/plant.hpp"

namespace probedyn {

/// A pole on a cart that is pushed by a force. The state is (position, speed, angle from upright, angular
/// speed).
template <Real Scalar = double>
struct Cartpole {
  using State = Vector<Scalar, 4>;
  using Input = Vector<Scalar, 1>;

  Scalar cart_mass = 1;                  ///< kg
  Scalar pole_mass = Scalar(0.1);        ///< kg
  Scalar half_length = Scalar(0.5);      ///< m
  Scalar gravity = Scalar(9.8);          ///< m/s^2
  Scalar cart_friction = 2;              ///< Coulomb, N
  Scalar hinge_friction = Scalar(0.05);  ///< viscous, N m s

  State drift(const State& x, const Input& u) const {
    const Scalar c = std::cos(x(2));
    const Scalar s = std::sin(x(2));
    const Scalar mass = cart_mass + pole_mass;
    const Scalar moment = pole_mass * half_length;
    const Scalar friction = x(1) == 0 ? 0 : std::copysign(cart_friction, x(1));
    const Scalar push = (u(0) + moment * x(3) * x(3) * s - friction) / mass;
    const Scalar swing = (gravity * s - c * push - hinge_friction * x(3) / moment) /
                         (half_length * (Scalar(4) / 3 - pole_mass * c * c / mass));
    return {x(1), push - moment * swing * c / mass, x(3), swing};
  }

  static PlantSettings settings() {
    return {.dt = 0.02,
            .gamma = 10,
            .start = {0, 0, std::numbers::pi, 0},
            .saturation = Box::symmetric({unlimited, 10, unlimited, 10})};
  }
};

}  // namespace probedyn
