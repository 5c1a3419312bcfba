#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "probedyn/control/detail/log_accounts.hpp"
#include "probedyn/control/identification.hpp"

// The choice between the lagged model's certified gain, a tested controller and a refusal.

namespace probedyn::detail {

inline void refuse(Identification& result, const Refusal& refusal) {
  result.verdict = refusal.lacks_data ? Verdict::insufficient_data : Verdict::model_inadequate;
  result.reason = refusal.reason;
  if (result.certificate || !refusal.lacks_data) result.set.reset();
  result.certificate.reset();
  result.controller.reset();
  if (!refusal.lacks_data) result.next_experiment.reset();
  if (refusal.lacks_data && !result.next_experiment && !result.set)
    result.next_experiment = next_experiment(result.fit);
}

/// A lagged gain as a controller, whose set point moves along the lagged model's equilibria.
inline CheckedController gain_controller(const Identification& result, const Eigen::MatrixXd& K,
                                         const IdentifyOptions& options) {
  const LagLayout& layout = result.fit.model.layout;
  const OperatingPoint& point = *result.operating_point;
  Eigen::VectorXd wanted = point.x;
  if (!options.set_point.array().isNaN().all()) wanted += 0 * options.set_point;  // keeps the free ones NaN
  Eigen::MatrixXd shift = Eigen::MatrixXd::Zero(layout.states + layout.inputs, layout.states);
  for (Index i = 0; i < layout.states; ++i) {
    if (std::isnan(wanted(i))) continue;
    const double step = result.fit.spread(i);
    const auto moved = operating_point(result.fit, wanted + step * Eigen::VectorXd::Unit(layout.states, i),
                                       result.idle_inputs);
    if (moved) shift.col(i) = stacked(moved->x - point.x, moved->u - point.u) / step;
  }
  CheckedController controller{*feedback_law(layout, K, point, options.disturbances, shift),
                               Guarantee::proved};
  if (result.plants) controller.margins = *margins(controller.law, *result.plants);
  return controller;
}

inline bool tolerates_timing(const CheckedController& controller) {
  return !controller.margins ||
         (controller.margins->stabilises_models() && std::isfinite(controller.margins->timing_peak));
}

/// The certified gain or, if a sample's error in timing would destabilise it, a gentler one that is proved
/// too.
inline CheckedController tolerant_gain(const Identification& result, const IdentifyOptions& options,
                                       CheckedController plain) {
  constexpr int attempts = 4;
  if (tolerates_timing(plain)) return plain;
  CostWeights weights = result.weights;
  for (int k = 0; k < attempts; ++k) {
    weights.R *= std::pow(10.0, k + 1);
    const Result<CertifiedPolicy> gain = robust_lqr(*result.set, weights, RobustMethod::riccati);
    if (!gain) break;
    CheckedController gentler = gain_controller(result, gain->policy.K, options);
    if (tolerates_timing(gentler)) return gentler;
  }
  return plain;
}

inline CheckedController tested_controller(const ControllerDesign& design) {
  return {design.law, Guarantee::tested, design.margins, design.held};
}

/// For a certified plant that allows no offset-free controller with all margins. If not even a gain tolerates
/// an error in timing, as with an unstable mode near the Nyquist frequency, that is no ground to keep an
/// offset. A gain that lacks the other margins too is no answer.
inline std::optional<CheckedController> fallback(const Identification& result, const IdentifyOptions& options,
                                                 const CheckedController& plain) {
  CheckedController gain = tolerant_gain(result, options, plain);
  if (tolerates_timing(gain)) return gain;
  const Result<ControllerDesign> design =
      design_controller(*result.plants, controller_options(options, true));
  if (design && design->vouched_for()) return tested_controller(*design);
  if (gain.margins->suffice_on_time()) return gain;
  return std::nullopt;
}

/// Keeps the certificate only if its gain also stabilises the models that the lagged one leaves out. Returns
/// the gain as a controller if so.
inline std::optional<CheckedController> cross_examine(Identification& result,
                                                      const IdentifyOptions& options) {
  if (!result.certificate) return std::nullopt;
  CheckedController plain = gain_controller(result, result.certificate->policy.K, options);
  const bool in_step = !result.state_space || std::ranges::min(result.state_space->model.delays) >= 0;
  // A smoothed row holds part of the next, against the proof's premise, so the gain needs the usual margins.
  const bool smoothed =
      result.plants && std::ranges::count(result.plants->rivals, Rival::Kind::smoothing, &Rival::kind) > 0;
  if (in_step &&
      (!plain.margins || (smoothed ? plain.margins->suffice_on_time() : plain.margins->stabilises_models())))
    return plain;
  result.certificate.reset();
  result.set.reset();
  return std::nullopt;
}

/// From the lagged model's own verdict to the final one.
inline void choose_controller(Identification& result, const Dataset& data, const IdentifyOptions& options) {
  const std::string unproved = why_unproved(result);
  std::optional<Accounts> accounts;
  if (result.state_space)
    result.plants = accounts.emplace(data, *result.state_space, result.checks, options).first().plants;
  const std::optional<CheckedController> plain = cross_examine(result, options);
  ControllerDesign design;
  if (accounts) {
    Account account = plain && options.plain_gain ? accounts->first() : accounts->best(plain.has_value());
    result.state_space = std::move(account.fit), result.plants = std::move(account.plants);
    result.caveats.insert(result.caveats.end(), account.caveats.begin(), account.caveats.end());
    design = std::move(account.design);
  }
  if (design.vouched_for()) {
    result.controller = tested_controller(design);
  } else if (plain) {
    result.controller = options.plain_gain ? plain : fallback(result, options, *plain);
  }
  if (!result.controller && result.plants)
    refuse(result, obstacle_refusal(design, *result.plants, result, options.names));
  if (!result.controller) return;
  result.controller->law.periods = result.screening.periods;
  if (result.plants) {
    result.controller->range.resize(result.plants->low.size(), 2);
    result.controller->range.col(0) = result.plants->low;
    result.controller->range.col(1) = result.plants->high;
  }
  result.next_experiment.reset();
  if (plain) return;
  result.verdict = Verdict::validated;
  result.reason = validated_reason(*result.plants, unproved);
}

}  // namespace probedyn::detail
