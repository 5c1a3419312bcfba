#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "probedyn/core/delay_line.hpp"

namespace probedyn::detail {

/// Weights (1 − s²)² over 2 half() + 1 samples, with s from −1 to 1. The mean acceleration under them is a
/// weighted sum of the positions.
class AccelerationWindow {
 public:
  using Signal = Eigen::VectorXd;

  explicit AccelerationWindow(double dt) : dt_(dt) {}

  Index half() const { return half_; }
  Index most_steps() const { return 2 * samples_in(longest_half); }

  /// Of the step after the k-th sample. They add up to 1.
  double weight_of(Index k) const { return (weight_at(k) + weight_at(k + 1)) / 2; }

  /// The same for the mean second derivative of a signal that is held over each step.
  double bend_of(Index k) const {
    const double before = weight_of(std::max<Index>(k - 1, 0)),
                 after = weight_of(std::min(k + 1, 2 * half_ - 1));
    return (before + after - 2 * weight_of(k)) / (dt_ * dt_);
  }

  /// The deviation of the mean acceleration, over that of a position.
  double blur() const { return std::sqrt(22.5 * dt_ / std::pow(static_cast<double>(half_) * dt_, 5)); }

  /// Noise and a gear's ringing in the accelerations make inertias seem small, so the window is long enough
  /// to smooth both away. After a break it starts short, since an arm that falls cannot wait. `noise` is a
  /// position's deviation over its speed limit. Returns whether there are `unbroken` samples enough.
  bool fit(double noise, std::int64_t unbroken) {
    const auto whole = static_cast<Index>((unbroken - 1) / 2),
               most = std::min(samples_in(longest_half), whole);
    half_ = std::clamp(whole / 4, samples_in(shortest_half), samples_in(usual_half));
    while (half_ < most && noise * blur() > most_blur) ++half_;
    return half_ <= most;
  }

  /// The mean motion, moved by the window's standard deviation in time to the `side` 1 or −1, so that
  /// the mean of a function over those two is its mean under the window, to second order.
  void average(const DelayLine& positions, Signal& q, Signal& v, Signal& a, double side) const {
    const double shift = side * static_cast<double>(half_) * dt_ / std::sqrt(7.0);
    q.setZero(), v.setZero(), a.setZero();
    for (Index k = 0; k < 2 * half_; ++k) {
      const double weight = weight_of(k), slope = (weight_at(k + 1) - weight_at(k)) / dt_;
      const auto speed = (positions[k] - positions[k + 1]) / dt_;
      q += weight * ((positions[k] + positions[k + 1]) / 2 + shift * speed);
      v += (weight + shift * slope) * speed;
      a += (slope + shift * bend_of(k)) * speed;
    }
  }

 private:
  static constexpr double shortest_half = 0.024, usual_half = 0.06, longest_half = 0.1;  // s
  static constexpr double most_blur = 0.12;  // speed limits in a second

  Index samples_in(double time) const {
    return static_cast<Index>(std::clamp(std::ceil(time / dt_), 1.0, 200.0));
  }

  double weight_at(Index k) const {
    const auto half = static_cast<double>(half_);
    const double s = static_cast<double>(k) / half - 1;
    return (1 - s * s) * (1 - s * s) * 15 / (16 * half - 1 / (half * half * half));
  }

  double dt_;
  Index half_ = 1;
};

}  // namespace probedyn::detail
