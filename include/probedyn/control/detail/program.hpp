#pragma once

#include <algorithm>
#include <concepts>
#include <optional>
#include <utility>

#include "probedyn/control/detail/riccati_method.hpp"
#include "probedyn/sdp/solver.hpp"

namespace probedyn::detail {

/// The frame in which the semidefinite programs are solved, and the sizes to expect in it. Its gain is the
/// Riccati method's, and its state covariance is about the identity, whatever the units and the conditioning.
struct ProgramFrame {
  Frame frame;
  double multiplier = 1;     ///< a guess at μ
  double time_constant = 1;  ///< the cost-to-go over the cost of a step, which sizes the dual solution

  /// Nothing if the game finds that no certificate exists.
  static std::optional<ProgramFrame> find(const RobustProblem& problem) {
    if (auto found = find_from(problem)) return found;
    return find_from(problem.reconditioned());
  }

 private:
  static std::optional<ProgramFrame> find_from(const RobustProblem& problem) {
    Game game = problem.game();
    const auto free = RobustProblem::free_saddle(game);
    if (!free) return std::nullopt;
    const auto priced = game.at(first_price(*free));
    const Saddle& saddle = priced && priced->admissible() && priced->pressure() < 1.5 ? *priced : *free;
    const Frame& frame = problem.frame;
    const auto n = static_cast<double>(frame.states());
    const Index m = frame.inputs();
    const double pressure = std::min(free->pressure(), 1 - 1e-9);
    const double multiplier = pressure / (1 - pressure);

    // The program's covariance is the game's with the noise raised by μ. A little is added in every
    // direction, for a noise that does not reach them all.
    const Eigen::MatrixXd loop = product_of(frame.theta, stacked_gain(saddle.K));
    const auto raised = solve_lyapunov(loop, multiplier * frame.noise());
    const auto unit_value = invert_definite(saddle.P);
    if (!raised || !unit_value) return std::nullopt;
    const double stored = inner_product(saddle.P, saddle.W);
    const auto root = cholesky_factor(saddle.W + *raised + (1e-3 * stored / n) * *unit_value);

    // The dither is sized to cost about as much as the noise does.
    const Eigen::MatrixXd curvature = congruence(frame.theta.rightCols(m).transpose(), saddle.P) +
                                      saddle.price * frame.cost.bottomRightCorner(m, m) +
                                      square_of(frame.spread.rightCols(m).transpose());
    const auto dither = invert_definite(curvature * (n / 3 / saddle.value));
    const auto dither_root = dither ? cholesky_factor(*dither) : std::nullopt;
    if (!root || !dither_root) return std::nullopt;

    Eigen::MatrixXd L = block_diagonal(*root, *dither_root);
    L.bottomLeftCorner(m, frame.states()) = product_of(saddle.K, *root);
    ProgramFrame sized{frame.rebased(L), multiplier, stored / saddle.value};
    sized.multiplier = std::max(multiplier, sized.frame.spread.squaredNorm());
    return sized;
  }
};

/// Poses blkdiag(W − (1 + μ) S, μ I) − [Θ; spread] Ξ [Θ; spread]ᵀ ⪰ 0, where W leads Ξ, piece by piece.
class RobustConstraint {
 public:
  explicit RobustConstraint(const Frame& frame)
      : n_(frame.states()),
        p_(frame.theta.cols()),
        outputs_(n_ + p_, p_),
        leading_(Eigen::MatrixXd::Zero(n_ + p_, p_)) {
    outputs_ << frame.theta, frame.spread;
    leading_.topLeftCorner(n_, n_).setIdentity();
    const Eigen::MatrixXd S = frame.noise();
    constant = block_diagonal(-S, Eigen::MatrixXd::Zero(p_, p_));
    per_multiplier = block_diagonal(-S, Eigen::MatrixXd::Identity(p_, p_));
  }

  Eigen::MatrixXd constant;
  Eigen::MatrixXd per_multiplier;

  /// Adds the part of Ξ that is X, on the diagonal from row `first`.
  void add_covariance(sdp::Problem& problem, sdp::Constraint to, sdp::Variable X, Index first,
                      Index size) const {
    const Eigen::MatrixXd plus = leading_.middleCols(first, size);
    const Eigen::MatrixXd minus = outputs_.middleCols(first, size);
    if (first >= n_) return problem.add_congruence(to, minus, X, -1);
    // As a product of a sum and a difference, so that a slow plant's Θ ≈ I cancels before it is squared.
    problem.add_product(to, 0.5 * (plus + minus), X, plus - minus);
  }

