#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "probedyn/core/types.hpp"

// Each signal is a row, and time runs along the columns.
namespace probedyn::detail {

/// A Butterworth filter of order 4, run forwards and then backwards so that it has no lag. `cutoff` is in
/// cycles a sample. The ends are continued by point reflection.
inline Eigen::MatrixXd low_passed(Eigen::MatrixXd signals, double cutoff) {
  using std::numbers::pi;
  const Index last = signals.cols() - 1, pad = std::min(last, static_cast<Index>(4 / cutoff));
  const double k = std::tan(pi * cutoff);
  std::vector<double> x(last + 1 + 2 * pad);
  for (Index row = 0; row < signals.rows(); ++row) {
    for (Index t = -pad; t <= last + pad; ++t) {
      const Index end = std::clamp<Index>(t, 0, last);
      x[t + pad] = 2 * signals(row, end) - signals(row, 2 * end - t);
    }
    for (int pass = 0; pass < 2; ++pass) {
      for (const double angle : {pi / 8, 3 * pi / 8}) {
        const double damping = 2 * std::cos(angle) * k, scale = 1 / (1 + damping + k * k), origin = x.front();
        const double b = k * k * scale, a1 = 2 * (k * k - 1) * scale, a2 = (1 - damping + k * k) * scale;
        double s1 = 0, s2 = 0;
        for (double& value : x) {
          const double in = b * (value - origin), out = in + s1;
          s1 = 2 * in - a1 * out + s2;
          s2 = in - a2 * out;
          value = out + origin;
        }
      }
      std::ranges::reverse(x);
    }
    for (Index t = 0; t <= last; ++t) signals(row, t) = x[t + pad];
  }
  return signals;
}

/// The first or second derivative, by differences of order 4. It is zero in two columns at each end.
inline Eigen::MatrixXd derivative(const Eigen::MatrixXd& x, double dt, int order) {
  Eigen::MatrixXd rate = Eigen::MatrixXd::Zero(x.rows(), x.cols());
  for (Index t = 2; t + 2 < x.cols(); ++t) {
    for (Index i = 0; i < x.rows(); ++i) {
      const auto at = [&](Index k) { return x(i, t + k) - x(i, t); };
      rate(i, t) = order == 1 ? (8 * (at(1) - at(-1)) - at(2) + at(-2)) / (12 * dt)
                              : (16 * (at(1) + at(-1)) - at(2) - at(-2)) / (12 * dt * dt);
    }
  }
  return rate;
}

/// The signals every dt, on the lines between the samples. `times` never fall. A curve through samples that
/// are stamped close together would magnify their noise.
inline Eigen::MatrixXd resampled(const Eigen::MatrixXd& x, const std::vector<double>& times, double dt) {
  Eigen::MatrixXd even(x.rows(), static_cast<Index>((times.back() - times.front()) / dt) + 1);
  for (Index t = 0, k = 0; t < even.cols(); ++t) {
    const double now = times.front() + static_cast<double>(t) * dt;
    while (k + 2 < x.cols() && times[k + 1] <= now) ++k;
    const double share = times[k + 1] > times[k] ? (now - times[k]) / (times[k + 1] - times[k]) : 0;
    even.col(t) = x.col(k) + share * (x.col(k + 1) - x.col(k));
  }
  return even;
}

}  // namespace probedyn::detail
