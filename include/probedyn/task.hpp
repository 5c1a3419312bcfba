#pragma once

// Learn a mechanism from its sensors, reach a target and hold it. See docs/tasks.md.

#include "probedyn/loops/task_loop.hpp"
#include "probedyn/models/mechanism.hpp"
