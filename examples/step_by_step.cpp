// The planner, an equilibrium and the regulator, one after another, on a plant whose state is measured
// exactly: see docs/tasks.md. Exits with 0 only if it all worked.
#include <cmath>
#include <cstdio>
#include <numbers>
#include <string>

#include "probedyn/control/equilibrium.hpp"
#include "probedyn/control/lqr.hpp"
#include "probedyn/control/planner.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/loops/regulator.hpp"
#include "probedyn/models/mlp.hpp"

namespace pd = probedyn;
using State = Eigen::VectorXd;  // angle from hanging, speed
using Input = Eigen::VectorXd;
constexpr double dt = 0.04;

// A stand-in for your hardware: an arm with air drag, and a motor too weak to lift it directly.
struct Hardware {
  State x = State::Zero(2);
  pd::Random noise{1};

  State apply(const Input& u) {
    const double acceleration = -12 * std::sin(x(0)) - 0.02 * x(1) * std::abs(x(1)) + 2.5 * u(0);
    x += dt * Eigen::Vector2d(x(1), acceleration) + 0.001 * Eigen::Vector2d(noise.normal(), noise.normal());
    return x;
  }
};

int fail(const std::string& message) {
  std::printf("failed: %s\n", message.c_str());
  return 1;
}

int main() {
  Hardware hardware;
  State x = hardware.x;
  Input u(1);

  // 1. Say what you know.
  const auto model =
      pd::neural_model<double>({.states = 2,
                                .inputs = 1,
                                .angles = {0},
                                .known = [](const State& state, const Input&, State& f) { f(0) = state(1); },
                                .learned_rows = {1},
                                .feature_scale = {1, 1, 8, 2},  // cos, sin, speed, input
                                .output_scale = {10}},
                               {.hidden = {16}});
  const pd::InputLimits limits{.max_norm = 2};

  // 2. Explore.
  pd::Explorer explorer(model,
                        {.dt = dt, .inputs = limits, .region = pd::Box::symmetric({pd::unlimited, 8})});
  if (!explorer.check()) return fail(explorer.check().message);
  for (int t = 0; t < 150; ++t) {
    if (explorer.propose(x, u) != pd::Status::ok) return fail("bad state");
    const State next = hardware.apply(u);
    if (explorer.observe(x, u, next) != pd::Status::ok) std::puts("a sample was left out");
    x = next;
  }

  // 3. Swing up with the learned model.
  const auto cost = [](const State& state, const Input& input) {
    return 2 * (1 + std::cos(state(0))) + 0.1 * state(1) * state(1) + 0.001 * input.squaredNorm();
  };
  pd::Planner planner(explorer.model(), {.dt = dt, .horizon = 50, .inputs = limits, .cost = cost});
  for (int t = 0; t < 250; ++t) {
    if (planner.propose(x, u) != pd::Status::ok) return fail("no plan");
    x = hardware.apply(u);
  }

  // 4. Find the upright equilibrium, and hand over to a checked controller.
  const auto top =
      pd::find_equilibrium(explorer.model(), dt, Eigen::Vector2d(std::numbers::pi, 0), Input::Zero(1));
  if (!top) return fail(top.message());
  const auto nominal =
      pd::lqr(top->A, top->B, {.Q = Eigen::Vector2d(1, 0.1).asDiagonal(), .R = Input::Constant(1, 0.01)});
  if (!nominal) return fail(nominal.message());
  pd::Regulator regulator(pd::Recording(2, 1), {.inputs = limits,
                                                .set_point = {top->x(0), 0},
                                                .radius = {0.2, 1},
                                                .angles = {0},
                                                .steps = 600,
                                                .nominal_from_readings = true});
  while (!regulator.finished()) {
    if (!regulator.near(x)) return fail("left the equilibrium");
    if (regulator.plan_due()) {
      if (const pd::Outcome outcome = regulator.replan(); !outcome) std::puts(outcome.message.c_str());
    }
    const Eigen::Vector2d offset(pd::wrapped(x(0) - top->x(0)), x(1));
    if (regulator.propose(x, u, Input(top->u + nominal->K * offset)) != pd::Status::ok)
      return fail("bad state");
    const State next = hardware.apply(u);
    static_cast<void>(regulator.observe(x, u, next));  // a wild reading is left out
    x = next;
  }
  if (const pd::Outcome outcome = regulator.conclude(); !outcome) return fail(outcome.message);

  // 5. Read the result.
  std::puts(regulator.policy().reason.c_str());
  std::printf("the data cover angles from %.3f to %.3f\n", regulator.covered().lower[0],
              regulator.covered().upper[0]);
}
