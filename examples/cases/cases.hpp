#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "cases/case.hpp"
#include "probedyn/plants/arm.hpp"
#include "probedyn/plants/cartpole.hpp"
#include "probedyn/plants/chain.hpp"
#include "probedyn/plants/pendulum.hpp"
#include "probedyn/plants/quadrotor.hpp"
#include "probedyn/plants/van_der_pol.hpp"

namespace examples {

using probedyn::Box;
using probedyn::grid_points;
using probedyn::unlimited;
using std::numbers::pi;

/// Both rows are a network of (cos, sin, speed, input).
inline Case pendulum_case() {
  Case task = case_of("pendulum", {"angle", "speed"}, probedyn::Pendulum{});
  task.period = 1.6223;
  task.layout.angles = {0};
  task.layout.feature_scale = {1, 1, 8, 1};
  task.layout.output_scale = {5, 10};
  task.hidden = {8};
  task.region = task.plant.saturation;
  task.points = grid_points(3, {{0, pi, 10}, {1, 8, 10}, {2, 1, 5}});
  return task;
}

/// Both rows are linear in the same features.
inline Case linear_pendulum_case() {
  Case task = pendulum_case();
  task.name = "pendulum-linear";
  task.layout.feature_scale = task.layout.output_scale = {};
  task.hidden = {};
  task.true_parameters = probedyn::Vector<double, 8>{0, 0, 1, 0, 0, -15, -1, 3};
  return task;
}

/// The kinematics and the input's effect are known.
inline Case cartpole_case() {
  Case task = case_of("cartpole", {"position", "speed", "angle", "angular_speed"}, probedyn::Cartpole{});
  task.period = 2.0071;
  task.phase_plane = {2, 3};
  task.layout.angles = {2};
  task.layout.ignored_states = {0};
  task.layout.ignore_inputs = true;
  task.layout.known = [](const auto& x, const auto& u, auto& f) {
    const double c = std::cos(x(2));
    const double swing = -c * u(0) / (0.5 * (1.1 * 4 / 3 - 0.1 * c * c));
    f << x(1), (u(0) - 0.05 * swing * c) * (1 / 1.1), x(3), swing;
  };
  task.layout.learned_rows = {1, 3};
  task.layout.feature_scale = {10, 1, 1, 10};
  task.layout.output_scale = {2, 10};
  task.hidden = {8};
  task.region = task.plant.saturation;
  task.points = grid_points(5, {{1, 10, 20}, {2, pi, 20}, {3, 10, 20}});
  return task;
}

/// Everything is known but the drag.
inline Case quadrotor_case() {
  Case task =
      case_of("quadrotor", {"x", "x_speed", "y", "y_speed", "tilt", "tilt_speed"}, probedyn::Quadrotor{});
  const double speed = std::sqrt(40.0);
  task.period = 6;
  task.phase_plane = {1, 3};
  task.layout.ignored_states = {0, 2, 4, 5};
  task.layout.ignore_inputs = true;
  task.layout.known = [](const auto& x, const auto& u, auto& f) {
    f = probedyn::Quadrotor{.drag = 0.0}.drift(x, u);
  };
  task.layout.learned_rows = {1, 3};
  task.layout.feature_scale = {speed, speed};
  task.layout.output_scale = {2, 2};
  task.hidden = {8};
  task.region = Box::symmetric({unlimited, speed, unlimited, speed, unlimited, unlimited});
  task.points = grid_points(8, {{1, speed, 20}, {3, speed, 20}});
  return task;
}

/// The kinematics and the input's effect are known.
inline Case arm_case() {
  Case task = case_of("arm", {"angle_1", "speed_1", "angle_2", "speed_2"}, probedyn::Arm{});
  task.period = 2.0071;
  task.layout.angles = {0, 2};
  task.layout.ignore_inputs = true;
  task.layout.known = [](const auto& x, const auto& u, auto& f) {
    const double c = std::cos(x(0) - x(2));
    f << x(1), u(0) / (2 - c * c), x(3), (2 * u(1) - c * u(0)) / (2 - c * c);
  };
  task.layout.learned_rows = {1, 3};
  task.layout.feature_scale = {1, 1, 3, 1, 1, 3};
  task.layout.output_scale = {10, 10};
  task.hidden = {8, 8};
  task.region = Box::symmetric({pi / 5, 3, pi / 5, 3});
  task.points = grid_points(6, {{0, pi / 5, 10}, {1, 3, 10}, {2, pi / 5, 10}, {3, 3, 10}});
  return task;
}

// No default was tuned on the next two plants. Only their kinematics are known.

inline Case van_der_pol_case() {
  Case task = case_of("van-der-pol", {"position", "speed"}, probedyn::VanDerPol{});
  task.period = 6.7;
  task.layout.known = [](const auto& x, const auto&, auto& f) { f(0) = x(1); };
  task.layout.learned_rows = {1};
  task.layout.feature_scale = {3, 4, 2};
  task.layout.output_scale = {10};
  task.hidden = {12};
  task.region = Box::symmetric({3, 4});
  task.points = grid_points(3, {{0, 3, 15}, {1, 4, 15}, {2, 2, 5}});
  return task;
}

inline Case chain_case() {
  Case task = case_of(
      "chain", {"angle_1", "speed_1", "angle_2", "speed_2", "angle_3", "speed_3", "angle_4", "speed_4"},
      probedyn::Chain{});
  task.period = 2;
  task.layout.known = [](const auto& x, const auto&, auto& f) {
    for (Index i = 0; i < 8; i += 2) f(i) = x(i + 1);
  };
  task.layout.learned_rows = {1, 3, 5, 7};
  task.layout.feature_scale = {1.5, 5, 1.5, 5, 1.5, 5, 1.5, 5, 5, 5, 5};
  task.layout.output_scale = {10, 10, 10, 10};
  task.hidden = {16};
  task.region = Box::symmetric({1.5, 5, 1.5, 5, 1.5, 5, 1.5, 5});
  task.points = probedyn::random_points({1.5, 5, 1.5, 5, 1.5, 5, 1.5, 5, 2.5, 2.5, 2.5}, 1000);
  return task;
}

inline std::vector<Case> all_cases() {
  return {linear_pendulum_case(), pendulum_case(), cartpole_case(), quadrotor_case(), arm_case(),
          van_der_pol_case(),     chain_case()};
}

}  // namespace examples
