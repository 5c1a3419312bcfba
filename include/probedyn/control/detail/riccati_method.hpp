#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "probedyn/control/certified_policy.hpp"
#include "probedyn/control/detail/certificates.hpp"
#include "probedyn/control/detail/game.hpp"
#include "probedyn/numerics/stabilisability.hpp"

namespace probedyn::detail {

/// The margins that the Riccati equation is solved with, in turn, until its solution passes the check.
inline constexpr double riccati_margins[] = {1e-12, 1e-10, 1e-8, 1e-6, 1e-4};

/// A valid problem in the frame that whitens its set. `policy` is the one to bound, if it is not to be
/// chosen.
struct RobustProblem {
  RobustProblem(const CredibleSet& credible, const CostWeights& weights, const LinearPolicy* policy = nullptr)
      : set(credible), frame(Frame::whitened(credible, weights)), user_policy(policy) {
    if (policy) framed_policy = frame.from_user(*policy);
  }

  Game game(double margin = 0) const { return {frame, user_policy ? &framed_policy : nullptr, margin}; }

  const CredibleSet& set;
  Frame frame;
  const LinearPolicy* user_policy;
  LinearPolicy framed_policy;
};

/// As critical_growth, but infinite where only rounding lets the inputs reach an unstable mode.
inline double information_factor(const RobustProblem& problem) {
  Game game = problem.game();
  const double factor = critical_growth(game);
  const bool hopeless = factor > 1e12 && unstabilisable_mode(problem.set.A, problem.set.B);
  return hopeless ? std::numeric_limits<double>::infinity() : factor;
}

/// Says why no certificate was found.
inline Outcome explain_refusal(const RobustProblem& problem) {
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

/// Whether the game without a cost proves that a policy, in the user's units, stabilises the whole set.
inline bool passes_stability_check(const Frame& whitened, const LinearPolicy& user_policy) {
  const auto policy = LinearPolicy::without_dither(whitened.from_user(user_policy).K);
  for (const double margin : riccati_margins) {
    const auto saddle = Game(whitened, &policy, margin).at(0);
    if (saddle && check_value(whitened, policy, saddle->P, 0)) return true;
  }
  return false;
}

inline Result<CertifiedPolicy> riccati_method(const RobustProblem& problem) {
  const Frame& frame = problem.frame;
  for (const double margin : riccati_margins) {
    Game game = problem.game(margin);
    const auto saddle = best_saddle(game, 1e-8);
    if (!saddle) break;
    LinearPolicy policy =
        problem.user_policy ? *problem.user_policy : frame.to_user(LinearPolicy::without_dither(saddle->K));
    const auto value = check_value(frame, frame.from_user(policy), saddle->P, saddle->price);
    if (value)
      return CertifiedPolicy{std::move(policy), *value / saddle->price, 1 / saddle->price, margin < 1e-7, {}};
  }
  return explain_refusal(problem);
}

}  // namespace probedyn::detail
