#pragma once

#include <type_traits>
#include <utility>

#include "probedyn/design/lookahead.hpp"
#include "probedyn/estimate/sensor_learner.hpp"
#include "probedyn/estimate/state_reader.hpp"
#include "probedyn/learn/gauss_newton.hpp"
#include "probedyn/loops/detail/exploration.hpp"
#include "probedyn/loops/detail/model_loop.hpp"

namespace probedyn {

/// A Belief that learns from readings and estimates the state, as SensorLearner does.
template <class L>
concept Estimator = Belief<L> && Observer<L>;

namespace detail {

template <class L>
struct ObserverOf {
  using Type = L;
};

template <Learner L>
struct ObserverOf<L> {
  using Type = StateReader<L>;
};

template <class L, class D>
using ExplorerLoop = ModelLoop<typename ObserverOf<L>::Type, Exploration<typename L::ModelType, D>>;

}  // namespace detail

/// The FlatLoop, set up for online exploration: propose an input, apply it, and observe what followed. With a
/// Learner it is given states, and with an Estimator readings.
template <Belief L, Designer<typename L::ModelType> D>
  requires Learner<L> || Estimator<L>
class Explorer : public detail::ExplorerLoop<L, D> {
 public:
  using ModelType = typename L::ModelType;
  using Controller = typename Setting<ModelType>::Controller;

  /// The default learner and designer, for states.
  [[gnu::noinline]] Explorer(const ModelType& model, const ExplorerOptions& options)
    requires Learner<L>
      : Explorer(L(model), D(model), options) {}

  /// The same for readings.
  Explorer(const ModelType& model, const Sensors& sensors, const ExplorerOptions& options)
    requires Estimator<L>
      : Explorer(L(model, options.dt, sensors), D(model), options) {}

  /// A designer that takes a model must have been given the learner's.
  [[gnu::noinline]] Explorer(L learner, D designer, const ExplorerOptions& options)
      : Explorer(options, observer_for(std::move(learner), options), std::move(designer)) {}

  const L& learner() const {
    if constexpr (Learner<L>) {
      return this->observer_.learner;
    } else {
      return this->observer_;
    }
  }

  D& designer() { return this->policy_.designer; }

  /// Finishes the fit of an Estimator to the readings so far. Not for the real-time thread.
  void settle()
    requires Estimator<L>
  {
    this->observer_.settle();
  }

  /// Controllers are code, so they are not saved: set them again before or after loading.
  void serialise(Archive auto& archive) { this->serialise_loop(archive, this->policy_); }

 private:
  using Observing = typename detail::ObserverOf<L>::Type;

  Explorer(const ExplorerOptions& options, Observing&& observer, D&& designer)
      : detail::ExplorerLoop<L, D>(std::move(observer),
                                   {std::move(designer), observer.model().inputs(), options.seed}, options) {}

  static Observing observer_for(L learner, const ExplorerOptions& options) {
    if constexpr (Learner<L>) {
      const bool guarded =
          Bounds<typename ModelType::Scalar>(options.state_limits, learner.model().states()).active;
      return {std::move(learner), options.dt, options.reject_outliers, guarded};
    } else {
      return learner;
    }
  }
};

template <DynamicsModel M>
Explorer(const M&, const ExplorerOptions&) -> Explorer<GaussNewton<M>, Lookahead<M>>;

template <FilteredModel M>
Explorer(const M&, const Sensors&, const ExplorerOptions&) -> Explorer<SensorLearner<M>, Lookahead<M>>;

// The default explorer of a network in double, with dynamic sizes.
PROBEDYN_PRECOMPILE_CLASS(StateReader<GaussNewton<NeuralModel<double>>>);
PROBEDYN_PRECOMPILE_CLASS(FlatLoop<StateReader<GaussNewton<NeuralModel<double>>>,
                                   detail::Exploration<NeuralModel<double>, Lookahead<NeuralModel<double>>>>);
PROBEDYN_PRECOMPILE_CLASS(Explorer<GaussNewton<NeuralModel<double>>, Lookahead<NeuralModel<double>>>);

}  // namespace probedyn
