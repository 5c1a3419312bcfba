#pragma once

#include <optional>
#include <vector>

#include "probedyn/control/robust_lqr.hpp"

namespace probedyn {

inline constexpr std::size_t max_planned_epochs = 200;

/// What the plan expects of an epoch. Only the first epoch's policy is certified.
struct PlannedEpoch {
  LinearPolicy policy;
  double cost = 0;        ///< of one step
  double multiplier = 0;  ///< μ
};

struct ExplorationPlan {
  /// The policy to run now. Its bound is worked out afresh from (K, Σ), because the plan may count on
  /// excitation that the policy does not deliver.
  CertifiedPolicy first;
  double cost = 0;  ///< the objective: Σ length × cost over the epochs
  std::vector<PlannedEpoch> epochs;
  bool optimal = true;  ///< as in CertifiedPolicy, for these multipliers
  sdp::Report report;
};

struct PlanOptions {
  /// μ for the second and later epochs, used as they are. By default they are chosen and refined.
  std::optional<std::vector<double>> multipliers{};
  int refinements = 3;  ///< the most gradient steps on chosen multipliers
};

/// Trades today's cost against what today's inputs teach: minimises the sum over the epochs of length × the
/// bound on the cost of a step, where each epoch's set is shrunk by the samples that the earlier ones
/// predict. Lengths are in samples. Time and memory are linear in the number of epochs. Fails as robust_lqr
/// does, and with `infeasible` if given multipliers allow no plan.
PROBEDYN_HEAVY Result<ExplorationPlan> plan_exploration(const CredibleSet& set, const CostWeights& weights,
                                                        const std::vector<double>& epoch_lengths,
                                                        const PlanOptions& options = {});

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/control/detail/epoch_plan.hpp"
#endif
