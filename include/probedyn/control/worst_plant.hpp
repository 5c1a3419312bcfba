#pragma once

#include "probedyn/control/robust_lqr.hpp"
#include "probedyn/core/random.hpp"

namespace probedyn {

/// A plant of a credible set and what a policy costs on it: a lower bound on the worst cost.
struct WorstPlant {
  Eigen::MatrixXd A;
  Eigen::MatrixXd B;
  double cost = 0;  ///< of one step; infinite if the policy does not stabilise this plant
};

/// The costliest plant of the set that a local search finds, from the estimate and from a few fixed starts.
PROBEDYN_HEAVY Result<WorstPlant> worst_plant(const CredibleSet& set, const CostWeights& weights,
                                              const LinearPolicy& policy);

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/control/detail/climb.hpp"
#endif
