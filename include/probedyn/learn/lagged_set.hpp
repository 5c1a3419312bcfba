#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/learn/credible_set.hpp"
#include "probedyn/learn/residual_checks.hpp"

namespace probedyn {

/// c_delta when S is estimated with `freedom` degrees of freedom: the quantile of Roy's largest root.
inline Result<double> estimated_noise_constant(Index noise_rank, Index regressors, Index freedom,
                                               const Confidence& level = {}) {
  Result<double> known = confidence_constant(noise_rank, regressors, level);
  if (!known) return known;
  if (freedom < noise_rank + 4) return {Status::too_few_samples, "too few samples to estimate the noise"};
  const double delta = level.delta / static_cast<double>(level.designs);
  Result<double> root = largest_root_quantile(noise_rank, regressors, freedom, delta);
  if (!root || level.constant == ConfidenceConstant::exact) return root;
  return *root * *known / *wishart_quantile(noise_rank, regressors, delta);
}

namespace detail {

/// A cost is tr(P S) for some P ⪰ 0. It passes this factor times tr(P Ŝ) with at most the probability delta:
/// their ratio is a mean of χ² variables, whose lower tail is no heavier than that of one.
inline double noise_allowance(Index freedom, double delta) {
  constexpr Index largest_exact = 2000;
  const auto degrees = static_cast<double>(freedom);
  const double shortfall = 2 * std::sqrt(-std::log(delta) / degrees);  // Laurent and Massart's bound
  if (freedom > largest_exact && shortfall < 0.5) return 1 / (1 - shortfall);
  // For a tiny delta, Chernoff's bound P(χ² < x ν) ≤ (e x)^(ν/2) stands in.
  const Result<double> exact = chi_square_quantile(freedom, delta > 1e-12 ? 1 - delta : 1);
  return exact ? degrees / *exact : std::exp(1 - 2 * std::log(delta) / degrees);
}

}  // namespace detail

/// The credible set of the plant in the lagged state, as deviations from any equilibrium. The rows that only
/// move lags along have no noise, and so no uncertainty. It holds only if `checks` passed.
///
/// Half of delta goes to the set, and half to an upper bound on the noise, so that a cost holds at the level
/// too.
inline Result<CredibleSet> lagged_set(const LaggedFit& fit, const ResidualChecks& checks,
                                      const Confidence& level = {}) {
  if (!fit.unexcited.empty()) return Status::rank_deficient;
  const Index n = fit.model.layout.states;
  const Index order = fit.model.layout.order();
  const Index noises = fit.noise_factor.cols();
  if (Outcome valid = check_confidence(level.delta); !valid) return valid;
  const Confidence half{level.delta / 2, level.constant, level.designs};
  const Result<double> constant = estimated_noise_constant(std::max<Index>(noises, 1), fit.whitening.rows(),
                                                           fit.degrees_of_freedom(), half);
  if (!constant) return constant.outcome();

  // For noise of any colour Δ G Δᵀ ⪯ Σ w wᵀ. Rounding gets that bound, with twice its measured size.
  Eigen::MatrixXd factor = fit.noise_factor;
  factor.rightCols(noises - std::min(noises, checks.white_noises)) *=
      2 * std::sqrt(std::max(1.0, static_cast<double>(fit.transitions) / *constant));
  Eigen::MatrixXd noise = Eigen::MatrixXd::Zero(order, order);
  noise.topLeftCorner(n, n) = square_of(factor);
  if (noises == 0) noise.diagonal().head(n) = (detail::negligible_noise * fit.spread.head(n)).cwiseAbs2();

  // A redundant lag's coefficient is zero by choice, so it is as good as known.
  Eigen::MatrixXd gram = fit.gram;
  for (const Index k : fit.redundant) gram(k, k) *= 1e6;
  const double allowance =
      detail::noise_allowance(fit.degrees_of_freedom(), half.delta / static_cast<double>(half.designs));
  return CredibleSet{fit.model.A(), fit.model.B(), gram, *constant / allowance, allowance * noise};
}

}  // namespace probedyn
