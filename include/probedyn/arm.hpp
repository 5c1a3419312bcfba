#pragma once

// Learn a robot arm and follow paths. With io/urdf.hpp it starts from a URDF. See docs/robots.md.

#include "probedyn/loops/arm_loop.hpp"
