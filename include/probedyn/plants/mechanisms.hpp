#pragma once

#include <Eigen/LU>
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

/// Two links in a vertical plane with one motor: at the elbow for an acrobot, or at the shoulder for a
/// pendubot. The joints are the shoulder and the elbow, and each link is a uniform rod.
struct DoublePendulum {
  using State = Eigen::Vector4d;
  using Input = Vector<double, 1>;

  Index driven = 1;  ///< the joint
  Eigen::Vector2d mass{0.6, 0.5}, length{0.25, 0.35};
  double damping = 0.002;   ///< N m s / rad, in each joint
  double dry_friction = 0;  ///< N m, likewise

  State drift(const State& x, const Input& u) const {
    const double moment = mass(1) * length(1) / 2, outer = 2 * moment * length(1) / 3;
    const double inner = (mass(0) / 3 + mass(1)) * length(0) * length(0);
    const double cross = moment * length(0) * std::cos(x(1)), swirl = moment * length(0) * std::sin(x(1));
    const double hanging = moment * 9.81 * std::sin(x(0) + x(1));
    Eigen::Vector2d force(swirl * x(3) * (2 * x(2) + x(3)) - hanging -
                              (mass(0) / 2 + mass(1)) * 9.81 * length(0) * std::sin(x(0)),
                          -swirl * x(2) * x(2) - hanging);
    for (const Index j : {0, 1})
      force(j) += (j == driven ? u(0) : 0) - damping * x(2 + j) - dry_friction * std::tanh(x(2 + j) / 0.05);
    return accelerate(x, {inner + outer + 2 * cross, outer + cross, outer}, force);
  }

  static Sampling sampling() {
    return {.dt = 0.005, .max_input = 4, .angles = {0, 1}, .resolution = encoder_step / 8, .substeps = 8};
  }
};

/// A cart with one pole on top of another, both uniform rods. The joints are the cart, the first pole, and
/// the second against the first. The input is the force on the cart.
struct TwoPoles {
  using State = Vector<double, 6>;
  using Input = Vector<double, 1>;

  double cart_mass = 0.8, cart_damping = 0.5;
  DoublePendulum poles{.mass = {0.15, 0.12}, .length = {0.6, 0.7}, .damping = 2e-4};

  State drift(const State& x, const Input& u) const {
    // In absolute angles a, each pole adds moment (cos a, sin a) to the centre of mass.
    const Eigen::Vector2d &m = poles.mass, &l = poles.length, a(x(1), x(1) + x(2)), w(x(4), x(4) + x(5));
    const Eigen::Vector2d moment((m(0) / 2 + m(1)) * l(0), m(1) * l(1) / 2);
    const double cross = moment(1) * l(0) * std::cos(x(2)), swirl = moment(1) * l(0) * std::sin(x(2));
    const Eigen::Vector2d level = moment.array() * a.array().cos(), lean = moment.array() * a.array().sin();
    const Eigen::Matrix3d mass{{cart_mass + m.sum(), level(0), level(1)},
                               {level(0), (m(0) / 3 + m(1)) * l(0) * l(0), cross},
                               {level(1), cross, m(1) * l(1) * l(1) / 3}};
    const Eigen::Vector3d force(u(0) - cart_damping * x(3) + lean.dot(w.cwiseAbs2()),
                                swirl * w(1) * w(1) - 9.81 * lean(0) - poles.damping * (x(4) - x(5)),
                                -swirl * w(0) * w(0) - 9.81 * lean(1) - poles.damping * x(5));
    const Eigen::Vector3d gain = mass.inverse() * force;
    return (State() << x.tail<3>(), gain(0), gain(1), gain(2) - gain(1)).finished();
  }

  static Sampling sampling() {
    return {.dt = 0.01, .max_input = 12, .angles = {1, 2}, .resolution = encoder_step / 8};
  }
};

}  // namespace probedyn
