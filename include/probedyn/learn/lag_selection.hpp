#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/learn/residual_checks.hpp"

namespace probedyn {

/// A fit and, if the data are enough and excite it, the checks of its residuals.
struct Diagnosis {
  LaggedFit fit;
  std::optional<ResidualChecks> checks;
  Index most_lags_tried = 0;

  bool needs_more_lags() const { return checks && !checks->enough_lags(); }
};

template <SampleSource Source>
Result<Diagnosis> diagnose(const Source& source, Index lags, const ChannelNames& names = {},
                           CheckScope scope = CheckScope::all) {
  Result<LaggedFit> fit = fit_lagged(source, lags);
  if (!fit) return fit.outcome();
  if (transitions_lacking(*fit) > 0 || !fit->unexcited.empty()) return Diagnosis{*std::move(fit), {}, lags};
  Result<ResidualChecks> checks = check_residuals(source, *fit, names, scope);
  if (!checks) return checks.outcome();
  return Diagnosis{*std::move(fit), *std::move(checks), lags};
}

namespace detail {

/// Longer data have their lags sought on an excerpt of this many samples, and then confirmed on the whole.
inline constexpr Index excerpt_samples = 40'000;

/// Twenty stretches, evenly spread over `samples` samples.
template <SampleSource Source>
Result<Recording> excerpt(const Source& source, Index samples) {
  constexpr Index stretches = 20;
  Recording kept(source.states(), source.inputs());
  Index seen = 0;
  const Outcome outcome = source.replay([&](const Eigen::VectorXd& sample, bool starts_segment) {
    const bool wanted = seen++ % (samples / stretches) < excerpt_samples / stretches;
    if (starts_segment || !wanted) kept.end_segment();
    if (wanted) static_cast<void>(kept.add(sample.head(kept.states()), sample.tail(kept.inputs())));
  });
  if (!outcome) return outcome;
  return kept;
}

/// Schwarz's criterion, divided by the number of transitions.
inline double schwarz_criterion(const LaggedFit& fit) {
  const Index n = fit.model.layout.states;
  Eigen::MatrixXd noise = fit.noise_covariance();
  noise.diagonal() += (least_own_state * fit.spread.head(n)).cwiseAbs2();
  const auto L = cholesky_factor(noise);
  const auto count = static_cast<double>(fit.transitions);
  const double penalty = static_cast<double>(n * fit.whitening.rows()) * std::log(count) / count;
  return L ? 2 * L->diagonal().array().log().sum() + penalty : std::numeric_limits<double>::infinity();
}

/// How well the lags suffice: 0 if a check fails, 1 if it only just passes, 2 with room to spare or where the
/// search must end for lack of excitation.
inline int sufficiency(const Diagnosis& diagnosis) {
  if (!diagnosis.checks) return 2;
  const ResidualChecks& checks = *diagnosis.checks;
  if (!checks.enough_lags()) return 0;
  return std::min(checks.whiteness.p_value, checks.past_inputs.p_value) < 0.05 ? 1 : 2;
}

/// Tries more lags, from `first` to `last`, for a diagnosis that needs them. What they leave out fades only
/// gradually, so it looks past the first narrow pass. Among equals Schwarz's criterion decides. Only the lags
/// are checked.
template <SampleSource Source>
Result<Diagnosis> add_lags(const Source& source, Diagnosis best, Index first, Index last, double growth,
                           const ChannelNames& names) {
  if (!best.needs_more_lags()) return best;
  const Index all_transitions = best.fit.transitions;
  for (Index lags = first; sufficiency(best) < 2 && lags <= last;) {
    Result<Diagnosis> next = diagnose(source, lags, names, CheckScope::lags);
    if (!next) return next;
    // Do not let the checks pass for want of power, on what short segments leave.
    const Index needed = std::max(all_transitions / 4, 5 * next->fit.model.layout.regressors());
    if (transitions_lacking(next->fit) > 0 || next->fit.transitions < needed) break;
    if (sufficiency(best) == 1 && !next->checks) break;
    if (sufficiency(best) == 1) last = std::min(last, 2 * best.fit.model.layout.lags);
    if (std::pair(sufficiency(*next), -schwarz_criterion(next->fit)) >
        std::pair(sufficiency(best), -schwarz_criterion(best.fit))) {
      best = *std::move(next);
    }
    best.most_lags_tried = lags;
    lags = std::max(lags + 1, std::min(last, static_cast<Index>(growth * static_cast<double>(lags))));
  }
  return best;
}

/// With all the checks, if more lags were chosen than the `first`, which has them.
template <SampleSource Source>
Result<Diagnosis> completed(const Source& source, Result<Diagnosis> chosen, Index first,
                            const ChannelNames& names) {
  if (!chosen || !chosen->checks || chosen->fit.model.layout.lags == first) return chosen;
  Result<ResidualChecks> checks = check_residuals(source, chosen->fit, names);
  if (!checks) return checks.outcome();
  chosen->checks = *std::move(checks);
  return chosen;
}

/// Feedback from a state that is nearly all noise, and that the fit takes for fast. A slow, unstable mode
/// under heavy sensor noise looks just so, and can leave too little in the residuals for any check to find.
inline bool may_hide_slow_mode(const LaggedFit& fit) {
  const LagLayout& layout = fit.model.layout;
  const Eigen::VectorXd noise = fit.noise_covariance().diagonal();
  for (Index i = 0; i < layout.states; ++i) {
    if (noise(i) < 0.75 * fit.spread(i) * fit.spread(i) || std::abs(fit.model.coefficients(i, i)) > 0.6)
      continue;
    for (Index k = layout.order(); k < layout.regressors(); ++k) {
      if (std::abs(fit.gram(i, k)) > 0.5 * std::sqrt(fit.gram(i, i)) * std::sqrt(fit.gram(k, k))) return true;
    }
  }
  return false;
}

/// One lag; or, where that could hide a slow mode, enough for the credible set to allow for one.
template <SampleSource Source>
Result<Diagnosis> first_diagnosis(const Source& source, Index most_lags, const ChannelNames& names) {
  Result<Diagnosis> shortest = diagnose(source, 1, names);
  if (!shortest || !shortest->checks || !may_hide_slow_mode(shortest->fit)) return shortest;
  const Index affordable = shortest->fit.transitions / (5 * (source.states() + source.inputs()));
  Result<Diagnosis> longer =
      diagnose(source, std::clamp<Index>(std::min(most_lags, affordable), 1, 10), names);
  return !longer || longer->checks ? longer : shortest;
}

}  // namespace detail

/// The diagnosis with the fewest lags that leave the residuals white and free of past inputs. The search
/// stops there even if another check fails: further lags would only hide a nonlinearity. It also stops at the
/// most regressors that can be certified, and where the input does not excite the next lag.
template <SampleSource Source>
Result<Diagnosis> choose_lags(const Source& source, const ChannelNames& names = {}) {
  const Index most = max_states_and_inputs / std::max<Index>(source.states() + source.inputs(), 1);
  Result<Diagnosis> first = detail::first_diagnosis(source, most, names);
  if (!first || !first->needs_more_lags()) return first;
  const Index lags = first->fit.model.layout.lags;
  const Index samples = first->fit.transitions + lags * first->fit.segments;
  if (samples <= 2 * detail::excerpt_samples) {
    return detail::completed(source, detail::add_lags(source, *std::move(first), lags + 1, most, 1.3, names),
                             lags, names);
  }

  const Result<Recording> excerpt = detail::excerpt(source, samples);
  if (!excerpt) return excerpt.outcome();
  Result<Diagnosis> guess = diagnose(*excerpt, lags, names, CheckScope::lags);
  if (guess) guess = detail::add_lags(*excerpt, *std::move(guess), lags + 1, most, 1.3, names);
  if (!guess) return guess;
  const Index start = std::max(lags + 1, guess->fit.model.layout.lags);
  const Index last = guess->needs_more_lags() ? std::min(start, most) : most;
  Result<Diagnosis> whole = detail::add_lags(source, *std::move(first), start, last, 2, names);
  if (whole) whole->most_lags_tried = std::max(whole->most_lags_tried, guess->most_lags_tried);
  return detail::completed(source, std::move(whole), lags, names);
}

}  // namespace probedyn
