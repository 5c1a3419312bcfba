#pragma once

#include "probedyn/loops/regulator_plan.hpp"

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/loops/detail/regulator_planner.hpp"
#endif

namespace probedyn {

/// Runs identify() on the samples, judges the running controller by its result, and designs the next with its
/// dither. It takes long, and touches nothing but its argument.
inline RegulatorPlan plan_epoch(const RegulatorSnapshot& snapshot) {
  return detail::plan_regulator(snapshot);
}

}  // namespace probedyn
