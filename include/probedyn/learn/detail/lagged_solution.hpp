#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "probedyn/learn/detail/column_sweep.hpp"
#include "probedyn/learn/lagged_fit.hpp"

// How fit_lagged() solves its sums, and finds what they leave open.

namespace probedyn::detail {

/// Takes x(t), then ever older lags, and u(t) last: it has to vary on its own, whatever the rest explain.
inline void sweep_regressors(ColumnSweep& sweep, const Eigen::VectorXd& scale, LaggedFit& fit) {
  const LagLayout& layout = fit.model.layout;
  const Index p = layout.regressors();
  std::vector<Index> taken;
  const auto consider = [&](Index k, double least) {
    if (sweep.left(k) > least) {
      sweep.take(k);
      taken.push_back(k);
    } else {
      sweep.open[k] = false;
      fit.unexcited.push_back(combination_of(k, sweep.weights.col(k).head(p), scale.head(p)));
    }
  };
  for (Index k = 0; k < layout.states; ++k) consider(k, least_own_state);
  for (Index age = 1; age < layout.lags; ++age) {
    for (Index i = 0; i < layout.inputs; ++i)
      consider(layout.position(layout.states + i, age), least_own_state);
    // Where an exact equation ties states together, keeping the most independent keeps the fit well
    // conditioned.
    for (Index i = 0; i < layout.states; ++i) {
      consider(sweep.largest_open(layout.position(0, age), layout.states), least_own_state);
    }
  }
  for (Index k = layout.order(); k < p; ++k) consider(k, least_own_input);

  fit.whitening.resize(std::ssize(taken), p);
  for (Index i = 0; i < fit.whitening.rows(); ++i) {
    fit.whitening.row(i) = sweep.weights.col(taken[i]).cwiseQuotient(scale).head(p);
  }
  for (Index i = 0; i < layout.states; ++i) {
    fit.model.coefficients.row(i) = -scale(p + i) * sweep.weights.col(p + i).cwiseQuotient(scale).head(p);
  }
}

/// Goes on through the residuals, the largest first.
inline void sweep_noise(ColumnSweep& sweep, const Eigen::VectorXd& scale, LaggedFit& fit) {
  const Index n = fit.model.layout.states;
  const Index p = fit.model.layout.regressors();
  const double unbias = std::sqrt(static_cast<double>(fit.transitions) /
                                  static_cast<double>(std::max<Index>(fit.degrees_of_freedom(), 1)));
  Eigen::MatrixXd factor(n, n);
  Eigen::MatrixXd whitening(n, n);
  Index rank = 0;
  for (; rank < n; ++rank) {
    const Index largest = sweep.largest_open(p, n);
    if (sweep.left(largest) <= negligible_noise) break;
    fit.coarse_noises += sweep.left(largest) > rounding_noise ? 1 : 0;
    factor.col(rank) = unbias * sweep.take(largest).cwiseProduct(scale).tail(n);
    whitening.row(rank) = sweep.weights.col(largest).cwiseQuotient(scale).tail(n) / unbias;
  }
  fit.noise_factor = factor.leftCols(rank);
  fit.noise_whitening = whitening.topRows(rank);
}

/// Each equation with no noise ties L − 1 old lags to the newer ones, under any input. That is no lack of
/// data.
inline void separate_redundant_lags(LaggedFit& fit) {
  const LagLayout& layout = fit.model.layout;
  const auto is_lag = [&](const Combination& combination) { return layout.age(combination.regressor) > 0; };
  if (!std::ranges::all_of(fit.unexcited, is_lag) ||
      std::ssize(fit.unexcited) > (layout.states - fit.coarse_noises) * (layout.lags - 1)) {
    return;
  }
  for (const Combination& combination : fit.unexcited) fit.redundant.push_back(combination.regressor);
  fit.unexcited.clear();
}

template <class>
void solve_fit(const Eigen::MatrixXd& factor, const Eigen::VectorXd& origin, LaggedFit& fit) {
  const Index p = fit.model.layout.regressors();
  const Index size = origin.size();
  const double root = std::sqrt(static_cast<double>(std::max<Index>(fit.transitions, 1)));
  const Eigen::VectorXd mean = origin + factor.col(0).tail(size) / root;
  Eigen::MatrixXd centred = factor.bottomRightCorner(size, size).transpose() / root;
  Eigen::VectorXd spread(size);
  for (Index k = 0; k < size; ++k) {
    if (centred.col(k).norm() <= 1e-14 * std::abs(mean(k))) centred.col(k).setZero();
    spread(k) = centred.col(k).norm();
  }
  fit.mean = mean.head(p);
  fit.spread = spread.head(p);
  const Eigen::MatrixXd regressors = root * centred.leftCols(p).transpose();
  fit.gram = symmetric_part(regressors * regressors.transpose());

  const Eigen::VectorXd scale = (spread.array() > 0).select(spread, 1);
  ColumnSweep sweep(centred * scale.cwiseInverse().asDiagonal());
  fit.model.coefficients.resize(size - p, p);
  sweep_regressors(sweep, scale, fit);
  fit.model.offset = mean.tail(size - p) - fit.model.coefficients * fit.mean;
  sweep_noise(sweep, scale, fit);
  separate_redundant_lags(fit);
}
PROBEDYN_PRECOMPILE(solve_fit);

}  // namespace probedyn::detail
