#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/statespace/detail/hidden_mode.hpp"
#include "probedyn/statespace/detail/structure_search.hpp"
#include "probedyn/statespace/detail/timing.hpp"
#include "probedyn/statespace/fit.hpp"

// How fit_state_space() settles on the timing and the structure.

namespace probedyn {
namespace detail {

/// The samples to leave at the start of each run, so that these delays and those near them can be compared.
inline Index lead_in(const Dataset& data, const std::vector<Index>& delays) {
  const Index longest = std::max<Index>(std::ranges::max(delays), 0);
  return std::min(longest + longest / 8 + std::min<Index>(data.usual_length() / 50, 4),
                  data.usual_length() / 2);
}

/// The part of the data on which structures are compared.
inline Dataset search_part(const Dataset& data) {
  constexpr Index fewest = 2000;
  const Index p = data.y.rows();
  return thinned(data, std::max(fewest, search_work / step_work(p + 4, p, data.u.rows())));
}

/// Fills in all of each finding but `established`, and returns a first guess of the delays.
inline std::vector<Index> study_timing(const Dataset& data, const StateSpaceOptions& options,
                                       std::vector<InputFinding>& findings) {
  const Index m = data.u.rows();
  std::vector<Index> delays(m, 0);
  const Moments recent(aligned(data, delays, 0), Basis::graded(affordable_filters(data, 15, 8), 1));
  for (Index j = 0; j < m; ++j) {
    const SameRow tie = same_row(recent, j);
    findings[j] = {false, false, tie.share, tie.preference, wanders(data, recent, j)};
    // Where the input has no later effect, nothing speaks for its having answered the outputs.
    const double needed = has_effect(recent, j, recent.filters) ? 0.5 : -0.5;
    if (!options.in_step && tie.share > 0 && tie.preference > needed) delays[j] = -1;
  }
  for (Index j = 0; j < m && options.delays; ++j) delays[j] = std::min<Index>((*options.delays)[j], 0);
  const Moments distant(aligned(data, delays, 0), Basis::graded(affordable_filters(data, 15, 12), 20));
  for (Index j = 0; j < m; ++j) findings[j].feedback = answers_outputs(distant, j);
  if (options.delays) return *options.delays;
  for (Index pass = 0; pass < (m > 1 && m <= 4 ? 2 : 1); ++pass) {
    for (Index j = 0; j < m; ++j) {
      if (delays[j] >= 0)
        delays[j] = DelayScan(data, delays, j).best(std::min(max_delay, data.usual_length() / 3));
    }
  }
  return delays;
}

inline Candidate search_structure(const Dataset& data, const StateSpaceOptions& options,
                                  const std::vector<Index>& guess, bool feedback) {
  const Horizon horizon = options.one_step       ? Horizon::one_step
                          : options.output_error ? Horizon::output_error
                          : feedback             ? Horizon::while_small
                                                 : Horizon::whole_run;
  const Index p = data.y.rows();
  const Index affordable = data.size() * p / (10 * (2 * p + data.u.rows()));
  const Index most = options.order.value_or(std::clamp(affordable, p, p + max_hidden_states));
  StructureSearch search(data, lead_in(data, guess), horizon, options.order.value_or(p), most);
  if (!search.try_orders(guess, most)) return search.best();
  // A few lags pass for a delay, and a smooth input looks alike at many.
  std::vector<Index> prompt = guess;
  for (Index& delay : prompt) delay = options.delays ? delay : std::min<Index>(delay, 0);
  if (prompt != guess) search.try_orders(prompt, search.runs_true() ? search.best().model.order() + 2 : most);
  if (!options.one_step) search.try_oversampled(prompt);
  if (!options.one_step && prompt != guess) search.try_oversampled(guess);
  if (options.delays) return search.best();
  bool moved = false;
  for (Index j = 0; j < data.u.rows(); ++j) {
    if (guess[j] >= 0) moved = search.try_delays(j, std::min(max_delay, data.usual_length() / 3)) || moved;
  }
  if (moved) search.try_orders(search.best().model.delays, search.best().model.order() + 1);
  for (Index j = 0; j < data.u.rows() && std::isfinite(search.best().score); ++j) {
    if (search.try_smooth_start(j)) search.try_smooth_start(j);
  }
  return search.best();
}

/// As search_structure, with a second look for feedback, and for an unstable mode, that are too faint for it.
inline Candidate choose_model(const Dataset& data, const StateSpaceOptions& options,
                              const std::vector<Index>& guess, bool feedback) {
  constexpr double false_alarm_rate = 1e-3;
  Candidate best = search_structure(data, options, guess, feedback);
  if (options.output_error) return best;
  if (!feedback && best.free_run_fit) {
    const Batch batch = aligned(data, best.model);
    if (look_ahead(batch, evaluate(best.model, batch)).p_value() < false_alarm_rate)
      best = search_structure(data, options, guess, true);
  }
  const bool may_grow = !options.order && best.model.order() < data.y.rows() + max_hidden_states;
  if (!std::isfinite(best.score) || !may_grow) return best;
  return with_hidden_mode(best, aligned(data, best.model)).value_or(best);
}

}  // namespace detail

template <class>
Result<StateSpaceFit> fit_state_space(const Dataset& data, const StateSpaceOptions& options) {
  using namespace detail;
  const Index p = data.y.rows();
  const Index m = data.u.rows();
  if (Outcome valid = check(options, p, m); !valid) return valid;
  if (data.size() < 20 + 3 * (p + m) || data.usual_length() < 2 * shortest_segment) {
    return {Status::too_few_samples, "a state-space model needs " + std::to_string(20 + 3 * (p + m)) +
                                         " samples, in runs of " + std::to_string(2 * shortest_segment) +
                                         " or more"};
  }
  const Dataset part = search_part(data);
  StateSpaceFit fit{{}, data.scaling, std::vector<InputFinding>(m), data.size()};
  const std::vector<Index> guess = study_timing(part, options, fit.inputs);
  Candidate best = choose_model(part, options, guess, fit.shows_feedback());
  if (!std::isfinite(best.score)) return {Status::insufficient_data, "no state-space model fits the data"};

  const Batch batch = aligned(data, best.model);
  const Evaluation evaluation = refit(best, batch, 10, final_work);
  if (!std::isfinite(evaluation.cost))
    return {Status::insufficient_data, "no state-space model fits the data"};
  normalise_states(best.model, evaluation);
  const Subspace wide(batch, Basis::graded(affordable_filters(data, 15, 9), 10));
  for (Index j = 0; j < m; ++j) {
    fit.inputs[j].established =
        has_effect(wide.moments(), j, std::min(wide.depth() + 1, wide.moments().filters));
  }
  fit.model = rescaled(std::move(best.model), data.scaling);
  fit.free_run_fit = best.free_run_fit;
  return fit;
}
PROBEDYN_PRECOMPILE(fit_state_space);

}  // namespace probedyn
