#pragma once

#include <cmath>

#include "probedyn/learn/learner.hpp"
#include "probedyn/numerics/quantiles.hpp"

namespace probedyn {

/// A model's parameters, with their uncertainty to first order.
struct ParameterEstimate {
  Eigen::VectorXd value;
  Eigen::MatrixXd covariance;
  Eigen::VectorXd lower, upper;  ///< each interval holds its own parameter with probability 1 - delta

  /// Takes another estimate as the value, and counts the difference as an error too.
  void move_to(const Eigen::VectorXd& other) {
    const Eigen::VectorXd move = other - value;
    const Eigen::VectorXd deviations = (upper - value).cwiseQuotient(covariance.diagonal().cwiseSqrt());
    for (Index j = 0; j < move.size(); ++j) covariance.col(j) += move(j) * move;
    value = other;
    upper = value + deviations.cwiseProduct(covariance.diagonal().cwiseSqrt());
    lower = 2 * value - upper;
  }
};

/// The intervals assume that the model can express the plant. It allocates.
template <Belief L>
Result<ParameterEstimate> estimate_parameters(const L& learner, double delta = 0.05) {
  if (!learner.check()) return learner.check();
  const Result<double> squared_width = chi_square_quantile(1, delta);
  if (!squared_width) return squared_width.outcome();
  if (learner.model().parameters().size() > 8 * default_max_full_parameters)
    return {Status::too_large, "a covariance is limited to 8192 parameters"};
  ParameterEstimate estimate{learner.model().parameters().template cast<double>(),
                             learner.information().covariance().template cast<double>(),
                             {},
                             {}};
  const Eigen::VectorXd width = (*squared_width * estimate.covariance.diagonal()).cwiseSqrt();
  estimate.lower = estimate.value - width;
  estimate.upper = estimate.value + width;
  return estimate;
}

}  // namespace probedyn
