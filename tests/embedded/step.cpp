// The float exploration step on bare metal. It learns the pendulum and prints the memory that it
// needed.
#include <unistd.h>

#include <cstdio>

#include "probedyn/loops/explore.hpp"
#include "probedyn/models/mlp.hpp"
#include "probedyn/plants/pendulum.hpp"

int main() {
  using namespace probedyn;
  const auto heap_top = [] { return static_cast<const char*>(sbrk(0)); };
  const char* start = heap_top();
  const auto model =
      neural_model<float, 2, 1>({.angles = {0}, .feature_scale = {1, 1, 8, 1}, .output_scale = {5, 10}});
  static Explorer explorer(model, {.dt = 0.05, .inputs = {.max_norm = 1}});
  Simulator plant(Pendulum<float>{});
  const char* built = heap_top();
  if (explore(explorer, plant, 300) != Status::ok || heap_top() != built) return 1;

  const Pendulum<float>::State x(0.5F, 1);
  const Pendulum<float>::Input u(0.5F);
  std::printf("heap %ld bytes, explorer %lu bytes\n", static_cast<long>(built - start),
              static_cast<unsigned long>(sizeof explorer));
  return (explorer.model().drift(x, u) - Pendulum<float>().drift(x, u)).norm() < 0.1F ? 0 : 1;
}
