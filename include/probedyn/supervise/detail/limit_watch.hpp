#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/supervise/detail/reading_watch.hpp"

namespace probedyn::detail {

/// Whether one reading is inside its limits, and if not, whether it is coming back.
struct LimitWatch {
  double lower = -unlimited, upper = unlimited;
  bool entered = false;  ///< whether it has been inside since the plant was put in place
  Index outside = 0;     ///< samples since it was
  Index losing = 0;      ///< samples since it last came nearer, or slowed down

  /// The limit on the side of this value.
  double nearest(double value) const { return upper - value < value - lower ? upper : lower; }
  double excess(double value) const { return std::max(value - upper, lower - value); }

  void take(const ReadingWatch& reading) {
    const double beyond = excess(reading.last);
    if (beyond <= 0) return void((entered = true, outside = losing = 0));
    const double outwards = reading.last > upper ? reading.speed : -reading.speed;
    if (outside++ == 0) first_ = farthest_ = beyond, fastest_ = 0;
    const bool slowing = outwards > 0 && outwards < progress * fastest_ && reading.pinned == 0;
    const bool nearer = beyond < progress * farthest_;
    farthest_ = nearer ? beyond : std::max(farthest_, beyond);
    fastest_ = slowing ? outwards : std::max(fastest_, outwards);
    // A plant that starts outside may take its time to come in.
    losing = slowing || nearer || (!entered && beyond < 2 * first_ + reading.span() / 2) ? 0 : losing + 1;
  }

  void restart() { entered = false, outside = losing = 0; }

  void serialise(Archive auto& archive) { archive(entered, outside, losing, first_, farthest_, fastest_); }

 private:
  static constexpr double progress = 0.9;

  double first_ = 0, farthest_ = 0, fastest_ = 0;
};

}  // namespace probedyn::detail
