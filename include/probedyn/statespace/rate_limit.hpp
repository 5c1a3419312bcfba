#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "probedyn/statespace/detail/model_choice.hpp"

namespace probedyn {

/// Actuators that follow their inputs at a bounded rate. To a linear model that is a lag, which small inputs
/// do not meet.
struct RateLimits {
  Eigen::VectorXd rates;  ///< in the data's units a sample; infinite where none shows
  StateSpaceModel plant;  ///< behind the actuators, standardised
};

namespace detail {

inline Dataset rate_limited(Dataset data, Index input, double rate) {
  Index done = 0;
  for (const Dataset::Run& run : data.runs) {
    for (Index t = std::max(run.history + 1, done); t < run.end; ++t)
      data.u(input, t) =
          std::clamp(data.u(input, t), data.u(input, t - 1) - rate, data.u(input, t - 1) + rate);
    done = run.end;
  }
  return data;
}

}  // namespace detail

/// The limits that explain the data of `fit` clearly better than it does, if there are any.
inline std::optional<RateLimits> find_rate_limits(const Dataset& data, const StateSpaceFit& fit) {
  using namespace detail;
  constexpr double spacing = 1.5;
  constexpr double most_missed = 0.85;  // of an input's variance, if the actuator follows at all
  constexpr int rungs = 7, iterations = 5;
  Dataset part = search_part(data);
  Candidate best{fit.standardised()};
  const auto cost_of = [](Candidate& candidate, const Dataset& on) {
    return refit(candidate, aligned(on, candidate.model), iterations).cost * static_cast<double>(on.size());
  };
  double least = cost_of(best, part);
  Eigen::VectorXd rates = Eigen::VectorXd::Constant(part.u.rows(), HUGE_VAL);
  for (Index j = 0; j < rates.size(); ++j) {
    const Index steps = part.u.cols() - 1;
    double rate = (part.u.row(j).tail(steps) - part.u.row(j).head(steps)).cwiseAbs().maxCoeff();
    const double unlimited = least;
    Candidate limited = best;
    for (int rung = 0; rung < rungs && fit.inputs[j].established; ++rung) {
      const Dataset slowed = rate_limited(part, j, rate /= spacing);
      if ((slowed.u - part.u).squaredNorm() > most_missed * static_cast<double>(steps)) break;
      const double cost = cost_of(limited, slowed);
      if (cost < least && significant(unlimited - cost, 1)) best = limited, least = cost, rates(j) = rate;
      if (!(cost < least + (unlimited - least) / 2) && (rates(j) < HUGE_VAL || significant(cost - least, 1)))
        break;
    }
    part = rate_limited(std::move(part), j, rates(j));
  }
  if (rates.array().isInf().all()) return std::nullopt;
  const Result<StateSpaceFit> behind = fit_state_space(part);
  return RateLimits{rates.cwiseProduct(data.scaling.spread.tail(rates.size())),
                    behind ? behind->standardised() : best.model};
}

}  // namespace probedyn
