#pragma once

// From samples to a checked controller. With io/log.hpp they come from files. See docs/identify.md.

#include "probedyn/control/identify.hpp"
#include "probedyn/control/pid.hpp"
