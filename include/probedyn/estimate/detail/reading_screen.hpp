#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "probedyn/core/coordinates.hpp"
#include "probedyn/core/status.hpp"
#include "probedyn/estimate/detail/reading_log.hpp"
#include "probedyn/estimate/detail/sensor_record.hpp"

namespace probedyn::detail {

/// Decides which readings to believe, from what each sensor has done so far.
class ReadingScreen {
 public:
  std::vector<SensorRecord> records;
  Eigen::VectorXd believed;  ///< the last reading, with NaN for what was left out
  bool misled = false;       ///< whether an early reading turned out to be wild

  ReadingScreen(std::vector<Index> measured, Coordinates coordinates)
      : records(measured.size()),
        believed(Eigen::VectorXd::Constant(std::ssize(measured), nan)),
        measured_(std::move(measured)),
        coordinates_(std::move(coordinates)) {}

  /// value - from for sensor s, the short way round if it reads an angle.
  double offset(Index s, double value, double from) const {
    return coordinates_.offset(measured_[s], value, from);
  }

  /// Sets `believed`. `innovation(s)` gives a reading's error and its variance, and is not asked in the
  /// warm-up or across a seam. A wild reading that lasts is believed, across a seam.
  template <std::invocable<Index> Innovation>
  Status screen(const Eigen::VectorXd& reading, bool warm, bool trusted, bool& seam, Innovation innovation) {
    Status status = Status::ok;
    for (Index s = 0; s < believed.size(); ++s) {
      SensorRecord& record = records[s];
      believed(s) = std::abs(reading(s)) < 1e100 ? reading(s) : nan;
      if (std::isnan(believed(s))) status = Status::non_finite;
      if (seam || !warm || std::isnan(believed(s))) continue;
      const auto [error, variance] = innovation(s);
      if (!record.suspect(error, variance, trusted)) continue;
      // A sensor's first move has nothing to be compared with, and need only last.
      const bool first_move = record.largest_jump == 0;
      if (first_move ? record.surprise.refuse(1) : record.surprise.refuse()) {
        believed(s) = nan;
        if (!first_move) status = Status::outlier;
      } else {
        record.surprise.usual_error = record.surprise.error;
        seam = seam || !first_move;
      }
    }
    return status;
  }

  /// Judges the first readings by their distances from their median. `x` is left at the last.
  template <Dense State>
  void end_warm_up(ReadingLog& log, State& x) {
    for (Index s = 0; s < believed.size(); ++s) {
      std::array<double, ReadingLog::warm_up> values{}, distances{};
      const auto value = [&](Index row) -> double& { return log.reading(row)(s); };
      Index count = 0;
      for (Index row = 0; row < ReadingLog::warm_up; ++row) {
        if (!std::isnan(value(row))) values[count++] = value(row);
      }
      if (count < 3) continue;
      std::sort(values.begin(), values.begin() + count);
      const double median = values[count / 2];
      for (Index k = 0; k < count; ++k) distances[k] = std::abs(offset(s, values[k], median));
      const double bound = wild_size(distances, 1);
      for (Index row = 0; row < ReadingLog::warm_up; ++row) {
        if (std::abs(offset(s, value(row), median)) > bound) {
          value(row) = nan;
          misled = true;
        }
        const bool usable = !std::isnan(value(row));
        const double jump = log.seam(row) ? nan : offset(s, value(row), records[s].last);
        if (usable) records[s].accept(value(row), jump, jump);
        x(measured_[s]) = median + (usable ? offset(s, value(row), median) : 0);
        log.guess(row)(measured_[s]) = x(measured_[s]);
      }
    }
  }

  void serialise(Archive auto& archive) { archive.sized(records); }

 private:
  static constexpr double nan = std::numeric_limits<double>::quiet_NaN();

  std::vector<Index> measured_;
  Coordinates coordinates_;
};

}  // namespace probedyn::detail
