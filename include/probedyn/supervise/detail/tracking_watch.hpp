#pragma once

#include <concepts>

#include "probedyn/supervise/detail/symptoms.hpp"

namespace probedyn::detail {

/// An Observer that knows how fast each reading surely moves, and how fast the plant would be moving behind
/// one that is frozen.
template <class O>
concept SpeedObserver = requires(const O& observer, Index s) {
  { observer.seen_speed(s) } -> std::same_as<double>;
  { observer.unseen_speed(s) } -> std::same_as<double>;
};

/// Judges a plant whose loop follows a reference closely. Such a loop answers a false reading with all its
/// power within a few samples, so nothing here waits long.
class TrackingWatch {
 public:
  /// Returns the reading that is farthest past its speed limit, if any is.
  template <SpeedObserver O>
  Fault check(Symptoms& seen, const O& observer, const Intent& intent) {
    Fault breach;
    lost_for_ = intent.lost >= 0 ? lost_for_ + 1 : 0;
    if (intent.speeds == nullptr) return breach;
    for (Index s = 0; s < intent.speeds->size(); ++s) {
      const ReadingWatch& reading = seen.readings[s];
      const double limit = (*intent.speeds)(s), speed = observer.seen_speed(s);
      if (!intent.shakes && observer.unseen_speed(s) > limit)
        seen.raise(true, Status::sensor_stuck, s, reading.still);
      if (speed <= overshoot * limit) continue;
      Fault fast = seen.finding(Status::runaway, s, 1, limit);
      fast.speed = speed;
      if (!breach || speed / limit > breach.speed / breach.bound) breach = fast;
      if (speed > overspeed * intent.leeway * limit && !seen.fault) seen.fault = seen.doubt = fast;
    }
    if (lost_for_ >= Symptoms::lasting)
      seen.raise(true, Status::plant_changed, intent.lost, lost_for_, intent.target_of(intent.lost));
    return breach;
  }

  void restart() { lost_for_ = 0; }
  void serialise(Archive auto& archive) { archive(lost_for_); }

 private:
  static constexpr double overshoot = 1.1, overspeed = 1.5;  // of a speed limit: reported, and stopped

  Index lost_for_ = 0;
};

}  // namespace probedyn::detail
