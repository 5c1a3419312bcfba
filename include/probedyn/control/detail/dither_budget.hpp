#pragma once

#include <cmath>
#include <optional>
#include <utility>

#include "probedyn/control/greedy_dither.hpp"

// The program of greedy_dither().

namespace probedyn {
namespace detail {

inline std::optional<CertifiedPolicy> spend_on_dither(const RobustProblem& problem, const ProgramFrame& sized,
                                                      double budget, const sdp::Options& options) {
  const Frame& frame = sized.frame;
  const Index n = frame.states();
  const Index m = frame.inputs();
  FixedGainProgram program(sized, Eigen::MatrixXd::Zero(m, m));
  sdp::Problem& lmis = program.problem;
  const sdp::Variable Sigma = add_covariance(lmis, m);
  program.form.add_covariance(lmis, program.multiplier.constraint, Sigma, n, m);
  const sdp::Constraint affordable = lmis.add_constraint(scalar_matrix(budget));
  lmis.add_trace(affordable, frame.cost.topLeftCorner(n, n), program.W, scalar_matrix(-1));
  lmis.add_trace(affordable, frame.cost.bottomRightCorner(m, m), Sigma, scalar_matrix(-1));
  const Eigen::MatrixXd to_inputs = frame.basis.bottomRightCorner(m, m);
  lmis.add_cost(-square_of(to_inputs.transpose()), Sigma);

  sdp::Solver solver;
  const sdp::Report report = solver.solve(lmis, options);
  if (!is_feasible(report)) return std::nullopt;
  return checked(problem, frame, {problem.user_policy->K, congruence(to_inputs, solver.value(Sigma))},
                 solver.value(program.W), solver.value(program.multiplier.variable)(0, 0), report);
}

}  // namespace detail

template <class>
Result<CertifiedPolicy> greedy_dither(const CredibleSet& set, const CostWeights& weights, double budget) {
  if (!(std::abs(budget) <= max_magnitude)) return {Status::non_finite, "the budget must be finite"};
  auto plain = robust_lqr(set, weights);
  if (!plain || budget <= plain->cost * (1 + 10 * optimality_tolerance)) return plain;
  const detail::RobustProblem problem(set, weights, &plain->policy);
  const auto sized = detail::ProgramFrame::find(problem);
  if (!sized) return detail::explain_refusal(problem);
  auto answer = detail::best_attempt(*sized, [&](const sdp::Options& options) {
    return detail::spend_on_dither(problem, *sized, budget, options);
  });
  if (!answer) return detail::explain_refusal(problem);
  return std::move(*answer);
}
PROBEDYN_PRECOMPILE(greedy_dither);

}  // namespace probedyn
