#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "probedyn/core/types.hpp"

namespace probedyn {

/// What one way of exploring achieved over many trials.
struct LearningCurves {
  std::string name;
  std::uint64_t seed = 0;                 ///< of the first trial
  std::vector<std::int64_t> checkpoints;  ///< the sample counts at which the error was measured
  std::vector<std::vector<double>>
      errors;                         ///< by checkpoint, then by trial; infinite once a plant has blown up
  std::vector<double> us_per_step;    ///< by trial
  std::vector<double> share_outside;  ///< of the steps, beyond a state limit; by trial
  std::vector<double> largest_usage;  ///< the farthest state, as a share of the way to its limit; by trial
  std::vector<Eigen::VectorXd> trajectory{};  ///< (x, u) at the start of the first trial
};

}  // namespace probedyn