  /// What a fixed dither covariance takes from the constraint.
  Eigen::MatrixXd dither_term(const Eigen::MatrixXd& Sigma) const {
    return congruence(outputs_.rightCols(p_ - n_), Sigma);
  }

  /// J such that a sum Y of covariances of z adds μ J Y Jᵀ / c_delta to the constraint.
  Eigen::MatrixXd to_information() const {
    Eigen::MatrixXd factor = outputs_;
    factor.topRows(n_).setZero();
    return factor;
  }

 private:
  Index n_;
  Index p_;
  Eigen::MatrixXd outputs_;
  Eigen::MatrixXd leading_;
};

inline Eigen::MatrixXd scalar_matrix(double value) { return Eigen::MatrixXd::Constant(1, 1, value); }

/// Adds the first epoch's constraint, whose μ is free. μ ≥ 0 follows from it.
struct FreeMultiplier {
  FreeMultiplier(sdp::Problem& problem, const RobustConstraint& form, const Eigen::MatrixXd& constant,
                 double guess)
      : variable(problem.add_variable(1)), constraint(problem.add_constraint(constant)) {
    problem.add_multiple(constraint, variable, form.per_multiplier);
    problem.set_guess(variable, scalar_matrix(guess));
  }

  sdp::Variable variable;
  sdp::Constraint constraint;
};

/// Adds a covariance ⪰ 0, expected to be near the identity.
inline sdp::Variable add_covariance(sdp::Problem& problem, Index size) {
  const sdp::Variable X = problem.add_variable(size);
  problem.require_semidefinite(X);
  problem.set_guess(X, Eigen::MatrixXd::Identity(size, size));
  return X;
}

/// The start is a few times larger than the solution, whose dual part grows with the time constant and with
/// μ.
inline sdp::Options program_options(const ProgramFrame& sized, double tolerance) {
  return {.tolerance = tolerance,
          .start_slack = 2,
          .start_gap = 6 * sized.time_constant * (1 + 0.3 * sized.multiplier)};
}

/// Near the edge μ is large and the cost barely depends on parts of the gain, so pinning the gain takes a
/// tighter tolerance, as far as rounding allows one.
inline double gain_tolerance(const ProgramFrame& sized) {
  const double wanted = 1e-7 / (1 + sized.multiplier * sized.multiplier);
  return std::clamp(std::max(wanted, 1e-13 * sized.multiplier * sized.time_constant), 2e-10, 1e-7);
}

/// The cheapest checked answer of attempt(options), which is tried again unless it is optimal: first from
/// another start, and then, while nothing has passed its check, with looser tolerances. Those leave the point
/// further inside its constraint, where rounding cannot fail the check.
auto best_attempt(const ProgramFrame& sized, std::invocable<const sdp::Options&> auto attempt) {
  auto best = attempt(program_options(sized, gain_tolerance(sized)));
  if (best && best->optimal) return best;
  for (const double tolerance : {1e-8, 5e-7, 1e-4, 1e-2}) {
    auto other = attempt({.tolerance = tolerance, .start_slack = 1, .start_gap = 20 * sized.time_constant});
    if (other && (!best || other->optimal || other->cost < best->cost)) best = std::move(other);
    if (best && (best->optimal || tolerance > 1e-7)) break;
  }
  return best;
}

/// Whether the solver's point meets the constraints, even if it is short of the optimum.
inline bool is_feasible(const sdp::Report& report) {
  return report.primal_residual == 0 && (report || report.status == Status::not_converged);
}

/// K = Zᵀ W⁻¹ and Σ = Y − K W Kᵀ from Ξ = [W Z; Zᵀ Y], with Σ clipped to be semidefinite.
inline std::optional<LinearPolicy> policy_of(const Eigen::MatrixXd& joint, Index n) {
  const Index m = joint.rows() - n;
  const auto L = cholesky_factor(joint.topLeftCorner(n, n));
  if (!L) return std::nullopt;
  const Eigen::MatrixXd half = solve_lower(*L, joint.topRightCorner(n, m)).transpose();
  const Eigen::MatrixXd root = semidefinite_factor(joint.bottomRightCorner(m, m) - square_of(half));
  return LinearPolicy{product_of(half, invert_lower(*L)), square_of(root)};
}

}  // namespace probedyn::detail
