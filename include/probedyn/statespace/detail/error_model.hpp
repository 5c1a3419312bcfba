#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "probedyn/statespace/detail/predictor.hpp"

namespace probedyn::detail {

/// A regression of a model's prediction errors on the filtered past of every signal (Ljung's model-error
/// model). With it the plant is M y = N u + Δ [y; u] + e. Δ shows the size of the misfit at each frequency,
/// and its covariance is large wherever the data did not excite the plant.
struct ErrorModel {
  struct Tap {
    Index channel = 0;  ///< of [y; u]
    Index delay = 0;    ///< as a controller meets it
  };

  Basis basis;
  std::vector<Tap> taps;
  Index channels = 0;
  Eigen::MatrixXd coefficients;  ///< a column for each filter of each tap
  Eigen::MatrixXd spread;        ///< R, where a row of whitened coefficients has the covariance RᵀR
  Eigen::MatrixXd noise_factor;  ///< of e

  /// weights × (the filters of the taps), from [y; u].
  Response filtered(const Eigen::MatrixXd& weights, const FrequencyGrid& grid) const {
    const Response filters = basis.response(grid);
    Response sum(grid.size(), weights.rows(), channels);
    for (Index c = 0; c < std::ssize(taps); ++c) {
      const Eigen::ArrayXcd delay = grid.delay(taps[c].delay);
      for (Index k = 0; k < basis.size(); ++k) {
        const Eigen::ArrayXcd filter = filters(0, k) * delay;
        for (Index i = 0; i < weights.rows(); ++i)
          sum(i, taps[c].channel) += weights(i, k * std::ssize(taps) + c) * filter;
      }
    }
    return sum;
  }

  Factors corrected(const Factors& model, const FrequencyGrid& grid) const {
    const Response change = filtered(coefficients, grid);
    return {model.M - change.columns(0, model.M.cols()),
            model.N + change.columns(model.M.cols(), model.N.cols())};
  }

  /// The mean of δᴴδ, for the error δ in a whitened row of Δ.
  Response variance(const FrequencyGrid& grid) const {
    const Response root = filtered(spread, grid);
    return root.adjoint() * root;
  }
};

/// Where the data say nothing, a standardised coefficient is taken to have this standard deviation.
inline constexpr double unexcited_coefficient = 1;

inline ErrorModel fit_error_model(const Dataset& data, const StateSpaceModel& model) {
  using Eigen::MatrixXd;
  constexpr Index earlier = 2;  // the samples before its delay at which an input is also tried
  const Index p = model.outputs();
  const Index m = model.inputs();
  const Index filters = std::max<Index>(affordable_filters(data, 30, 12), 2);
  const double reach = std::min(static_cast<double>(data.usual_length()) / 80, 100.0);
  ErrorModel error;
  error.basis = Basis::graded(filters, std::min(reach, std::pow(1.6, filters - 2)));
  error.channels = p + m;
  for (Index i = 0; i < p; ++i) error.taps.push_back({i, 0});
  for (Index j = 0; j < m; ++j) {
    const Index delay = std::max<Index>(model.loop_delay(j) - std::min(earlier, error.basis.lags / 2), 0);
    error.taps.push_back({p + j, delay});
    if (delay > filters) error.taps.push_back({p + j, 0});
  }

  const Index taps = std::ssize(error.taps);
  std::vector<MatrixXd> signals;  // [taps; prediction errors]
  for (const Segment& segment : aligned(data, model)) {
    MatrixXd tapped(taps, segment.length());
    tapped.topRows(p) = segment.y;
    for (Index c = p; c < taps; ++c) {
      const Index j = error.taps[c].channel - p;
      tapped.row(c) =
          delayed_input(data, segment, j, error.taps[c].delay + std::min<Index>(model.delays[j], 0));
    }
    signals.push_back(stacked(tapped, predict(model, segment).error));
  }
  const Index size = 1 + filters * taps;
  const auto pass = [&](const std::function<void(const MatrixXd&, const MatrixXd&)>& visit) {
    for (const MatrixXd& part : signals) {
      for_each_block(error.basis, part, taps,
                     [&](const MatrixXd& block) { visit(block.topRows(size), block.bottomRows(p)); });
    }
  };

  MatrixXd gram = MatrixXd::Zero(size + p, size + p);
  pass([&](const MatrixXd& regressors, const MatrixXd& errors) {
    add_squares(gram, stacked(regressors, errors));
  });
  gram = mirrored(gram);
  const double count = gram(0, 0);
  // The outputs are known no better than the floor of their noise, and the inputs' coefficients have a prior.
  MatrixXd prior = MatrixXd::Zero(size, size);
  const double least_noise = symmetric_eigenvalues(model.noise)(0);
  for (Index k = 1; k < size; ++k) {
    prior(k, k) = least_noise / (unexcited_coefficient * unexcited_coefficient);
    if ((k - 1) % taps < p) prior(k, k) += count * noise_floor * noise_floor;
  }
  const MatrixXd normal = gram.topLeftCorner(size, size) + prior;
  const MatrixXd fitted = ridged_solve(normal, gram.topRightCorner(size, p)).transpose();
  const MatrixXd left = gram.bottomRightCorner(p, p) - times(fitted, gram.topRightCorner(size, p));
  error.noise_factor =
      ridged_factor(floored(symmetric_part(left) / std::max(count - static_cast<double>(size), 1.0)));
  error.coefficients = fitted.rightCols(size - 1);

  // Samples with large errors count for less than their leverage promises.
  const MatrixXd W = invert_lower(error.noise_factor);
  MatrixXd scatter = prior;
  pass([&](const MatrixXd& regressors, const MatrixXd& errors) {
    const Eigen::VectorXd sizes =
        times(W, errors - times(fitted, regressors)).colwise().squaredNorm() / static_cast<double>(p);
    add_squares(scatter, regressors * sizes.cwiseMax(1).cwiseSqrt().asDiagonal());
  });
  error.spread = ridged_solve(normal, ridged_factor(mirrored(scatter))).bottomRows(size - 1).transpose();
  return error;
}

}  // namespace probedyn::detail
