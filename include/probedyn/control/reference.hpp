#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/result.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn {

/// Where the readings should be, indexed by time: one point, or a path of straight lines between several.
/// Before the first and after the last it stays there. A reading that is NaN in every point is free.
struct Reference {
  std::vector<double> times{};  ///< in seconds, rising
  Eigen::MatrixXd points{};     ///< a column for each time

  static Reference point(const std::vector<double>& values) {
    return {{0}, Eigen::VectorXd::Map(values.data(), std::ssize(values))};
  }

  Outcome check(Index readings) const {
    if (times.empty() || points.cols() != std::ssize(times) || points.rows() != readings)
      return {Status::wrong_size, "the target needs one entry for each of the " + std::to_string(readings) +
                                      " readings, at each time"};
    if (!std::ranges::all_of(times, [](double time) { return std::isfinite(time); }) ||
        std::ranges::adjacent_find(times, std::greater_equal()) != times.end())
      return {Status::invalid_option, "the times of a path must be finite and must rise"};
    const auto free = points.array().isNaN();
    if (free.all()) return {Status::invalid_option, "the target leaves every reading free"};
    if ((free.rowwise().any() != free.rowwise().all()).any())
      return {Status::invalid_option, "a reading that is free must be so at every time"};
    return {};
  }

  /// It must have passed its check. Allocates nothing if `value` has the right size.
  void at(double time, Eigen::VectorXd& value) const {
    const auto next = static_cast<Index>(std::ranges::upper_bound(times, time) - times.begin());
    value = points.col(std::max<Index>(next - 1, 0));
    if (next == 0 || next == points.cols()) return;
    value += (time - times[next - 1]) / (times[next] - times[next - 1]) *
             (points.col(next) - points.col(next - 1));
  }

  /// The time between the points around this time, but no less than `least`.
  double spacing(double time, double least) const {
    const auto next = std::ranges::upper_bound(times, time);
    return next == times.begin() || next == times.end() ? least : std::max(*next - next[-1], least);
  }

  /// Whether it stays at one point throughout these times.
  bool rests(double from, double to) const {
    const auto first = std::max<Index>(std::ranges::upper_bound(times, from) - times.begin(), 1);
    for (Index k = first; k < points.cols() && times[k - 1] < to; ++k) {
      if (((points.col(k) - points.col(k - 1)).array().abs() > 0).any()) return false;
    }
    return true;
  }

  void serialise(Archive auto& archive) { archive(times, points); }
};

}  // namespace probedyn
