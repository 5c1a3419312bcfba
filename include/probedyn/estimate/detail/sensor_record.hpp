#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "probedyn/learn/surprise.hpp"

namespace probedyn::detail {

/// What one sensor has done so far, with no model: how far it jumps, its resolution, and its usual error.
struct SensorRecord {
  static constexpr SurpriseRule rule{.ratio = 12, .memory = 8, .warms_up = false};

  double last = std::numeric_limits<double>::quiet_NaN();  ///< the last reading that was believed
  double last_jump = 0;
  double largest_jump = 0;
  double resolution = 0;  ///< the least change, of the reading or its jump, that was not zero
  Surprise<double> surprise{1, rule};

  /// A suspect reading is also far beyond the filter's doubt, and beyond the sensor's moves. Unless the
  /// filter is `trusted`, it must be far beyond those too.
  bool suspect(double error, double variance, bool trusted) {
    surprise.error(0) = error * error;
    return surprise.suspect([&](Index) {
      const double move = trusted ? std::max(largest_jump / 4, 3 * std::sqrt(surprise.usual_change(0)))
                                  : rule.ratio * largest_jump;
      return !(std::abs(error) > std::max(move, rule.ratio * std::max(std::sqrt(variance), resolution)));
    });
  }

  /// `jump` is from the reading before, or NaN if there was none.
  void accept(double reading, double jump, double error) {
    last = reading;
    surprise.streak = 0;
    if (std::isnan(jump)) return;
    const double rounding = 1e-9 * (std::abs(reading) + std::abs(jump));
    for (const double change : {std::abs(jump), std::abs(jump - last_jump)}) {
      if (change > rounding && (resolution == 0 || change < resolution)) resolution = change;
    }
    last_jump = jump;
    largest_jump = std::max(largest_jump, std::abs(jump));
    surprise.error(0) = error * error;
    surprise.change(0) = jump * jump;
    surprise.accept();
  }

  void serialise(Archive auto& archive) {
    archive.sized(last, last_jump, largest_jump, resolution, surprise);
  }
};

}  // namespace probedyn::detail
