#pragma once

#include <cmath>
#include <utility>

#include "probedyn/learn/learner.hpp"
#include "probedyn/learn/surprise.hpp"

namespace probedyn {

/// Surprise for a learner's samples of the drift. An error within 5 deviations of the model is excused.
template <DynamicsModel M>
class OutlierGate {
 public:
  using Scalar = typename M::Scalar;

  explicit OutlierGate(const M& model)
      : prediction_(model), predicted_(M::State::Zero(model.states())), surprise_(model.outputs()) {}

  template <Learner L>
  bool wild(const L& learner, const typename M::State& x, const typename M::Input& u,
            const typename M::State& drift) {
    const M& model = learner.model();
    model.drift(x, u, predicted_);
    for (Index k = 0; k < model.outputs(); ++k) {
      const Index row = model.learned_rows()[k];
      const Scalar scale = model.output_scale()(k), error = drift(row) - predicted_(row);
      surprise_.error(k) = error * error / (scale * scale);
      surprise_.change(k) = drift(row) * drift(row) / (scale * scale);
    }
    bool evaluated = false;
    return surprise_.wild([&](Index k) {
      if (!std::exchange(evaluated, true)) prediction_.evaluate(learner, x, u);
      const Index row = model.learned_rows()[k];
      return !(std::abs(drift(row) - predicted_(row)) > excused_deviations * prediction_.deviation(row));
    });
  }

  /// Adds the sample last passed to wild() to the record of what is usual.
  void accept() { surprise_.accept(); }

  void serialise(Archive auto& archive) { surprise_.serialise(archive); }

 private:
  static constexpr Scalar excused_deviations = 5;

  Prediction<M> prediction_;
  typename M::State predicted_;
  Surprise<Scalar> surprise_;  // in units of the output scales
};

}  // namespace probedyn
