#pragma once

#include "probedyn/design/baselines.hpp"
#include "probedyn/design/greedy.hpp"
#include "probedyn/design/signals.hpp"
#include "probedyn/learn/adam.hpp"
#include "probedyn/learn/sgd.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/models/function.hpp"
#include "support/pendulum.hpp"

namespace testing {

/// Calls `visit(name, explorer)` with a new explorer of the pendulum for each file in tests/stored, built as
/// it was when that file was written.
template <class Visit>
void for_each_stored_explorer(Visit visit) {
  using namespace probedyn;
  const ExplorerOptions free{.dt = 0.05, .inputs = {.max_norm = 1}};
  const ExplorerOptions limited{.dt = 0.05,
                                .inputs = {.max_norm = 1, .max_change = {1}, .hold = 2},
                                .state_limits = Box::symmetric({1, 3})};
  const auto network =
      neural_model<double>({.states = 2,
                            .inputs = 1,
                            .angles = {0},
                            .known = [](const auto& x, const auto&, auto& f) { f(0) = x(1); },
                            .learned_rows = {1}},
                           {.hidden = {2}});
  const auto drift = [](const auto& x, const auto& u, const auto& theta, auto& f) {
    f(0) = x(1);
    f(1) = -theta(0) * sin(x(0)) - theta(1) * x(1) + theta(2) * u(0);
  };
  const auto linear = pendulum_linear();
  visit("limited_network", Explorer(network, limited));
  visit("function",
        Explorer(function_model<double>(drift, {.states = 2, .inputs = 1, .start = {10, 0, 1}}), free));
  visit("linear_greedy", Explorer(GaussNewton(linear), Greedy(linear), free));
  visit("sgd_held", Explorer(Sgd(network), HeldRandom(network), free));
  visit("adam_prbs", Explorer(Adam(network), Prbs(), free));
}

}  // namespace testing
