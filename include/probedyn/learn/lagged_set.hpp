#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/learn/credible_set.hpp"
#include "probedyn/learn/residual_checks.hpp"

namespace probedyn {

/// c_delta when S is estimated with `freedom` degrees of freedom: the quantile of Roy's largest root.
///
/// The logarithm of that root is nearly μ + σ w, with one law for w at all sizes (Johnstone, 2008). The exact
/// constant for known noise gives w's quantile, and μ and σ carry it to finite `freedom`. Leaving out two
/// degrees of freedom offsets the approximation's error in small samples.
inline Result<double> estimated_noise_constant(Index noise_rank, Index regressors, Index freedom,
                                               const Confidence& level = {}) {
  Result<double> known = confidence_constant(noise_rank, regressors, level);
  if (!known) return known;
  if (freedom < noise_rank + 4) return {Status::too_few_samples, "too few samples to estimate the noise"};
  const double small = static_cast<double>(std::min(noise_rank, regressors)) - 0.5;
  const double large = static_cast<double>(std::max(noise_rank, regressors)) - 0.5;
  const double edge = std::pow(std::sqrt(small) + std::sqrt(large), 2);
  const double w = std::log(*known / edge) * std::cbrt(edge * std::sqrt(small * large));

  const auto usable = static_cast<double>(freedom - 2);
  const double total = usable + static_cast<double>(regressors) - 1;
  const double gamma = 2 * std::asin(std::sqrt(small / total));
  const double phi = 2 * std::asin(std::sqrt(large / total));
  const double sigma =
      std::cbrt(16 / std::pow(total * std::sin(phi + gamma), 2) / std::sin(phi) / std::sin(gamma));
  return std::max(*known, usable * std::pow(std::tan((phi + gamma) / 2), 2) * std::exp(sigma * w));
}

/// The credible set of the plant in the lagged state, as deviations from any equilibrium. The rows that only
/// move lags along have no noise, and so no uncertainty. It holds only if `checks` passed.
inline Result<CredibleSet> lagged_set(const LaggedFit& fit, const ResidualChecks& checks,
                                      const Confidence& level = {}) {
  if (!fit.unexcited.empty()) return Status::rank_deficient;
  const Index n = fit.model.layout.states;
  const Index order = fit.model.layout.order();
  const Index noises = fit.noise_factor.cols();
  const Result<double> constant = estimated_noise_constant(std::max<Index>(noises, 1), fit.whitening.rows(),
                                                           fit.degrees_of_freedom(), level);
  if (!constant) return constant.outcome();

  // For noise of any colour Δ G Δᵀ ⪯ Σ w wᵀ. Rounding gets that bound, with twice its measured size.
  Eigen::MatrixXd factor = fit.noise_factor;
  factor.rightCols(noises - std::min(noises, checks.white_noises)) *=
      2 * std::sqrt(std::max(1.0, static_cast<double>(fit.transitions) / *constant));
  Eigen::MatrixXd noise = Eigen::MatrixXd::Zero(order, order);
  noise.topLeftCorner(n, n) = symmetric_part(factor * factor.transpose());
  if (noises == 0) noise.diagonal().head(n) = (detail::negligible_noise * fit.spread.head(n)).cwiseAbs2();

  // A redundant lag's coefficient is zero by choice, so it is as good as known.
  Eigen::MatrixXd gram = fit.gram;
  for (const Index k : fit.redundant) gram(k, k) *= 1e6;
  return CredibleSet{fit.model.A(), fit.model.B(), gram, *constant, noise};
}

}  // namespace probedyn
