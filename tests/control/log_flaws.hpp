#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <vector>

#include "probedyn/core/random.hpp"

// What goes wrong with real logs.

namespace testing {

enum class LogFlaw {
  none,
  spikes,
  state_code,
  input_code,
  state_dropout,
  input_dropout,
  row_dropout,
  stuck_sensor,
  frozen_input,
  input_glitch,
  input_late,
  input_early,
  state_late,
  state_early,
  lost_rows,
  ramps,
  sines,
  few_steps,
  no_dither,
  dead_input,
  unlogged_sensor,
  saturation,
  dead_band,
  drift,
  coarse_sensor,
  repeated_rows,
  slow_logger,
  interpolated,
  smoothed,
  joined_runs,
  sensor_jump,
  clipped_sensor,
  noisy_input,
  hum,
  kicks,
  rate_limit,
  backlash,
  unlogged_load,
  changing_gains,
  chirp,
  chirp_in_loop
};

inline constexpr std::array<std::string_view, 41> log_flaw_names{
    "none",          "spikes",         "state_code",      "input_code",   "state_dropout", "input_dropout",
    "row_dropout",   "stuck_sensor",   "frozen_input",    "input_glitch", "input_late",    "input_early",
    "state_late",    "state_early",    "lost_rows",       "ramps",        "sines",         "few_steps",
    "no_dither",     "dead_input",     "unlogged_sensor", "saturation",   "dead_band",     "drift",
    "coarse_sensor", "repeated_rows",  "slow_logger",     "interpolated", "smoothed",      "joined_runs",
    "sensor_jump",   "clipped_sensor", "noisy_input",     "hum",          "kicks",         "rate_limit",
    "backlash",      "unlogged_load",  "changing_gains",  "chirp",        "chirp_in_loop"};

inline bool is_among(LogFlaw flaw, std::initializer_list<LogFlaw> flaws) {
  return std::ranges::count(flaws, flaw) > 0;
}

inline double log_uniform(probedyn::Random& random, double low, double high) {
  return low * std::pow(high / low, random.uniform());
}

/// What a logger does to a whole column, whose standard deviation is given.
inline Eigen::VectorXd distorted(const Eigen::VectorXd& column, double deviation, LogFlaw flaw,
                                 probedyn::Random& random) {
  using enum LogFlaw;
  using probedyn::Index;
  if (flaw < repeated_rows) return column;
  const Index last = column.size() - 1;
  const Index period = 2 + random.below(4);
  const Index jump = random.below(last);
  const double size = deviation * log_uniform(random, 0.03, 0.5);
  const double stop = column.mean() + deviation * random.uniform(0.7, 2);
  Eigen::VectorXd logged = column;
  for (Index t = 0; t <= last; ++t) {
    const Index kept = t - t % period;
    const double share = static_cast<double>(t - kept) / static_cast<double>(period);
    if (flaw == slow_logger) logged(t) = column(kept);
    if (flaw == interpolated)
      logged(t) = std::lerp(column(kept), column(std::min(kept + period, last)), share);
    if (flaw == smoothed && t > 0 && t < last) logged(t) = column.segment(t - 1, 3).mean();
    if (flaw == sensor_jump && t > jump) logged(t) += 6 * size;
    if (flaw == clipped_sensor) logged(t) = std::min(column(t), stop);
    if (flaw == noisy_input) logged(t) += size * random.normal();
  }
  return logged;
}

/// Puts a flaw of the sensors or the logger into columns [y; u].
inline void damage(Eigen::MatrixXd& rows, probedyn::Index outputs, LogFlaw flaw, probedyn::Random& random) {
  using probedyn::Index;
  const auto is = [&](std::initializer_list<LogFlaw> flaws) { return is_among(flaw, flaws); };
  using enum LogFlaw;
  const Index length = rows.cols();
  const bool in_input =
      is({input_code, input_dropout, frozen_input, input_glitch, input_late, input_early, noisy_input});
  const Index channel = in_input ? outputs + random.below(rows.rows() - outputs) : random.below(outputs);
  const Eigen::VectorXd column = rows.row(channel);
  const double deviation = std::sqrt((column.array() - column.mean()).square().mean());
  rows.row(channel) = distorted(column, deviation, flaw, random);
  // A late input is the one that led to its row's states, and an early one that of the next row.
  if (is({input_late, state_late})) rows.row(channel).tail(length - 1) = column.head(length - 1);
  if (is({input_early, state_early})) rows.row(channel).head(length - 1) = column.tail(length - 1);
  for (Index count = 1 + random.below(5); count > 0; --count) {
    const Index width = is({stuck_sensor, frozen_input}) ? std::lround(log_uniform(random, 8, 80))
                        : random.below(2) == 0           ? 1
                                                         : std::lround(log_uniform(random, 1, 25));
    const Index at = random.below(length - width + 1);
    auto stretch = rows.row(channel).segment(at, width);
    if (is({spikes, input_glitch}))
      stretch(0) += deviation * log_uniform(random, 2, 200) * (random.below(2) == 0 ? 1 : -1);
    if (is({state_code, input_code}))
      stretch.setConstant(std::array{-9999.0, 65535.0, 1e30, -1.0}[random.below(4)]);
    if (is({state_dropout, input_dropout})) stretch.setZero();
    if (is({stuck_sensor, frozen_input})) stretch.setConstant(column(at));
    if (flaw == row_dropout) rows.middleCols(at, width).setZero();
  }
}

}  // namespace testing
