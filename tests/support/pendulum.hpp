#pragma once

#include "probedyn/models/linear.hpp"
#include "probedyn/models/mlp.hpp"
#include "probedyn/plants/pendulum.hpp"

// The pendulum's models with dynamic sizes, so that the tests share a few instantiations.
namespace testing {

using Eigen::VectorXd;
using Network = probedyn::NeuralModel<double>;

inline VectorXd vector(std::initializer_list<double> entries) {
  return VectorXd::Map(entries.begin(), std::ssize(entries));
}

inline Network pendulum_network(std::uint64_t seed = 0, std::vector<Eigen::Index> hidden = {8}) {
  return probedyn::neural_model<double>(
      {.states = 2, .inputs = 1, .angles = {0}, .feature_scale = {1, 1, 8, 1}, .output_scale = {5, 10}},
      {.hidden = std::move(hidden), .seed = seed});
}

inline probedyn::LinearModel<double> pendulum_linear() {
  return probedyn::linear_model<double>({.states = 2, .inputs = 1, .angles = {0}});
}

/// The mean squared error of the drift over angles to `reach`, speeds to 4 `reach`, and inputs to 1.
template <class M>
double pendulum_error(const M& model, double reach = 1, const probedyn::Pendulum<double>& plant = {}) {
  using Scalar = typename M::Scalar;
  probedyn::Random random(99);
  double sum = 0;
  for (int k = 0; k < 200; ++k) {
    const VectorXd x = vector({random.uniform(-reach, reach), 4 * random.uniform(-reach, reach)});
    const VectorXd u = vector({random.uniform(-1, 1)});
    sum += (model.drift(x.cast<Scalar>(), u.cast<Scalar>()).template cast<double>() - plant.drift(x, u))
               .squaredNorm() /
           400;
  }
  return sum;
}

}  // namespace testing
