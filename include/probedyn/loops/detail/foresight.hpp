#pragma once

#include "probedyn/learn/detail/pace.hpp"
#include "probedyn/learn/learner.hpp"

namespace probedyn::detail {

/// What an explorer's guard predicts with. From readings that is the model. From states it is an affine fit,
/// but for the rows in which the model has proved better.
template <class Observer, Belief L>
struct Foresight {
  using M = typename L::ModelType;
  using Scalar = typename M::Scalar;
  using State = typename M::State;
  using Input = typename M::Input;
  static constexpr bool has_rough = requires(const Observer& observer) { observer.rough(); };

  const Observer& observer;
  const L& learner;
  Prediction<M>& prediction;
  bool affine_only = false;

  Index states() const { return learner.model().states(); }
  Index inputs() const { return learner.model().inputs(); }
  const Coordinates& coordinates() const { return learner.model().coordinates(); }
  bool informed() const { return observer.informed(); }

  Integration integration() const { return has_rough ? Integration::euler : learner.model().integration(); }

  void drift(const State& x, const Input& u, State& f) const {
    if constexpr (has_rough) {
      observer.rough()->drift(x, u, f);
      overlay(f, [&]() -> const State& {
        return learner.model().drift(x, u, prediction.drift), prediction.drift;
      });
    } else {
      learner.model().drift(x, u, f);
    }
  }

  void doubt(const State& x, const Input& u, State& deviation) const {
    const auto models = [&]() -> const State& {
      return prediction.evaluate_deviations(learner, x, u), prediction.deviation;
    };
    if constexpr (has_rough) {
      observer.rough()->doubt(x, u, deviation);
      // A large model's own doubt is too dear, and that of the fit which it has beaten errs on the safe side.
      if (!has_many_outputs(learner.model().outputs(), learner.information().column_work()))
        overlay(deviation, models);
    } else {
      deviation = models();
    }
  }

  template <std::invocable Evaluate>
  void overlay(State& values, Evaluate evaluate) const {
    const State* models = nullptr;
    for (Index k = 0; k < learner.model().outputs(); ++k) {
      if (affine_only || !observer.leads(k)) continue;
      if (models == nullptr) models = &evaluate();
      values(learner.model().learned_rows()[k]) = (*models)(learner.model().learned_rows()[k]);
    }
  }
};

}  // namespace probedyn::detail
