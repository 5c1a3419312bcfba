#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <numbers>
#include <string>

#include "cases/case.hpp"
#include "probedyn/control/planner.hpp"
#include "probedyn/models/mlp.hpp"
#include "probedyn/plants/cartpole.hpp"
#include "probedyn/plants/pendulum.hpp"

namespace examples {

using Network = probedyn::NeuralModel<double>;
using Truth = probedyn::KnownDynamics<double>;

/// Swinging a pole up from hanging. The network learns the accelerations, the input's effect included.
struct SwingUp {
  Case plant;
  Index horizon = 0;        ///< of a plan
  int steps = 0;            ///< of the task
  int usual_samples = 0;    ///< of exploration
  Index angle = 0;          ///< which state it is
  Eigen::VectorXd upright;  ///< the state to reach
  Eigen::VectorXd weights;  ///< of the states, then the input, in the cost near upright

  double tilt(const Eigen::VectorXd& x) const { return probedyn::wrapped(x(angle) - upright(angle)); }

  /// A weighted sum of squares, with 2 (1 - cos tilt) in place of the tilt's square.
  double cost(const Eigen::VectorXd& x, const Eigen::VectorXd& u) const {
    double sum = weights(x.size()) * u(0) * u(0);
    for (Index i = 0; i < x.size(); ++i)
      sum += weights(i) * (i == angle ? 2 * (1 - std::cos(x(i) - upright(i))) : x(i) * x(i));
    return sum;
  }

  /// That cost as data, which gives the planner exact derivatives.
  template <probedyn::Dynamics M>
  probedyn::Task<M> task(const M& model) const {
    probedyn::TargetCost<M> target(model);
    target.state = upright;
    target.state_weight = weights.head(upright.size());
    target.periodic(angle) = 1;
    target.input_weight = weights.tail(1);
    return {.dt = plant.plant.dt,
            .horizon = horizon,
            .inputs = {.max_norm = plant.plant.gamma},
            .saturation = plant.plant.saturation,
            .target = target};
  }

  Network blank_model(std::uint64_t seed) const {
    return probedyn::neural_model(plant.layout, {.hidden = plant.hidden, .seed = seed});
  }

  Truth true_model() const {
    return Truth({.states = upright.size(),
                  .inputs = 1,
                  .angles = {angle},
                  .drift = [this](const auto& x, const auto& u, auto& f) { f = plant.drift(x, u); },
                  .integration = probedyn::Integration::euler});
  }
};

namespace detail {

inline SwingUp completed(SwingUp problem) {
  problem.plant.plant.sigma = 0.001;
  problem.plant.hidden = {16};
  problem.plant.region = problem.plant.plant.saturation;
  problem.plant.layout.angles = {problem.angle};
  for (Index i = 0; i < problem.upright.size(); i += 2) problem.plant.layout.rates.push_back({i, i + 1});
  return problem;
}

}  // namespace detail

inline SwingUp pendulum_swing_up() {
  const probedyn::Pendulum<double> pendulum{.friction = 0};
  Case plant = case_of("pendulum", {"angle", "speed"}, pendulum);
  plant.plant.gamma = 2;
  plant.plant.start = {0, 0};
  plant.period = 1.6223;
  plant.layout.learned_rows = {1};
  plant.layout.feature_scale = {1, 1, 8, 2};
  plant.layout.output_scale = {10};
  return detail::completed({.plant = plant,
                            .horizon = 40,
                            .steps = 200,
                            .usual_samples = 100,
                            .angle = 0,
                            .upright = Eigen::Vector2d(std::numbers::pi, 0),
                            .weights = Eigen::Vector3d(1, 0.1, 0.001)});
}

inline SwingUp cartpole_swing_up() {
  const probedyn::Cartpole<double> cartpole{.cart_friction = 0, .hinge_friction = 0};
  Case plant = case_of("cartpole", {"position", "speed", "angle", "angular_speed"}, cartpole);
  plant.period = 2.0071;
  plant.layout.ignored_states = {0};
  plant.layout.learned_rows = {1, 3};
  plant.layout.feature_scale = {10, 1, 1, 10, 10};
  plant.layout.output_scale = {10, 20};
  return detail::completed({.plant = plant,
                            .horizon = 75,
                            .steps = 400,
                            .usual_samples = 400,
                            .angle = 2,
                            .upright = Eigen::Vector4d::Zero(),
                            .weights = probedyn::Vector<double, 5>(0.1, 0.01, 1, 0.01, 0.01)});
}

}  // namespace examples
