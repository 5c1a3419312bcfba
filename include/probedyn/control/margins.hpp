#pragma once

#include "probedyn/control/verdict.hpp"
#include "probedyn/statespace/uncertainty.hpp"

namespace probedyn {

/// The margins of any law whose own A is stable, in the data's units.
PROBEDYN_HEAVY Result<Margins> margins(const FeedbackLaw& law, const PlausiblePlants& plants);

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/control/detail/test_bench.hpp"
#endif
