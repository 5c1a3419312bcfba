#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "probedyn/core/box.hpp"

namespace probedyn {

/// What the actuators allow. Give `max_norm`, or a box that is closed on every channel, or both.
struct InputLimits {
  double max_norm = unlimited;       ///< gamma in |u| <= gamma
  Box box{};                         ///< bounds on each channel
  std::vector<double> max_change{};  ///< largest change of each channel from one sample to the next
  int hold = 1;                      ///< samples for which each input is kept
  std::vector<double> safe{};        ///< the input at the start and in trouble; zero if empty

  Outcome check(Index inputs) const {
    if (!(max_norm > 0)) return {Status::invalid_input_bound, "max_norm must be positive"};
    if (Outcome outcome = box.check("the input box", inputs); !outcome) return outcome;
    for (const auto* list : {&max_change, &safe}) {
      if (!list->empty() && std::ssize(*list) != inputs) {
        return {Status::wrong_size, "max_change and safe need one entry for each input, or none"};
      }
    }
    if (hold < 1 || hold > max_hold) return {Status::invalid_option, "hold must be from 1 to 10000"};
    double safe_norm = 0;
    for (Index i = 0; i < inputs; ++i) {
      if (!std::isfinite(max_norm) && !std::isfinite(box.high(i) - box.low(i))) {
        return {Status::invalid_input_bound, "give a finite max_norm, or bound every input on both sides"};
      }
      if (!max_change.empty() && !(max_change[i] > 0))
        return {Status::invalid_limits, "max_change must be positive"};
      const double value = safe.empty() ? 0 : safe[i];
      if (!(value >= box.low(i) && value <= box.high(i))) {
        return {Status::invalid_limits, "the safe input (zero unless set) is outside the input box"};
      }
      safe_norm = std::hypot(safe_norm, value);
    }
    if (!(safe_norm <= max_norm)) return {Status::invalid_limits, "the safe input is longer than max_norm"};
    return {};
  }

  static constexpr int max_hold = 10000;
};

/// The inputs that checked InputLimits allow, and the projection onto them. Nothing allocates after
/// construction.
template <Real Scalar, int Size = Dynamic>
class InputSet {
 public:
  using Input = Vector<Scalar, Size>;

  InputSet(const InputLimits& limits, Index inputs)
      : max_norm_(detail::rounded_down<Scalar>(limits.max_norm)),
        box_(limits.box, inputs),
        window_(box_),
        rate_limited_(!limits.max_change.empty()) {
    max_change_ = safe_ = centre_ = reach_ = Input::Zero(inputs);
    for (Index i = 0; i < inputs; ++i) {
      if (rate_limited_) max_change_(i) = detail::rounded_down<Scalar>(limits.max_change[i]);
      if (!limits.safe.empty()) safe_(i) = static_cast<Scalar>(limits.safe[i]);
      const Scalar low = lowest(i), high = highest(i);
      centre_(i) = low / 2 + high / 2;
      reach_(i) = std::min(max_norm_, std::sqrt(static_cast<Scalar>(inputs)) * (high / 2 - low / 2));
    }
    project_into(box_, safe_);
  }

  const Input& safe() const { return safe_; }

  /// centre + reach * v, over |v| <= 1, covers the ball, or the box out to its corners.
  const Input& centre() const { return centre_; }
  const Input& reach() const { return reach_; }

  /// The ends of channel i, and how far each channel can go from end to end.
  Scalar lowest(Index i) const { return std::max(box_.lower(i), -max_norm_); }
  Scalar highest(Index i) const { return std::min(box_.upper(i), max_norm_); }
  Input range() const { return box_.upper.cwiseMin(max_norm_) - box_.lower.cwiseMax(-max_norm_); }

  Scalar max_norm() const { return max_norm_; }
  Scalar max_change(Index i) const {
    const Scalar given = rate_limited_ ? max_change_(i) : std::numeric_limits<Scalar>::infinity();
    return ramp_ > 0 ? std::min(given, ramp_ * (highest(i) - lowest(i))) : given;
  }

  /// Whether u is all but on the ball or the box.
  bool at_limit(const Input& u) const {
    constexpr Scalar nearly = Scalar(0.99);
    for (Index i = 0; i < u.size(); ++i) {
      if (std::abs(u(i) - centre_(i)) >= nearly * (highest(i) - centre_(i))) return true;
    }
    return u.norm() >= nearly * max_norm_;
  }

  /// Replaces u by the nearest input inside the ball and the box. A non-finite u becomes the safe input.
  void project(Input& u) const { project_into(box_, u); }

  /// The same, also within `changes` rate limits of `previous`, which must itself be inside the ball and the
  /// box.
  void project(const Input& previous, Input& u, Index changes = 1) const {
    if (!rate_limited_ && ramp_ == 0) return project(u);
    for (Index i = 0; i < u.size(); ++i) {
      const Scalar change = static_cast<Scalar>(changes) * max_change(i);
      window_.lower(i) = std::max(box_.lower(i), moved(previous(i), -change));
      window_.upper(i) = std::min(box_.upper(i), moved(previous(i), change));
    }
    window_.active = true;
    project_into(window_, u);
  }

  /// A further rate limit, as a share of each channel's range; 0 for none. It is not saved.
  Scalar& ramp() { return ramp_; }
  Scalar ramp() const { return ramp_; }

  void serialise(Archive auto& archive) { archive.expect(max_norm_, box_, max_change_, safe_); }

 private:
  /// from + change, rounded towards `from`.
  static Scalar moved(Scalar from, Scalar change) {
    const Scalar to = from + change;
    return std::isfinite(to) ? std::nextafter(to, from) : to;
  }

  /// The projection is clamp(t u) for the largest t <= 1 that lies in the ball; its length grows with t.
  void project_into(const Bounds<Scalar, Size>& box, Input& u) const {
    if (!std::isfinite(u.squaredNorm())) u = safe_;
    // The slack keeps the bound however a caller rounds the norm. One channel needs none.
    const Scalar radius = max_norm_ * (u.size() == 1 ? 1 : 1 - 4 * std::numeric_limits<Scalar>::epsilon());
    if (u.size() == 1) {
      u(0) = std::clamp(u(0), -radius, radius);
    } else if (!box.active) {
      if (u.squaredNorm() > radius * radius) u *= radius / u.norm();
    } else {
      const auto fits = [&](Scalar t) {
        return (t * u).cwiseMax(box.lower).cwiseMin(box.upper).norm() <= radius;
      };
      Scalar inside = fits(1) ? 1 : 0;
      Scalar outside = 1;
      for (int halving = 0; halving < 30 && inside < 1; ++halving) {
        const Scalar middle = (inside + outside) / 2;
        (fits(middle) ? inside : outside) = middle;
      }
      u *= inside;
    }
    if (box.active) box.clamp(u);
  }

  Scalar max_norm_;
  Bounds<Scalar, Size> box_;
  mutable Bounds<Scalar, Size> window_;
  bool rate_limited_;
  Scalar ramp_ = 0;
  Input max_change_, safe_, centre_, reach_;
};

}  // namespace probedyn
