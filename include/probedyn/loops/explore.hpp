#pragma once

#include <concepts>
#include <cstdint>

#include "probedyn/loops/explorer.hpp"

namespace probedyn {

/// What explore() drives: a Simulator, or an adapter to a real plant.
template <class E, class State, class Input>
concept Environment = requires(E& environment, const Input& u, State& next) {
  { environment.state() } -> std::convertible_to<State>;
  { environment.step(u, next) } -> std::same_as<Status>;
};

/// Blanke and Lelarge's Algorithm 1: `steps` rounds of choosing an input, observing and learning. Stops at
/// the first failure, other than a rejected outlier.
template <Learner L, class D, Environment<typename L::ModelType::State, typename L::ModelType::Input> E>
Status explore(Explorer<L, D>& explorer, E& environment, std::int64_t steps) {
  typename L::ModelType::State x, next;
  typename L::ModelType::Input u;
  for (std::int64_t t = 0; t < steps; ++t) {
    x = environment.state();
    Status status = explorer.propose(x, u);
    if (status == Status::ok) status = environment.step(u, next);
    if (status == Status::ok) status = explorer.observe(x, u, next);
    if (status != Status::ok && status != Status::outlier) return status;
  }
  return Status::ok;
}

}  // namespace probedyn
