#pragma once

#include <string>
#include <utility>
#include <vector>

#include "probedyn/control/detail/choose_controller.hpp"
#include "probedyn/control/identify.hpp"
#include "probedyn/statespace/step_test.hpp"

// The stages of identify(), in their order.

namespace probedyn::detail {

/// Refuses or adds caveats for what the margins cannot see.
inline void weigh_doubts(Identification& result, const Dataset& data, const IdentifyOptions& options) {
  std::vector<std::string>& caveats = result.caveats;
  if (!result.plants || (!result.controller && !result.checks)) return;
  const Index p = data.y.rows();
  if (const auto refusal = same_row_refusal(*result.state_space, options, result.controller.has_value()))
    return refuse(result, *refusal);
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

/// The verdict on an output-error model.
inline void weigh_simulation(Identification& result, const Dataset& data) {
  if (!result.state_space) {
    result.reason = "The data are too few for an output-error model.";
    return;
  }
  const StateSpaceModel model = result.state_space->standardised();
  const Batch batch = aligned(data, model);
  const bool skilled = multi_step_error(model, batch, evaluate(model, batch), data.y.cols()).mean() < 0.5;
  result.verdict = skilled ? Verdict::uncertified : Verdict::model_inadequate;
  result.reason = skilled ? "An output-error model only simulates: it carries no certificate and no gain."
                          : "The output-error model explains under half of the variance of the states.";
  if (result.state_space->shows_feedback())
    result.caveats.emplace_back(
        "The inputs seem to answer the states. If they did, this model is partly the controller's inverse, "
        "and it is stable even if the plant is not.");
}

/// All but the caveats about the screening.
inline Result<Identification> identify_screened(const AnySource& source, const IdentifyOptions& options) {
  Identification result;
  Result<Screening> screening = screen(source, options.angles, options.turn);
  if (!screening) return screening.outcome();
  result.screening = *std::move(screening);
  Result<Dataset> data = load_dataset(source, result.screening);
  if (!data) return data.outcome();

  if (!options.in_step) result.friction = find_friction(*data);
  const bool from_rest = !options.in_step && extend_rest(*data);

  std::vector<Index> idle;
  if (Result<StateSpaceFit> fit = fit_without_outliers(
          *data, result.screening,
          {options.order, options.delays, false, options.in_step, options.output_error})) {
    result.state_space = *std::move(fit);
    const Index commanded = source.inputs() - options.disturbances;
    for (Index j = 0; j < commanded; ++j) {
      if (!result.state_space->inputs[j].established) idle.push_back(j);
    }
  }
  if (from_rest)
    result.caveats.emplace_back("This is a step test, so the plant is taken to have been at rest before it.");
  const Result<Diagnosis> diagnosis = diagnose(Screened(source, result.screening), options);
  if (!diagnosis) return diagnosis.outcome();
  if (options.output_error) {
    result.fit = diagnosis->fit;
    weigh_simulation(result, *data);
    return result;
  }
  const bool drives = std::ssize(idle) + options.disturbances < source.inputs();
  Result<Certification> proof = reach_verdict(*diagnosis, options, drives ? idle : std::vector<Index>());
  if (!proof) return proof.outcome();
  static_cast<Certification&>(result) = *std::move(proof);
  if (!drives) result.certificate.reset();

  const std::string unexcited = result.checks ? "" : result.reason;
  choose_controller(result, *data, options);
  weigh_doubts(result, *data, options);
  if (result.verdict == Verdict::insufficient_data) explain_large_set(result, options.names);
  if (result.verdict == Verdict::insufficient_data && !unexcited.empty() && result.reason != unexcited) {
    result.reason += " " + unexcited;
  }
  return result;
}

/// Friction spoils a linear model, so the controller is designed for the plant without it. What is left
/// is a load of bounded size, which only slows the plant and which integral action overcomes.
inline void try_without_friction(Identification& result, const AnySource& source, IdentifyOptions options) {
  constexpr Index lead = 25;
  if (result.verdict == Verdict::certified || !result.friction || options.plain_gain) return;
  const Screened screened(source, result.screening);
  const WithoutFriction<Screened<AnySource>> eased{screened, *result.friction, lead};
  options.angles.clear();
  Result<Identification> second = identify_screened(AnySource(eased), options);
  if (!second || !second->controller || second->controller->guarantee != Guarantee::tested) return;
  second->verdict = Verdict::validated;
  second->reason = validated_reason(*second->plants, "the plant has dry friction or a dead zone");
  second->certificate.reset(), second->set.reset();
  second->controller->law.periods = result.screening.periods;
  second->screening = std::move(result.screening);
  second->friction = result.friction, second->without_friction = true;
  second->caveats.emplace_back(
      "The model and its errors are for the input that is left after friction. The controller's integral "
      "action overcomes that, after a pause at each reversal.");
  result = *std::move(second);
}

template <class>
Result<Identification> identify_samples(const AnySource& source, const IdentifyOptions& options,
                                        const Locator& locate) {
  Result<Identification> result = identify_screened(source, options);
  if (!result) return result;
  if (!options.output_error) try_without_friction(*result, source, options);
  const SamplePlaces places = locate(result->screening.ends(most_named_stretches));
  const std::vector<std::string> caveats = screening_caveats(result->screening, places, options);
  result->caveats.insert(result->caveats.begin(), caveats.begin(), caveats.end());
  result->data_caveats = caveats.size();
  return result;
}
PROBEDYN_PRECOMPILE(identify_samples);

}  // namespace probedyn::detail
