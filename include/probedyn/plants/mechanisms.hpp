#pragma once

#include <cmath>
#include <numbers>

#include "probedyn/plants/sampled.hpp"

namespace probedyn {

// Mechanisms in continuous time. Each state is the joints' positions and then their speeds, in SI units, and
// a pole's angle is zero when it hangs.

/// One count of a common encoder, rad.
inline constexpr double encoder_step = 2 * std::numbers::pi / 2048;

/// A rotary pendulum with the masses and the motor of Quanser's QUBE-Servo 2, plus dry friction and the pull
/// of a cable on its arm. The joints are the arm and the pole, and the input is the motor's voltage.
struct Furuta {
  using State = Eigen::Vector4d;
  using Input = Vector<double, 1>;

  double arm_length = 0.085, arm_mass = 0.095;
  double pole_length = 0.129, pole_mass = 0.024;
  double motor_constant = 0.042;  ///< N m / A, and V s / rad
  double resistance = 8.4;        ///< ohm
  double arm_damping = 2.7e-4, pole_damping = 1e-5;
  double dry_friction = 4e-4;  ///< N m
  double cable = 1.5e-3;       ///< N m / rad

  double arm_inertia() const { return (arm_mass / 12 + pole_mass) * arm_length * arm_length; }
  double pole_inertia() const { return pole_mass * pole_length * pole_length / 3; }  ///< about its hinge
  double swept_inertia() const { return 0.75 * pole_inertia(); }  ///< added to the arm's by a level pole
  double coupling() const { return pole_mass * pole_length * arm_length / 2; }
  double weight() const { return pole_mass * 9.81 * pole_length / 2; }  ///< the torque on a level pole

  State drift(const State& x, const Input& u) const {
    const double sine = std::sin(x(1)), cosine = std::cos(x(1)), arm = x(2), pole = x(3);
    const double current = (u(0) - motor_constant * arm) / resistance;
    const double losses = arm_damping * arm + dry_friction * std::tanh(arm / 0.05) + cable * x(0);
    const double swirl = swept_inertia() * sine * cosine * arm;
    return accelerate(x, {arm_inertia() + swept_inertia() * sine * sine, coupling() * cosine, pole_inertia()},
                      {motor_constant * current - losses - 2 * swirl * pole + coupling() * sine * pole * pole,
                       swirl * arm - weight() * sine - pole_damping * pole});
  }

  static Sampling sampling() {
    return {.dt = 0.004, .max_input = 5, .angles = {1}, .resolution = encoder_step, .delay = 1};
  }
};

/// The cart and pole of Deisenroth and Rasmussen's PILCO (2011). The joints are the cart and the pole, and
/// the input is the force on the cart.
struct PilcoCartpole {
  using State = Eigen::Vector4d;
  using Input = Vector<double, 1>;

  double cart_mass = 0.5, pole_mass = 0.5, pole_length = 0.5;
  double cart_damping = 0.1;

  State drift(const State& x, const Input& u) const {
    const double moment = pole_mass * pole_length / 2, sine = std::sin(x(1));
    return accelerate(x, {cart_mass + pole_mass, moment * std::cos(x(1)), 2 * moment * pole_length / 3},
                      {u(0) - cart_damping * x(2) + moment * sine * x(3) * x(3), -moment * 9.81 * sine});
  }

  static Sampling sampling() { return {.dt = 1.0 / 30, .max_input = 10, .angles = {1}, .noise = 0.003}; }
};

}  // namespace probedyn
