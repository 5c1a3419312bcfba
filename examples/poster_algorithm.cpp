// Algorithm 1 of Blanke and Lelarge's poster, line for line: greedy D-optimal inputs and online SGD.
#include <cstdio>

#include "probedyn/design/greedy.hpp"
#include "probedyn/learn/sgd.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/models/mlp.hpp"
#include "probedyn/plants/pendulum.hpp"

int main() {
  using namespace probedyn;
  Simulator plant(Pendulum<double>{});

  // input: neural model f, policy pi, time horizon T, time step dt, learning rate eta
  const auto f = neural_model<double, 2, 1>({.angles = {0}});
  const Greedy pi(f);
  const int T = 2000;
  const double dt = 0.05;
  const double eta = 0.003;
  Explorer agent(Sgd(f, {.rate = eta}), pi, {.dt = dt, .inputs = {.max_norm = 1}, .reject_outliers = false});

  Pendulum<double>::State next;
  Pendulum<double>::Input u;
  double total = 0;
  for (int t = 0; t < T; ++t) {
    const auto x = plant.state();
    if (agent.propose(x, u) != Status::ok) return 1;                                  // choose u
    if (plant.step(u, next) != Status::ok) return 1;                                  // observe the next x
    const double loss = (agent.model().drift(x, u) - (next - x) / dt).squaredNorm();  // compute the loss
    if (agent.observe(x, u, next) != Status::ok) return 1;  // theta -= eta grad loss

    total += loss;
    if ((t + 1) % 250 != 0) continue;
    std::printf("samples %4d to %4d: mean loss %.3f\n", t - 248, t + 1, total / 250);
    total = 0;
  }
}
