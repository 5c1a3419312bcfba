#pragma once

#include <cmath>
#include <numbers>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/control/identify_options.hpp"
#include "probedyn/control/verdict.hpp"
#include "probedyn/core/wording.hpp"
#include "probedyn/learn/screening.hpp"
#include "probedyn/statespace/smoothing.hpp"

// What identify() says beside its verdict.

namespace probedyn::detail {

inline std::string smoothing_caveat(const Smoothing& smoothing, const ChannelNames& names, Index outputs) {
  const std::string rows = std::to_string(smoothing.length);
  return names.of(smoothing.output, outputs) + " was averaged, held or interpolated over " + rows +
         " rows, which hides a delay. So a controller must also suit delays up to " + rows +
         " samples longer than the model's. The raw readings would allow a faster one.";
}

inline std::string rate_caveat(const Eigen::VectorXd& rates, const ChannelNames& names, Index outputs) {
  std::vector<std::string> limits;
  for (Index j = 0; j < rates.size(); ++j) {
    if (std::isfinite(rates(j)))
      limits.push_back(names.of(outputs + j, outputs) + " by about " + brief(rates(j)));
  }
  return "A rate limit would explain the data better, under which the actuator follows " +
         joined(limits, ", ") +
         " in a sample. So a controller must also suit the faster plant that small inputs would meet.";
}

inline std::string filter_caveat(double frequency) {
  if (frequency == 0)
    return "The data drift. The drift was filtered out, and is taken for a load that the inputs do not "
           "cause.";
  return "The readings hum, with a period of " + brief(2 * std::numbers::pi / frequency) +
         " samples. That was filtered out of the data, but a controller passes it on to the inputs.";
}

inline std::string spared_caveat(const std::string& name) {
  return "The effect of " + name + " is too uncertain, so it gets no gain. Log again with dither in " + name +
         ".";
}

inline std::string two_level_caveat(const std::string& name, double low, double high) {
  return name + " took only two levels, " + brief(low) + " and " + brief(high) +
         ", so the guarantee holds only if the actuator is linear between them: a dead band would not show. "
         "The next experiment adds other levels.";
}

inline constexpr std::size_t most_named_stretches = 12;

/// By its lines where they are known, and else by its samples, counted from 1. The file is named unless it is
/// `named`, which it then becomes.
inline std::string place_of(const BadStretch& stretch, const SamplePlaces& places, std::string& named) {
  const auto span = [](const std::string& noun, Index first, Index last) {
    return first == last ? noun + " " + std::to_string(first)
                         : noun + "s " + std::to_string(first) + " to " + std::to_string(last);
  };
  const auto first = places.find(stretch.begin);
  const auto last = places.find(stretch.end - 1);
  if (first == places.end() || last == places.end() || first->second.file != last->second.file)
    return span("sample", stretch.begin + 1, stretch.end);
  const bool known = std::exchange(named, first->second.file) == first->second.file;
  return span("line", first->second.line, last->second.line) + (known ? "" : " of " + named);
}

inline std::vector<std::string> screening_caveats(const Screening& screening, const SamplePlaces& places,
                                                  const IdentifyOptions& options) {
  const ChannelNames& names = options.names;
  const Index p = screening.periods.size();
  std::vector<std::string> caveats;
  for (Index i = 0; i < p; ++i) {
    if (screening.periods(i) > 0)
      caveats.push_back(names.of(i, p) + " is an angle, and was unwrapped at " + brief(screening.periods(i)) +
                        ".");
  }
  for (const Index i : options.angles) {
    if (screening.periods(i) == 0)
      caveats.push_back(names.of(i, p) +
                        " never wraps in the data, so its unit is unknown and a controller does not unwrap "
                        "it. If it can wrap, give its turn.");
  }
  std::vector<std::string> rows;
  std::string file;
  for (const BadStretch& stretch : screening.stretches) {
    if (rows.size() == most_named_stretches) {
      rows.push_back("and " + std::to_string(screening.stretches.size() - most_named_stretches) + " more");
      break;
    }
    rows.push_back(place_of(stretch, places, file) + " (" + names.of(stretch.channel, p) + ", " +
                   std::string(name_of(stretch.kind)) + ")");
  }
  if (!rows.empty())
    caveats.push_back("Left out " + counted(screening.samples_left_out(), "bad row") + ": " +
                      joined(rows, ", ") + ".");
  return caveats;
}

inline void add_input_caveats(const StateSpaceFit& fit, const ChannelNames& names,
                              std::vector<std::string>& caveats) {
  const Index p = fit.model.outputs();
  for (Index j = 0; j < fit.model.inputs(); ++j) {
    const std::string name = names.of(p + j, p);
    if (!fit.inputs[j].established) {
      caveats.push_back("The data show no effect of " + name + ", so it gets no gain.");
    } else if (fit.model.delays[j] < 0) {
      caveats.push_back(
          name +
          " shows in the states of its own row, as if it were logged a row late. The model allows for that.");
    }
  }
}

inline void add_controller_caveats(bool is_gain, Index held, const std::optional<Margins>& margins,
                                   const IdentifyOptions& options, std::vector<std::string>& caveats) {
  const Index asked = options.set_point.size() - options.set_point.array().isNaN().count();
  if (is_gain) {
    caveats.emplace_back(options.plain_gain ? "The controller is the plain gain, so a load leaves an offset."
                                            : "No offset-free controller kept its margins. The controller is "
                                              "a plain gain, so a load leaves an offset.");
  } else if (held < asked) {
    caveats.push_back("The inputs can hold only " + counted(held, "combination") + " of the " +
                      std::to_string(asked) +
                      " states that have a set point. The controller keeps them as near as it can; mark some "
                      "of them free.");
  }
  if (options.plain_gain && !is_gain)
    caveats.emplace_back("There is no certified gain, so the controller is the tested one.");
  if (margins && !std::isfinite(margins->timing_peak)) {
    caveats.emplace_back(
        "An error of one sample in timing would destabilise this controller. Check that each row's input is "
        "the one applied after its states were read.");
  }
}

}  // namespace probedyn::detail
