#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "probedyn/core/random.hpp"

namespace probedyn {

/// Random levels in the unit ball, for a plant of unknown speed: their holds fill each octave of time
/// equally, up to a share of the run.
class RandomLevels {
 public:
  RandomLevels(Index inputs, std::uint64_t seed)
      : random_(seed, probing_stream), levels_(Eigen::VectorXd::Zero(inputs)), held_for_(levels_) {}

  /// Once a sample, given how many there have been.
  const Eigen::VectorXd& next(std::int64_t samples) {
    const double longest = std::clamp(static_cast<double>(samples) / holds_in_a_run, 2.0, longest_hold);
    for (Index j = 0; j < levels_.size(); ++j) {
      if ((held_for_(j) -= 1) > 0.5) continue;
      // Uniform levels, since two would hide a saturating actuator from the checks.
      levels_(j) = random_.uniform(-1, 1) / std::sqrt(levels_.size());
      held_for_(j) = 1 / random_.uniform(1 / longest, 1);
    }
    return levels_;
  }

  void serialise(Archive auto& archive) { archive.sized(random_, levels_, held_for_); }

 private:
  static constexpr double holds_in_a_run = 4, longest_hold = 256;
  static constexpr std::uint64_t probing_stream = 0x70726f6265;

  Random random_;
  Eigen::VectorXd levels_, held_for_;  // the latter in samples to go
};

}  // namespace probedyn
