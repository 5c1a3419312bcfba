// From samples to a checked controller, offline and in a regulator, for probedyn::compiled. The first four
// headers are robust.cpp's.
#define PROBEDYN_DEFINITIONS

#include "probedyn/control/exploration_plan.hpp"
#include "probedyn/control/lqr.hpp"
#include "probedyn/control/robust_lqr.hpp"
#include "probedyn/numerics/riccati.hpp"

#undef PROBEDYN_EXTERN
#define PROBEDYN_EXTERN

#include "probedyn/control/identify.hpp"
#include "probedyn/control/pid.hpp"
#include "probedyn/loops/detail/regulator_planner.hpp"
