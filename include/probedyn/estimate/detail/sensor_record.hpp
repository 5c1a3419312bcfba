#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "probedyn/core/archive.hpp"

namespace probedyn::detail {

/// What one sensor has done so far, with no model: how far it jumps, its resolution, and its usual error.
struct SensorRecord {
  double last = std::numeric_limits<double>::quiet_NaN();  ///< the last reading that was believed
  double last_jump = 0;
  double largest_jump = 0;
  double resolution = 0;  ///< the least change, of the reading or its jump, that was not zero
  double usual_jump = 0, usual_error = 0;  ///< recent mean squares
  int refused = 0;                         ///< readings in a row

  /// A wild reading is far beyond the filter's doubt and its recent errors, and beyond the sensor's moves.
  /// Unless the filter is `trusted`, it must be far beyond those too.
  bool wild(double error, double variance, bool trusted) const {
    const double move =
        trusted ? std::max(largest_jump / 4, 3 * std::sqrt(usual_jump)) : wild_ratio * largest_jump;
    return std::abs(error) >
           std::max(move, wild_ratio * std::sqrt(std::max({variance, usual_error, resolution * resolution})));
  }

  /// `jump` is from the reading before, or NaN if there was none.
  void accept(double reading, double jump, double error) {
    last = reading;
    refused = 0;
    if (std::isnan(jump)) return;
    const double rounding = 1e-9 * (std::abs(reading) + std::abs(jump));
    for (const double change : {std::abs(jump), std::abs(jump - last_jump)}) {
      if (change > rounding && (resolution == 0 || change < resolution)) resolution = change;
    }
    last_jump = jump;
    largest_jump = std::max(largest_jump, std::abs(jump));
    usual_jump += fading * (jump * jump - usual_jump);
    usual_error += fading * (error * error - usual_error);
  }

  void serialise(Archive auto& archive) {
    archive(last, last_jump, largest_jump, resolution, usual_jump, usual_error, refused);
  }

 private:
  static constexpr double wild_ratio = 12, fading = 0.125;
};

}  // namespace probedyn::detail
