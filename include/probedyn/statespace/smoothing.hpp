#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include "probedyn/statespace/detail/timing.hpp"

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
/// zeros, against the frequencies between them; 0 unless significant. The deepest notch is not counted, since
/// one may be the plant's antiresonance.
inline double comb_depth(const Dataset& data, Index channel, Index length) {
  constexpr Index fewest_periods = 8, most_periods = 32;  // in a window
  const Index p = data.y.rows();
  const Eigen::RowVectorXd column = channel < p ? data.y.row(channel) : data.u.row(channel - p);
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
  evidence.pop_back();
  double sum = 0;
  for (const double value : evidence) sum += value;
  const Index degrees = 2 * windows * std::ssize(evidence);
  if (degrees == 0 || !significant(sum, degrees)) return 0;
  return (sum - static_cast<double>(degrees)) / std::sqrt(2 * static_cast<double>(degrees));
}

}  // namespace detail

/// The longest smoothing, of 4 to 64 rows, that an output shows. No sensor's noise has evenly spaced notches
/// in its spectrum. Notches that an input has too are not counted: it was held, or smoothed alike.
inline Smoothing find_smoothing(const Dataset& data) {
  constexpr Index shortest = 4;  // a shorter one moves the timing by no more than a sample
  constexpr Index longest = 64;
  constexpr Index most_samples = 8000;
  const Dataset part = detail::thinned(data, most_samples);
  const Index p = part.y.rows();
  Smoothing found;
  for (Index i = 0; i < p; ++i) {
    double deepest = 0;
    Index its_length = 0;
    for (Index length = shortest; length <= longest; ++length) {
      double depth = detail::comb_depth(part, i, length);
      for (Index j = 0; j < part.u.rows() && depth > deepest; ++j) {
        if (detail::comb_depth(part, p + j, length) > 0) depth = 0;
      }
      if (depth > deepest) deepest = depth, its_length = length;
    }
    if (its_length > found.length) found = {its_length, i};
  }
  return found;
}

}  // namespace probedyn
