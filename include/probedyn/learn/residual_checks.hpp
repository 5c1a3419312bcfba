#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "probedyn/learn/lagged_fit.hpp"

namespace probedyn {

struct ResidualCheck {
  std::string_view name;
  double level;  ///< the check fails below this p-value
  double p_value = 1;
  std::string strongest{};  ///< what explains most of the residuals, such as "a curve in torque"

  bool passed() const { return p_value >= level; }
};

/// The first two are quicker to fail, since a false alarm there costs only another lag.
struct ResidualChecks {
  ResidualCheck whiteness{"whiteness", 0.01};
  ResidualCheck past_inputs{"input_correlation", 0.01};
  ResidualCheck nonlinearity{"nonlinearity", 0.003};
  ResidualCheck drift{"drift", 0.003};
  /// How many of the fit's noise directions are white. The rest are coloured, but as small as rounding.
  Index white_noises = 0;

  std::array<const ResidualCheck*, 4> all() const {
    return {&whiteness, &past_inputs, &nonlinearity, &drift};
  }
  bool enough_lags() const { return whiteness.passed() && past_inputs.passed(); }
  bool passed() const { return enough_lags() && nonlinearity.passed() && drift.passed(); }
};

/// How many more transitions the checks need. They look further back than the model, so they also need
/// transitions that follow one another.
inline Index transitions_lacking(const LaggedFit& fit) {
  const LagLayout& layout = fit.model.layout;
  const Index needed = 1 + layout.regressors() + std::max<Index>(20, 2 * layout.states * (layout.lags + 1));
  return std::max<Index>({0, needed - fit.transitions, 10 - (fit.transitions - fit.fitted_segments)});
}

/// The checks of nonlinearity and drift take most of the time, and do not bear on the number of lags.
enum class CheckScope { all, lags };

namespace detail {

PROBEDYN_HEAVY Result<ResidualChecks> test_residuals(const AnySource& source, const LaggedFit& fit,
                                                     const ChannelNames& names, CheckScope scope);

}  // namespace detail

/// Tests the residuals of a fit, in one pass over the samples that it was fitted to.
template <SampleSource Source>
Result<ResidualChecks> check_residuals(const Source& source, const LaggedFit& fit,
                                       const ChannelNames& names = {}, CheckScope scope = CheckScope::all) {
  const LagLayout& layout = fit.model.layout;
  if (source.states() != layout.states || source.inputs() != layout.inputs) return Status::wrong_size;
  if (transitions_lacking(fit) > 0) return Status::too_few_samples;
  if (!fit.unexcited.empty()) return Status::rank_deficient;
  if (fit.noise_whitening.rows() == 0) return ResidualChecks();
  return detail::test_residuals(AnySource(source), fit, names, scope);
}

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/learn/detail/residual_tests.hpp"
#endif
