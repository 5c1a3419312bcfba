#pragma once

#include "probedyn/control/margins.hpp"

namespace probedyn {

/// The PID or PI that answers steps of the load and the set point fastest, while it keeps the margins that
/// `checked` had to. That is the plants' own controller, of one input and one output. Fails if no PID keeps
/// them.
PROBEDYN_HEAVY Result<Pid> design_pid(const PlausiblePlants& plants, const FeedbackLaw& checked);

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/control/detail/pid_tuner.hpp"
#endif
