#pragma once

#include <algorithm>

#include "probedyn/learn/detail/adaptive_prior.hpp"
#include "probedyn/learn/detail/normal_equations.hpp"

// The Levenberg-Marquardt step that every fit of a Model takes. With the prior's precision P and mean m it
// solves
//
//     (H + (1 + damping) P) step = g + P (m - theta),
//
// so damping shortens a step in the prior's units. It comes in pieces, which an online fit spreads over
// samples.

namespace probedyn::detail {

/// Ends the gathering of the equations at theta.
template <Real Scalar>
void add_prior(NormalEquations<Scalar>& equations, const AdaptivePrior<Scalar>& prior,
               const Vector<Scalar>& theta) {
  equations.flush();
  equations.gradient() += prior.precision().cwiseProduct(prior.mean() - theta);
}

/// Inverts the damped Hessian's next column into `root`. Returns whether that was the last.
template <Real Scalar>
bool invert_damped(const NormalEquations<Scalar>& equations, const AdaptivePrior<Scalar>& prior,
                   Scalar damping, Index& column, SquareRoot<Scalar>& root) {
  equations.invert_column(column, (1 + damping) * prior.precision()(column), root);
  return ++column == root.size();
}

/// After the last column.
template <Real Scalar>
void solve_step(const Vector<Scalar>& gradient, const SquareRoot<Scalar>& root, Vector<Scalar>& scratch,
                Vector<Scalar>& step) {
  root.whiten(gradient.data(), scratch.data());
  root.colour(scratch.data(), step.data());
}

/// A step that does not lower the cost is shortened and tried again, and the next is damped more.
template <Real Scalar>
struct StepRule {
  int most_tries;
  Scalar shortening;
  Scalar damping_factor;
  Scalar least_raised, most_damping = Scalar(1e9);

  /// The share of the step to take, with tries counted from 1.
  Scalar length(int tries) const { return tries > 1 ? shortening * length(tries - 1) : 1; }

  bool tries_again(bool better, int tries) const { return !better && tries < most_tries; }

  Scalar next_damping(Scalar damping, int tries) const {
    if (tries == 1) return damping / damping_factor;
    return std::clamp(damping * damping_factor * static_cast<Scalar>(tries - 1), least_raised, most_damping);
  }
};

}  // namespace probedyn::detail
