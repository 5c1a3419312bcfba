#pragma once

#include <concepts>
#include <functional>

#include "probedyn/core/input_limits.hpp"
#include "probedyn/core/random.hpp"
#include "probedyn/learn/learner.hpp"

namespace probedyn {

/// What designers know of the experiment. They choose an *excitation* v in the unit ball, and input_for()
/// turns it into an input that keeps every limit.
template <Drift M>
struct Setting {
  using Scalar = typename M::Scalar;
  using State = typename M::State;
  using Input = typename M::Input;
  using StateBounds = Bounds<Scalar, M::fixed_states>;
  using Controller = std::function<void(const State& x, Input& u)>;

  Scalar dt;
  int hold;  ///< samples from one choice to the next
  InputSet<Scalar, M::fixed_inputs> inputs;
  StateBounds region;       ///< where the model should be good
  StateBounds saturation;   ///< where the plant clamps its own state
  StateBounds limits;       ///< where the state must stay
  Scalar amplitude = 1;     ///< the share of the inputs' reach that an excitation of length 1 stands for
  Controller stabiliser{};  ///< if set, the excitation is added to its input

  /// `u` must not be `previous`. A rollout that skips ahead passes the number of `choices` that it skips.
  void input_for(const State& x, const Input& excitation, const Input& previous, Input& u,
                 Index choices = 1) const {
    if (stabiliser) {
      stabiliser(x, u);
      u += amplitude * inputs.reach().cwiseProduct(excitation);
    } else {
      for (Index i = 0; i < u.size(); ++i) {
        const Scalar full = inputs.centre()(i) + inputs.reach()(i) * excitation(i);
        u(i) = amplitude * full + (1 - amplitude) * inputs.safe()(i);
      }
    }
    inputs.project(previous, u, choices);
  }
};

/// Everything that a designer may use for one choice.
template <DynamicsModel M>
struct Situation {
  const M& model;
  const Information<typename M::Scalar>& information;
  const Setting<M>& setting;
  const typename M::State& x;
  const typename M::Input& previous;  ///< the last input
  bool restarted;  ///< whether the plant was reset since the last choice, or this is the first
  Random& random;
};

/// Chooses inputs: `choose(situation, excitation)` sets a vector of length at most 1, which already has the
/// input's size. It may also have `check(model)`, which returns why it cannot be used with that model, if so.
template <class D, class M>
concept Designer =
    DynamicsModel<M> && requires(D& designer, const Situation<M>& situation, typename M::Input& excitation) {
      designer.choose(situation, excitation);
    };

}  // namespace probedyn
