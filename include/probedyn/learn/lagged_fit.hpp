#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/core/wording.hpp"
#include "probedyn/learn/lagged_model.hpp"
#include "probedyn/learn/least_squares.hpp"

namespace probedyn {

/// The most regressors, (n_x + n_u) L, of a fit.
inline constexpr Index max_lagged_regressors = 256;

/// A weighted sum of the regressors that hardly varies in the data.
struct Combination {
  Index regressor = 0;      ///< the one that the others account for
  Eigen::VectorXd weights;  ///< 1 for `regressor`, and 0 for those that play no real part
};

/// The least-squares fit of a LaggedModel. Every threshold behind it is relative to a column's standard
/// deviation, so that units do not matter.
struct LaggedFit {
  LaggedModel model;
  Index segments = 0;
  Index transitions = 0;
  Index fitted_segments = 0;  ///< those long enough to give a transition

  Eigen::VectorXd mean;       ///< of z
  Eigen::VectorXd spread;     ///< the standard deviation of z; 0 for a constant column
  Eigen::MatrixXd gram;       ///< Σ (z − mean)(z − mean)ᵀ, in which the offset's uncertainty is allowed for
  Eigen::MatrixXd whitening;  ///< maps z − mean to uncorrelated regressors of unit variance

  /// S = F Fᵀ, with a column for each direction that has noise, the noisiest first.
  Eigen::MatrixXd noise_factor;
  Eigen::MatrixXd noise_whitening;  ///< maps a residual to those directions, at unit variance
  Index coarse_noises = 0;          ///< how many of them are too large to be the rounding of printed numbers

  /// What the data cannot tell apart. The coefficient of each one's `regressor` is set to zero.
  std::vector<Combination> unexcited;
  /// Old lags that an equation of the plant with no noise, such as an exact integral, makes needless.
  std::vector<Index> redundant;

  Index degrees_of_freedom() const { return transitions - 1 - whitening.rows(); }
  Eigen::MatrixXd noise_covariance() const { return square_of(noise_factor); }

  /// Whether the data determine the coefficients of these regressors.
  bool determines(Index first, Index count) const {
    return transitions > 0 && std::ranges::all_of(unexcited, [&](const Combination& combination) {
             return combination.weights.segment(first, count).isZero(0);
           });
  }
  bool determines_offset() const {
    return transitions > 0 && std::ranges::all_of(unexcited, [&](const Combination& combination) {
             return combination.weights.dot(mean) == 0;
           });
  }
};

/// Such as "force + 2.5 position", or only "force".
inline std::string describe(const Combination& combination, const LagLayout& layout,
                            const ChannelNames& names) {
  std::string text = layout.name(combination.regressor, names);
  for (Index k = 0; k < combination.weights.size(); ++k) {
    const double weight = combination.weights(k);
    if (weight == 0 || k == combination.regressor) continue;
    text += (weight < 0 ? " - " : " + ") + detail::brief(std::abs(weight)) + " " + layout.name(k, names);
  }
  return text;
}

namespace detail {

// Shares of a column's standard deviation.
inline constexpr double least_own_input =
    1e-3;  ///< of u(t), that the other regressors must leave unexplained
inline constexpr double least_own_state = 1e-5;  ///< likewise of x(t) and of the lags
inline constexpr double rounding_noise = 1e-4;   ///< noise below this may come from printing six digits
inline constexpr double negligible_noise = 1e-10;

/// `weights` apply to the regressors divided by `scale`.
inline Combination combination_of(Index regressor, const Eigen::VectorXd& weights,
                                  const Eigen::VectorXd& scale) {
  const Eigen::VectorXd relative = weights / weights(regressor);
  const Eigen::VectorXd kept = (relative.array().abs() < 0.01).select(0, relative);
  return {regressor, kept.cwiseQuotient(scale) * scale(regressor)};
}

/// `factor` is that of the samples [1; [z; y] − origin].
PROBEDYN_HEAVY void solve_fit(const Eigen::MatrixXd& factor, const Eigen::VectorXd& origin, LaggedFit& fit);

/// Passes a source through, counting its segments.
template <SampleSource Source>
struct SegmentCounter {
  const Source* source;
  Index* segments;

  Index states() const { return source->states(); }
  Index inputs() const { return source->inputs(); }
  Outcome replay(const SampleVisitor& visit) const {
    return source->replay([&](const Eigen::VectorXd& sample, bool starts_segment) {
      *segments += starts_segment ? 1 : 0;
      visit(sample, starts_segment);
    });
  }
};

}  // namespace detail

/// One pass over the samples. Too few of them, or too little excitation, is no failure: the fit says so.
template <SampleSource Source>
Result<LaggedFit> fit_lagged(const Source& source, Index lags) {
  const LagLayout layout{source.states(), source.inputs(), lags};
  if (layout.states < 1 || layout.inputs < 1)
    return {Status::wrong_size, "a model needs a state and an input"};
  if (lags < 1) return {Status::invalid_option, "a model needs at least one lag"};
  if (lags > max_lagged_regressors || layout.regressors() > max_lagged_regressors) {
    return {Status::too_large,
            "(states + inputs) x lags is past the limit of " + std::to_string(max_lagged_regressors)};
  }
  const Index p = layout.regressors();
  LaggedFit fit;
  fit.model.layout = layout;
  LeastSquares squares(1 + p, layout.states);
  // Measuring from the first sample keeps a large offset out of the sums, and a constant column exactly zero.
  Eigen::VectorXd origin = Eigen::VectorXd::Zero(p + layout.states);
  Eigen::MatrixXd block(1 + origin.size(), 32);
  Index waiting = 0;
  bool finite = true;
  const auto flush = [&] {
    finite = squares.add_columns(block, std::exchange(waiting, 0)) == Status::ok && finite;
  };
  const auto add = [&](const Eigen::VectorXd& z, const Eigen::VectorXd& next, bool first) {
    if (fit.transitions++ == 0) origin << z, next;
    fit.fitted_segments += first ? 1 : 0;
    block.col(waiting) << 1, z - origin.head(p), next - origin.tail(next.size());
    if (++waiting == block.cols()) flush();
  };
  const detail::SegmentCounter<Source> counted{&source, &fit.segments};
  if (Outcome outcome = for_each_transition(counted, layout, add); !outcome) return outcome;
  flush();
  if (!finite) return Status::non_finite;
  detail::solve_fit(squares.factor(), origin, fit);
  return fit;
}

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/learn/detail/lagged_solution.hpp"
#endif
