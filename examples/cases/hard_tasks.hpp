#pragma once

#include <cstdint>
#include <numbers>

#include "probedyn/loops/task_loop.hpp"
#include "probedyn/models/mechanism.hpp"
#include "probedyn/plants/mechanisms.hpp"

// Loops for plants that fall in more ways than they have inputs. These hold all that the loops are told.

namespace examples {

inline constexpr double two_poles_rail = 1.5;  // m, either way

inline probedyn::TaskLoop<probedyn::MechanismModel<>> loop_for(const probedyn::TwoPoles& plant,
                                                               std::uint64_t seed) {
  return {probedyn::mechanism_model({.joints = 3, .angles = {1, 2}, .actuated = {0}}),
          {.dt = plant.sampling().dt,
           .inputs = {.max_norm = plant.sampling().max_input},
           .target = {0, std::numbers::pi, 0},
           .limits = probedyn::Box::symmetric({two_poles_rail, probedyn::unlimited, probedyn::unlimited}),
           .seed = seed}};
}

inline probedyn::TaskLoop<probedyn::MechanismModel<>> loop_for(const probedyn::DoublePendulum& plant,
                                                               std::uint64_t seed) {
  return {probedyn::mechanism_model({.joints = 2, .angles = {0, 1}, .actuated = {plant.driven}}),
          {.dt = plant.sampling().dt,
           .inputs = {.max_norm = plant.sampling().max_input},
           .target = {std::numbers::pi, 0},
           .seed = seed}};
}

}  // namespace examples
