#pragma once

#include <cmath>
#include <concepts>
#include <limits>
#include <optional>
#include <string>

#include "probedyn/control/certified_policy.hpp"
#include "probedyn/control/detail/certificates.hpp"
#include "probedyn/control/detail/game_search.hpp"
#include "probedyn/numerics/stabilisability.hpp"

namespace probedyn::detail {

/// A valid problem in a frame. `policy` is the one to bound, in the user's units, if it is not to be chosen.
struct RobustProblem {
  RobustProblem(const CredibleSet& credible, Frame chosen, const LinearPolicy* policy = nullptr)
      : set(credible), frame(std::move(chosen)), user_policy(policy) {
    if (policy) framed_policy = frame.from_user(*policy);
  }
  RobustProblem(const CredibleSet& credible, const CostWeights& weights, const LinearPolicy* policy = nullptr)
      : RobustProblem(credible, Frame::whitened(credible, weights), policy) {}

  Game game(double margin = 0) const { return {frame, user_policy ? &framed_policy : nullptr, margin}; }

  /// The game's saddle at price 0, which exists exactly when a certificate does.
  static std::optional<Saddle> free_saddle(Game& game) {
    auto saddle = game.at(0);
    return saddle && saddle->admissible() ? std::move(saddle) : std::nullopt;
  }

  /// The same problem in a frame whose value at this price is near the identity. A plant that the inputs
  /// barely reach has a value whose condition number would otherwise use up every digit.
  RobustProblem reconditioned(double price = 0) const {
    Frame better = frame;
    for (int pass = 0; pass < 3; ++pass) {
      auto P = RobustProblem(set, better, user_policy).game().undisturbed_value(price);
      // Rounding can defeat the given policy's equation in a poor frame, which the best policy's still
      // improves.
      if (!P && user_policy) P = RobustProblem(set, better).game().undisturbed_value(price);
      if (!P) break;
      const Eigen::VectorXd diagonal = P->diagonal();
      P->diagonal() *= 1 + 1e-10;
      const auto inverse = invert_definite(*P);
      const auto root = inverse ? cholesky_factor(*inverse) : std::nullopt;
      if (!root) break;
      better = better.rebased(block_diagonal(*root, Eigen::MatrixXd::Identity(set.inputs(), set.inputs())));
      if (diagonal.dot(inverse->diagonal()) < 1e8) break;
    }
    return {set, std::move(better), user_policy};
  }

  const CredibleSet& set;
  Frame frame;
  const LinearPolicy* user_policy;
  LinearPolicy framed_policy;
};

/// The first answer that attempt(problem, margin) gives, as the frame is improved and the margin is widened.
/// `price` is read after the first attempt.
auto with_growing_margin(const RobustProblem& problem, const double& price,
                         std::invocable<const RobustProblem&, double> auto attempt) {
  auto answer = attempt(problem, 1e-12);
  if (answer) return answer;
  const RobustProblem better = problem.reconditioned(price);
  for (double margin = 1e-12; !answer && margin < 1e-3; margin *= 100) answer = attempt(better, margin);
  return answer;
}

/// As critical_growth, but infinite where only rounding lets the inputs reach an unstable mode.
PROBEDYN_HEAVY double information_factor(const RobustProblem& problem) {
  const RobustProblem better = problem.reconditioned();
  Game game = better.game();
  const double factor = critical_growth(game);
  const bool hopeless = factor > 1e12 && unstabilisable_mode(problem.set.A, problem.set.B);
  return hopeless ? std::numeric_limits<double>::infinity() : factor;
}
PROBEDYN_PRECOMPILE(information_factor);

/// Says why no certificate was found.
PROBEDYN_HEAVY Outcome explain_refusal(const RobustProblem& problem) {
  const double factor = information_factor(problem);
  if (factor <= 1 + 1e-8) {
    return {Status::undecided, "the information is " + short_number(1 / factor) +
                                   " times the least that allows a certificate, but rounding kept any from "
                                   "passing its check"};
  }
  const std::string verdict = problem.user_policy ? "the policy cannot be certified on this set: "
                                                  : "no gain can be certified on this set: ";
  if (std::isfinite(factor))
    return {Status::infeasible, verdict + "the information must grow by a factor of " + short_number(factor)};
  const auto mode = unstabilisable_mode(problem.set.A, problem.set.B);
  const std::string cause = mode                  ? describe(*mode)
                            : problem.user_policy ? "it does not stabilise the estimated plant"
                                                  : "the estimated plant cannot be stabilised";
  return {Status::infeasible, verdict + cause + ", so no amount of data with this estimate helps"};
}
PROBEDYN_PRECOMPILE(explain_refusal);

/// Whether the game without a cost proves that a gain, in the user's units, stabilises the whole set.
inline bool passes_stability_check(const RobustProblem& problem, const Eigen::MatrixXd& K) {
  const auto policy = LinearPolicy::without_dither(K);
  return with_growing_margin({problem.set, problem.frame, &policy}, 0,
                             [](const RobustProblem& at, double margin) {
                               const auto saddle = at.game(margin).at(0);
                               return saddle && check_value(at.frame, at.framed_policy, saddle->P, 0);
                             });
}

PROBEDYN_HEAVY Result<CertifiedPolicy> riccati_method(const RobustProblem& problem) {
  double price = 0;
  const auto attempt = [&](const RobustProblem& at, double margin) -> std::optional<CertifiedPolicy> {
    Game game = at.game(margin);
    const auto free = RobustProblem::free_saddle(game);
    const auto saddle = free ? best_saddle(game, *free, 1e-8) : std::nullopt;
    if (!saddle) return std::nullopt;
    price = saddle->price;
    LinearPolicy policy =
        at.user_policy ? *at.user_policy : at.frame.to_user(LinearPolicy::without_dither(saddle->K));
    const auto value = check_value(at.frame, at.frame.from_user(policy), saddle->P, price);
    if (!value) return std::nullopt;
    // The margin raises the bound by itself times the loop's time constant, and more near the edge.
    const double sensitivity = inner_product(saddle->P, saddle->W) / saddle->value + 1 / (1 - free->radius);
    const double excess = 2 * margin * sensitivity;
    return CertifiedPolicy{std::move(policy), *value / price, 1 / price, excess <= optimality_tolerance, {}};
  };
  auto answer = with_growing_margin(problem, price, attempt);
  if (!answer) return explain_refusal(problem);
  return std::move(*answer);
}
PROBEDYN_PRECOMPILE(riccati_method);

}  // namespace probedyn::detail
