#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "probedyn/supervise/detail/input_watch.hpp"
#include "probedyn/supervise/detail/reading_watch.hpp"

namespace probedyn::detail {

/// The wait for a plant's first answer. Dry friction gives way to size, and a slow plant to length, so
/// exploration that has tried full power in vain starts again from low, while its pushes go on lengthening.
class AnswerWatch {
 public:
  double power = 1;          ///< the share of the inputs' reach that exploration may use
  bool moved = false;        ///< whether any reading has left its noise
  std::int64_t waited = 0;   ///< samples, until one did
  std::int64_t samples = 0;  ///< samples, until the plant answered
  Index input = 0;           ///< the one that went farthest
  double farthest = 0;       ///< its value then

  /// Waits are counted in beats, of a sample or 20 ms, whichever is longer.
  AnswerWatch(Index readings, double dt, double patience)
      : beats_(std::min(dt > 0 ? dt / beat : 1, 1.0) / patience), travel_(readings) {}

  bool exhausted() const { return effort_ > (moved ? 2 : 1) * most_effort; }

  /// One sample with no answer yet. Returns true if the plant has come alive after large inputs did nothing.
  bool take(const std::vector<ReadingWatch>& readings, const InputWatch& inputs, bool exploring) {
    const double push = exploring ? std::min(inputs.push, 1.0) : 0;
    effort_ += beats_ * push * push;
    tried_ += push >= InputWatch::large ? beats_ : 0;
    if (tried_ > full_trial) tried_ = 0, power = least_power;
    if (push > peak_) peak_ = push, input = inputs.lead, farthest = inputs.value(input);
    ++samples;
    if (moved && samples > waited + first_moves) return false;

    bool abrupt = false;
    const bool quiet = !moved;
    waited += quiet ? 1 : 0;
    const auto time = static_cast<double>(waited);
    for (std::size_t s = 0; s < readings.size(); ++s) {
      const ReadingWatch& reading = readings[s];
      if (quiet) travel_[s] += std::abs(reading.jump);
      if (!reading.left_its_step()) continue;
      moved = moved || time * reading.span() > clear * travel_[s];
      abrupt = abrupt || time * std::abs(reading.jump) > clear * travel_[s];
    }
    if (!abrupt || peak_ < InputWatch::large / 2) return false;
    samples = std::max(samples, waited + first_moves);
    effort_ = tried_ = 0;
    power = least_power;
    return true;
  }

  /// Once a sample.
  void recover() {
    if (power < 1) power = std::min(power * std::pow(least_power, -beats_ / ramp), 1.0);
  }

  void restart() {
    effort_ = tried_ = peak_ = 0;
    samples = waited = 0;
    moved = false;
    std::ranges::fill(travel_, 0);
  }

  void serialise(Archive auto& archive) {
    archive.sized(power, moved, waited, samples, input, farthest, effort_, tried_, peak_, travel_);
  }

 private:
  static constexpr double beat = 0.02;            // s
  static constexpr double clear = 10;             // times a reading's mean jump, which noise does not reach
  static constexpr std::int64_t first_moves = 4;  // samples
  static constexpr double least_power = 0.03;
  static constexpr double ramp = 60, full_trial = 20, most_effort = 120;  // beats; the last at full power

  double beats_;  // in a sample
  double effort_ = 0, tried_ = 0, peak_ = 0;
  std::vector<double> travel_;  // the sum of each reading's jumps
};

}  // namespace probedyn::detail
