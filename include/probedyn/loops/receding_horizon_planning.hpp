#pragma once

#include <utility>
#include <vector>

#include "probedyn/control/exploration_plan.hpp"
#include "probedyn/learn/credible_set.hpp"

namespace probedyn {

enum class EpochStrategy {
  rrl,  ///< robust exploration: dither where what it teaches repays its cost in later epochs
  nom   ///< robust LQR in every epoch, with no dither
};

/// Everything that an epoch's plan depends on, copied out of the loop so that any thread may plan from it.
struct EpochSnapshot {
  Index epoch = 0;
  LeastSquares data;
  Eigen::MatrixXd noise_covariance;
  double c_delta = 1;
  CostWeights weights;
  EpochStrategy strategy = EpochStrategy::rrl;
  std::vector<double> lengths;  ///< of this epoch and of those that it looks ahead to

  Result<CredibleSet> set() const { return credible_set_with_constant(data, noise_covariance, c_delta); }
};

/// An epoch's policy, or the reason why it has none, in a form that the loop adopts without allocating.
class EpochPlan {
 public:
  EpochPlan(Index epoch, Result<CertifiedPolicy> certified) : epoch_(epoch), outcome_(certified.outcome()) {
    if (!certified) return;
    certified_ = std::move(*certified);
    const LinearPolicy& policy = certified_.policy;
    outcome_ = check(policy, policy.K.cols(), policy.K.rows());
    if (!outcome_) return;
    const Eigen::MatrixXd root = semidefinite_factor(policy.Sigma);
    dither_root_.setZero(root.rows(), root.rows());
    dither_root_.leftCols(root.cols()) = root;
  }

  Index epoch() const { return epoch_; }
  const Outcome& outcome() const { return outcome_; }
  const CertifiedPolicy& certified() const { return certified_; }
  const Eigen::MatrixXd& dither_root() const { return dither_root_; }

 private:
  Index epoch_;
  Outcome outcome_;
  CertifiedPolicy certified_;
  Eigen::MatrixXd dither_root_;
};

/// Plans on a set of the caller's own, such as one widened for an estimated noise covariance.
inline EpochPlan plan_epoch(const EpochSnapshot& snapshot, const CredibleSet& set) {
  if (snapshot.strategy == EpochStrategy::nom || snapshot.lengths.size() <= 1)
    return {snapshot.epoch, robust_lqr(set, snapshot.weights)};
  auto plan = plan_exploration(set, snapshot.weights, snapshot.lengths);
  if (!plan) return {snapshot.epoch, plan.outcome()};
  return {snapshot.epoch, std::move(plan->first)};
}

/// Fits the model, forms its credible set, and designs the epoch's policy. It touches nothing but its
/// argument.
inline EpochPlan plan_epoch(const EpochSnapshot& snapshot) {
  const auto set = snapshot.set();
  return set ? plan_epoch(snapshot, *set) : EpochPlan(snapshot.epoch, set.outcome());
}

}  // namespace probedyn
