#pragma once

#include <cmath>
#include <concepts>

#include "probedyn/learn/information.hpp"
#include "probedyn/models/model.hpp"

namespace probedyn {

/// Fits a model online.
///
///     check()                  why it cannot be used, if so
///     model()                  the model with the current parameters
///     update(x, u, drift)      learns from drift = (next x - x) / dt; a failure changes nothing
///     information()            what the designers read
///     residual_variance()      the variance of each learned row's error, in units of its output scale
///     squared
template <class L>
concept Learner = DynamicsModel<typename L::ModelType> &&
                  requires(L& learner, const L& view, const typename L::ModelType::State& x,
                           const typename L::ModelType::Input& u) {
                    { view.check() } -> std::convertible_to<Outcome>;
                    { view.model() } -> std::same_as<const typename L::ModelType&>;
                    { learner.update(x, u, x) } -> std::same_as<Status>;
                    { view.information() } -> std::same_as<const Information<typename L::ModelType::Scalar>&>;
                    {
                      view.residual_variance()
                    } -> std::convertible_to<const Vector<typename L::ModelType::Scalar>&>;
                  };

/// The drift at one point, with standard deviations that are zero in the rows that are not learned. They come
/// from the model linearised in its parameters, and say nothing of what the model cannot express.
template <DynamicsModel M>
class Prediction {
 public:
  using Scalar = typename M::Scalar;

  typename M::State drift;
  typename M::State deviation;  ///< from the uncertainty of the parameters
  typename M::State noise;      ///< of one sample of the drift around its mean

  explicit Prediction(const M& model)
      : drift(M::State::Zero(model.states())),
        deviation(drift),
        noise(drift),
        jacobian_(Matrix<Scalar>::Zero(model.parameters().size(), model.outputs())),
        whitened_(jacobian_) {}

  /// Allocates nothing. The arguments must have the model's sizes.
  template <Learner L>
  void evaluate(const L& learner, const typename M::State& x, const typename M::Input& u) {
    const M& model = learner.model();
    model.drift(x, u, drift);
    model.jacobian(x, u, jacobian_);
    learner.information().whiten(jacobian_, model.outputs(), whitened_);
    for (Index k = 0; k < model.outputs(); ++k) {
      const Index row = model.learned_rows()[k];
      noise(row) = model.output_scale()(k) * std::sqrt(learner.residual_variance()(k));
      deviation(row) = model.output_scale()(k) *
                       std::sqrt(learner.information().variance(k, whitened_.col(k).squaredNorm()));
    }
  }

 private:
  Matrix<Scalar> jacobian_, whitened_;
};

/// A checked prediction. It allocates; in a control loop keep one Prediction and call its evaluate().
template <Learner L, Dense X, Dense U>
Result<Prediction<typename L::ModelType>> predict(const L& learner, const X& x, const U& u) {
  if (!learner.check()) return learner.check();
  if (x.size() != learner.model().states() || u.size() != learner.model().inputs()) return Status::wrong_size;
  if (!x.allFinite() || !u.allFinite()) return Status::non_finite;
  Prediction<typename L::ModelType> prediction(learner.model());
  prediction.evaluate(learner, x, u);
  return prediction;
}

}  // namespace probedyn
