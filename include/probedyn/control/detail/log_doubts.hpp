#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "probedyn/control/certify.hpp"
#include "probedyn/control/design_controller.hpp"
#include "probedyn/learn/screening.hpp"

// The grounds on which identify() refuses, with their wording.

namespace probedyn::detail {

struct Refusal {
  bool lacks_data = false;  ///< otherwise the data contradict the model
  std::string reason;
};

/// Why the lagged model gives no certificate. If it gives one, why that may yet be withdrawn.
inline std::string why_unproved(const Certification& proof) {
  if (proof.certificate) return "its gain fails on other models that the data allow";
  if (!proof.checks) return "the data do not excite a lagged model";
  std::vector<std::string> failed;
  for (const ResidualCheck* check : proof.checks->all()) {
    if (!check->passed()) failed.emplace_back(check->name);
  }
  if (failed.empty()) return "no gain stabilises the lagged model's whole credible set";
  return "the lagged model fails on " + joined(failed, ", ");
}

inline std::string validated_reason(const PlausiblePlants& plants, const std::string& unproved) {
  return "Tested, not proved. The controller keeps its margins on a model of order " +
         std::to_string(plants.nominal.order()) + ", on " +
         counted(std::ssize(plants.rivals) + 1, "other model") +
         " that the data allow, and with an error of one sample in timing. There is no certificate, "
         "because " +
         unproved + ".";
}

inline Refusal obstacle_refusal(const ControllerDesign& design, const PlausiblePlants& plants,
                                const Certification& proof, const ChannelNames& names) {
  const std::string column = names.of(std::max<Index>(design.channel, 0), plants.nominal.outputs());
  const std::string dither = " Log again with independent dither added to the input.";
  const bool unexcited = design.obstacle == Obstacle::no_effect || design.obstacle == Obstacle::uncertainty;
  if (unexcited && !proof.checks) return {true, proof.reason};
  if (design.obstacle == Obstacle::uncertainty && !proof.checks->nonlinearity.passed()) {
    return {
        false,
        "The plant is not linear: the residuals follow " + proof.checks->nonlinearity.strongest +
            ". What a linear model leaves out makes it too uncertain for any controller. Log smaller signals "
            "about one operating point, with dither."};
  }
  switch (design.obstacle) {
    case Obstacle::no_effect:
      return {true,
              "The data show no steady effect of a commanded input on the states to be held, beyond what "
              "noise and the other columns explain." +
                  dither};
    case Obstacle::uncertainty:
      return {true,
              "The plant was excited too little: no controller stabilises all the plants that fit the data." +
                  dither};
    case Obstacle::delay:
      return {true, "The data leave the delay of " + column +
                        " open, and no controller suits every delay that fits. " +
                        "Log again with sharp steps or dither in " + column + "."};
    case Obstacle::smoothing:
      return {false,
              column +
                  " was averaged, held or interpolated, and no controller suits every delay that this may "
                  "hide. Log the raw readings, or keep only the rows that were measured."};
    case Obstacle::growth:
      return {true,
              "The data allow an unstable mode that feedback kept out of sight, and no controller suits the "
              "plant both with it and without. Log for longer, with slow steps added to the input."};
    case Obstacle::load:
      return {true,
              "The data do not show whether a slow trend is the plant's own or a drifting load, and no "
              "controller suits both. Log for longer, with slow steps added to the input."};
    case Obstacle::drift:
      return {false,
              "The two halves of the data give plants so different that no controller suits both. Use a part "
              "of the log that has one set of conditions."};
    case Obstacle::nonlinearity:
      return {false, "The plant is too far from linear: no controller suits it at both high and low " +
                         column + ". Log smaller signals about one operating point."};
    case Obstacle::misfit:
      return {
          false,
          "The model leaves so much unexplained that no controller also suits the model corrected for it. "
          "Log smaller signals about one operating point, with dither."};
    case Obstacle::timing:
      return {false,
              "The plant is so fast for its sample rate that an error of one sample in timing would "
              "destabilise any controller found. Log at a higher rate."};
    default:
      return {
          false,
          "The fitted plant allows no controller with usable margins: it is unstable, and its inputs act too "
          "late or its sensors show too little. Log another sensor as a state."};
  }
}

/// Whether every state is hard to predict.
inline bool is_noisy(const StateSpaceModel& standardised) {
  constexpr double noisy_variance = 0.15;
  return standardised.noise.diagonal().minCoeff() > noisy_variance;
}

/// A controller that read a cleaner sensor knew what the logged one only shows later, and that passes for the
/// input's effect. It matters where the logged states are mostly the noise of their sensors.
inline bool may_read_another_sensor(const StateSpaceModel& standardised, const InputFinding& input) {
  constexpr double least_share = 0.03;
  constexpr double long_memory = 0.5;  // of a predictor that averages a sensor's noise
  constexpr double clear_preference = -4;
  constexpr double drowned_variance = 0.45;  // then the data cannot even show that there was feedback
  if (input.wanders && standardised.noise.diagonal().minCoeff() > drowned_variance) return true;
  return input.same_row_share > least_share && input.same_row_preference > clear_preference &&
         is_noisy(standardised) &&
         spectral_radius(standardised.A - times(standardised.K, standardised.C)) > long_memory;
}

/// `first` is whether the model takes the input to have moved the states of its row.
inline bool order_in_doubt(const InputFinding& input, bool first, bool noisy) {
  constexpr double least_share = 0.05;
  if (!first) return input.same_row_share > least_share && input.same_row_preference > -0.7;
  if (input.feedback || input.wanders) return input.same_row_preference < 4;
  return input.same_row_preference < 2 && (noisy || input.same_row_share < 0.5);
}

/// Not for a late column under feedback: if that feedback read another sensor, both orders are wrong.
inline bool can_settle_order(const StateSpaceFit& fit, Index input) {
  return fit.model.delays[input] >= 0 || !(fit.inputs[input].feedback || fit.inputs[input].wanders);
}

/// An input may show in its own row because it is logged a row late. Then the output goes on as it began, as
/// after any lag, and the model is sound. Otherwise the row may show a controller that read another sensor,
/// and the model would be that controller's inverse.
/// A doubt about the order is `settled` by a controller that suits the plant either way.
inline std::optional<Refusal> same_row_refusal(const StateSpaceFit& fit, const IdentifyOptions& options,
                                               bool settled) {
  constexpr double least_build_up = 1.5;
  constexpr double negligible_share = 0.1;
  constexpr double exact_tie = 0.999;  // it reads equally well both ways
  constexpr int samples = 50;
  const StateSpaceModel model = fit.standardised();
  for (Index j = 0; j < model.inputs() - options.disturbances && !options.delays && !options.in_step; ++j) {
    const InputFinding& input = fit.inputs[j];
    const std::string name = options.names.of(model.outputs() + j, model.outputs());
    if (input.same_row_share > exact_tie && (model.delays[j] < 0 || input.same_row_preference > -1)) {
      return Refusal{
          true,
          name +
              " follows exactly from the states, as under feedback without dither; add dither. If instead "
              "the plant has no noise and " +
              name + " is logged a row late, give it the delay -1."};
    }
    if (!(settled && can_settle_order(fit, j)) &&
        order_in_doubt(input, model.delays[j] < 0, is_noisy(model))) {
      return Refusal{
          false, "The data do not show whether " + name +
                     " caused the states of its own row or answered them. "
                     "If it is logged a row late, give it the delay -1. If it was computed from those "
                     "states, give it its "
                     "true delay, such as 0. If it came from another sensor, log that sensor as a state."};
    }
    if (model.delays[j] >= 0) {
      if (!may_read_another_sensor(model, input)) continue;
      return Refusal{false, "The states are mostly noise, and the data do not show that " + name +
                                " was computed from them. If "
                                "it came from a cleaner sensor the model is wrong, so log that sensor as a "
                                "state. If not, give " +
                                name + " its delay."};
    }
    const Eigen::VectorXd first = times(model.C, model.B.col(j));
    Eigen::MatrixXd x = model.B.col(j);
    double along = 0;
    double against = 0;
    double largest = 0;
    for (int t = 0; t < samples && largest < 1e6; ++t) {
      x = times(model.A, x) + model.B.col(j);
      const Eigen::VectorXd y = times(model.C, x);
      largest = std::max(largest, y.norm());
      along = std::max(along, y.dot(first));
      if (t < 3) against = std::max(against, first.squaredNorm() - y.dot(first));
    }
    if (first.norm() < negligible_share * largest && against < 0.5 * first.squaredNorm()) continue;
    if (first.norm() < negligible_share * negligible_share * largest) continue;
    if (along > least_build_up * first.squaredNorm() && against == 0) continue;
    return Refusal{
        false, name +
                   " shows in the states of its own row, and not as a late column would. Either the plant "
                   "passes it straight through, or it was computed from a sensor that is not logged. Log "
                   "that sensor as a state; if there is none, give " +
                   name + " the delay -1."};
  }
  return std::nullopt;
}

/// Nothing is known of the plant beyond the data.
inline std::optional<Refusal> range_refusal(const OperatingPoint& point, const PlausiblePlants& plants,
                                            const IdentifyOptions& options) {
  constexpr double input_allowance = 0.1;  // of the range
  constexpr double state_allowance = 0.5;
  const Index p = point.x.size();
  for (Index k = plants.low.size() - 1; k >= 0 && !options.set_point.array().isNaN().all(); --k) {
    const double value = k < p ? point.x(k) : point.u(k - p);
    const double allowance = (k < p ? state_allowance : input_allowance) * (plants.high(k) - plants.low(k));
    if (allowance == 0 || (value >= plants.low(k) - allowance && value <= plants.high(k) + allowance))
      continue;
    return Refusal{true, "The set point needs " + options.names.of(k, p) + " = " + brief(value) +
                             ", but the data cover only " + brief(plants.low(k)) + " to " +
                             brief(plants.high(k)) +
                             ". Log the plant near that set point, or choose one within the data."};
  }
  return std::nullopt;
}

/// A sensor that hardly leaves one count shows nothing of the plant's gain, and its model may get any.
inline std::optional<Refusal> coarse_sensor_refusal(const Dataset& data, const Screening& screening,
                                                    const ChannelNames& names) {
  constexpr std::size_t fewest_levels = 4;
  const auto filled_in = [&](Index sample) {
    return std::ranges::any_of(
        screening.stretches, [&](const BadStretch& bad) { return bad.begin <= sample && sample < bad.end; });
  };
  for (Index i = 0; i < data.y.rows(); ++i) {
    std::set<double> levels;
    for (const Dataset::Run& run : data.runs) {
      for (Index t = run.begin; t < run.end && levels.size() < fewest_levels; ++t) {
        if (!levels.contains(data.y(i, t)) && !filled_in(data.samples[t])) levels.insert(data.y(i, t));
      }
    }
    if (levels.size() == fewest_levels) continue;
    return Refusal{true,
                   names.of(i, data.y.rows()) + " takes only " + counted(std::ssize(levels), "value") +
                       ", so its sensor is too coarse for this motion. Log larger signals, or leave it out "
                       "of the model."};
  }
  return std::nullopt;
}

inline bool has_two_levels(const Dataset& data, Index input) {
  constexpr double nearness = 0.1;  // of the range
  constexpr double most_between = 0.05;
  std::vector<double> values;
  for (const Dataset::Run& run : data.runs) {
    for (Index t = run.begin; t < run.end; ++t) values.push_back(data.u(input, t));
  }
  const double low = quantile_of(values, 0.01);
  const double high = quantile_of(values, 0.99);
  const auto between = [&](double value) {
    return std::min(value - low, high - value) > nearness * (high - low);
  };
  return static_cast<double>(std::ranges::count_if(values, between)) <
         most_between * static_cast<double>(values.size());
}

}  // namespace probedyn::detail
