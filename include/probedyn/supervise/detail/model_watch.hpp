#pragma once

#include <algorithm>
#include <cstdint>

#include "probedyn/supervise/detail/symptoms.hpp"

namespace probedyn::detail {

/// Finds a plant that is no longer its model's. A load is what the inputs can counter, and a payload leaves
/// them some effect. Anything else that lasts is another plant.
class ModelWatch {
 public:
  /// `dt` is in seconds, or 0 if it is not known.
  ModelWatch(Index readings, double dt)
      : knock_(std::max<double>(Symptoms::lasting, dt > 0 ? longest_knock / dt : 0)),
        pressed_at_(Eigen::VectorXd::Zero(readings)) {}

  /// Whether the model has once predicted well for long enough that a surprise says something of the plant.
  bool proven(const Symptoms& seen) const { return calm_for_ >= 4 * Symptoms::least_wait || seen.achieved; }

  void check(Symptoms& seen, Index s, const Intent& intent) {
    ReadingWatch& reading = seen.readings[s];
    const auto delay = static_cast<double>(intent.delay);
    const double time = seen.patience * seen.response_time(s), target = intent.target_of(s);
    if (intent.speeds != nullptr)
      return static_cast<double>(reading.surprised) > time ? reading.accept_news() : void();
    now_.surprised = now_.surprised || reading.surprised > 0;
    const bool contrary = shaken_ && reading.still == 0 && reading.obedience() < Symptoms::least_obedience;
    if (contrary && reading.surprised > 0 && reading.obedience() < -Symptoms::least_obedience) {
      now_.opposed = true;
      // An explorer may have to cross a region in which its model has the wrong sign, and come back.
      if (opposed_ >= (intent.target == nullptr ? 2 : 1) * knock_ + delay)
        seen.raise(true, Status::plant_changed, s, reading.surprised, target);
    }
    // An explorer seeks out where its model is wrong, and there a healthy plant seems to ignore it too.
    if (contrary && intent.target != nullptr && !intent.there &&
        (seen.inputs.push >= Symptoms::sizeable || seen.inputs.at_end)) {
      now_.ignored = true;
      if (ignored_ > 2 * time + delay)
        seen.raise(true, Status::plant_changed, s, static_cast<Index>(ignored_), target);
    }
    if (losing_ground(seen, s, intent) && seen.pressed_long(time, intent))
      seen.raise(true, Status::plant_changed, s, seen.inputs.pressed, target);
    if (reading.surprised < Symptoms::lasting / 2) return;

    // To a young model or an explorer a surprise is what is sought. Otherwise one that does no harm is a
    // load.
    if (!proven(seen) || (intent.target == nullptr && !contrary) ||
        static_cast<double>(reading.surprised) > time)
      return reading.accept_news();
    seen.raise(false, Status::plant_changed, s, reading.surprised, target);
  }

  /// After every reading has been checked, or none because the plant has yet to answer.
  void end_sample(const Symptoms& seen, const Intent& intent, bool answers) {
    // A rough fit predicts a smooth plant well whatever it makes of the inputs, so its calm proves nothing.
    calm_for_ = answers && !intent.local && (!now_.surprised || proven(seen)) ? calm_for_ + 1 : 0;
    const bool settled = seen.settled() && !now_.surprised;
    const double effort = std::min(seen.inputs.push * seen.inputs.push, 1.0);
    shaken_ = proven(seen) && (now_.surprised || (shaken_ && !settled));
    ignored_ = settled ? 0 : std::max(ignored_ + (now_.ignored ? 1 : -leak), 0.0);
    opposed_ = std::max(opposed_ + (now_.opposed ? effort : -leak), 0.0);
    now_ = {};
  }

  void restart() { ignored_ = opposed_ = 0; }

  void serialise(Archive auto& archive) {
    archive.sized(ignored_, opposed_, shaken_, calm_for_, pressed_at_);
  }

 private:
  static constexpr double longest_knock = 0.12;  // s
  static constexpr double leak = 0.25;           // of a count, in each sample that adds nothing to it

  /// Whether a large, steady input has lost a good part of the way to a target that it once held. This needs
  /// no model.
  bool losing_ground(const Symptoms& seen, Index s, const Intent& intent) {
    const ReadingWatch& reading = seen.readings[s];
    const double target = intent.target_of(s), distance = std::abs(reading.last - target);
    if (seen.inputs.pressed <= 1) pressed_at_(s) = reading.last;
    return intent.local && seen.achieved && !intent.there && seen.inputs.push >= InputWatch::large &&
           distance - std::abs(pressed_at_(s) - target) > reading.span() / 5;
  }

  struct {
    bool surprised = false, ignored = false, opposed = false;
  } now_;
  // Samples in which the plant has ignored sizeable inputs, and in which it has opposed full ones.
  double ignored_ = 0, opposed_ = 0;
  double knock_;         // samples that a push by hand may last
  bool shaken_ = false;  // whether there has been a surprise since the plant was last held
  std::int64_t calm_for_ = 0;
  Eigen::VectorXd pressed_at_;  // each reading when the present push began
};

}  // namespace probedyn::detail
