#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/control/certify.hpp"
#include "probedyn/control/design_controller.hpp"
#include "probedyn/control/detail/log_caveats.hpp"
#include "probedyn/control/detail/log_doubts.hpp"
#include "probedyn/statespace/friction.hpp"
#include "probedyn/statespace/robust_fit.hpp"
#include "probedyn/statespace/step_test.hpp"

namespace probedyn {

struct Identification : Certification {
  Screening screening;
  std::optional<StateSpaceFit> state_space;     ///< unless the data are too few
  std::optional<PlausiblePlants> plants;        ///< likewise
  std::optional<CheckedController> controller;  ///< exactly if certified or validated
  std::vector<std::string> caveats;             ///< what the user should know beside the verdict
  std::size_t data_caveats = 0;  ///< how many of the first of those are about the data, whatever the model
  std::optional<Friction> friction{};  ///< if the data show dry friction or a dead zone
  bool without_friction = false;       ///< the models are of its effective input
};

namespace detail {

inline ControllerOptions controller_options(const IdentifyOptions& options, bool exact_timing = false) {
  return {options.set_point, options.weights, options.disturbances, exact_timing, options.input_range};
}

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
  if (in_step && (!plain.margins || plain.margins->stabilises_models())) return plain;
  result.certificate.reset();
  result.set.reset();
  return std::nullopt;
}

/// The poles that could be a drift: too slow for the runs to tell from one, and not clearly unstable.
inline Index slow_modes(const StateSpaceModel& model, const Dataset& data) {
  constexpr double fastest_decay = 12;  // in a run
  constexpr double fastest_growth = 1.5;
  const auto length = static_cast<double>(data.usual_length());
  return std::ranges::count_if(eigenvalues(model.A), [&](std::complex<double> pole) {
    return std::abs(pole - 1.0) * length < fastest_decay && (pole.real() - 1) * length < fastest_growth;
  });
}

inline Result<StateSpaceFit> one_step_fit(const Dataset& data, const IdentifyOptions& options) {
  return fit_state_space(data, {options.order, options.delays, true, options.in_step});
}

/// Keeps another fit to `data` if it allows a controller where the first does not, or a far faster one.
inline bool try_again(Identification& result, const Dataset& data, Result<StateSpaceFit> fit, bool drifts,
                      const IdentifyOptions& options, ControllerDesign& design) {
  if (!fit || same_row_refusal(*fit, options)) return false;
  PlausiblePlants plants = *plausible_plants(data, *fit);
  plants.low = result.plants->low;
  plants.high = result.plants->high;
  allow_for_smoothing(plants, result.plants->smoothing);
  if (drifts) {  // the filter took the levels away too, so the data's mean stands in for an equilibrium
    plants.nominal.drift.setZero();
    plants.nominal.output_offset.setZero();
    fit->model = rescaled(plants.nominal, plants.scaling);
  }
  Result<ControllerDesign> second = design_controller(plants, controller_options(options));
  if (!second || !second->vouched_for()) return false;
  constexpr double far_faster = 1.2;
  if (design.vouched_for() && (second->held < design.held || second->slowness > design.slowness - far_faster))
    return false;
  design = *std::move(second);
  result.state_space = *std::move(fit);
  result.plants = std::move(plants);
  return true;
}

/// Whether time explains the misfit no worse than the states do. Filtering would hide a nonlinearity too.
inline bool may_drift(const Identification& result) {
  if (!result.checks) return true;
  const ResidualCheck& curves = result.checks->nonlinearity;
  return curves.passed() || curves.p_value >= result.checks->drift.p_value;
}

/// A model that simulates well may be poor at the frequencies that feedback needs.
inline void try_one_step_model(Identification& result, const Dataset& data, const IdentifyOptions& options,
                               ControllerDesign& design) {
  const bool held_back =
      result.state_space->free_run_fit && design.margins.uncertainty > 0.95 * uncertainty_aim;
  if (!design.vouched_for() || held_back)
    try_again(result, data, one_step_fit(data, options), false, options, design);
}

/// A drifting load is fitted as a slow mode, whose tie to the inputs the data cannot settle, and so neither
/// the steady gain. A controller must also stabilise the plant without that mode, which may stand in for a
/// model that allows none.
inline void allow_for_drift(Identification& result, const Dataset& data, const IdentifyOptions& options,
                            ControllerDesign& design) {
  const Index slow = slow_modes(result.plants->nominal, data);
  if (slow == 0 || !may_drift(result)) return;
  const Dataset filtered = without_drift(data);
  Result<StateSpaceFit> fit = one_step_fit(filtered, options);
  if (!fit || slow_modes(fit->model, data) >= slow)
    return;  // a mode that outlasts the filter is the plant's own
  if (!design.vouched_for()) {
    if (!try_again(result, filtered, std::move(fit), true, options, design)) return;
    result.caveats.emplace_back(
        "The data drift. The drift was filtered out, and is taken for a load that the inputs do not cause.");
    return;
  }
  PlausiblePlants both = *result.plants;
  both.rivals.push_back({fit->standardised(), Rival::Kind::load});
  if (margins(design.law, both)->stabilises_models()) return;
  design = *design_controller(both, controller_options(options));
  result.plants = std::move(both);
}

/// From the lagged model's own verdict to the final one.
inline Outcome choose_controller(Identification& result, const Dataset& data,
                                 const IdentifyOptions& options) {
  const std::string unproved = why_unproved(result);
  const std::optional<CheckedController> plain = cross_examine(result, options);
  ControllerDesign design;
  if (result.plants && !(plain && options.plain_gain)) {
    Result<ControllerDesign> found = design_controller(*result.plants, controller_options(options));
    if (!found) return found.outcome();
    design = *std::move(found);
    const bool settled = plain && (design.vouched_for() || design.obstacle == Obstacle::timing);
    if (!settled && design.obstacle != Obstacle::no_effect) {
      try_one_step_model(result, data, options, design);
      allow_for_drift(result, data, options, design);
    }
  }
  // Under feedback a flaw in the log biases the fit, and a log that gives no proof may have one.
  constexpr double most_unproved_uncertainty = 0.85;
  if (design.vouched_for() && !plain && !options.in_step && result.state_space->may_have_feedback() &&
      design.margins.uncertainty > most_unproved_uncertainty)
    design.obstacle = Obstacle::uncertainty;
  if (design.vouched_for()) {
    result.controller = tested_controller(design);
  } else if (plain) {
    result.controller = options.plain_gain ? plain : fallback(result, options, *plain);
  }
  if (!result.controller && result.plants)
    refuse(result, obstacle_refusal(design, *result.plants, result, options.names));
  if (!result.controller) return {};
  result.controller->law.periods = result.screening.periods;
  if (result.plants) {
    result.controller->range.resize(result.plants->low.size(), 2);
    result.controller->range.col(0) = result.plants->low;
    result.controller->range.col(1) = result.plants->high;
  }
  result.next_experiment.reset();
  if (plain) return {};
  result.verdict = Verdict::validated;
  result.reason = validated_reason(*result.plants, unproved);
  return {};
}

/// Refuses or adds caveats for what the margins cannot see.
inline void weigh_doubts(Identification& result, const Dataset& data, const IdentifyOptions& options) {
  std::vector<std::string>& caveats = result.caveats;
  if (!result.plants || (!result.controller && !result.checks)) return;
  const Index p = data.y.rows();
  if (const auto refusal = same_row_refusal(*result.state_space, options)) return refuse(result, *refusal);
  add_input_caveats(*result.state_space, options.names, caveats);
  if (!result.controller) return;

  if (const auto refusal = coarse_sensor_refusal(data, result.screening, options.names))
    return refuse(result, *refusal);

  const CheckedController& controller = *result.controller;
  if (const auto refusal = range_refusal(controller.law.point, *result.plants, options)) {
    const Eigen::VectorXd needed = controller.law.point.u;
    result.set.reset();
    refuse(result, *refusal);
    result.next_experiment->mean_input = needed;
    return;
  }
  add_controller_caveats(controller.guarantee == Guarantee::proved, controller.held, controller.margins,
                         options, caveats);
  for (Index j = 0; j < controller.law.commanded; ++j) {
    if (!result.plants->established[j] || !has_two_levels(data, j)) continue;
    const double low = result.plants->low(p + j);
    const double high = result.plants->high(p + j);
    caveats.push_back(two_level_caveat(options.names.of(p + j, p), low, high));
    result.reason += " It holds for the two levels " + brief(low) + " and " + brief(high) + " of " +
                     options.names.of(p + j, p) + ".";
    if (!result.next_experiment) result.next_experiment = plain_experiment(result.fit);
    result.next_experiment->mean_input(j) = (low + high) / 2;
    result.next_experiment->dither_covariance(j, j) = (high - low) * (high - low) / 12;
  }
}

using SampleLocator = std::function<SamplePlaces(const std::set<Index>&)>;

PROBEDYN_HEAVY Result<Identification> identify_screened(const AnySource& source,
                                                        const IdentifyOptions& options,
                                                        const SampleLocator& locate) {
  Identification result;
  Result<Screening> screening = screen(source, options.angles, options.turn);
  if (!screening) return screening.outcome();
  result.screening = *std::move(screening);
  Result<Dataset> data = load_dataset(source, result.screening);
  if (!data) return data.outcome();

  result.friction = find_friction(*data);
  const bool from_rest = !options.in_step && extend_rest(*data);

  std::vector<Index> idle;
  if (Result<StateSpaceFit> fit = fit_without_outliers(
          *data, result.screening, {options.order, options.delays, false, options.in_step})) {
    result.plants = *plausible_plants(*data, *fit);
    if (!options.in_step) allow_for_smoothing(*result.plants, find_smoothing(*data));
    result.state_space = *std::move(fit);
    const Index commanded = source.inputs() - options.disturbances;
    for (Index j = 0; j < commanded; ++j) {
      if (!result.plants->established[j]) idle.push_back(j);
    }
  }
  const Result<Diagnosis> diagnosis = diagnose(Screened(source, result.screening), options);
  if (!diagnosis) return diagnosis.outcome();
  const bool drives = std::ssize(idle) + options.disturbances < source.inputs();
  Result<Certification> proof = reach_verdict(*diagnosis, options, drives ? idle : std::vector<Index>());
  if (!proof) return proof.outcome();
  static_cast<Certification&>(result) = *std::move(proof);
  if (!drives) result.certificate.reset();

  result.caveats =
      screening_caveats(result.screening, locate(result.screening.ends(most_named_stretches)), options);
  result.data_caveats = result.caveats.size();
  if (from_rest)
    result.caveats.emplace_back("This is a step test, so the plant is taken to have been at rest before it.");
  if (result.plants && result.plants->smoothing.length > 0)
    result.caveats.push_back(smoothing_caveat(*result.plants, options.names));
  const std::string unexcited = result.checks ? "" : result.reason;
  if (Outcome chosen = choose_controller(result, *data, options); !chosen) return chosen;
  weigh_doubts(result, *data, options);
  if (result.verdict == Verdict::insufficient_data) explain_large_set(result, options.names);
  if (result.verdict == Verdict::insufficient_data && !unexcited.empty() && result.reason != unexcited) {
    result.reason += " " + unexcited;
  }
  return result;
}
PROBEDYN_PRECOMPILE(identify_screened);

/// Friction spoils a linear model, so the controller is designed for the plant without it. What is left
/// is a load of bounded size, which only slows the plant and which integral action overcomes.
inline void try_without_friction(Identification& result, const AnySource& source, IdentifyOptions options) {
  constexpr Index lead = 25;
  if (result.verdict == Verdict::certified || !result.friction || options.plain_gain) return;
  const Screened screened(source, result.screening);
  const WithoutFriction<Screened<AnySource>> eased{screened, *result.friction, lead};
  options.angles.clear();
  Result<Identification> second =
      identify_screened(AnySource(eased), options, [](const std::set<Index>&) { return SamplePlaces(); });
  if (!second || !second->controller || second->controller->guarantee != Guarantee::tested) return;
  second->verdict = Verdict::validated;
  second->reason = validated_reason(*second->plants, "the plant has dry friction or a dead zone");
  second->certificate.reset(), second->set.reset();
  second->controller->law.periods = result.screening.periods;
  second->caveats.erase(second->caveats.begin(),
                        second->caveats.begin() + static_cast<Index>(second->data_caveats));
  second->caveats.insert(
      second->caveats.begin(), result.caveats.begin(),
      result.caveats.begin() + static_cast<Index>(second->data_caveats = result.data_caveats));
  second->screening = std::move(result.screening);
  second->friction = result.friction, second->without_friction = true;
  second->caveats.emplace_back(
      "The model and its errors are for the input that is left after friction. The controller's integral "
      "action "
      "overcomes that, after a pause at each reversal.");
  result = *std::move(second);
}

}  // namespace detail

/// From samples to a checked controller, or to a refusal that says what to do next. A refusal is a verdict,
/// and no failure: the call fails only for bad options or a source that cannot be read. Memory does not grow
/// with the number of samples.
template <SampleSource Source>
Result<Identification> identify(const Source& source, const IdentifyOptions& options = {}) {
  const Outcome valid = first_failure(
      {check(options, source.states(), source.inputs()),
       check(StateSpaceOptions{options.order, options.delays}, source.states(), source.inputs())});
  if (!valid) return valid;
  const auto locate = [&]([[maybe_unused]] const std::set<Index>& samples) {
    SamplePlaces places;
    if constexpr (requires { places = source.locate(samples); }) places = source.locate(samples);
    return places;
  };
  const AnySource samples(source);
  Result<Identification> result = detail::identify_screened(samples, options, locate);
  if (result && !options.in_step) detail::try_without_friction(*result, samples, options);
  return result;
}

}  // namespace probedyn
