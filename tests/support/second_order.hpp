#pragma once

#include <cmath>

#include "probedyn/plants/sampled.hpp"

namespace testing {

/// v' = -spring q - cubic q^3 - gravity sin q - damping v + gain u. The defaults are those of own_loop.cpp.
struct SecondOrder {
  using State = Eigen::Vector2d;
  using Input = probedyn::Vector<double, 1>;

  double spring = 4, cubic = 3, damping = 0.8, gain = 2, gravity = 0;

  State drift(const State& x, const Input& u) const {
    return {x(1),
            -(spring + cubic * x(0) * x(0)) * x(0) - gravity * std::sin(x(0)) - damping * x(1) + gain * u(0)};
  }
};

/// Runs a loop on a SampledPlant from `reading`, which it leaves at the last one. `visit(t, next)` is called
/// after each step, and may spoil the reading.
template <class Loop, class Plant, class Visit>
void drive(Loop& loop, Plant& plant, Eigen::VectorXd& reading, int steps, Visit visit) {
  Eigen::VectorXd u;
  for (int t = 0; t < steps; ++t) {
    static_cast<void>(loop.propose(reading, u));
    Eigen::VectorXd next = plant.step(u);
    visit(t, next);
    static_cast<void>(loop.observe(reading, u, next));
    reading = next;
  }
}

template <class Loop, class Plant>
void drive(Loop& loop, Plant& plant, int steps) {
  Eigen::VectorXd reading = plant.read();
  drive(loop, plant, reading, steps, [](int, const Eigen::VectorXd&) {});
}

}  // namespace testing
