#pragma once

#include <optional>
#include <string>

#include "probedyn/control/lagged_controller.hpp"
#include "probedyn/control/linear_policy.hpp"
#include "rig/samples.hpp"

namespace examples::rig {

/// u = u0 + K (s - s0) + dither_root e, with e standard normal. It has passed identify's checks, and
/// stabilises every plant of the credible set.
struct EpochPolicy {
  Index lags = 1;
  MatrixXd K;
  MatrixXd dither_root;
  probedyn::OperatingPoint point;
  double cost = 0;  ///< a bound on the mean cost of a step
  VectorXd q, r;    ///< the weights of that cost

  void serialise(probedyn::Archive auto& archive) {
    archive(lags, K, dither_root, point.x, point.u, cost, q, r);
  }
};

struct EpochDesign {
  std::string verdict;
  std::string reason;
  std::optional<EpochPolicy> policy;  ///< exactly if the verdict is "certified"

  void serialise(probedyn::Archive auto& archive) { archive(verdict, reason, policy); }
};

/// Runs identify on the samples and, under `rrl`, plans the dither for epochs of these lengths. The weights
/// are those of the `last` policy, if there is one. It takes long, and touches nothing but its arguments.
EpochDesign design_epoch(const Settings& settings, const Samples& samples, const std::vector<double>& lengths,
                         const std::optional<EpochPolicy>& last);

}  // namespace examples::rig
