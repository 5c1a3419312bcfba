// The learners, the look-ahead and the planner, for probedyn::compiled.
#include "probedyn/core/precompiled.hpp"

#undef PROBEDYN_EXTERN
#define PROBEDYN_EXTERN

#include "probedyn/control/ilqr.hpp"
#include "probedyn/design/lookahead.hpp"
#include "probedyn/estimate/sensor_learner.hpp"
#include "probedyn/learn/gauss_newton.hpp"
