#pragma once

#include <concepts>

#include "probedyn/learn/mark.hpp"
#include "probedyn/models/dynamics.hpp"

namespace probedyn {

/// Samples for which an estimate stands in for readings that are lost.
inline constexpr Index longest_coast = 10;

/// A Drift that knows how unsure it is.
///
///     informed()      whether it knows what the inputs do
///     doubt(x, u, d)  sets a standard deviation for each row of the drift
template <class P>
concept Predictor = Drift<P> && requires(const P& predictor, const typename P::State& x,
                                         const typename P::Input& u, typename P::State& d) {
  { predictor.informed() } -> std::same_as<bool>;
  predictor.doubt(x, u, d);
};

/// The stage of a loop that believes or refuses each reading, estimates the state, and learns. A loop has
/// exactly one: a StateReader, a SensorLearner or a RoughObserver. As a Predictor it serves the guard.
///
///     model(), readings()              the sizes
///     sense(y)                         takes the present reading
///     ahead()                          the state at which an input sent now will start to act
///     delay()                          the samples until then
///     track(y, applied, next, mark)    moves on by a sample, by the model as it is
///     innovation()                     what that had not expected of `next`; NaN where it was not believed
///     speed_gain(s)                    what it added to reading s's change in a sample, or NaN
///     learn(trusted)                   ends the sample, and learns from it if it is trusted
///     answers(moved)                   whether the inputs act, given whether any reading has left its noise
///     brake_model()                    the Predictor that a brake is designed on
///     rest_at(u), relocate()           the inputs have long been u; the plant is somewhere else
///     forget()                         the samples so far were of a plant that was switched off
///     misled()                         whether an early reading turned out to be wild, since last asked
template <class O>
concept Observer =
    Predictor<O> && requires(O& observer, const typename O::Reading& y, const typename O::Input& u) {
      { observer.model() } -> std::convertible_to<const typename O::ModelType&>;
      { observer.readings() } -> std::convertible_to<Index>;
      { observer.sense(y) } -> std::same_as<Status>;
      { observer.ahead() } -> std::convertible_to<const typename O::State&>;
      { observer.track(y, u, y, Mark::clean) } -> std::same_as<Status>;
      { observer.innovation() } -> std::convertible_to<const typename O::Reading&>;
      { observer.speed_gain(Index{}) } -> std::same_as<double>;
      { observer.learn(true) } -> std::same_as<Status>;
      { observer.answers(true) } -> std::same_as<bool>;
      { observer.delay() } -> std::convertible_to<Index>;
      { observer.misled() } -> std::same_as<bool>;
      observer.brake_model();
      observer.rest_at(u);
      observer.relocate();
      observer.forget();
    };

}  // namespace probedyn
