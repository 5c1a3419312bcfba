// Holds a heater of which nothing is known at 55 °C, and ends with a checked controller.

#include <cstdio>

#include "probedyn/plants/processes.hpp"
#include "probedyn/regulate.hpp"

int main() {
  probedyn::SampledPlant<probedyn::Heater> hardware;  // one thermistor, read every 5 s

  probedyn::Regulator loop(probedyn::Recording(1, 1),
                           {.inputs = {.box = {{0}, {100}}}, .limits = {.upper = {70}}, .set_point = {55}});
  if (!loop.check()) return std::puts(loop.check().message.c_str()), 1;

  for (int t = 0; t < 720 && !loop.fault(); ++t) {
    if (loop.plan_due() && !loop.replan()) std::puts("no new controller yet");
    hardware.step(loop.step(hardware.read()));
  }
  if (const probedyn::Outcome verdict = loop.conclude(); !verdict)
    return std::puts(verdict.message.c_str()), 3;
  std::printf("%.1f degrees. %s\n", hardware.read()(0), loop.policy().reason.c_str());
}
