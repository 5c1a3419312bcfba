#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "probedyn/core/wording.hpp"
#include "probedyn/learn/samples.hpp"

namespace probedyn {

/// Why a supervisor has stopped its loop, or is in doubt. It is plain data, so a control thread may copy it.
struct Fault {
  /// ok, sensor_stuck, no_response, stalled, plant_changed, runaway or unreachable
  Status status = Status::ok;
  Index reading = 0, input = 0;  ///< the two that showed it most, counted from 0
  double value = 0;              ///< of that reading
  double speed = 0;              ///< of that reading, if its speed limit is the one that was passed
  double applied = 0;            ///< of that input; for no_response, the farthest that it went
  double bound = 0;              ///< the limit that was being lost, or else the target; NaN if there is none
  double lowest = 0, highest = 0;  ///< of that reading, in the whole run
  std::int64_t sample = 0;         ///< at which it was found
  std::int64_t lasted = 0;         ///< samples for which it had been seen

  explicit operator bool() const { return status != Status::ok; }

  void serialise(Archive auto& archive) {
    archive(status, reading, input, value, speed, applied, bound, lowest, highest, sample, lasted);
  }
};

/// What was seen, its likeliest cause, and what to try. It allocates.
inline std::string describe(const Fault& fault, const ChannelNames& names = {}) {
  using detail::brief;
  const std::string y = names.of(fault.reading, fault.reading + 1), u = names.of(fault.input, 0);
  const std::string value = brief(fault.value, 4), bound = brief(fault.bound, 4);
  const std::string drive = u + " at " + brief(fault.applied), time = detail::counted(fault.lasted, "sample");
  switch (fault.status) {
    case Status::sensor_stuck:
      if (std::isnan(fault.value))
        return y + " has given no number for " + time + ". Check that sensor and its cable";
      return y + " has read exactly " + value + " for " + time +
             ", where its noise or the model says that it must move. Check that sensor and its cable, and "
             "that nothing jams the plant";
    case Status::no_response:
      return "no reading has answered the inputs in " + time + ", with " + drive +
             " at most. Check the actuator's power and the sensors' cables. A very slow plant needs a longer "
             "sample time or more patience, and a sticky one wider input limits";
    case Status::stalled:
      return y + " has stayed at " + value + " for " + time + ", with " + drive +
             ". Look for an end stop, a jam, a load that is too large or an actuator that has failed, and "
             "give limits inside any stop";
    case Status::plant_changed:
      return y + " has moved against its model for " + time + " and is at " + value + ", with " + drive +
             ". Look for a sensor or an actuator that is reversed or has come loose, or for a load that is "
             "too large";
    case Status::runaway:
      if (fault.speed > 0) {
        return y + " moves at " + brief(fault.speed) + ", past its speed limit of " + bound +
               ". Look for a sensor or an actuator that is reversed or has failed, a load that is too large, "
               "or gravity that is not as the model has it";
      }
      return y + " is at " + value + ", and has been past its limit of " + bound + " for " + time +
             " without coming back. Start at rest and well inside the limits, and give a plant that falls "
             "quickly a stabiliser";
    case Status::unreachable:
      return y + " gets no nearer to " + bound + " than " + value + ", with " + drive +
             ", which is its limit. The inputs have taken it from " + brief(fault.lowest, 4) + " to " +
             brief(fault.highest, 4) +
             ". Choose a target that they can hold or, if nothing blocks the plant, widen their limits";
    default: return std::string(describe(fault.status));
  }
}

/// The same for Supervisor::breach().
inline std::string describe_breach(const Fault& breach, const ChannelNames& names = {}) {
  const bool fast = breach.speed > 0;
  const std::string seen = breach.lasted == 0 ? "a reading passed its limit"
                                              : names.of(breach.reading, breach.reading + 1) +
                                                    (fast ? " moved at " : " reached ") +
                                                    detail::brief(fast ? breach.speed : breach.value, 4) +
                                                    ", past its limit of " + detail::brief(breach.bound, 4);
  return seen +
         ". Limits on an unknown plant are best effort: start at rest and well inside them, or narrow the "
         "input limits";
}

}  // namespace probedyn
