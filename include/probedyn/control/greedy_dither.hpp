#pragma once

#include "probedyn/control/robust_lqr.hpp"

namespace probedyn {

/// The baseline that explores without aim: robust LQR's gain, with the dither of largest trace whose bound on
/// the cost of a step is within `budget`. A budget that does not exceed robust LQR's bound buys no dither.
PROBEDYN_HEAVY Result<CertifiedPolicy> greedy_dither(const CredibleSet& set, const CostWeights& weights,
                                                     double budget);

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/control/detail/dither_budget.hpp"
#endif
