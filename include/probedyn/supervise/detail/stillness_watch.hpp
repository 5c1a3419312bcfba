#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/learn/mark.hpp"
#include "probedyn/supervise/detail/challenge.hpp"
#include "probedyn/supervise/detail/symptoms.hpp"

namespace probedyn::detail {

/// Finds a frozen sensor. It chooses when a reading that stands still is challenged, and judges the answer.
class StillnessWatch {
 public:
  Index tested() const { return challenge_.reading; }  ///< -1 if none is
  bool testing() const { return tested() >= 0; }

  /// Lays the test over u. A heater has far more room above its input than below, and would cook a plant that
  /// cannot be seen. So the larger push away from the safe input is a pulse, which does not raise the mean.
  template <Dense V>
  void overlay(const InputWatch& inputs, V& u) const {
    for (Index j = 0; j < u.size() && testing(); ++j) {
      const double share = challenge_.share(j),
                   from = std::clamp<double>(u(j), inputs.end(j, false), inputs.end(j, true));
      const double room = inputs.end(j, share > 0) - from, other = from - inputs.end(j, share <= 0);
      const bool outwards =
          std::abs(from + room - inputs.safe(j)) > 2 * std::abs(from - other - inputs.safe(j));
      const bool pushes = !outwards || challenge_.pulses(std::max(other / room, least_duty));
      u(j) = static_cast<typename V::Scalar>(from + (pushes ? std::abs(share) * room : 0));
    }
  }

  /// `stop` is the reading that is at an end stop, if any. Returns whether a test begins.
  bool check(Symptoms& seen, Index s, Mark mark, const Intent& intent, Index stop) {
    const ReadingWatch& reading = seen.readings[s];
    if (reading.still < lasting / 2 || mark == Mark::saturated) return false;
    if (reading.leapt) seen.raise(reading.still >= lasting, Status::sensor_stuck, s, reading.still);
    if (testing() || !due(seen, s, intent, stop)) return false;
    // The one that has waited longest goes first.
    for (Index other = s + 1; other < std::ssize(seen.readings); ++other) {
      if (seen.readings[other].still > reading.still && due(seen, other, intent, stop)) return false;
    }
    const auto delay = static_cast<double>(intent.delay);
    challenge_.begin(s, std::max({reading.crossing() / (8 * haste(intent)), 2 * delay, lasting / 2.0}),
                     intent.delay, reading.suspect(), intent.speeds != nullptr);
    began_there_ = intent.there;
    return true;
  }

  /// One more sample of a test.
  void follow(Symptoms& seen, Mark mark, const Intent& intent) {
    ReadingWatch& reading = seen.readings[tested()];
    // A faint test that drives the other readings off their target is given up, and tried again later.
    if (reading.still == 0 || mark == Mark::saturated ||
        (began_there_ && !intent.there && !challenge_.overdue())) {
      challenge_.end(reading.still == 0);
      reading.rest = std::max(reading.rest, static_cast<double>(reading.still));
      return;
    }
    challenge_.go_on(seen.inputs);
    if (challenge_.overdue()) seen.raise(challenge_.failed(), Status::sensor_stuck, tested(), reading.still);
  }

  void restart() { challenge_.end(false); }
  void serialise(Archive auto& archive) { archive(challenge_, began_there_); }

 private:
  static constexpr Index lasting = Symptoms::lasting;
  static constexpr double least_duty = 0.25;

  /// Readings that have inputs of their own are tested one by one, so each must take less time.
  static double haste(const Intent& intent) { return intent.speeds != nullptr ? 3 : 1; }

  /// Whether a reading has been still for long enough to be tested.
  static bool due(const Symptoms& seen, Index s, const Intent& intent, Index stop) {
    const ReadingWatch& reading = seen.readings[s];
    const double wait =
        std::min(2 * reading.rest + lasting, 4 * seen.patience * seen.response_time(s) / haste(intent));
    const bool matters = intent.target == nullptr || !std::isnan(intent.target_of(s));
    const bool known =
        reading.practised() || (intent.there && (intent.speeds != nullptr || reading.left_its_step()));
    // A reading at a stop gets the time to come off it.
    return matters && known && !reading.leapt &&
           (static_cast<double>(reading.still) > wait || (reading.suspect() && stop != s));
  }

  Challenge challenge_;
  bool began_there_ = false;  // whether the plant was at its target
};

}  // namespace probedyn::detail
