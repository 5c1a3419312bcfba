#pragma once

#include "probedyn/loops/regulator_plan.hpp"

// Merely reading identify() is slow, so a program that links probedyn::compiled is spared it.
#ifndef PROBEDYN_COMPILED
#include "probedyn/loops/detail/regulator_planner.hpp"
#endif

namespace probedyn {

/// Runs identify() on the samples, judges the running controller by its result, and designs the next with its
/// dither. It takes long, and touches nothing but its argument.
inline RegulatorPlan plan_epoch(const RegulatorSnapshot& snapshot) {
  return detail::plan_regulator(snapshot);
}

}  // namespace probedyn
