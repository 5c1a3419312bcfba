#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "probedyn/learn/mark.hpp"
#include "probedyn/supervise/detail/symptoms.hpp"

namespace probedyn::detail {

/// Finds a plant that large inputs no longer move: at an end stop, in a jam, or short of a target that is out
/// of their reach.
class StallWatch {
 public:
  Index stop = -1;  ///< the reading that is at an end stop, if any

  explicit StallWatch(Index inputs) : blocked_(Eigen::VectorXd::Zero(inputs)) {}

  /// Turns u away from the stop.
  template <Dense V>
  void back_off(const InputWatch& inputs, V& u) const {
    double into = 0;
    for (Index j = 0; j < u.size() && stop >= 0; ++j)
      into += blocked_(j) * (u(j) - inputs.safe(j)) / inputs.reach(j);
    for (Index j = 0; j < u.size() && into > 0; ++j)
      u(j) -= static_cast<typename V::Scalar>(2 * into * blocked_(j) * inputs.reach(j));
  }

  /// While a challenge is `testing` the plant, the inputs say nothing of where a stop is.
  void check(Symptoms& seen, Index s, Mark mark, const Intent& intent, bool testing) {
    const ReadingWatch& reading = seen.readings[s];
    if (stop == s && (reading.pinned == 0 || intent.there)) stop = -1;
    if (reading.pinned < Symptoms::lasting / 2 || intent.there) return;
    if (stop < 0 && !testing) find_stop(seen, s, mark == Mark::saturated);
    if (stop == s) seen.raise(false, Status::stalled, s, reading.pinned);

    // A plant that crept here is given as long again.
    const InputWatch& inputs = seen.inputs;
    const double target = intent.target_of(s);
    const double wait = seen.patience * seen.response_time(s) + static_cast<double>(intent.delay);
    const auto stalled = static_cast<Index>(std::min<std::int64_t>(
        {reading.pinned, inputs.pressed, stop == s ? seen.samples : seen.pursued_for}));
    const Index approach = inputs.pressed - reading.pinned;
    const bool struck = stop == s || reading.impact > reading.pace / 4;
    if (static_cast<double>(stalled) < wait || (stalled < approach && !struck) ||
        (std::isnan(target) && stop != s))
      return;
    for (Index other = 0; other < std::ssize(seen.readings) && stop != s; ++other) {
      if (!std::isnan(intent.target_of(other)) && seen.readings[other].pinned < stalled) return;
    }
    const bool abrupt = struck || static_cast<double>(approach) < reading.crossing();
    if (inputs.push >= InputWatch::large && (abrupt || seen.achieved))
      return seen.raise(true, Status::stalled, s, stalled, target);
    if (inputs.at_end && !seen.achieved && !std::isnan(target) && static_cast<double>(stalled) > 2 * wait)
      seen.raise(true, Status::unreachable, s, stalled, target);
  }

  void serialise(Archive auto& archive) { archive.sized(stop, blocked_); }

 private:
  void find_stop(const Symptoms& seen, Index s, bool marked) {
    const ReadingWatch& reading = seen.readings[s];
    const bool resisted =
        reading.must_move() && reading.held_back() && reading.obedience() < Symptoms::least_obedience;
    if (!reading.at_edge() || !(marked || resisted)) return;
    for (Index j = 0; j < blocked_.size(); ++j) blocked_(j) = seen.inputs.lately(j);
    if (blocked_.norm() >= (marked ? Symptoms::sizeable / 10 : Symptoms::sizeable))
      stop = s, blocked_.normalize();
  }

  Eigen::VectorXd blocked_;  // the direction of the inputs that ran into the stop
};

}  // namespace probedyn::detail
