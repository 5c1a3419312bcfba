#pragma once

#include "probedyn/loops/basic_regulator.hpp"
#include "probedyn/loops/detail/identified.hpp"
#include "probedyn/loops/regulator_planning.hpp"

namespace probedyn {

/// The regulator for a plant with real sensors, delays and loads. It starts from a Recording, which may be
/// empty. Its controllers are those of identify(), and each is on probation. policy() is the Assurance of the
/// one in charge.
using Regulator = BasicRegulator<detail::Identified>;
PROBEDYN_PRECOMPILE_REGULATOR(detail::Identified);

}  // namespace probedyn
