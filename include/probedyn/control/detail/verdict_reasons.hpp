#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "probedyn/control/next_experiment.hpp"
#include "probedyn/learn/lag_selection.hpp"

namespace probedyn::detail {

inline std::string unexcited_reason(const Combination& combination, const LagLayout& layout,
                                    const ChannelNames& names) {
  const std::string sum = describe(combination, layout, names);
  const bool is_state = layout.channel(combination.regressor) < layout.states;
  const bool has_states = !combination.weights.head(layout.states * layout.lags).isZero(0);
  const bool has_lags = !combination.weights.segment(layout.states, layout.order() - layout.states).isZero(0);
  if ((combination.weights.array() != 0).count() == 1) {
    return sum + " is constant, so its effect cannot be told from the offset: " +
           (is_state ? "make it move" : "vary it") + ", or leave it out of the model.";
  }
  std::string cause = "the inputs move together; give each its own dither";
  if (has_lags) cause = "the input is too simple for " + counted(layout.lags, "lag") + "; add dither";
  if (has_states) cause = "the input follows from the states, as under feedback without dither; add dither";
  if (is_state)
    cause = "the states move together; leave out one that repeats the others, or excite them apart";
  return "The combination " + sum + " was not excited: " + cause + ".";
}

inline std::string excitation_reason(const LaggedFit& fit, const NextExperiment& next,
                                     const ChannelNames& names) {
  const LagLayout& layout = fit.model.layout;
  std::vector<std::string> sentences;
  sentences.reserve(next.unexcited.size());
  for (const Combination& combination : next.unexcited) {
    sentences.push_back(unexcited_reason(combination, layout, names));
  }
  if (const Index lacking = transitions_lacking(fit); lacking > 0) {
    sentences.push_back("Too few samples: " + counted(fit.transitions, "transition") + " in " +
                        counted(fit.segments, "segment") + ". A model with " + counted(layout.lags, "lag") +
                        " cannot be checked without at least " + std::to_string(lacking) +
                        " more, in segments of " + std::to_string(layout.lags + 2) + " samples or longer.");
  }
  return joined(sentences, " ");
}

inline std::string information_reason(const LaggedFit& fit, const NextExperiment& next, double factor,
                                      const ChannelNames& names) {
  const std::string weakest = describe(next.unexcited.front(), fit.model.layout, names);
  if (std::isinf(factor)) {
    return "The inputs do not reach an unstable mode of the fitted model, so more data of this kind will not "
           "help. The least excited is " +
           weakest + ". Use larger inputs, or another actuator.";
  }
  return "The checks pass, but no gain stabilises every plant that the data allow: the information must grow "
         "by a factor of " +
         brief(factor) + ". The least excited is " + weakest + ". About " +
         std::to_string(next.samples_needed) + " more samples of the same kind are needed.";
}

inline std::string inadequacy_reason(const Diagnosis& diagnosis, const ResidualChecks& checks,
                                     bool lags_given) {
  std::string text =
      "The data contradict a linear model with " + counted(diagnosis.fit.model.layout.lags, "lag") + ".";
  const auto report = [&](const ResidualCheck& check, const std::string& finding) {
    if (check.passed()) return;
    const std::string p = check.p_value < 1e-99 ? "< 1e-99" : "= " + brief(check.p_value, 2);
    text +=
        " The " + std::string(check.name) + " check failed (p " + p + "): " + finding + check.strongest + ".";
  };
  report(checks.whiteness, "the residuals are correlated, most with ");
  report(checks.past_inputs, "the residuals depend on past inputs, most on ");
  report(checks.nonlinearity, "the residuals follow ");
  report(checks.drift, "the plant changes along the log, most in ");
  if (!checks.enough_lags() && lags_given) {
    text += " Sensor noise, unmeasured states and delays do this: try more lags, or let them be chosen.";
  } else if (!checks.enough_lags()) {
    text +=
        " Up to " + counted(diagnosis.most_lags_tried, "lag") +
        " did not mend it: try a lower sample rate, longer runs, larger inputs against the sensor noise, or "
        "logging the missing states.";
  }
  if (!checks.nonlinearity.passed()) {
    text +=
        " Try smaller signals about one operating point, logging the input after any saturation, or a "
        "network model.";
  }
  if (!checks.drift.passed())
    text += " Try a part of the log that has one set of conditions, after any warm-up.";
  return text;
}

inline std::string certified_reason(const LaggedFit& fit, const Confidence& level) {
  return "With " + counted(fit.model.layout.lags, "lag") +
         " the residual checks pass, and the gain stabilises every plant in the " +
         brief(100 * (1 - level.delta), 10) + "% credible set.";
}

}  // namespace probedyn::detail
