#pragma once

// What a planner is asked, and what it returns.

#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "probedyn/control/target_cost.hpp"
#include "probedyn/core/input_limits.hpp"

namespace probedyn {

inline constexpr Index max_task_horizon = 100000;

/// Minimise the sum of cost(x_t, u_t) over the horizon, plus final_cost at its end, and `target` if there is
/// one.
template <Dynamics M>
struct Task {
  using Scalar = typename M::Scalar;

  double dt = 0;
  Index horizon = 0;     ///< steps
  InputLimits inputs{};  ///< `hold` must be 1
  std::function<Scalar(const typename M::State& x, const typename M::Input& u)>
      cost{};                                                      ///< smooth; it is differenced
  std::function<Scalar(const typename M::State& x)> final_cost{};  ///< optional
  Box saturation{};  ///< where the plant clamps its own state, if it does
  std::optional<TargetCost<M>> target{};
  Index stride = 1;  ///< samples in a step, over which the planned input is held

  Outcome check(const M& model) const {
    if (!model.check()) return model.check();
    if (!(dt > 0 && std::isfinite(dt))) return Status::invalid_time_step;
    if (horizon > max_task_horizon) return {Status::too_large, "the horizon is limited to 100000 steps"};
    if (horizon < 1 || stride < 1 || stride > max_task_horizon || !(cost || target) || inputs.hold != 1)
      return {Status::invalid_option, "a task needs a cost, a positive horizon and stride, and a hold of 1"};
    if (target && (target->state.size() != model.states() || target->input.size() != model.inputs()))
      return {Status::wrong_size, "the target cost was built for a model of other sizes"};
    if (Outcome outcome = inputs.check(model.inputs()); !outcome) return outcome;
    return saturation.check("saturation", model.states());
  }
};

/// A plan: near x[t], apply u[t] + K[t] (x - x[t]).
template <Dynamics M>
struct Trajectory {
  using Scalar = typename M::Scalar;

  std::vector<typename M::State> x;  ///< one more than the inputs
  std::vector<typename M::Input> u;
  std::vector<Matrix<Scalar>> K;
  Scalar cost = std::numeric_limits<Scalar>::infinity();
  Scalar damping = 0;  ///< the optimiser's, kept for a warm start

  Trajectory(const M& model, Index horizon)
      : x(horizon + 1, M::State::Zero(model.states())),
        u(horizon, M::Input::Zero(model.inputs())),
        K(horizon, Matrix<Scalar>::Zero(model.inputs(), model.states())) {}

  /// Moves on by a share of a step, repeating the last.
  void shift(Scalar share = 1) {
    const auto slide = [share](auto& steps) {
      for (std::size_t t = 1; t < steps.size(); ++t) {
        for (Index i = 0; i < steps[t].size(); ++i)
          steps[t - 1](i) = (1 - share) * steps[t - 1](i) + share * steps[t](i);
      }
    };
    slide(x), slide(u), slide(K);
  }

  void serialise(Archive auto& archive) { archive.sized(x, u, K, cost, damping); }
};

}  // namespace probedyn
