#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "probedyn/supervise/detail/answer_watch.hpp"
#include "probedyn/supervise/fault.hpp"
#include "probedyn/supervise/intent.hpp"

namespace probedyn::detail {

/// What a supervisor's checks go by, and what they have found. Times are in samples, which are short beside
/// any plant that a loop can control.
struct Symptoms {
  static constexpr Index lasting = 6;  ///< longer than a glitch or a knock
  static constexpr Index least_wait = 25;
  static constexpr double sizeable = InputWatch::large / 3;  ///< a share of an input
  static constexpr double least_obedience = 1.0 / 3;

  std::vector<ReadingWatch> readings;
  InputWatch inputs;
  AnswerWatch answer;
  double patience = 1;
  std::int64_t samples = 0, there_for = 0, pursued_for = 0;
  bool achieved = false;  ///< whether the present target has been held
  Fault fault{}, doubt{};

  void count(const Intent& intent) {
    pursued_for = intent.target != nullptr ? pursued_for + 1 : 0;
    there_for = intent.there ? there_for + 1 : 0;
    achieved = achieved || settled();
  }

  bool settled() const { return there_for >= least_wait; }

  /// The time in which a healthy plant shows what an input does, from its own motion.
  double response_time(Index s) const {
    return std::max(
        {readings[s].crossing(), static_cast<double>(answer.waited) / 2, static_cast<double>(least_wait)});
  }

  /// Whether an input has been large, or at an end, for long enough to show on a plant of this response time.
  bool pressed_long(double time, const Intent& intent) const {
    return static_cast<double>(inputs.pressed) > time / 2 + 2 * static_cast<double>(intent.delay);
  }

  Fault finding(Status status, Index s, Index lasted, double bound) const {
    return {.status = status,
            .reading = s,
            .input = inputs.lead,
            .value = readings[s].last,
            .applied = inputs.value(inputs.lead),
            .bound = bound,
            .lowest = readings[s].lowest,
            .highest = readings[s].highest,
            .sample = samples,
            .lasted = lasted};
  }

  /// A doubt, which is a fault if it is `certain`.
  void raise(bool certain, Status status, Index s, Index lasted,
             double bound = std::numeric_limits<double>::quiet_NaN()) {
    if (fault) return;
    if (status != Status::runaway && std::ranges::none_of(readings, &ReadingWatch::left_its_step))
      status = Status::no_response, lasted = samples;
    if (certain || !doubt) doubt = finding(status, s, lasted, bound);
    if (!certain) return;
    // A frozen sensor misleads the loop into faults that show first in other readings.
    for (Index other = 0; other < std::ssize(readings) && status != Status::no_response; ++other) {
      const ReadingWatch& reading = readings[other];
      if (other != s && reading.still >= lasting && reading.must_move() && readings[s].still < lasting)
        doubt = finding(Status::sensor_stuck, other, reading.still, bound);
    }
    fault = doubt;
  }

  void serialise(Archive auto& archive) {
    archive.sized(readings, inputs, answer, samples, there_for, pursued_for, achieved, fault, doubt);
  }
};

}  // namespace probedyn::detail
