#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "probedyn/sdp/detail/iterate.hpp"
#include "probedyn/sdp/problem.hpp"
#include "probedyn/sdp/report.hpp"

namespace probedyn::sdp {

inline constexpr double max_workspace_bytes = 4e9;

struct Options {
  double tolerance = 1e-7;   ///< on Report::error()
  int max_iterations = 200;  ///< restarts included
  double start_slack = 10;   ///< the first slack, over the size of a constraint's terms at the guess
  double start_gap = 1000;   ///< the first gap, over the size of the cost at the guess
};

/// A primal-dual interior-point method: Mehrotra's predictor and corrector on the Helmberg-Kojima-Monteiro
/// direction, from an infeasible start. A cost below 1e-5 of its size at the guess is measured against that
/// size, so that an optimum of zero converges.
///
/// It owns its workspace, so solving a second problem of the same shape allocates nothing.
class Solver {
 public:
  /// With `not_converged`, value() still gives the most accurate point that was met.
  Report solve(const Problem& problem, const Options& options = {}) {
    if (const Status refusal = check(problem, options); refusal != Status::ok) return {.status = refusal};
    cost_scale_ = iterate_.prepare(problem);
    constexpr double unknown = std::numeric_limits<double>::infinity();
    best_ = {Status::not_converged, 0, unknown, 1, unknown, 0};
    int iterations = 0;
    // A start that is too small makes the steps shrink to nothing, so each restart is far larger.
    for (double widening = 1; widening < 1e10 && iterations < options.max_iterations; widening *= 1e3) {
      const double gap = widening * widening * options.start_gap * (cost_scale_ > 0 ? cost_scale_ : 1);
      if (iterate_.start(widening * options.start_slack, gap)) run(options, iterations);
      if (best_.status != Status::not_converged || nearly_solved()) break;
    }
    best_.iterations = iterations;
    return best_;
  }

  /// A variable's value after solve(); empty if it is not of that problem.
  Eigen::MatrixXd value(Variable X) const {
    if (X.id < 0 || X.id >= std::ssize(iterate_.workspace().unknowns)) return {};
    return iterate_.workspace().unknowns[X.id].best.values();
  }

  /// A constraint's multiplier after solve(): the optimal cost falls by tr(multiplier × a small change in the
  /// constraint). After `infeasible` it is the proof. Empty if the constraint is not of that problem.
  Eigen::MatrixXd multiplier(Constraint constraint) const {
    if (constraint.id < 0 || constraint.id >= std::ssize(iterate_.workspace().blocks)) return {};
    return iterate_.workspace().blocks[constraint.id].multiplier();
  }

 private:
  /// `infeasible` proves that no point within this many times the guess is feasible.
  static constexpr double horizon = 1e9;

  static Status check(const Problem& problem, const Options& options) {
    if (!problem.outcome()) return problem.outcome().status;
    if (problem.constraints().empty() || problem.variables().empty()) return Status::wrong_size;
    if (!(options.tolerance > 0 && options.start_slack > 0 && options.start_gap > 0) ||
        options.max_iterations < 1)
      return Status::invalid_option;
    return detail::Workspace::bytes_needed(problem) > max_workspace_bytes ? Status::too_large : Status::ok;
  }

  Report report(const detail::Standing& now, const Options& options) const {
    const double violation = now.violation;
    Report result{.status = Status::not_converged, .cost = now.cost, .primal_residual = violation};
    if (cost_scale_ > 0) {
      const double size = std::max(std::abs(now.cost), 1e-5 * cost_scale_);  // the optimum may be zero
      result.gap = now.gap / size;
      result.dual_residual = now.dual_residual / size;
    }
    if (violation == 0 && result.error() <= options.tolerance) result.status = Status::ok;
    if (violation > 0 && now.lower_bound > horizon * now.dual_size) result.status = Status::infeasible;
    if (violation == 0 && -now.cost > horizon * horizon * cost_scale_) result.status = Status::unbounded;
    return result;
  }

  /// Iterates until there is a verdict, until rounding undoes the progress, or until several steps in a row
  /// bring none.
  void run(const Options& options, int& iterations) {
    std::array last = {0.0, 0.0, 2.0, 1.0};
    for (int idle = 0; idle < 8; ++idle, ++iterations) {
      detail::Standing now = iterate_.measure();
      if (!std::isfinite(now.cost + now.gap + now.dual_residual)) return;
      Report latest = report(now, options);
      const bool decided = latest.status != Status::not_converged;
      if (latest) {
        iterate_.verify(now);
        latest = report(now, options);
      }
      if (decided || std::pair(latest.primal_residual, latest.error()) <
                         std::pair(best_.primal_residual, best_.error())) {
        best_ = latest;
        iterate_.keep_as_best();
      }
      if (decided || iterations >= options.max_iterations) return;
      if (nearly_solved() && latest.error() > 100 * best_.error()) return;

      const bool residual_matters = latest.dual_residual * latest.dual_residual > latest.gap;
      const double doubt = now.lower_bound > 0 ? now.dual_size / now.lower_bound : 1;  // of infeasibility
      const std::array mark = {now.gap + now.dual_residual, residual_matters ? now.dual_residual : 0,
                               now.violation, doubt};
      if (!std::ranges::equal(mark, last,
                              [](double value, double before) { return value >= 0.7 * before; })) {
        last = mark;
        idle = 0;
      }
      if (!iterate_.step(now, options.tolerance)) return;
    }
  }

  bool nearly_solved() const { return best_.primal_residual == 0 && best_.error() < 1e-3; }

  detail::Iterate iterate_;
  double cost_scale_ = 0;
  Report best_;
};

}  // namespace probedyn::sdp
