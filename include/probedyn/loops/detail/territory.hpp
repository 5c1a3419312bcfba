#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "probedyn/core/coordinates.hpp"

namespace probedyn::detail {

/// Where a regulator's readings should be, may be, and have been. Nothing allocates after construction.
class Territory {
 public:
  using Signal = Eigen::VectorXd;

  Signal set_point;  ///< NaN where there is none
  Signal radius;     ///< about the set point, within which the plant counts as linear
  Signal low, high;  ///< the range of the readings that were learned from

  /// The lists must have passed check().
  Territory(Index readings, const Box& limits, const std::vector<double>& given_set_point = {},
            const std::vector<double>& given_radius = {}, const std::vector<Index>& angles = {})
      : set_point(listed(given_set_point, readings, std::numeric_limits<double>::quiet_NaN())),
        radius(listed(given_radius, readings, unlimited)),
        low(Signal::Constant(readings, unlimited)),
        high(-low),
        limits_(limits, readings),
        coordinates_(angles),
        home_(Signal::Zero(readings)) {}

  Outcome check(const std::vector<double>& given_set_point, const std::vector<double>& given_radius) const {
    const Index n = set_point.size();
    for (const auto* list : {&given_set_point, &given_radius}) {
      if (list->empty() || std::ssize(*list) == n) continue;
      return {Status::wrong_size,
              "the set point and the radius need " + std::to_string(n) + " entries, or none"};
    }
    if (std::ranges::any_of(coordinates_.angles(), [&](Index i) { return i < 0 || i >= n; }))
      return {Status::invalid_option, "an angle must be one of the readings"};
    if (!(radius.array() > 0).all() || (radius.array().isFinite() && set_point.array().isNaN()).any())
      return {Status::invalid_option, "a radius must be positive, and needs a set point for its reading"};
    if (!allows(set_point))
      return {Status::invalid_limits, "the set point must be finite and inside the limits"};
    return {};
  }

  bool allows(const Signal& point) const {
    return (point.array().isNaN() ||
            (point.array() > limits_.lower.array() && point.array() < limits_.upper.array()))
        .all();
  }

  const Coordinates& coordinates() const { return coordinates_; }

  /// The turn in which each angle is counted after a jump: that of its set point, or else of its limits.
  double turn_of(Index i) const {
    return std::isnan(set_point(i)) && limits_.closed(i) ? limits_.centre(i) : set_point(i);
  }

  /// How far y is from the set point, in radii.
  double distance(const Signal& y) const {
    double most = 0;
    for (Index i = 0; i < y.size(); ++i) {
      if (std::isfinite(radius(i)))
        most = std::max(most, std::abs(coordinates_.offset(i, y(i), set_point(i))) / radius(i));
    }
    return most;
  }

  /// The share of a dither that is left at y: it fades out on the way from `centre` to a limit or a radius.
  double dither_share(const Signal& centre, const Signal& y) const {
    constexpr double fades_from = 0.5, gone_at = 0.75;
    const double used = std::max(distance(y), limits_.active ? Coordinates::usage(limits_, centre, y) : 0);
    return std::clamp((gone_at - used) / (gone_at - fades_from), 0.0, 1.0);
  }

  /// The set point where there is one, and elsewhere the first reading inside the limits.
  const Signal& home() const { return home_; }

  /// How far reading i may go from `centre`, on its nearer side.
  double room(Index i, double centre) const {
    return std::min({radius(i), centre - limits_.lower(i), limits_.upper(i) - centre});
  }

  /// The set point of reading i, but no farther beyond the range than `share` of it.
  double approachable(Index i, double share) const {
    if (!(low(i) <= high(i))) return set_point(i);
    const double allowance = share * (high(i) - low(i));
    return std::clamp(set_point(i), low(i) - allowance, high(i) + allowance);
  }

  void visit(const Signal& y) {
    const bool inside = limits_.contains(y);
    if (inside && !entered_) home_ = y;
    entered_ = entered_ || inside;
    home_ = set_point.array().isNaN().select(home_, set_point);
  }

  void uncover() {
    low.setConstant(unlimited);
    high.setConstant(-unlimited);
  }

  void cover(const Signal& y) {
    low = low.cwiseMin(y);
    high = high.cwiseMax(y);
  }

  /// Release 0.2.0 stored here whether the limits were `kept`.
  void serialise(Archive auto& archive, bool& kept) {
    archive.expect(limits_, coordinates_.angles());
    archive.sized(set_point, radius, low, high, home_, entered_, kept);
  }

 private:
  static Signal listed(const std::vector<double>& values, Index size, double otherwise) {
    return std::ssize(values) == size ? Signal(Signal::Map(values.data(), size))
                                      : Signal::Constant(size, otherwise);
  }

  Bounds<double> limits_;
  Coordinates coordinates_;
  Signal home_;
  bool entered_ = false;
};

}  // namespace probedyn::detail
