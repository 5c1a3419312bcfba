#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/supervise/detail/input_watch.hpp"

namespace probedyn::detail {

/// Puts a reading that stands still to the test. No listening can tell a frozen sensor from a plant that
/// friction holds, or that rests within one count. So a square wave is laid over the inputs, which starts
/// faintly and grows until the reading moves.
class Challenge {
 public:
  Index reading = -1;  ///< that is being tested, if any

  /// The wave grows by a factor of e, and turns, in `period` samples. A reading that is `suspect` gets it
  /// stronger from the start. Where each reading has an input of its own, the wave is laid over that one
  /// `alone`.
  void begin(Index tested, double period, Index delay, bool suspect, bool alone) {
    reading = tested, alone_ = alone;
    period_ = period, delay_ = static_cast<double>(delay);
    size_ = std::max(suspect ? answered_ : answered_ / 4, first_size);
    phase_ = at_full_ = least_ = most_ = 0;
  }

  void end(bool answered) {
    if (answered) answered_ = size_;
    reading = -1;
  }

  /// One more sample has gone by with no answer.
  void go_on(const InputWatch& inputs) {
    size_ = std::min(size_ * std::exp(1 / period_), 1.0);
    // At full size the turns slow down, since a rate limit may be in the way.
    phase_ += 1 / (period_ + at_full_ / 2);
    const double applied = inputs.share(alone_ ? reading : 0);
    least_ = std::min(least_, applied), most_ = std::max(most_, applied);
    at_full_ += size_ >= InputWatch::large ? 1 : 0;
  }

  /// The share of the way to its upper end, or to its lower one if negative, by which input j is moved. The
  /// inputs turn in different orders.
  double share(Index j) const {
    if (alone_ && j != reading) return 0;
    const auto turns = static_cast<Index>(std::lround(phase_));
    return (turns + turns / 2 * j) % 2 == 0 ? size_ : -size_;
  }

  /// Whether a pulse is on, which lasts a share `duty` of the time between two turns. Most of what a dead
  /// time adds to that is only a wait.
  bool pulses(double duty) const {
    return std::abs(phase_ - std::round(phase_)) <= duty / 2 * std::max(1 - 2 * delay_ / period_, 1.0 / 3);
  }

  /// Whether it is well past what has been needed before, and whether nothing more can be tried.
  bool overdue() const { return size_ >= (alone_ ? 1 : std::min(3 * answered_, 1.0)); }
  bool failed() const { return at_full_ > 2 * period_ + delay_ && most_ - least_ >= InputWatch::large; }

  void serialise(Archive auto& archive) {
    archive(reading, period_, delay_, size_, answered_, phase_, at_full_, least_, most_, alone_);
  }

 private:
  static constexpr double first_size = 0.005;

  double period_ = 1, delay_ = 0, size_ = 0, answered_ = 0.1, phase_ = 0, at_full_ = 0;
  double least_ = 0, most_ = 0;  // of one input's share, as it was really applied
  bool alone_ = false;
};

}  // namespace probedyn::detail
