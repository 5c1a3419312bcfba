#pragma once

#include <limits>

#include "probedyn/core/types.hpp"

namespace probedyn {

/// What a loop is doing with its plant.
struct Intent {
  const Eigen::VectorXd* target = nullptr;  ///< for each reading, or NaN; none while it explores
  bool there = false;                       ///< whether the readings are within their tolerance of it
  Index delay = 0;                          ///< samples before an input acts, as far as that is known
  bool local = false;    ///< whether its models are linear fits, which hold only near a target that is held
  bool probing = false;  ///< whether the inputs are an experiment and nothing else
  /// Each reading's speed limit, if each has an input of its own and follows a reference so closely that its
  /// error judges the plant.
  const Eigen::VectorXd* speeds = nullptr;
  double leeway = 1;    ///< a factor on those, while the plant is too little known to be kept to them
  bool shakes = false;  ///< whether it is still finding the inputs that move each reading
  Index lost = -1;      ///< a reading that is farther from its target than a sound plant could be, if any

  double target_of(Index reading) const {
    return target != nullptr ? (*target)(reading) : std::numeric_limits<double>::quiet_NaN();
  }
};

}  // namespace probedyn
