#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/result.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn {

inline constexpr double unlimited = std::numeric_limits<double>::infinity();

/// lower <= value <= upper, entry by entry. An empty list, or an infinite entry, sets no bound.
struct Box {
  std::vector<double> lower{};
  std::vector<double> upper{};

  /// |value| <= magnitude, entry by entry.
  static Box symmetric(const std::vector<double>& magnitudes) {
    Box box{magnitudes, magnitudes};
    for (double& bound : box.lower) bound = -bound;
    return box;
  }

  Outcome check(const std::string& name, Index size) const {
    for (const auto* side : {&lower, &upper}) {
      if (!side->empty() && std::ssize(*side) != size) {
        return {Status::wrong_size, name + " needs " + std::to_string(size) + " entries a side, or none"};
      }
    }
    for (Index i = 0; i < size; ++i) {
      if (!(low(i) < high(i))) {
        return {Status::invalid_limits, name + ": lower must be below upper in entry " + std::to_string(i)};
      }
    }
    return {};
  }

  double low(Index i) const { return i < std::ssize(lower) ? lower[i] : -unlimited; }
  double high(Index i) const { return i < std::ssize(upper) ? upper[i] : unlimited; }
};

namespace detail {

/// The largest Scalar that is not above `bound`.
template <Real Scalar>
Scalar rounded_down(double bound) {
  const auto nearest = static_cast<Scalar>(bound);
  return nearest > bound ? std::nextafter(nearest, -std::numeric_limits<Scalar>::infinity()) : nearest;
}

}  // namespace detail

/// A Box in the scalar and the size of the vectors that it bounds.
template <Real Scalar, int Size = Dynamic>
struct Bounds {
  Vector<Scalar, Size> lower;
  Vector<Scalar, Size> upper;
  bool active = false;  ///< whether any bound is finite

  Bounds(const Box& box, Index size) {
    lower.resize(size);
    upper.resize(size);
    for (Index i = 0; i < size; ++i) {
      lower(i) = -detail::rounded_down<Scalar>(-box.low(i));
      upper(i) = detail::rounded_down<Scalar>(box.high(i));
      active = active || std::isfinite(lower(i)) || std::isfinite(upper(i));
    }
  }

  /// Whether entry i is bounded on both sides, so that it has a centre and a radius.
  bool closed(Index i) const { return std::isfinite(upper(i) - lower(i)); }
  Scalar centre(Index i) const { return (lower(i) + upper(i)) / 2; }
  Scalar radius(Index i) const { return (upper(i) - lower(i)) / 2; }

  bool contains(const Vector<Scalar, Size>& value) const {
    for (Index i = 0; i < value.size(); ++i) {
      if (!(value(i) >= lower(i) && value(i) <= upper(i))) return false;
    }
    return true;
  }

  void clamp(Vector<Scalar, Size>& value) const {
    for (Index i = 0; i < value.size(); ++i) value(i) = std::min(std::max(value(i), lower(i)), upper(i));
  }

  void serialise(Archive auto& archive) { archive.expect(lower, upper); }
};

}  // namespace probedyn
