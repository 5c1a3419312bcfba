// The decompositions, Riccati equations and robust LQR, for probedyn::compiled.
#define PROBEDYN_DEFINITIONS

#include "probedyn/core/precompiled.hpp"

#undef PROBEDYN_EXTERN
#define PROBEDYN_EXTERN

#include "probedyn/control/exploration_plan.hpp"
#include "probedyn/control/greedy_dither.hpp"
#include "probedyn/control/lqr.hpp"
#include "probedyn/control/worst_plant.hpp"
#include "probedyn/numerics/riccati.hpp"
