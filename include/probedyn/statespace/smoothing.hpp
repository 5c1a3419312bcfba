#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include "probedyn/core/random.hpp"
#include "probedyn/statespace/detail/timing.hpp"
#include "probedyn/statespace/fast_lags.hpp"
#include "probedyn/statespace/uncertainty.hpp"

namespace probedyn {

/// An output that was averaged over `length` rows, or drawn as lines between every `length`-th. Either shows
/// an input's effect before it came, so that a delay passes for fast lags.
struct Smoothing {
  Index length = 0;  ///< 0 if no output shows any
  Index output = 0;
};

namespace detail {

/// The power of a window's second differences at the frequencies πk / length, for k from 0 to length + 1.
inline std::vector<double> comb_spectrum(const Eigen::RowVectorXd& window, Index length) {
  constexpr double pi = std::numbers::pi;
  const Index count = window.size() - 2;
  std::vector<double> folded(2 * length);
  for (Index t = 0; t < count; ++t) {
    const double taper = std::sin(pi * (static_cast<double>(t) + 0.5) / static_cast<double>(count));
    folded[t % (2 * length)] += taper * taper * (window(t) - 2 * window(t + 1) + window(t + 2));
  }
  std::vector<double> power(length + 2);
  for (Index k = 0; k < std::ssize(power); ++k) {
    const auto turn = std::polar(1.0, pi * static_cast<double>(k) / static_cast<double>(length));
    std::complex<double> sum = 0;
    for (const double value : folded) sum = sum * turn + value;
    power[k] = std::norm(sum) + noise_floor * noise_floor;
  }
  return power;
}

/// By how many deviations a column lacks power at the multiples of 2π / length, where such a smoother has its
/// zeros, against the frequencies between them; 0 unless significant. The deepest of several notches is not
/// counted, since one may be the plant's antiresonance.
inline double comb_depth(const Dataset& data, Index channel, Index length) {
  constexpr Index fewest_periods = 8, most_periods = 32;  // in a window
  const auto column = data.channel(channel);
  std::vector<double> evidence(length / 2);
  Index windows = 0;
  for (const Dataset::Run& run : data.runs) {
    const Index parts = 1 + run.length() / (most_periods * length);
    const Index size = run.length() / parts;
    for (Index part = 0; part < parts && size >= fewest_periods * length; ++part, ++windows) {
      const std::vector<double> power = comb_spectrum(column.segment(run.begin + part * size, size), length);
      for (Index k = 2; k <= length; k += 2) {
        // Of three exponential variables, one is below r times the others with the chance r / (r + 2).
        // Fisher's method adds these up. At π the transform is real, which halves the evidence.
        const double ratio = power[k] / std::min(power[k - 1], power[k + 1]);
        evidence[k / 2 - 1] += (k == length ? 1 : 2) * std::log1p(2 / ratio);
      }
    }
  }
  std::ranges::sort(evidence);
  if (evidence.size() > 1) evidence.pop_back();
  double sum = 0;
  for (const double value : evidence) sum += value;
  const Index degrees = 2 * windows * std::ssize(evidence);
  if (degrees == 0 || !significant(sum, degrees)) return 0;
  return (sum - static_cast<double>(degrees)) / std::sqrt(2 * static_cast<double>(degrees));
}

/// Whether a column is measured only at every `length`-th row, and held or drawn as lines in between. Then
/// its first or second differences vanish at the other rows.
inline bool is_filled_in(const Dataset& data, Index channel, Index length) {
  constexpr Index fewest_periods = 8;
  constexpr double most_share_between = 0.02;
  const auto column = data.channel(channel);
  Eigen::Array2d all = Eigen::Array2d::Zero(), between = all;
  Index moves = 0;
  for (const Dataset::Run& run : data.runs) {
    Eigen::Array2Xd by_phase = Eigen::Array2Xd::Zero(2, length);
    for (Index t = run.begin + 2; t < run.end && run.length() >= fewest_periods * length; ++t) {
      const double change = column(t) - column(t - 1);
      by_phase.col(t % length) += Eigen::Array2d(change, change - column(t - 1) + column(t - 2)).abs();
      moves += change != 0 ? 1 : 0;
    }
    all += by_phase.rowwise().sum();
    between += by_phase.rowwise().sum() - by_phase.rowwise().maxCoeff();
  }
  return moves >= 2 * fewest_periods && (between < most_share_between * all).any();
}

}  // namespace detail

/// The longest smoothing, of up to 64 rows, that an output shows. No sensor's noise has evenly spaced notches
/// in its spectrum. What an input shows too is not counted: it was held, or smoothed alike.
inline Smoothing find_smoothing(const Dataset& data) {
  constexpr Index longest = 64;
  constexpr Index most_samples = 8000;
  const Dataset part = detail::thinned(data, most_samples);
  const Index p = part.y.rows();
  Smoothing found;
  for (Index i = 0; i < p; ++i) {
    double deepest = 0;
    Index its_length = 0;
    for (Index length = 2; length <= longest; ++length) {
      const auto depth_of = [&](Index channel) {
        if (detail::is_filled_in(part, channel, length)) return HUGE_VAL;
        return length > 2 ? detail::comb_depth(part, channel, length) : 0;  // any lag has a notch near π
      };
      double depth = depth_of(i);
      for (Index j = 0; j < part.u.rows() && depth >= deepest; ++j) {
        if (depth_of(p + j) > 0) depth = 0;
      }
      if (depth > 0 && depth >= deepest) deepest = depth, its_length = length;
    }
    if (its_length > found.length) found = {its_length, i};
  }
  return found;
}

/// The data with white noise in place of what the smoother took. A fit would otherwise model the smoother,
/// and take the frequencies that it silenced for quiet ones, at which any gain is safe.
inline Dataset roughened(Dataset data, const Smoothing& smoothing) {
  const Index k = smoothing.length;
  Random random(0);
  auto y = data.y.row(smoothing.output);
  double squares = 0, count = 0;
  for (const Dataset::Run& run : data.runs) {
    for (Index t = run.begin + k; t + k < run.end; ++t, ++count)
      squares += std::pow(y(t) - (y(t - k) + y(t + k)) / 2, 2);
  }
  y += std::sqrt(squares / std::max(count, 1.0)) / 2 * random.normal(1, y.size());
  return data;
}

/// Adds the plants that would give the same log once it was smoothed: those that lack the lags shorter than
/// the smoother, and whose delays are longer by up to its length.
inline void allow_for_smoothing(PlausiblePlants& plants, const Smoothing& smoothing) {
  constexpr Index steps = 4;
  if (smoothing.length == 0) return;
  const std::vector<StateSpaceModel> sharper =
      detail::without_fast_lags(plants.nominal, std::exp(-1 / static_cast<double>(smoothing.length)));
  StateSpaceModel model = sharper.empty() ? plants.nominal : sharper.back();
  for (Index k = 1; k <= steps; ++k) {
    for (Index j = 0; j < model.inputs(); ++j)
      model.delays[j] = plants.nominal.loop_delay(j) + k * smoothing.length / steps;
    plants.rivals.push_back({model, Rival::Kind::smoothing, smoothing.output});
  }
}

}  // namespace probedyn
