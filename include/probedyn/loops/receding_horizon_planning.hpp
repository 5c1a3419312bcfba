#pragma once

#include <utility>
#include <vector>

#include "probedyn/control/exploration_plan.hpp"
#include "probedyn/learn/credible_set.hpp"
#include "probedyn/loops/detail/pilot.hpp"

namespace probedyn {

/// Everything that an epoch's plan depends on, copied out of the loop so that any thread may plan from it.
struct EpochSnapshot {
  Index epoch = 0;
  LeastSquares data{};
  Eigen::MatrixXd noise_covariance{};
  double c_delta = 1;
  CostWeights weights;
  EpochStrategy strategy = EpochStrategy::rrl;
  std::vector<double> lengths{};  ///< of this epoch and of those that it looks ahead to

  Result<CredibleSet> set() const { return credible_set_with_constant(data, noise_covariance, c_delta); }
  static void clear() {}  ///< it holds nothing that the next snapshot would have to free
};

namespace detail {

/// u = K x + dither. The policy must have passed its check.
inline Pilot<CertifiedPolicy> pilot_of(CertifiedPolicy certified, Index epoch) {
  const Index n = certified.policy.K.cols(), m = certified.policy.K.rows();
  const auto law =
      feedback_law({n, m, 1}, certified.policy.K, {Eigen::VectorXd::Zero(n), Eigen::VectorXd::Zero(m)});
  Dither dither = Dither::white(certified.policy.Sigma);
  return {.claim = std::move(certified),
          .active = epoch >= 0,
          .feedback = OutputFeedback(law ? *law : FeedbackLaw()),
          .dither = std::move(dither),
          .epoch = epoch};
}

}  // namespace detail

/// An epoch's policy, or the reason why it has none, in a form that the loop adopts without allocating.
class EpochPlan {
 public:
  EpochPlan(Index epoch, Result<CertifiedPolicy> certified) : epoch_(epoch), outcome_(certified.outcome()) {
    if (certified)
      outcome_ = check(certified->policy, certified->policy.K.cols(), certified->policy.K.rows());
    if (outcome_) pilot_ = detail::pilot_of(*std::move(certified), epoch);
  }

  Index epoch() const { return epoch_; }
  const Outcome& outcome() const { return outcome_; }
  const CertifiedPolicy& certified() const { return pilot_.claim; }
  const detail::Pilot<CertifiedPolicy>& pilot() const { return pilot_; }
  detail::Pilot<CertifiedPolicy>& pilot() { return pilot_; }

 private:
  Index epoch_;
  Outcome outcome_;
  detail::Pilot<CertifiedPolicy> pilot_;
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
