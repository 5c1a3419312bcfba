#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "probedyn/sdp/detail/unknown.hpp"

namespace probedyn::sdp::detail {

/// Gives a diagonal guess to each variable that has none, so that the start does not depend on units. Sizes
/// spread outwards from the constants: a variable's entry is just large enough to matter in rows whose size
/// is known, and a row is as large as the variables in it.
class Scaling {
 public:
  /// On entry, a zero on the diagonal of a guess marks an unknown size.
  void complete_guesses(const Problem& problem, const Unknowns& unknowns) {
    if (!first_missing(problem, unknowns)) return;
    rows_.clear();
    for (const ConstraintData& constraint : problem.constraints()) {
      for (Index i = 0; i < constraint.constant.rows(); ++i)
        rows_.push_back(std::sqrt(std::abs(constraint.constant(i, i))));
    }
    while (double* missing = first_missing(problem, unknowns)) {
      if (!sweep(problem, unknowns)) *missing = 1;
    }
  }

 private:
  static double* first_missing(const Problem& problem, const Unknowns& unknowns) {
    for (std::size_t v = 0; v < problem.variables().size(); ++v) {
      for (Index j = 0; j < unknowns[v].size && !problem.variables()[v].is_total; ++j) {
        if (unknowns[v].guess(j, j) == 0) return &unknowns[v].guess(j, j);
      }
    }
    return nullptr;
  }

  /// Sets a size that is still unknown. True if it did.
  static bool learn(double& size, double value) {
    if (size != 0 || !std::isnormal(value)) return false;
    size = value;
    return true;
  }

  static double relative_column(const Eigen::MatrixXd& M, Index j, const double* rows) {
    double largest = 0;
    for (Index i = 0; i < M.rows(); ++i)
      largest = std::max(largest, rows[i] > 0 ? std::abs(M(i, j)) / rows[i] : 0);
    return largest;
  }

  bool sweep(const Problem& problem, const Unknowns& unknowns) {
    bool progress = false;
    for (Index v = 0; v < std::ssize(unknowns); ++v) {
      for (Index j = 0; j < unknowns[v].size; ++j) {
        double& size = unknowns[v].guess(j, j);
        if (size == 0) progress |= learn(size, needed_size(problem, v, j));
      }
    }
    double* rows = rows_.data();
    for (const ConstraintData& constraint : problem.constraints()) {
      progress |= size_rows(constraint, rows, unknowns);
      rows += constraint.constant.rows();
    }
    return progress;
  }

  /// The size at which diagonal entry j of variable v matters in every constraint that it is known to enter.
  double needed_size(const Problem& problem, Index v, Index j) const {
    double size = 0;
    const double* rows = rows_.data();
    for (const ConstraintData& constraint : problem.constraints()) {
      if (const double unit = effect(constraint, rows, v, j); unit > 0) size = std::max(size, 1 / unit);
      rows += constraint.constant.rows();
    }
    return size;
  }

  /// The effect of a unit diagonal entry j of variable v on the rows of known size.
  static double effect(const ConstraintData& constraint, const double* rows, Index v, Index j) {
    double sum = 0;
    for (const Factor& factor : constraint.factors) {
      if (factor.variable != v) continue;
      sum += std::abs(factor.weight) * relative_column(factor.matrix, j, rows) *
             relative_column(constraint.factors[factor.partner].matrix, j, rows);
    }
    for (const TraceTerm& term : constraint.traces) {
      for (Index k = 0; k < term.matrix.cols() && term.variable == v; ++k) {
        if (rows[k] > 0)
          sum += std::abs(term.functional(j, j)) * relative_column(term.matrix, k, rows) / rows[k];
      }
    }
    return sum;
  }

  static bool size_rows(const ConstraintData& constraint, double* rows, const Unknowns& unknowns) {
    bool progress = false;
    for (Index i = 0; i < constraint.constant.rows(); ++i) {
      if (rows[i] != 0) continue;
      double square = 0;
      for (const Factor& factor : constraint.factors) {
        for (Index j = 0; j < factor.matrix.cols(); ++j)
          square += std::abs(factor.weight) * std::pow(factor.matrix(i, j), 2) *
                    unknowns[factor.variable].guess(j, j);
      }
      for (const TraceTerm& term : constraint.traces)
        square += std::abs(term.matrix(i, i) * trace_with(term.functional, unknowns[term.variable].guess));
      const double coupled = relative_column(constraint.constant, i, rows);
      progress |= learn(rows[i], std::sqrt(square + coupled * coupled));
    }
    return progress;
  }

  std::vector<double> rows_;  ///< the square root of each diagonal entry's size, over all constraints
};

}  // namespace probedyn::sdp::detail
