#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/core/delay_line.hpp"

namespace probedyn::detail {

/// The least speed that joint j can have had over the last three samples. A glitch does not count, since it
/// comes back.
inline double least_speed(const DelayLine& positions, Index j, double noise, double dt) {
  const Eigen::Vector3d moves(positions[0](j) - positions[1](j), positions[1](j) - positions[2](j),
                              positions[2](j) - positions[3](j));
  return std::max(std::max(moves.minCoeff(), -moves.maxCoeff()) - 2 * noise, 0.0) / dt;
}

/// The speed that a joint would have by now, if its reading stands still because the encoder has failed.
class UnseenSpeed {
 public:
  double value = 0;

  /// The reading has moved. `missed` is the input that the model misses.
  void moved(double speed, double missed) { value = speed, missed_ = missed; }

  /// It has not. The model expected to gain the speed `gained`, and a unit of input gains `per_input`. What
  /// has since been added to `missed` only explains the stillness away. `friction` is the most that may hold
  /// the joint.
  void stood(double gained, double missed, double friction, double per_input) {
    // A load that was missed may have gone, or have been learned.
    const double held = std::abs(per_input) * (friction + std::abs(missed_));
    value += gained - per_input * (missed - missed_);
    value -= std::clamp(value, -held, held);
  }

  void serialise(Archive auto& archive) { archive(value, missed_); }

 private:
  double missed_ = 0;
};

}  // namespace probedyn::detail
