#pragma once

#include <cmath>
#include <string>

#include "probedyn/control/exploration_plan.hpp"
#include "probedyn/control/lqr.hpp"
#include "probedyn/control/worst_plant.hpp"
#include "probedyn/io/model_json.hpp"
#include "support/program.hpp"

namespace examples::robust {

using namespace probedyn;

/// The answer for a valid problem that has no certified solution. Any other failure is the file's fault.
inline Json refusal(const Outcome& outcome) {
  const std::string status(name_of(outcome.status));
  switch (outcome.status) {
    case Status::infeasible:
    case Status::undecided:
    case Status::not_stabilisable:
    case Status::no_stabilising_solution: return {{"status", status}, {"reason", outcome.message}};
    default: throw BadInput(status + ": " + outcome.message);
  }
}

inline Json nominal(const ModelFile& model) {
  const auto solution = lqr(model.set.A, model.set.B, model.weights);
  if (solution) {
    return {{"status", "optimal"},
            {"K", matrix_to_json(solution->K)},
            {"X", matrix_to_json(solution->X)},
            {"closed_loop_radius", solution->closed_loop_radius},
            {"residual", solution->residual}};
  }
  Json answer = refusal(solution.outcome());
  if (const auto mode = unstabilisable_mode(model.set.A, model.set.B))
    answer["mode"] = {{"real", mode->eigenvalue.real()}, {"imaginary", mode->eigenvalue.imag()}};
  return answer;
}

inline Json robust_refusal(const ModelFile& model, const Outcome& outcome) {
  Json answer = refusal(outcome);
  const auto factor =
      model.policy ? information_factor(model.set, model.policy->K) : information_factor(model.set);
  answer["information_factor"] = std::isfinite(*factor) ? Json(*factor) : Json();
  return answer;
}

inline Json solver_json(const sdp::Report& report) {
  return {{"iterations", report.iterations},
          {"gap", report.gap},
          {"primal_residual", report.primal_residual},
          {"dual_residual", report.dual_residual}};
}

/// The certified policy, with its cost on the estimate and on the worst plant found beside the bound.
inline Json certified_json(const ModelFile& model, const CertifiedPolicy& certified) {
  const auto& [A, B, gram, c_delta, noise] = model.set;
  Json answer = {{"status", certified.optimal ? "optimal" : "feasible"},
                 {"cost", certified.cost},
                 {"K", matrix_to_json(certified.policy.K)},
                 {"Sigma", matrix_to_json(certified.policy.Sigma)},
                 {"lambda", certified.multiplier * model.multiplier_unit()}};
  if (const auto cost = policy_cost(A, B, noise, model.weights, certified.policy))
    answer["nominal_cost"] = *cost;
  if (const auto worst = worst_plant(model.set, model.weights, certified.policy))
    answer["worst_plant"] = {
        {"cost", worst->cost}, {"A", matrix_to_json(worst->A)}, {"B", matrix_to_json(worst->B)}};
  return answer;
}

inline Json one_policy(const ModelFile& model, RobustMethod method) {
  const auto certified = model.policy ? worst_case_cost(model.set, model.weights, *model.policy, method)
                                      : robust_lqr(model.set, model.weights, method);
  if (!certified) return robust_refusal(model, certified.outcome());
  Json answer = certified_json(model, *certified);
  if (method == RobustMethod::sdp) {
    answer["solver"] = solver_json(certified->report);
  } else {
    answer["lambda"] = certified->multiplier;
  }
  return answer;
}

inline Json look_ahead(const ModelFile& model) {
  const auto plan =
      plan_exploration(model.set, model.weights, model.epoch_lengths, {.multipliers = model.multipliers});
  if (!plan) return robust_refusal(model, plan.outcome());
  Json answer = certified_json(model, plan->first);
  answer["status"] = plan->optimal ? "optimal" : "feasible";
  answer["cost"] = plan->cost;
  answer["lambda"] = plan->epochs[0].multiplier * model.multiplier_unit();
  answer["first_epoch_bound"] = plan->first.cost;
  answer["solver"] = solver_json(plan->report);
  answer["multipliers"] = Json::array();
  for (const PlannedEpoch& epoch : plan->epochs) {
    if (answer.contains("epochs"))
      answer["multipliers"].push_back(epoch.multiplier * model.multiplier_unit());
    answer["epochs"].push_back({{"K", matrix_to_json(epoch.policy.K)},
                                {"Sigma", matrix_to_json(epoch.policy.Sigma)},
                                {"cost_per_step", epoch.cost}});
  }
  return answer;
}

/// The program's JSON. It has the key K exactly when there is a checked gain.
inline Json do_job(const ModelFile& model, RobustMethod method) {
  if (!model.uncertain()) return nominal(model);
  if (model.epoch_lengths.empty()) return one_policy(model, method);
  if (method != RobustMethod::sdp) throw BadInput("the look-ahead (epoch_lengths) needs --method sdp");
  return look_ahead(model);
}

}  // namespace examples::robust
