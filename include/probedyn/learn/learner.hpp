#pragma once

#include <cmath>
#include <concepts>

#include "probedyn/learn/information.hpp"
#include "probedyn/learn/mark.hpp"
#include "probedyn/models/model.hpp"

namespace probedyn {

/// A model, and how well it is known.
///
///     check()                  why it cannot be used, if so
///     model()                  the model with the current parameters
///     information()            what the designers read
///     residual_variance()      the variance of each learned row's error, over its output scale squared
template <class L>
concept Belief = DynamicsModel<typename L::ModelType> && requires(const L& view) {
  { view.check() } -> std::convertible_to<Outcome>;
  { view.model() } -> std::same_as<const typename L::ModelType&>;
  { view.information() } -> std::same_as<const Information<typename L::ModelType::Scalar>&>;
  { view.residual_variance() } -> std::convertible_to<const Vector<typename L::ModelType::Scalar>&>;
};

/// A Belief that learns from states: `update(x, u, drift)` takes a measured f(x, u). A failure changes
/// nothing.
template <class L>
concept Learner = Belief<L> && requires(L& learner, const typename L::ModelType::State& x,
                                        const typename L::ModelType::Input& u) {
  { learner.update(x, u, x) } -> std::same_as<Status>;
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
  template <Belief L>
  void evaluate(const L& learner, const typename M::State& x, const typename M::Input& u) {
    learner.model().drift(x, u, drift);
    evaluate_deviations(learner, x, u);
  }

  /// The same, but for `drift`.
  template <Belief L>
  void evaluate_deviations(const L& learner, const typename M::State& x, const typename M::Input& u) {
    const M& model = learner.model();
    model.jacobian(x, u, jacobian_, 0);
    learner.information().whiten(jacobian_, model.outputs(), whitened_);
    for (Index k = 0; k < model.outputs(); ++k) {
      const Index row = model.learned_rows()[k];
      noise(row) = model.output_scale()(k) * std::sqrt(learner.residual_variance()(k));
      deviation(row) = model.output_scale()(k) *
                       std::sqrt(learner.information().variance(
                           k, detail::dot(&whitened_(0, k), &whitened_(0, k), whitened_.rows())));
    }
  }

 private:
  Matrix<Scalar> jacobian_, whitened_;
};

/// A checked prediction. It allocates; in a control loop keep one Prediction and call its evaluate().
template <Belief L, Dense X, Dense U>
Result<Prediction<typename L::ModelType>> predict(const L& learner, const X& x, const U& u) {
  if (!learner.check()) return learner.check();
  if (x.size() != learner.model().states() || u.size() != learner.model().inputs()) return Status::wrong_size;
  if (!x.allFinite() || !u.allFinite()) return Status::non_finite;
  Prediction<typename L::ModelType> prediction(learner.model());
  prediction.evaluate(learner, x, u);
  return prediction;
}

}  // namespace probedyn
