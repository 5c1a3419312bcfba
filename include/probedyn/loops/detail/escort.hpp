#pragma once

#include <algorithm>
#include <utility>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn::detail {

/// How a regulator behaves beside a nominal controller: how much dither it adds, and when it takes the plant.
class Escort {
 public:
  /// The dither's size at this sample, given the `share` of it that has room. It starts small, grows in each
  /// sample that has room for all of it, and shrinks in the others. A slow plant overshoots long after the
  /// cause, so one that runs out of room halves the size that the dither may return to.
  double dither(double share) {
    if (share == 0 && peak_ > 0) ceiling_ = std::max(std::exchange(peak_, 0) / 2, least_amplitude);
    ceiling_ = std::min(ceiling_ * recovery, 1.0);
    amplitude_ = std::min(std::max(amplitude_ * (share < 1 ? decay : growth), first_amplitude), ceiling_);
    if (share == 1) peak_ = std::max(peak_, amplitude_);
    return share * amplitude_;
  }

  /// Whether a new controller is waiting, with no dither, for the plant to calm down. From far out it would
  /// saturate the inputs, and so could lose an unstable plant that it holds well from near.
  bool waiting() const { return waiting_; }
  void set_waiting(bool waiting) { waiting_ = waiting, near_ = first_near, calm_ = 0; }

  /// Once a sample while waiting, with the distance from the set point in spreads of the data. The nominal
  /// controller may have an offset, so ever more counts as near.
  bool is_calm(double distance) {
    near_ *= near_growth;
    calm_ = distance <= near_ ? calm_ + 1 : 0;
    return calm_ >= least_calm;
  }

  void serialise(Archive auto& archive) { archive(amplitude_, waiting_, near_, calm_); }
  void serialise_ceiling(Archive auto& archive) { archive(ceiling_, peak_); }

 private:
  static constexpr double first_amplitude = 0.1, growth = 1.02, decay = 0.95;
  static constexpr double least_amplitude = 0.01, recovery = 1.0001;
  static constexpr double first_near = 0.5, near_growth = 1.007;  // it doubles in 100 samples
  static constexpr Index least_calm = 10;                         // samples

  double amplitude_ = first_amplitude, ceiling_ = 1, peak_ = 0;
  bool waiting_ = false;
  double near_ = first_near;
  Index calm_ = 0;
};

}  // namespace probedyn::detail
