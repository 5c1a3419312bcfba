#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/models/model.hpp"

namespace probedyn::detail {

/// One sample as the regressor sees it, with its error and Jacobian at given parameters.
template <Real Scalar>
struct Sample {
  Vector<Scalar> z, y, error;
  Matrix<Scalar> J;

  template <DynamicsModel M>
  explicit Sample(const M& model)
      : z(Vector<Scalar>::Zero(features_of(model).features())),
        y(Vector<Scalar>::Zero(model.outputs())),
        error(y),
        J(Matrix<Scalar>::Zero(model.parameters().size(), model.outputs())) {}

  /// Checks a transition and linearises the model there.
  template <DynamicsModel M>
  Status read(const M& model, const RegressorType<M>& regressor, const typename M::State& x,
              const typename M::Input& u, const typename M::State& drift) {
    if (x.size() != model.states() || drift.size() != model.states() || u.size() != model.inputs())
      return Status::wrong_size;
    if (!std::isfinite(x.sum() + u.sum() + drift.sum())) return Status::non_finite;
    features_of(model).encode(x, u, z);
    features_of(model).target(x, u, drift, y);
    linearise(regressor, model.parameters(), z.data(), y.data());
    // The square-root update multiplies two variances, each of them a square times the prior's.
    constexpr Scalar largest_square = std::same_as<Scalar, float> ? 1e11 : 1e100;
    return z.squaredNorm() + error.squaredNorm() + J.squaredNorm() < largest_square ? Status::ok
                                                                                    : Status::non_finite;
  }

  template <Regression R>
  void linearise(const R& regressor, const Vector<Scalar>& theta, const Scalar* features,
                 const Scalar* target) {
    regressor.differentiate(theta.data(), features, error.data(), J.data(), J.rows());
    for (Index k = 0; k < error.size(); ++k) error(k) = target[k] - error(k);
  }
};

/// The model's prior, centred on its present parameters; empty if the model is unusable.
template <DynamicsModel M>
Prior<typename M::Scalar> prior_of(const M& model) {
  if (!check_model(model)) return {};
  Prior<typename M::Scalar> prior = model.prior();
  prior.start = model.parameters();
  return prior;
}

/// The mean squared error of each output over about the last 100 samples.
template <Real Scalar>
struct ResidualVariance {
  Vector<Scalar> value, count;

  explicit ResidualVariance(Index outputs)
      : value(Vector<Scalar>::Ones(outputs)), count(Vector<Scalar>::Zero(outputs)) {}

  void add(Index output, Scalar squared_error) {
    count(output) = std::min<Scalar>(count(output) + 1, 100);
    value(output) += (squared_error - value(output)) / count(output);
  }

  void serialise(Archive auto& archive) { archive.sized(value, count); }
};

}  // namespace probedyn::detail
