#pragma once

#include "probedyn/models/function.hpp"
#include "probedyn/plants/mechanisms.hpp"

namespace testing {

/// The Furuta pendulum's constants, each over the pole's inertia. The first five are the inertias, gravity
/// and the motor's gain.
inline Eigen::VectorXd furuta_constants() {
  const probedyn::Furuta plant;
  const double gain = plant.motor_constant / plant.resistance;
  return Eigen::VectorXd{{plant.arm_inertia(), plant.swept_inertia(), plant.coupling(), plant.weight(), gain,
                          plant.arm_damping + gain * plant.motor_constant, plant.dry_friction, plant.cable,
                          plant.pole_damping}} /
         plant.pole_inertia();
}

/// Its equations as a user would write them, with guesses that are up to a third off.
inline auto furuta_function(probedyn::Integration integration = probedyn::Integration::runge_kutta) {
  const auto drift = [](const auto& x, const auto& u, const auto& theta, auto& f) {
    const auto s = sin(x(1)), c = cos(x(1));
    const auto arm = theta(0) + theta(1) * s * s, both = theta(2) * c;
    const auto on_arm = theta(4) * u(0) - theta(5) * x(2) - theta(6) * tanh(x(2) / 0.05) - theta(7) * x(0) -
                        2 * theta(1) * s * c * x(2) * x(3) + theta(2) * s * x(3) * x(3);
    const auto on_pole = theta(1) * s * c * x(2) * x(2) - theta(3) * s - theta(8) * x(3);
    f << x(2), x(3), (on_arm - both * on_pole) / (arm - both * both),
        (arm * on_pole - both * on_arm) / (arm - both * both);
  };
  return probedyn::function_model<double>(drift, {.states = 4,
                                                  .inputs = 1,
                                                  .angles = {1},
                                                  .start = {2.2, 0.5, 0.8, 90, 30, 3, 2, 8, 0},
                                                  .integration = integration});
}

}  // namespace testing
