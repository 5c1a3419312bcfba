#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cases/swing_up.hpp"
#include "probedyn/core/box.hpp"

namespace swing_up {

enum class Phase { explore, swing, collect, hold };

struct Moment {
  Phase phase;
  Eigen::VectorXd x;
  double u = 0;
};

struct Run {
  double cost = probedyn::unlimited;  ///< of the task
  bool success = false;               ///< within 0.2 rad of upright for the task's last 50 steps
  bool certified = false;
  bool fell = false;      ///< left that band under a certified gain
  probedyn::Box covered;  ///< the states behind the last certificate
  std::vector<Moment> trace;
};

/// The task alone, planned on the true model.
Run run_with_true_model(const examples::SwingUp& problem, std::uint64_t seed);

/// Explores, then does the task from hanging with the learned model, and then holds the pole with a checked
/// gain.
Run run_three_phases(const examples::SwingUp& problem, const std::string& policy, int samples,
                     std::uint64_t seed, bool keep_trace);

}  // namespace swing_up
