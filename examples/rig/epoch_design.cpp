#include "rig/epoch_design.hpp"

#include "probedyn/control/certify.hpp"
#include "probedyn/loops/receding_horizon_planning.hpp"
#include "probedyn/numerics/lyapunov.hpp"

namespace examples::rig {
namespace {

using namespace probedyn;

constexpr Index most_planned_regressors = 24;  // past this the look-ahead would outlast its epoch
constexpr double deviations_inside = 3;        // that are to fit inside each limit
constexpr double foreign_units = 30;           // a ratio of standard deviations

/// The share of each limit that a policy uses on the fitted plant: the states', then the input's. Zeros if it
/// does not stabilise that plant.
VectorXd limit_shares(const Settings& settings, const CredibleSet& set, const LinearPolicy& policy) {
  VectorXd shares = VectorXd::Zero(settings.states + 1);
  const auto W =
      solve_lyapunov(set.A + set.B * policy.K, set.noise_covariance + congruence(set.B, policy.Sigma));
  if (!W) return shares;
  shares << W->diagonal().head(settings.states).cwiseSqrt().cwiseQuotient(settings.state_reach()),
      std::sqrt(congruence(policy.K, *W).trace() + policy.Sigma.trace()) / settings.input_reach();
  return deviations_inside * shares;
}

CostWeights diagonal_weights(const VectorXd& q, const VectorXd& r, Index order) {
  CostWeights weights{MatrixXd::Zero(order, order), r.asDiagonal()};
  weights.Q.diagonal().head(q.size()) = q;
  return weights;
}

/// Ones, as in identify, except for a state in units far from the input's. Then whatever would break its
/// limit is given more weight.
VectorXd default_q(const Settings& settings, const LaggedFit& fit, const CredibleSet& set,
                   const VectorXd& r) {
  const Index n = settings.states;
  const double input =
      std::sqrt(r.dot(fit.spread.tail(settings.inputs).cwiseAbs2()) / static_cast<double>(r.size()));
  VectorXd q = VectorXd::Ones(n);
  for (Index i = 0; i < n; ++i) {
    const double ratio = input / fit.spread(i);
    if (ratio > foreign_units || ratio < 1 / foreign_units) q(i) = ratio * ratio;
  }
  for (int round = 0; round < 6; ++round) {
    const auto nominal = lqr(set.A, set.B, diagonal_weights(q, r, set.states()));
    if (!nominal) break;
    const VectorXd shares = limit_shares(settings, set, LinearPolicy::without_dither(nominal->K));
    Index worst = 0;
    if (shares.maxCoeff(&worst) <= 1) break;
    if (worst == n) q /= 3;
    if (worst < n) q(worst) *= 3;
  }
  return q;
}

/// The look-ahead's first policy, with no more dither than the limits allow; the bound holds for less dither
/// too. If the plan fails, identify's own certificate stands.
CertifiedPolicy planned_policy(const Settings& settings, const CredibleSet& set, const Certification& found,
                               const CertifiedPolicy& robust, const std::vector<double>& lengths) {
  if (settings.strategy == "nom" || lengths.size() < 2 || set.gram.rows() > most_planned_regressors)
    return robust;
  const EpochPlan plan = plan_epoch({.weights = found.weights, .lengths = lengths}, set);
  if (!plan.outcome()) return robust;
  CertifiedPolicy planned = plan.certified();
  for (int round = 0; round < 10 && limit_shares(settings, set, planned.policy).maxCoeff() > 1; ++round) {
    planned.policy.Sigma /= 2;
  }
  return planned;
}

/// The equilibrium nearest to the set point, which is zero unless given. If zero is out of the inputs' reach,
/// the plant is held where the data were taken.
OperatingPoint target(const Settings& settings, const LaggedFit& fit, const OperatingPoint& near_data) {
  const bool given = !settings.set_point.empty();
  const auto point =
      operating_point(fit, given ? to_vector(settings.set_point) : VectorXd::Zero(settings.states));
  return point && (given || point->u.norm() < 0.8 * settings.input_reach()) ? *point : near_data;
}

}  // namespace

EpochDesign design_epoch(const Settings& settings, const Samples& samples, const std::vector<double>& lengths,
                         const std::optional<EpochPolicy>& last) {
  const VectorXd r = settings.r.empty() ? VectorXd::Ones(settings.inputs) : to_vector(settings.r);
  VectorXd q = last ? last->q : to_vector(settings.q);
  const auto examine = [&] {
    return certify(samples, {.weights = diagonal_weights(q, r, q.size()),
                             .lags = settings.lags,
                             .confidence = {.delta = settings.delta}});
  };
  Result<Certification> result = examine();
  if (const auto set = result ? result->set : std::nullopt; set && q.size() == 0) {
    q = default_q(settings, result->fit, *set, r);
    if (!q.isOnes(0)) result = examine();
  }
  if (!result) return {std::string(name_of(Verdict::insufficient_data)), result.message()};

  const Certification& found = *result;
  EpochDesign design{std::string(name_of(found.verdict)), found.reason};
  if (!found.certificate || !found.set || !found.operating_point) return design;
  const CertifiedPolicy certified = planned_policy(settings, *found.set, found, *found.certificate, lengths);
  design.policy = {.lags = found.fit.model.layout.lags,
                   .K = certified.policy.K,
                   .dither_root = semidefinite_factor(certified.policy.Sigma),
                   .point = target(settings, found.fit, *found.operating_point),
                   .cost = certified.cost,
                   .q = q,
                   .r = r};
  return design;
}

}  // namespace examples::rig
