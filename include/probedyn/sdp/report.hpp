#pragma once

#include "probedyn/core/archive.hpp"
#include "probedyn/core/status.hpp"

namespace probedyn::sdp {

/// How a solve ended. The gap and the residuals are relative, and do not depend on units.
struct [[nodiscard]] Report {
  Status status = Status::ok;  ///< ok, infeasible, unbounded, not_converged, or why the problem was refused
  double cost = 0;
  double gap = 0;              ///< Σ tr(constraint × multiplier), over the cost
  double primal_residual = 0;  ///< the share of the starting violation that is left; 0 if strictly feasible
  double dual_residual = 0;    ///< what the multipliers' equations could change in the cost, over the cost
  int iterations = 0;

  explicit operator bool() const { return status == Status::ok; }

  /// A bound, to first order, on how far the cost is above the optimum, relative to the cost.
  double error() const { return gap + dual_residual; }

  void serialise(Archive auto& archive) {
    archive(status, cost, gap, primal_residual, dual_residual, iterations);
  }
};

}  // namespace probedyn::sdp
