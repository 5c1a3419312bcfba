// The learners, the look-ahead, the planner and the task loop, for probedyn::compiled.
#include "probedyn/numerics/symmetric.hpp"  // robust.cpp's

#undef PROBEDYN_EXTERN
#define PROBEDYN_EXTERN

#include "probedyn/control/ilqr.hpp"
#include "probedyn/design/lookahead.hpp"
#include "probedyn/estimate/sensor_learner.hpp"
#include "probedyn/learn/gauss_newton.hpp"
#include "probedyn/loops/task_loop.hpp"
