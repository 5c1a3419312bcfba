#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/sdp/detail/refinement.hpp"
#include "probedyn/sdp/detail/scaling.hpp"
#include "probedyn/sdp/detail/step_length.hpp"

namespace probedyn::sdp::detail {

/// Where an iterate stands, in the cost's units. Gradients are weighed by the size of the variables.
struct Standing {
  double cost = 0;
  double gap = 0;            ///< Σ tr(X Z)
  double violation = 0;      ///< the share of the starting residual that is left; 0 if the constraints hold
  double dual_residual = 0;  ///< of the gradient of Σ tr(X F), less the cost's
  double dual_size = 0;      ///< of that gradient alone, by the guess or 1e-6 of the value; while infeasible
  double lower_bound = 0;    ///< −Σ tr(X constant), likewise
};

/// The primal-dual point, and Mehrotra's predictor-corrector step.
class Iterate {
 public:
  /// Returns the size of the cost at the guess, before its terms cancel.
  double prepare(const Problem& problem) {
    work_.prepare(problem);
    scaling_.complete_guesses(problem, work_.unknowns);
    system_.prepare(work_);
    order_ = 0;
    Index largest = 0;
    for (const Block& block : work_.blocks) {
      order_ += static_cast<double>(block.size());
      largest = std::max(largest, block.size());
    }
    step_length_.prepare(largest);
    double cost_scale = 0;
    for (const Stage& stage : work_.stages) cost_scale += work_.weighed(stage, stage.cost());
    return cost_scale;
  }

  /// Starts from the guess, with each slack `slack` times the size of its terms, and the given gap.
  bool start(double slack, double gap) {
    const Unknowns& unknowns = work_.unknowns;
    for (const Unknown& unknown : unknowns) set_scaled(unknown.value, 1, unknown.guess);
    for (std::size_t s = 1; s < work_.stages.size(); ++s) {
      const StageData& last = work_.stages[s - 1].data;
      const padded::Matrix& total = unknowns[work_.stages[s].data.total].value;
      set_scaled(total, last.weight, unknowns[last.summand].value);
      if (last.total >= 0) add_scaled(total, 1, unknowns[last.total].value);
    }
    // A factorisation keeps the padding zero, unless the last run overflowed.
    for (Stage& stage : work_.stages) stage.factor.reset(stage.rows(), stage.own);
    violation_ = 1;
    shift_ = 0;
    careful_ = false;
    kept_residual_ = -1;
    return std::ranges::all_of(work_.blocks,
                               [&](Block& block) { return block.start(unknowns, slack, gap / order_); });
  }

  const Workspace& workspace() const { return work_; }

  void keep_as_best() const {
    for (const Unknown& unknown : work_.unknowns) set_scaled(unknown.best, 1, unknown.value);
  }

  /// Must precede each step().
  Standing measure() {
    Standing now;
    work_.set_gradient([&](Block& block, double* packed) { block.form_grams(packed, work_.unknowns); });
    now.dual_residual = work_.set_residual();
    for (const Block& block : work_.blocks) now.gap += trace(block.X);
    for (const Stage& stage : work_.stages) now.cost += work_.dot_value(stage, stage.cost());
    if (violation_ == 0) return now;
    now.lower_bound = -now.gap;
    bool inside = true;  // the residual, which is negative semidefinite, is well within the slack
    for (const Block& block : work_.blocks) {
      now.lower_bound -= dot(block.X, block.residual());
      inside = inside && trace(block.residual()) > -0.5;
    }
    now.violation = inside ? 0 : violation_;
    for (const Stage& stage : work_.stages) {
      now.dual_size += work_.weighed(stage, stage.vector(), 1e-6);
      now.lower_bound += work_.dot_value(stage, stage.vector());
    }
    return now;
  }

  /// Replaces the gap and the verdict on feasibility by those of the constraints at the variables themselves.
  void verify(Standing& now) {
    now.gap = 0;
    for (Block& block : work_.blocks) {
      const auto gap = block.fresh_gap(work_.unknowns);
      now.gap += gap.value_or(0);
      if (!gap) now.violation = 1;
    }
  }

