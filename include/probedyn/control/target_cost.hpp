#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/models/dynamics.hpp"

namespace probedyn {

/// A cost given as data, so that it has exact derivatives and can change between steps:
///
///     sum of state_weight (x - state)^2 + input_weight (u - input)^2 + wall_weight (x beyond its walls)^2,
///
/// with 2 (1 - cos) in place of the square for the states marked `periodic`.
template <Dynamics M>
struct TargetCost {
  using Scalar = typename M::Scalar;
  using State = typename M::State;
  using Input = typename M::Input;

  State state, state_weight, periodic, low_wall, high_wall, wall_weight;
  Input input, input_weight;
  Scalar final_factor = 0;  ///< on the states' terms, at the end of the horizon

  /// A cost of zero.
  explicit TargetCost(const M& model)
      : state(State::Zero(model.states())),
        state_weight(state),
        periodic(state),
        low_wall(state),
        high_wall(state),
        wall_weight(state),
        input(Input::Zero(model.inputs())),
        input_weight(input) {}

  Scalar operator()(const State& x) const {
    Scalar sum = 0;
    for (Index i = 0; i < x.size(); ++i) {
      const Scalar error = x(i) - state(i), beyond = beyond_walls(x, i);
      sum += state_weight(i) * (periodic(i) != 0 ? 2 - 2 * std::cos(error) : error * error) +
             wall_weight(i) * beyond * beyond;
    }
    return sum;
  }

  Scalar operator()(const State& x, const Input& u) const {
    Scalar sum = (*this)(x);
    for (Index i = 0; i < u.size(); ++i) sum += input_weight(i) * (u(i) - input(i)) * (u(i) - input(i));
    return sum;
  }

  /// Adds `factor` times the gradient and the Gauss-Newton Hessian in (x, u).
  void expand(const State& x, const Input& u, Scalar factor, Vector<Scalar>& gradient,
              Matrix<Scalar>& hessian) const {
    for (Index i = 0; i < x.size(); ++i) {
      const Scalar error = x(i) - state(i), beyond = beyond_walls(x, i);
      Scalar slope = 2 * error, bend = 2;
      if (periodic(i) != 0) slope = 2 * std::sin(error), bend = 1 + std::cos(error);
      gradient(i) += factor * (state_weight(i) * slope + 2 * wall_weight(i) * beyond);
      hessian(i, i) += factor * (state_weight(i) * bend + (beyond != 0 ? 2 * wall_weight(i) : 0));
    }
    for (Index i = 0, at = x.size(); i < u.size(); ++i, ++at) {
      gradient(at) += 2 * factor * input_weight(i) * (u(i) - input(i));
      hessian(at, at) += 2 * factor * input_weight(i);
    }
  }

  void serialise(Archive auto& archive) {
    archive.sized(state, state_weight, periodic, low_wall, high_wall, wall_weight, input, input_weight,
                  final_factor);
  }

 private:
  Scalar beyond_walls(const State& x, Index i) const {
    return x(i) - std::min(std::max(x(i), low_wall(i)), high_wall(i));
  }
};

}  // namespace probedyn
