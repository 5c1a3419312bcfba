#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "cases.hpp"
#include "csdp.hpp"
#include "probedyn/control/detail/frame.hpp"

namespace bench {

/// One way to hand a case to CSDP. The unknowns are always μ and the partial sums of T_i Ξ_i / T_1.
struct Form {
  bool congruent;  ///< after the congruence by [I Θ; 0 I], which leaves each Ξ_i in plain blocks
  bool whitened;   ///< in the coordinates that make the information the identity

  std::string name() const {
    return std::string(congruent ? "congruent" : "plain") + (whitened ? ", whitened" : "");
  }
};

/// The case's cost is T_1 times this problem's.
inline CsdpProblem pose_for_csdp(const Case& problem, Form form) {
  using Eigen::MatrixXd;
  const auto n = problem.set.states();
  const auto p = n + problem.set.inputs();
  MatrixXd theta(n, p);
  theta << problem.set.A, problem.set.B;
  MatrixXd S = problem.set.noise_covariance;
  MatrixXd cost = problem.weights.joint();
  MatrixXd D = problem.set.gram / problem.set.c_delta;
  if (form.whitened) {
    const auto frame = probedyn::detail::Frame::whitened(problem.set, problem.weights);
    theta = frame.theta;
    S = frame.noise();
    cost = frame.cost;
    D.setIdentity();
  }
  MatrixXd on_information = MatrixXd::Zero(n + p, p);
  on_information.bottomRows(p).setIdentity();
  MatrixXd on_covariance = on_information;
  (form.congruent ? on_information : on_covariance).topRows(n) = theta;

  const auto evaluate = [&](const Eigen::VectorXd& y) {
    Evaluation result;
    const double* next = y.data() + 1;
    MatrixXd before = MatrixXd::Zero(p, p);
    for (std::size_t i = 0; i < problem.lengths.size(); ++i) {
      MatrixXd sum(p, p);
      for (Eigen::Index j = 0; j < p; ++j) {
        for (Eigen::Index k = j; k < p; ++k) sum(k, j) = sum(j, k) = *next++;
      }
      const MatrixXd joint = (sum - before) * (problem.lengths[0] / problem.lengths[i]);
      const double mu = i == 0 ? y(0) : problem.multipliers[i - 1];
      const MatrixXd information = D + before * (problem.lengths[0] / problem.set.c_delta);
      MatrixXd block =
          probedyn::congruence(on_information, mu * information) - probedyn::congruence(on_covariance, joint);
      block.topLeftCorner(n, n) += joint.topLeftCorner(n, n) - (1 + mu) * S;
      result.blocks.insert(result.blocks.end(), {probedyn::symmetric_part(block), joint});
      before = sum;
    }
    result.cost = probedyn::inner_product(cost, before);
    return result;
  };
  return {static_cast<int>(1 + std::ssize(problem.lengths) * p * (p + 1) / 2), evaluate};
}

struct BestForm {
  Form form;
  CsdpProblem problem;
  double microseconds;
};

/// The fastest form on which CSDP converges to the known cost.
inline std::optional<BestForm> best_form(const Case& problem) {
  std::optional<BestForm> best;
  for (const Form form : {Form{true, false}, Form{true, true}, Form{false, false}, Form{false, true}}) {
    CsdpProblem posed = pose_for_csdp(problem, form);
    const auto solved = posed.solve();
    if (!solved.converged || std::abs(solved.cost * problem.lengths[0] / problem.cost - 1) > 1e-5) continue;
    if (best && solved.microseconds > 3 * best->microseconds) continue;
    const double microseconds = least_times({[&] { return posed.solve().microseconds; }}, 3e3)[0];
    if (!best || microseconds < best->microseconds) best = {form, std::move(posed), microseconds};
  }
  return best;
}

}  // namespace bench
