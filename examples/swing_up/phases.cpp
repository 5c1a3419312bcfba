#include "swing_up/phases.hpp"

#include "cases/policies.hpp"
#include "probedyn/loops/bridge.hpp"
#include "probedyn/loops/explorer.hpp"

namespace swing_up {
namespace {

using examples::Network;
using examples::SwingUp;
using probedyn::Status;
using Plant = probedyn::Simulator<examples::Case>;

constexpr double upright_band = 0.2;  // rad
constexpr int longest_hold = 2000;    // steps

/// The task's noise is not exploration's, and is the same for every model.
Plant task_plant(const SwingUp& problem, std::uint64_t seed) { return Plant(problem.plant, ~seed); }

Network explore(const SwingUp& problem, const std::string& policy, int samples, std::uint64_t seed,
                Run& run) {
  const Network model = problem.blank_model(seed);
  probedyn::Explorer explorer(probedyn::GaussNewton{model},
                              examples::Policy(policy, model, problem.plant.period, seed),
                              examples::explorer_options(problem.plant, seed));
  Plant plant(problem.plant, seed);
  Eigen::VectorXd x, u, next;
  for (int t = 0; t < samples; ++t) {
    x = plant.state();
    if (explorer.propose(x, u) != Status::ok || plant.step(u, next) != Status::ok) break;
    static_cast<void>(explorer.observe(x, u, next));  // a refused sample only leaves the model as it was
    run.trace.push_back({Phase::explore, x, u(0)});
  }
  return explorer.model();
}

template <probedyn::Dynamics M>
void swing(const SwingUp& problem, const M& model, std::uint64_t seed, Plant& plant, Run& run) {
  probedyn::Planner planner(model, problem.task(model), {.seed = seed});
  Eigen::VectorXd x, u, next;
  double cost = 0;
  int steps_upright = 0;
  for (int t = 0; t < problem.steps; ++t) {
    x = plant.state();
    static_cast<void>(planner.propose(x, u));  // a failure gives the safe input
    if (plant.step(u, next) != Status::ok) return;
    cost += problem.cost(x, u);
    steps_upright = std::abs(problem.tilt(plant.state())) <= upright_band ? steps_upright + 1 : 0;
    run.trace.push_back({Phase::swing, x, u(0)});
  }
  run.cost = cost;
  run.success = steps_upright >= 50;
}

probedyn::BridgeOptions bridge_options(const SwingUp& problem, std::uint64_t seed) {
  const Eigen::Index n = problem.upright.size();
  std::vector<double> radius(n, probedyn::unlimited);
  radius[problem.angle] = upright_band;
  return {.weights = {problem.weights.head(n).asDiagonal(), problem.weights.tail(1)},
          .inputs = {.max_norm = problem.plant.plant.gamma},
          .radius = radius,
          .seed = seed};
}

void hold(const SwingUp& problem, const Network& model, std::uint64_t seed, Plant& plant, Run& run) {
  const auto equilibrium =
      probedyn::find_equilibrium(model, problem.plant.plant.dt, problem.upright, Eigen::VectorXd::Zero(1));
  if (!equilibrium) return;
  auto bridge = probedyn::Bridge::create(*equilibrium, bridge_options(problem, seed));
  if (!bridge) return;
  Eigen::VectorXd x, u, next;
  for (int t = 0; t < longest_hold && !bridge->finished(); ++t) {
    if (bridge->plan_due()) static_cast<void>(bridge->replan());  // on a failure the gain in use stays
    x = plant.state();
    if (bridge->propose(x, u) != Status::ok || plant.step(u, next) != Status::ok ||
        bridge->observe(x, u) != Status::ok)
      break;
    run.trace.push_back({bridge->certified() ? Phase::hold : Phase::collect, x, u(0)});
    if (std::abs(problem.tilt(plant.state())) <= upright_band) continue;
    run.fell = bridge->certified();
    break;
  }
  run.certified = bridge->certified();
  run.covered = bridge->covered();
}

}  // namespace

Run run_with_true_model(const SwingUp& problem, std::uint64_t seed) {
  Run run;
  Plant plant = task_plant(problem, seed);
  swing(problem, problem.true_model(), seed, plant, run);
  run.trace = std::vector<Moment>();
  return run;
}

Run run_three_phases(const SwingUp& problem, const std::string& policy, int samples, std::uint64_t seed,
                     bool keep_trace) {
  Run run;
  const Network model = explore(problem, policy, samples, seed, run);
  Plant plant = task_plant(problem, seed);
  swing(problem, model, seed, plant, run);
  if (run.success) hold(problem, model, seed, plant, run);
  if (!keep_trace) run.trace = std::vector<Moment>();
  return run;
}

}  // namespace swing_up
