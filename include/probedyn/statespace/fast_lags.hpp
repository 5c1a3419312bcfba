#pragma once

#include <algorithm>
#include <complex>
#include <vector>

#include "probedyn/statespace/model.hpp"

namespace probedyn::detail {

/// The plant without its fastest hidden mode, then without the next one too, and so on. They may be those of
/// a filter that smoothed the log afterwards, or of a rate limit that small inputs do not meet, and then must
/// not be inverted. `slowest_lag` is the modulus of the last pole that may go.
inline std::vector<StateSpaceModel> without_fast_lags(StateSpaceModel model, double slowest_lag = 0.65) {
  std::vector<Mode> fast = modes(model);
  std::ranges::sort(fast, {}, [](const Mode& mode) { return std::abs(mode.pole); });
  std::vector<StateSpaceModel> found;
  Index removed = 0;
  for (const Mode& mode : fast) {
    const Index count = mode.pole.imag() > 0 ? 2 : 1;
    if (std::abs(mode.pole) > slowest_lag || model.order() - removed - count < model.outputs()) break;
    // (A − λ) / (1 − λ) takes the mode out of B, and advances the others by about a sample.
    const Eigen::MatrixXd shifted = model.A - mode.pole.real() * identity(model.order());
    const Eigen::MatrixXd once = times(shifted, model.B);
    model.B = count == 1 ? Eigen::MatrixXd(once / (1 - mode.pole.real()))
                         : (times(shifted, once) + std::norm(mode.pole.imag()) * model.B) /
                               std::norm(1.0 - mode.pole);
    removed += count;
    for (Index& delay : found.emplace_back(model).delays) delay += removed / 2;
  }
  return found;
}

}  // namespace probedyn::detail
