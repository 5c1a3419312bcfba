#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "probedyn/core/box.hpp"

namespace probedyn {

/// The same angle in [-pi, pi].
template <Real Scalar>
Scalar wrapped(Scalar angle) {
  constexpr Scalar pi = std::numbers::pi_v<Scalar>;
  return std::abs(angle) > pi ? std::remainder(angle, 2 * pi) : angle;
}

/// The same angle, in the turn that is nearest to `near`.
template <Real Scalar>
Scalar unwrapped(Scalar angle, Scalar near) {
  constexpr Scalar turn = 2 * std::numbers::pi_v<Scalar>;
  return std::abs(near - angle) > turn / 2 ? angle + turn * std::round((near - angle) / turn) : angle;
}

/// The geometry of a plant's states: which are angles, how far apart two states are, and how much of a limit
/// a state uses.
class Coordinates {
 public:
  Coordinates() = default;
  explicit Coordinates(std::vector<Index> angles) : angles_(std::move(angles)) {}

  const std::vector<Index>& angles() const { return angles_; }
  bool is_angle(Index i) const { return std::find(angles_.begin(), angles_.end(), i) != angles_.end(); }

  /// value - from in entry i, the short way round if that is an angle.
  template <Real Scalar>
  Scalar offset(Index i, Scalar value, Scalar from) const {
    return is_angle(i) ? wrapped(value - from) : value - from;
  }

  /// Wraps the angles in a difference of states.
  template <Dense V>
  void wrap(V& difference) const {
    for (const Index i : angles_) difference(i) = wrapped(difference(i));
  }

  /// Entry i, moved by whole turns to the bounds if it is an angle that they confine to one turn.
  template <Real Scalar, int Size>
  Scalar placed(const Bounds<Scalar, Size>& limits, Index i, Scalar value) const {
    if (value >= limits.lower(i) && value <= limits.upper(i)) return value;
    if (!limits.closed(i) || limits.radius(i) > std::numbers::pi_v<Scalar>) return value;
    return limits.centre(i) + offset(i, value, limits.centre(i));
  }

  /// How far x has gone from `home`, which is inside, towards its nearest limit. 1 is on it. An angle counts
  /// whole turns.
  template <Real Scalar, int Size>
  static Scalar usage(const Bounds<Scalar, Size>& limits, const Vector<Scalar, Size>& home,
                      const Vector<Scalar, Size>& x) {
    Scalar most = 0;
    for (Index i = 0; i < x.size(); ++i) {
      const Scalar gone = x(i) - home(i);
      if (gone != 0) most = std::max(most, gone / ((gone > 0 ? limits.upper(i) : limits.lower(i)) - home(i)));
    }
    return most;
  }

  /// How far x is outside the limits, in their radii: 0 inside, and 1 past a limit that has no radius.
  template <Real Scalar, int Size>
  Scalar excess(const Bounds<Scalar, Size>& limits, const Vector<Scalar, Size>& x) const {
    Scalar most = 0;
    for (Index i = 0; i < x.size(); ++i) {
      const Scalar value = placed(limits, i, x(i));
      if (value >= limits.lower(i) && value <= limits.upper(i)) continue;
      if (!limits.closed(i)) return 1;
      most = std::max(most, std::abs(value - limits.centre(i)) / limits.radius(i) - 1);
    }
    return most;
  }

 private:
  std::vector<Index> angles_;
};

}  // namespace probedyn
