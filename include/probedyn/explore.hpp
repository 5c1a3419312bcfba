#pragma once

// Choose the inputs that teach a model the most. See docs/exploration.md.

#include "probedyn/loops/explorer.hpp"
#include "probedyn/models/linear.hpp"
#include "probedyn/models/mechanism.hpp"
#include "probedyn/models/mlp.hpp"
