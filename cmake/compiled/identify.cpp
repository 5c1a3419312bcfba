// From samples to a checked controller, for probedyn::compiled. The first two headers are robust.cpp's.
#include "probedyn/control/robust_lqr.hpp"
#include "probedyn/numerics/riccati.hpp"

#undef PROBEDYN_EXTERN
#define PROBEDYN_EXTERN

#include "probedyn/control/identify.hpp"
#include "probedyn/control/pid.hpp"
