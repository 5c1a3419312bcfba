// The learners, the look-ahead, the planner and the loops, for probedyn::compiled. The first two headers are
// robust.cpp's.
#include "probedyn/numerics/quantiles.hpp"
#include "probedyn/numerics/riccati.hpp"

#undef PROBEDYN_EXTERN
#define PROBEDYN_EXTERN

#include "probedyn/control/equilibrium.hpp"
#include "probedyn/control/ilqr.hpp"
#include "probedyn/control/planner.hpp"
#include "probedyn/design/lookahead.hpp"
#include "probedyn/design/named_designer.hpp"
#include "probedyn/estimate/sensor_learner.hpp"
#include "probedyn/learn/gauss_newton.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/loops/receding_horizon.hpp"
#include "probedyn/loops/regulator.hpp"
#include "probedyn/loops/task_loop.hpp"
