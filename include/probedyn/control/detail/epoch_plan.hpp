#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/control/detail/multipliers.hpp"
#include "probedyn/control/exploration_plan.hpp"

// How plan_exploration() sets up its program, and reads the answer.

namespace probedyn {
namespace detail {

inline Outcome check_plan(std::span<const double> lengths, const PlanOptions& options) {
  const auto positive = [](double value) { return value > 0 && value <= max_magnitude; };
  if (lengths.empty()) return {Status::wrong_size, "a plan needs at least one epoch"};
  if (lengths.size() > max_planned_epochs)
    return {Status::too_large, std::to_string(lengths.size()) + " epochs are past the limit of " +
                                   std::to_string(max_planned_epochs)};
  if (!std::ranges::all_of(lengths, positive))
    return {Status::invalid_option, "epoch lengths must be positive and finite"};
  if (options.refinements < 0) return {Status::invalid_option, "refinements must not be negative"};
  if (!options.multipliers) return {};
  if (options.multipliers->size() != lengths.size() - 1) {
    return {Status::wrong_size, "there are " + std::to_string(options.multipliers->size()) +
                                    " multipliers, but there must be one for each epoch after the first: " +
                                    std::to_string(lengths.size() - 1)};
  }
  if (!std::ranges::all_of(*options.multipliers, positive))
    return {Status::invalid_option, "multipliers must be positive and finite"};
  return {};
}

/// Reads the epochs from a solved program, and certifies the first.
inline std::optional<ExplorationPlan> read_plan(const RobustProblem& problem, const Frame& frame,
                                                const EpochProgram& program, const sdp::Solver& solver,
                                                std::span<const double> multipliers) {
  ExplorationPlan plan;
  for (std::size_t i = 0; i < program.epochs.size(); ++i) {
    const Eigen::MatrixXd joint = solver.value(program.epochs[i].joint);
    const auto policy = policy_of(joint, frame.states());
    if (!policy) return std::nullopt;
    const double multiplier = i == 0 ? solver.value(program.first_multiplier)(0, 0) : multipliers[i - 1];
    plan.epochs.push_back({frame.to_user(*policy), inner_product(frame.cost, joint), multiplier});
  }
  auto first = sdp_method({problem.set, problem.frame, &plan.epochs[0].policy});
  if (!first) return std::nullopt;
  plan.first = std::move(*first);
  return plan;
}

}  // namespace detail

template <class>
Result<ExplorationPlan> plan_exploration(const CredibleSet& set, const CostWeights& weights,
                                         const std::vector<double>& epoch_lengths,
                                         const PlanOptions& options) {
  if (auto valid =
          first_failure({detail::check_problem(set, weights), detail::check_plan(epoch_lengths, options)});
      !valid)
    return valid;
  const auto unknowns = static_cast<double>(sdp::detail::triangle(set.states() + set.inputs()));
  if (20 * unknowns * unknowns * static_cast<double>(epoch_lengths.size()) > sdp::max_workspace_bytes)
    return {Status::too_large, "a plan of this many epochs, states and inputs would need more than 4 GB"};
  const detail::RobustProblem problem(set, weights);
  const auto sized = detail::ProgramFrame::find(problem);
  if (!sized) return detail::explain_refusal(problem);

  const std::vector<double> multipliers = [&] {
    if (options.multipliers) return *options.multipliers;
    detail::MultiplierSearch search(*sized, set.c_delta, epoch_lengths);
    std::vector<double> rolled = search.rolled_forward();
    return options.refinements > 0 ? search.refined(std::move(rolled), options.refinements) : rolled;
  }();
  const detail::EpochProgram program(*sized, set.c_delta, epoch_lengths, multipliers);
  sdp::Solver solver;
  bool refuted = false;
  auto plan =
      detail::best_attempt(*sized, [&](const sdp::Options& settings) -> std::optional<ExplorationPlan> {
        if (refuted) return std::nullopt;
        const sdp::Report report = solver.solve(program.problem, settings);
        refuted = report.status == Status::infeasible;
        auto read = detail::is_feasible(report)
                        ? detail::read_plan(problem, sized->frame, program, solver, multipliers)
                        : std::nullopt;
        if (!read) return std::nullopt;
        read->cost = report.cost;
        read->optimal = report.error() <= optimality_tolerance;
        read->report = report;
        return read;
      });
  if (plan) return std::move(*plan);
  if (refuted && options.multipliers)
    return {Status::infeasible, "the given multipliers allow no plan; leave them out to have them chosen"};
  return {Status::undecided, "rounding kept the look-ahead from a plan that passes its check"};
}
PROBEDYN_PRECOMPILE(plan_exploration);

}  // namespace probedyn
