#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "probedyn/core/wording.hpp"
#include "probedyn/learn/samples.hpp"
#include "probedyn/loops/loop.hpp"

namespace probedyn::detail {

/// What the attempts at a target have shown, from which a failure is explained.
struct TaskRecord {
  /// Samples in which the loop made for the target; in which the guard overruled it; and in which an input
  /// was at its limit.
  std::int64_t driven = 0, overruled = 0, saturated = 0;
  std::int64_t last_held = -1;  ///< the sample

  void serialise(Archive auto& archive) { archive(driven, overruled, saturated, last_held); }
};

/// How a task stands that has not reached its target.
struct Shortfall {
  TaskRecord record;
  double dt = 0;
  Index attempts = 0;
  bool informed = false, near = false;
  double unexplained = 0;  ///< the largest share of a learned row that the model puts down to noise
  Index reading = 0;       ///< the one that is farthest from the target, in tolerances
  double distance = 0, tolerance = 0;

  /// The likeliest cause, and what to try.
  std::string describe(const ChannelNames& names) const {
    constexpr double poor_fit = 0.3, often = 0.2, mostly = 0.6;
    const auto share = [&](std::int64_t samples) {
      return static_cast<double>(samples) / static_cast<double>(record.driven + 1);
    };
    const auto percent = [](double part) { return brief(std::round(100 * part)) + "%"; };
    if (!informed)
      return "the data do not yet show what the inputs do. Run for longer, widen the input limits, or check "
             "the wiring";
    if (attempts == 0) return "the run ended while the plant was still being explored. Run for longer";
    if (distance <= tolerance) return "the plant came to the target only just before the end. Run for longer";
    const std::string gap = names.of(reading, reading + 1) + " is " + brief(distance) +
                            " from its target, with a tolerance of " + brief(tolerance);
    if (record.last_held >= 0) {
      return gap + ". It was held until " + brief(dt * static_cast<double>(record.last_held)) +
             " s, so something has pushed or loaded the plant since. Run for longer, or look for the cause";
    }
    if (near)
      return gap +
             ", and stays near. Friction, a load or a sensor's offset keeps it off: widen the tolerance, or "
             "correct the target";
    if (unexplained > poor_fit) {
      return gap + ". The model leaves " + percent(unexplained) +
             " of the motion unexplained: check that every angle is named and in radians, that the sample "
             "time is right and short enough, and that the plant meets no stop";
    }
    if (share(record.overruled) > often)
      return gap + ". The guard overruled " + percent(share(record.overruled)) +
             " of the planner's inputs: the limits leave too little room, so widen them";
    if (share(record.saturated) > mostly)
      return gap + ". The inputs were at their limits for " + percent(share(record.saturated)) +
             " of the way: widen those, or choose a nearer target";
    return gap + ", after " + counted(attempts, "attempt") +
           ". The model fits, but the planner has found no way there: run for longer, or give a longer "
           "horizon";
  }
};

}  // namespace probedyn::detail
