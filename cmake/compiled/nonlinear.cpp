// The fits of networks and mechanisms to logs, for probedyn::compiled. The first two headers are other
// sources'.
#define PROBEDYN_DEFINITIONS

#include "probedyn/estimate/sensor_learner.hpp"
#include "probedyn/statespace/fit.hpp"

#undef PROBEDYN_EXTERN
#define PROBEDYN_EXTERN

#include "probedyn/nonlinear/fit_geared.hpp"
#include "probedyn/nonlinear/fit_model.hpp"
#include "probedyn/nonlinear/fit_network.hpp"
