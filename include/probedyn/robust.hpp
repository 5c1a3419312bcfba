#pragma once

// Robust LQR on a credible set, and the exploration that makes it cheapest. See docs/robust-control.md.

#include "probedyn/control/exploration_plan.hpp"
#include "probedyn/control/robust_lqr.hpp"
#include "probedyn/learn/credible_set.hpp"
#include "probedyn/learn/least_squares.hpp"
#include "probedyn/loops/receding_horizon.hpp"
