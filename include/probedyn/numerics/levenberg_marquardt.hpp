#pragma once

#include <algorithm>
#include <concepts>

#include "probedyn/core/types.hpp"

namespace probedyn::detail {

/// How a fit answers a step that does not lower its cost.
template <Real Scalar>
struct StepRule {
  int most_tries = 2;       ///< lengths of one step
  int most_rejections = 1;  ///< steps from one linearisation
  Scalar shortening = Scalar(0.4);
  Scalar damping_factor = Scalar(2.2);
  Scalar least_damping = 0, least_raised = 1, most_damping = Scalar(1e9);
  bool eases_after_rejection = true;  ///< whether a good step that follows a bad one lowers the damping
};

/// One iteration of Levenberg-Marquardt, from a linearisation to a better point. A step that fails is
/// shortened, and then solved again with more damping. The fit owns its equations, its cost and its damping.
///
/// Offline, call iterate(). A fit that works in slices does what Next says at its own pace, and reports each
/// trial to judge(). Nothing allocates.
template <Real Scalar>
struct LevenbergMarquardt {
  enum class Next {
    shorten,  ///< assess the same step at the new length()
    solve,    ///< solve with the new damping, call solved(), and assess
    accept,   ///< take the trial point; the iteration is over
    give_up,
  };

  StepRule<Scalar> rule;
  int tries = 0, rejections = 0;

  void linearised() { rejections = 0; }
  void solved() { tries = 1; }

  /// The share of the step to assess.
  Scalar length() const {
    Scalar share = 1;
    for (int done = 1; done < tries; ++done) share *= rule.shortening;
    return share;
  }

  /// Takes whether the trial point has a lower cost.
  Next judge(bool better, Scalar& damping) {
    if (!better && tries < rule.most_tries) return ++tries, Next::shorten;
    if (better && tries == 1) {
      if (rejections == 0 || rule.eases_after_rejection)
        damping = std::max(damping / rule.damping_factor, rule.least_damping);
      return Next::accept;
    }
    const Scalar raised = damping * rule.damping_factor * static_cast<Scalar>(std::max(tries - 1, 1));
    damping = std::clamp(raised, rule.least_raised, rule.most_damping);
    if (better) return Next::accept;
    return ++rejections < rule.most_rejections && raised <= rule.most_damping ? Next::solve : Next::give_up;
  }

  /// The whole iteration. `solve(damping)` finds a step, and `improves(length)` takes that share of it if the
  /// cost then falls. Returns whether one was taken.
  template <std::invocable<Scalar> Solve, std::predicate<Scalar> Improves>
  bool iterate(Scalar& damping, Solve solve, Improves improves) {
    linearised();
    Next next = Next::solve;
    while (next == Next::solve || next == Next::shorten) {
      if (next == Next::solve) solve(damping), solved();
      next = judge(improves(length()), damping);
    }
    return next == Next::accept;
  }
};

}  // namespace probedyn::detail
