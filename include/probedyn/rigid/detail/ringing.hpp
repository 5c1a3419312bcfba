#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/box.hpp"

namespace probedyn::detail {

/// Finds the stiffness that one joint's feedback can have. Too much feeds whatever a rigid model lacks, such
/// as a gear's flex or backlash, and the model's error then swings to and fro, faster than the bandwidth. A
/// load or a change of friction swings it only two or three times.
class RingingWatch {
 public:
  /// The most for inertia x bandwidth². It creeps up again, since the posture and the payload change.
  double ceiling() const { return ceiling_; }

  /// An `error` counts if it is larger than `notable`. The bandwidth is in rad/s.
  void take(double error, double notable, double inertia, double bandwidth, double dt) {
    ceiling_ *= std::exp(dt / recovery);
    swings_ *= 1 - bandwidth * dt / memory;
    if (error * peak_ > 0 && std::abs(error) > std::abs(peak_)) peak_ = error;
    if (std::abs(error) < notable || error * peak_ > 0) return;
    swings_ += 1 + std::log1p(std::abs(peak_) / notable) / 10;  // a large one counts for more
    peak_ = error;
    if (swings_ < most_swings) return;
    swings_ = most_swings / 2;
    ceiling_ = inertia * std::pow(cut * bandwidth, 2);
  }

  void serialise(Archive auto& archive) { archive(ceiling_, swings_, peak_); }

 private:
  static constexpr double most_swings = 4, memory = 8;  // the latter over the bandwidth
  static constexpr double cut = 0.65, recovery = 2.5;   // of the bandwidth; s

  double ceiling_ = unlimited, swings_ = 0, peak_ = 0;
};

}  // namespace probedyn::detail