  /// False if rounding has left no step to take.
  bool step(const Standing& now, double tolerance) {
    careful_ = careful_ || stray_residual() > std::min(1e-3, 1e3 * tolerance) * now.gap;
    while (!system_.factor(work_, shift_)) {
      careful_ = true;
      shift_ = std::max(4 * shift_, 1e-15);
      if (shift_ > 1e-6) return false;
    }
    for (Block& block : work_.blocks) block.aim_at_optimum();
    find_direction(violation_ > 0, now.gap);
    const Lengths reach = step_length_.roughly(work_.blocks);
    const double shrink = std::clamp(gap_after(reach) / now.gap, (1 - reach.X) * (1 - reach.Z), 1.0);
    // The gap waits for feasibility, or the last points would be too near the boundary to reach it.
    const bool early = now.violation > 0 && now.gap < 1e-3 * std::abs(now.cost);
    for (Block& block : work_.blocks) block.aim_at_centre((early ? 0.9 : shrink * shrink) * now.gap / order_);
    find_direction(true, 1e-2 * now.gap);
    const Lengths longest = step_length_.longest(work_.blocks);
    if (!(std::max(longest.X, longest.Z) > 1e-8)) return false;

    const double caution = 0.858 + 0.14 * std::min({longest.X, longest.Z, 1.0});
    const Lengths length{std::min(1.0, caution * longest.X), std::min(1.0, caution * longest.Z)};
    violation_ = violation_ * (1 - length.Z) > 1e-15 ? violation_ * (1 - length.Z) : 0;
    kept_residual_ = 1 - length.X;
    for (const Unknown& unknown : work_.unknowns) add_scaled(unknown.value, length.Z, unknown.step);
    return std::ranges::all_of(work_.blocks,
                               [&](Block& block) { return block.advance(length.X, length.Z, violation_); });
  }

 private:
  /// The part of the dual residual that rounding added in the last step.
  double stray_residual() const {
    double sum = 0;
    for (const Stage& stage : work_.stages) {
      double* last = stage.search();  // unused until directions are refined
      padded::set_scaled(last, -kept_residual_, last, stage.own);
      padded::add_scaled(last, 1, stage.residual(), stage.own);
      if (kept_residual_ >= 0) sum += work_.weighed(stage, last);
      std::copy_n(stage.residual(), stage.own, last);
    }
    return sum;
  }

  /// Solves for the direction that the blocks are aimed in; `pulled` is false if every pull() would be zero.
  void find_direction(bool pulled, double allowed_residual) {
    for (const Stage& stage : work_.stages) {
      padded::set_scaled(stage.vector(), -1, stage.cost(), stage.rows());
      if (!pulled) continue;
      for (Block& block : work_.blocks_of(stage))
        block.add_gradient(stage.vector(), block.pull(), work_.unknowns);
    }
    NewtonSystem::solve(work_);
    for (const Stage& stage : work_.stages) work_.unpack(stage, stage.vector(), &Unknown::step);
    for (Block& block : work_.blocks) block.complete_direction(work_.unknowns);
    if (careful_) refine_direction(work_, allowed_residual);
  }

  double gap_after(Lengths length) const {
    double gap = 0;
    for (const Block& block : work_.blocks) {
      gap += trace(block.X) + length.X * trace(block.step_X) +
             length.Z * (dot(block.X, block.step_Z) + length.X * dot(block.step_X, block.step_Z));
    }
    return gap;
  }

  Workspace work_;
  Scaling scaling_;
  NewtonSystem system_;
  StepLength step_length_;
  double order_ = 0;      ///< the rows of all constraints
  double violation_ = 1;  ///< the share of the starting residual that is left
  double shift_ = 0;      ///< the share by which the Schur matrix's diagonal is raised so that it factors
  double kept_residual_ = -1;  ///< the share of the dual residual that the last step should have left
  bool careful_ = false;       ///< rounding has shown, so directions are refined
};

}  // namespace probedyn::sdp::detail
