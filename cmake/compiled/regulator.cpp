// The regulator's planning, for probedyn::compiled. The first two headers are those of the other sources.
#include "probedyn/control/exploration_plan.hpp"
#include "probedyn/control/identify.hpp"

#undef PROBEDYN_EXTERN
#define PROBEDYN_EXTERN

#include "probedyn/loops/detail/regulator_planner.hpp"
