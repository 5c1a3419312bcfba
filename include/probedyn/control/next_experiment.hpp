#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "probedyn/control/robust_lqr.hpp"
#include "probedyn/core/random.hpp"
#include "probedyn/learn/residual_checks.hpp"

namespace probedyn {

/// What the data lack, and an experiment to supply it: go on as before, with dither added to the input.
struct NextExperiment {
  std::vector<Combination> unexcited;  ///< not excited at all, or else the least excited
  Index samples_needed = 0;            ///< about how many more; of the same kind, where those would help
  Eigen::VectorXd mean_input;
  Eigen::MatrixXd dither_covariance;  ///< diagonal
  Index length = 0;                   ///< of the experiment with dither

  /// Uniform, so that it is bounded and, unlike a two-level input, shows up a saturating actuator.
  Eigen::VectorXd draw_dither(Random& random) const {
    Eigen::VectorXd dither = (3 * dither_covariance.diagonal()).cwiseSqrt();
    for (double& value : dither) value *= random.uniform(-1, 1);
    return dither;
  }
};

namespace detail {

inline constexpr double longest_experiment = 1e12;

/// Dither as large as the input's variation so far. An input that never moved gets a tenth of its level,
/// or 1.
inline NextExperiment plain_experiment(const LaggedFit& fit) {
  const LagLayout& layout = fit.model.layout;
  NextExperiment next;
  next.mean_input = fit.mean.tail(layout.inputs);
  Eigen::VectorXd size = fit.spread.tail(layout.inputs);
  for (Index i = 0; i < size.size(); ++i) {
    if (size(i) == 0) size(i) = next.mean_input(i) == 0 ? 1 : 0.1 * std::abs(next.mean_input(i));
  }
  next.dither_covariance = size.cwiseAbs2().asDiagonal();
  next.samples_needed = next.length =
      std::max<Index>({200, 50 * layout.regressors(), transitions_lacking(fit)});
  return next;
}

/// The most nearly collinear of x(t) and u(t) or, if none are, the input whose effect stands out least from
/// the noise. Lags are left out: they are always close to one another.
inline Combination least_excited(const LaggedFit& fit) {
  const LagLayout& layout = fit.model.layout;
  const Eigen::VectorXd scale = fit.gram.diagonal().cwiseSqrt();
  Eigen::MatrixXd current = Eigen::MatrixXd::Zero(layout.states + layout.inputs, layout.regressors());
  for (Index k = 0; k < current.rows(); ++k) current(k, layout.position(k, 0)) = 1;
  const SymmetricEigen eigen =
      symmetric_eigen(congruence(current * scale.cwiseInverse().asDiagonal(), fit.gram));
  if (eigen.values(0) < 0.1) {
    Eigen::VectorXd weights = product_of(current.transpose(), eigen.vectors.col(0));
    Index largest = 0;
    const double peak = weights.cwiseAbs().maxCoeff(&largest);
    weights = (weights.array().abs() < 0.15 * peak).select(0, weights);
    return combination_of(largest, weights, scale);
  }
  const Eigen::MatrixXd effects = product_of(fit.noise_whitening, fit.model.coefficients);
  Eigen::VectorXd strength = Eigen::VectorXd::Zero(layout.inputs);
  for (Index k = layout.states * layout.lags; k < layout.regressors(); ++k) {
    strength(layout.channel(k) - layout.states) += (fit.spread(k) * effects.col(k)).squaredNorm();
  }
  Index weakest = 0;
  strength.minCoeff(&weakest);
  return {layout.order() + weakest, Eigen::VectorXd::Unit(layout.regressors(), layout.order() + weakest)};
}

}  // namespace detail

/// For data that are too few for the checks, or leave something unexcited. The plant is then unknown, so the
/// length is a rule of thumb: 50 samples a regressor, and at least 200.
inline NextExperiment next_experiment(const LaggedFit& fit) {
  NextExperiment next = detail::plain_experiment(fit);
  if (fit.degrees_of_freedom() <= 0) return next;
  for (const Combination& combination : fit.unexcited) {
    if (fit.model.layout.age(combination.regressor) == 0) next.unexcited.push_back(combination);
  }
  if (next.unexcited.empty() && !fit.unexcited.empty()) next.unexcited.push_back(fit.unexcited.front());
  return next;
}

/// For a set that is too large for any gain, by `factor` in information. The estimate will move, so the
/// counts aim at half as much information again as it asks for.
inline NextExperiment next_experiment(const LaggedFit& fit, const CredibleSet& set, double factor) {
  constexpr double margin = 1.5;
  NextExperiment next = detail::plain_experiment(fit);
  next.unexcited = {detail::least_excited(fit)};
  const auto so_far = static_cast<double>(fit.transitions);
  const double same_kind = so_far * (margin * std::max(factor, 1.0) - 1);
  if (!(same_kind < detail::longest_experiment)) return next;

  // A sample with dither tells at least what one of the old kind does, plus the dither's own variance in
  // u(t).
  const auto suffices = [&](double length) {
    CredibleSet grown = set;
    grown.gram *= 1 + length / so_far;
    grown.gram.bottomRightCorner(set.inputs(), set.inputs()) += length * next.dither_covariance;
    return detail::admits_gain(grown, 1 / margin);
  };
  double enough = same_kind;
  for (double too_short = std::min(20.0, same_kind); enough > 1.25 * too_short;) {
    const double middle = std::sqrt(enough * too_short);
    (suffices(middle) ? enough : too_short) = middle;
  }
  next.samples_needed = static_cast<Index>(std::ceil(same_kind));
  next.length = static_cast<Index>(std::ceil(enough));
  return next;
}

}  // namespace probedyn
