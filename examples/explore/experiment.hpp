#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cases/case.hpp"

namespace explore {

struct Experiment {
  examples::Case task;
  std::string learner;
  std::int64_t steps = 0;
  std::size_t trials = 0;
  std::uint64_t seed = 0;
  unsigned threads = 0;
  probedyn::Box state_limits;
  std::vector<std::int64_t> checkpoints;
};

/// What one policy achieved over all trials.
struct Record {
  std::string policy;
  std::vector<std::vector<double>> errors;  ///< by checkpoint, then by trial
  std::vector<double> us_per_step;          ///< by trial
  std::vector<double> share_outside;        ///< of the steps, beyond a state limit; by trial
  std::vector<double> largest_usage;  ///< the farthest state, as a share of the way to its limit; by trial
  std::vector<Eigen::VectorXd> trajectory;  ///< (x, u) at the start of the first trial
};

/// The sample counts at which the error is measured.
std::vector<std::int64_t> checkpoints_for(std::int64_t steps);

Record run_policy(const Experiment& experiment, const std::string& policy);

}  // namespace explore
