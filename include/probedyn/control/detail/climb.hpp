#pragma once

#include <cmath>
#include <limits>
#include <utility>

#include "probedyn/control/worst_plant.hpp"

// The local search of worst_plant().

namespace probedyn {
namespace detail {

/// The matrix with the singular vectors of M and singular values of 1, or of 0 where M's are lost in
/// rounding.
inline Eigen::MatrixXd polar_factor(const Eigen::MatrixXd& M) {
  auto [values, vectors] = symmetric_eigen(square_of(M));
  const double floor = 1e-12 * values.maxCoeff();
  for (Index i = 0; i < values.size(); ++i)
    vectors.col(i) *= values(i) > floor ? std::pow(values(i), -0.25) : 0;
  const Eigen::MatrixXd polar = square_of(vectors) * M;
  const double norm = std::sqrt(symmetric_eigenvalues(square_of(polar)).maxCoeff());
  return norm > 0 ? Eigen::MatrixXd(polar * ((1 - 1e-9) / norm)) : polar;
}

/// The cost on the plant theta + noise_root Γ spread, and its gradient by Γ.
struct Climb {
  Eigen::MatrixXd Gamma;
  double cost = std::numeric_limits<double>::infinity();
  Eigen::MatrixXd gradient;

  Climb(const RobustProblem& problem, Eigen::MatrixXd perturbation) : Gamma(std::move(perturbation)) {
    const Frame& frame = problem.frame;
    const LinearPolicy& policy = problem.framed_policy;
    const Eigen::MatrixXd theta =
        frame.theta + Eigen::MatrixXd(frame.noise_root * Eigen::MatrixXd(Gamma * frame.spread));
    const Eigen::MatrixXd stacked = stacked_gain(policy.K);
    const Eigen::MatrixXd loop = theta * stacked;
    const auto W =
        solve_lyapunov(loop, frame.noise() + congruence(theta.rightCols(frame.inputs()), policy.Sigma));
    const auto P = solve_lyapunov(loop.transpose(), congruence(stacked.transpose(), frame.cost));
    if (!W || !P) return;
    const Eigen::MatrixXd joint = joint_covariance(policy, *W);
    cost = inner_product(frame.cost, joint);
    const Eigen::MatrixXd left = Eigen::MatrixXd(*P * frame.noise_root).transpose();
    const Eigen::MatrixXd right = joint * frame.spread.transpose();
    gradient = left * Eigen::MatrixXd(theta * right);
  }
};

/// Moves to the point of the set that the gradient favours, or part of the way, for as long as the cost
/// rises.
inline Climb climb_from(const RobustProblem& problem, Eigen::MatrixXd start) {
  Climb here(problem, std::move(start));
  double share = 1;
  for (int step = 0; step < 100 && std::isfinite(here.cost) && share > 0.01; ++step) {
    Climb next(problem, (1 - share) * here.Gamma + share * polar_factor(here.gradient));
    const double rise = next.cost - here.cost;
    if (rise > 0) here = std::move(next);
    if (std::abs(rise) <= 1e-7 * here.cost) break;
    if (rise < 0) share /= 2;
  }
  return here;
}

}  // namespace detail

template <class>
Result<WorstPlant> worst_plant(const CredibleSet& set, const CostWeights& weights,
                               const LinearPolicy& policy) {
  const auto valid = detail::checked_policy(set, weights, policy);
  if (!valid) return valid.outcome();
  const detail::RobustProblem problem = detail::RobustProblem(set, weights, &*valid).reconditioned();
  const detail::Frame& frame = problem.frame;
  const Index n = set.states();
  const Index rank = frame.noise_root.cols();
  const Index p = frame.theta.cols();
  detail::Climb worst = detail::climb_from(problem, Eigen::MatrixXd::Zero(rank, p));
  Random random;
  for (int start = 0; start < 6 && std::isfinite(worst.cost); ++start) {
    detail::Climb other = detail::climb_from(problem, detail::polar_factor(random.normal(rank, p)));
    if (other.cost > worst.cost) worst = std::move(other);
  }
  const Eigen::MatrixXd left = Eigen::MatrixXd(frame.basis.topLeftCorner(n, n)) * frame.noise_root;
  const Eigen::MatrixXd right = frame.spread * invert_lower(frame.basis);
  const Eigen::MatrixXd error = left * Eigen::MatrixXd(worst.Gamma * right);
  return WorstPlant{set.A + error.leftCols(n), set.B + error.rightCols(p - n), worst.cost};
}
PROBEDYN_PRECOMPILE(worst_plant);

}  // namespace probedyn
