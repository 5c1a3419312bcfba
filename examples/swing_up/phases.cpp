#include "swing_up/phases.hpp"

#include "probedyn/control/equilibrium.hpp"
#include "probedyn/control/lqr.hpp"
#include "probedyn/design/named_designer.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/loops/regulator.hpp"

namespace swing_up {
namespace {

using examples::Network;
using examples::SwingUp;
using probedyn::Status;
using Plant = probedyn::Simulator<examples::Case>;

constexpr double upright_band = 0.2;  // rad
constexpr int longest_hold = 2000;    // steps
constexpr int checked_steps = 400;    // under a checked gain

/// The task's noise is not exploration's, and is the same for every model.
Plant task_plant(const SwingUp& problem, std::uint64_t seed) { return Plant(problem.plant, ~seed); }

Network explore(const SwingUp& problem, const std::string& policy, int samples, std::uint64_t seed,
                Run& run) {
  const Network model = problem.blank_model(seed);
  probedyn::Explorer explorer(probedyn::GaussNewton{model},
                              probedyn::NamedDesigner(policy, model, problem.plant.period, seed),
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

/// The states are exact, so the regulator is asked for the plain gain of one lag.
probedyn::RegulatorOptions hold_options(const SwingUp& problem, const Eigen::VectorXd& top,
                                        std::uint64_t seed) {
  const Eigen::Index n = top.size();
  std::vector<double> radius(n, probedyn::unlimited);
  radius[problem.angle] = upright_band;
  return {.inputs = {.max_norm = problem.plant.plant.gamma},
          .set_point = {top.begin(), top.end()},
          .radius = radius,
          .angles = {problem.angle},
          .weights = {problem.weights.head(n).asDiagonal(), problem.weights.tail(1)},
          .lags = 1,
          .plain_gain = true,
          .initial = 200,
          .epoch = checked_steps / 2,
          .nominal_from_readings = true,
          .seed = seed};
}

void hold(const SwingUp& problem, const Network& model, std::uint64_t seed, Plant& plant, Run& run) {
  const auto top =
      probedyn::find_equilibrium(model, problem.plant.plant.dt, problem.upright, Eigen::VectorXd::Zero(1));
  if (!top) return;
  const probedyn::RegulatorOptions options = hold_options(problem, top->x, seed);
  const auto nominal = probedyn::lqr(top->A, top->B, options.weights);
  if (!nominal) return;
  probedyn::Regulator regulator(probedyn::Recording(top->x.size(), 1), options);
  Eigen::VectorXd x, offset, u, next;
  for (int t = 0, checked = 0; t < longest_hold && checked < checked_steps; ++t) {
    if (regulator.plan_due()) static_cast<void>(regulator.replan());  // on a failure the gain in use stays
    x = plant.state();
    model.coordinates().wrap(offset = x - top->x);
    if (regulator.propose(x, u, Eigen::VectorXd(top->u + nominal->K * offset)) != Status::ok ||
        plant.step(u, next) != Status::ok)
      break;
    static_cast<void>(regulator.observe(x, u, next));
    const bool in_charge = regulator.policy_epoch() >= 0;
    checked += in_charge ? 1 : 0;
    run.trace.push_back({in_charge ? Phase::hold : Phase::collect, x, u(0)});
    if (std::abs(problem.tilt(plant.state())) <= upright_band) continue;
    run.fell = in_charge;
    break;
  }
  run.certified = regulator.policy().verdict == probedyn::Verdict::certified;
  run.covered = regulator.covered();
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
