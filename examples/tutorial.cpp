// The code of docs/tutorial.md: an unknown pendulum on a cart, from power-on to balanced, from its encoders
// alone. Exits with 0 only if it is held.
#include <cmath>
#include <cstdio>
#include <numbers>

#include "probedyn/plants/mechanisms.hpp"
#include "probedyn/task.hpp"

int main() {
  // A stand-in for your hardware: millimetre encoders, and a motor that acts two samples late.
  probedyn::SampledPlant hardware(
      probedyn::PilcoCartpole{.cart_mass = 0.8, .pole_mass = 0.2, .pole_length = 0.6},
      {.dt = 0.02, .max_input = 10, .angles = {1}, .resolution = 0.001, .delay = 2});

  const auto model = probedyn::mechanism_model({.joints = 2, .angles = {1}, .actuated = {0}});
  probedyn::TaskLoop loop(model, {.dt = 0.02,
                                  .inputs = {.max_norm = 10},
                                  .target = {0, std::numbers::pi},
                                  .limits = probedyn::Box::symmetric({0.8, probedyn::unlimited})});
  if (!loop.check()) return std::puts(loop.check().message.c_str()), 1;

  for (int t = 0; t < 600 && !loop.fault(); ++t) hardware.step(loop.step(hardware.read()));
  if (!loop.reached()) return std::puts(loop.shortfall().c_str()), 1;
  std::printf("held from %.1f s on, with a delay of %d samples\n",
              0.02 * static_cast<double>(*loop.reached_at()), static_cast<int>(loop.learner().delay()));
  return std::abs(hardware.state(0)) < 0.1 && std::cos(hardware.state(1)) < -0.99 ? 0 : 1;
}
