#pragma once

// Regulate a process with no model, from power-on. See docs/regulator.md.

#include "probedyn/loops/background_planner.hpp"
#include "probedyn/loops/regulator.hpp"
