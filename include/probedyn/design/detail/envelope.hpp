#pragma once

#include <algorithm>

#include "probedyn/core/box.hpp"

namespace probedyn::detail {

/// The range that a path covers in one stretch of time after another, and where that range is heading.
template <Real Scalar, int Size>
class Envelope {
 public:
  using State = Vector<Scalar, Size>;

  explicit Envelope(Index states)
      : low_(State::Zero(states)), high_(low_), last_low_(low_), last_high_(low_) {}

  /// Begins a stretch, and keeps the one before.
  void begin() {
    low_.swap(last_low_);
    high_.swap(last_high_);
    empty_ = true;
  }

  void cover(const State& x) {
    for (Index i = 0; i < x.size(); ++i) {
      low_(i) = empty_ ? x(i) : std::min(low_(i), x(i));
      high_(i) = empty_ ? x(i) : std::max(high_(i), x(i));
    }
    empty_ = false;
  }

  /// Whether it stays within the share `room` of the way from home to each limit, if it spreads this many
  /// times as much again as since the stretch before.
  bool clears(const Bounds<Scalar, Size>& limits, const State& home, Scalar room, Scalar times) const {
    for (Index i = 0; i < home.size(); ++i) {
      const Scalar low = low_(i) + times * std::min<Scalar>(low_(i) - last_low_(i), 0);
      const Scalar high = high_(i) + times * std::max<Scalar>(high_(i) - last_high_(i), 0);
      if (low - home(i) < room * (limits.lower(i) - home(i)) ||
          high - home(i) > room * (limits.upper(i) - home(i)))
        return false;
    }
    return true;
  }

 private:
  State low_, high_, last_low_, last_high_;
  bool empty_ = true;
};

}  // namespace probedyn::detail
