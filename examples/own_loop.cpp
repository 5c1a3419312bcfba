// Identifies a plant of your own from inside your own loop. Exits with 0 only if the model was learned.
#include <cmath>
#include <cstdio>

#include "probedyn/explore.hpp"

using State = Eigen::Vector2d;
using Input = Eigen::Vector<double, 1>;

// A stand-in for your hardware: a mass on a stiffening spring. The explorer never sees this function.
State true_drift(const State& x, const Input& u) {
  return {x(1), -4 * x(0) - 3 * std::pow(x(0), 3) - 0.8 * x(1) + 2 * u(0)};
}

int main() {
  const double dt = 0.03;
  const auto apply = [&](const State& x, const Input& u) -> State { return x + dt * true_drift(x, u); };

  // A network of (position, speed, input). The scales are rough sizes of its inputs and outputs.
  const auto model = probedyn::neural_model<double>(
      {.states = 2, .inputs = 1, .feature_scale = {1, 3, 1}, .output_scale = {3, 10}});
  probedyn::Explorer explorer(model, {.dt = dt, .inputs = {.max_norm = 1}});

  State x = State::Zero();
  Input u;
  for (int t = 0; t < 1000; ++t) {
    if (explorer.propose(x, u) != probedyn::Status::ok) return 1;
    const State next = apply(x, u);
    if (explorer.observe(x, u, next) != probedyn::Status::ok) std::puts("a sample was left out");
    x = next;
  }

  double error = 0;
  for (int k = 0; k < 20; ++k) {
    const State point(0.6 * std::cos(k), 1.5 * std::sin(k));
    const Input push(std::sin(3 * k));
    error += (explorer.model().drift(point, push) - true_drift(point, push)).norm() / 20;
  }
  const bool learned = error < 0.1;  // the drift at these points is about 2.7
  std::printf("mean error of the drift at 20 test points: %.4f (%s)\n", error,
              learned ? "learned" : "not learned");
  return learned ? 0 : 1;
}
