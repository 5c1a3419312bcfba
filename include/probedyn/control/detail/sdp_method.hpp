#pragma once

#include <array>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "probedyn/control/detail/program.hpp"

namespace probedyn::detail {

/// Minimises Σ T_i tr(C Ξ_i), with a robust constraint for each epoch and G_{i+1} = G_i + T_i Ξ_i. The first
/// epoch's multiplier is free and the others are given.
class EpochProgram {
 public:
  struct Epoch {
    sdp::Variable joint;  ///< Ξ
    sdp::Variable total;  ///< Σ T Ξ / c_delta over the epochs before
    sdp::Constraint constraint;
  };

  /// One epoch of length 1, which is robust LQR.
  explicit EpochProgram(const ProgramFrame& sized) : EpochProgram(sized, 1, std::array{1.0}, {}) {}

  EpochProgram(const ProgramFrame& sized, double c_delta, std::span<const double> lengths,
               std::span<const double> multipliers)
      : form(sized.frame) {
    const Index p = sized.frame.theta.cols();
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      Epoch epoch;
      if (i > 0) epoch.total = problem.end_stage(epochs.back().joint, lengths[i - 1] / c_delta);
      epoch.joint = add_covariance(problem, p);
      problem.add_cost(lengths[i] * sized.frame.cost, epoch.joint);
      if (i == 0) {
        const FreeMultiplier free(problem, form, form.constant, sized.multiplier);
        first_multiplier = free.variable;
        epoch.constraint = free.constraint;
      } else {
        epoch.constraint = problem.add_constraint(form.constant + multipliers[i - 1] * form.per_multiplier);
        problem.add_congruence(epoch.constraint, form.to_information(), epoch.total, multipliers[i - 1]);
      }
      form.add_covariance(problem, epoch.constraint, epoch.joint, 0, p);
      epochs.push_back(epoch);
    }
  }

  RobustConstraint form;
  sdp::Problem problem;
  std::vector<Epoch> epochs;
  sdp::Variable first_multiplier;
};

/// A program for a given gain. The frame has that gain taken out, so Ξ = blkdiag(W, Σ).
struct FixedGainProgram {
  FixedGainProgram(const ProgramFrame& sized, const Eigen::MatrixXd& fixed_dither)
      : form(sized.frame),
        W(add_covariance(problem, sized.frame.states())),
        multiplier(problem, form, form.constant - form.dither_term(fixed_dither), sized.multiplier) {
    form.add_covariance(problem, multiplier.constraint, W, 0, sized.frame.states());
  }

  RobustConstraint form;
  sdp::Problem problem;
  sdp::Variable W;
  FreeMultiplier multiplier;
};

/// Checks a policy in the user's units against the covariance and the multiplier that are to bound its cost,
/// and then its stability by the other method.
inline std::optional<CertifiedPolicy> checked(const RobustProblem& problem, const Frame& frame,
                                              LinearPolicy policy, const Eigen::MatrixXd& W,
                                              double multiplier, const sdp::Report& report) {
  const auto cost = check_covariance(frame, frame.from_user(policy), W, multiplier);
  if (!cost || !passes_stability_check(problem, policy.K)) return std::nullopt;
  return CertifiedPolicy{std::move(policy), *cost, multiplier, report.error() <= optimality_tolerance,
                         report};
}

inline std::optional<CertifiedPolicy> design_gain(const RobustProblem& problem, const ProgramFrame& sized,
                                                  const sdp::Options& options) {
  const Index n = sized.frame.states();
  const EpochProgram program(sized);
  sdp::Solver solver;
  const sdp::Report report = solver.solve(program.problem, options);
  if (!is_feasible(report)) return std::nullopt;
  const Eigen::MatrixXd joint = solver.value(program.epochs[0].joint);
  const auto policy = policy_of(joint, n);
  if (!policy) return std::nullopt;
  return checked(problem, sized.frame, sized.frame.to_user(LinearPolicy::without_dither(policy->K)),
                 joint.topLeftCorner(n, n), solver.value(program.first_multiplier)(0, 0), report);
}

inline std::optional<CertifiedPolicy> bound_policy(const RobustProblem& problem, const ProgramFrame& sized,
                                                   const sdp::Options& options) {
  const Frame& frame = sized.frame;
  FixedGainProgram program(sized, frame.from_user(*problem.user_policy).Sigma);
  program.problem.add_cost(frame.cost.topLeftCorner(frame.states(), frame.states()), program.W);
  sdp::Solver solver;
  const sdp::Report report = solver.solve(program.problem, options);
  if (!is_feasible(report)) return std::nullopt;
  return checked(problem, frame, *problem.user_policy, solver.value(program.W),
                 solver.value(program.multiplier.variable)(0, 0), report);
}

PROBEDYN_HEAVY Result<CertifiedPolicy> sdp_method(const RobustProblem& problem) {
  const auto sized = ProgramFrame::find(problem);
  if (!sized) return explain_refusal(problem);
  auto answer = best_attempt(*sized, [&](const sdp::Options& options) {
    return problem.user_policy ? bound_policy(problem, *sized, options)
                               : design_gain(problem, *sized, options);
  });
  if (!answer) return explain_refusal(problem);
  return std::move(*answer);
}
PROBEDYN_PRECOMPILE(sdp_method);

}  // namespace probedyn::detail
