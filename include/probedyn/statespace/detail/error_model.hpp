#pragma once

#include <vector>

#include "probedyn/statespace/detail/basis.hpp"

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

}  // namespace probedyn::detail
