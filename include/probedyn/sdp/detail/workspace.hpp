#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <span>
#include <utility>
#include <vector>

#include "probedyn/sdp/detail/block.hpp"

namespace probedyn::sdp::detail {

/// A stage's share of the Newton system. Its vectors hold its own unknowns, padded, and then the total's.
struct Stage {
  StageData data;
  Index own = 0;      ///< padded
  Index carried = 0;  ///< the unknowns of the total
  Index first_variable = 0, end_variable = 0;
  Index first_block = 0, end_block = 0;
  padded::Matrix factor;
  padded::Matrix vectors;

  Index rows() const { return own + carried; }
  double* cost() const { return vectors.col(0); }
  double* vector() const { return vectors.col(1); }  ///< a right-hand side, and then the solution
  double* reciprocal() const { return vectors.col(2); }
  double* scratch() const { return vectors.col(3); }
  double* residual() const { return vectors.col(4); }
  double* search() const { return vectors.col(5); }
};

/// A problem's variables, constraints and stages, laid out for the solver.
struct Workspace {
  std::vector<Stage> stages;
  Unknowns unknowns;
  std::vector<Block> blocks;

  /// The bytes that a solve would allocate, roughly.
  static double bytes_needed(const Problem& problem) {
    double entries = 0;
    for (const StageData& stage : problem.stages()) {
      const Index carried = stage.total < 0 ? 0 : triangle(problem.variables()[stage.total].size);
      entries += static_cast<double>(stage.unknowns * (stage.unknowns + carried));
    }
    for (const ConstraintData& constraint : problem.constraints()) {
      double width = 0;
      for (const Factor& factor : constraint.factors) width += static_cast<double>(factor.matrix.cols());
      entries += 6 * width * width +
                 static_cast<double>(constraint.constant.size() * (12 + 2 * std::ssize(constraint.traces)));
    }
    return entries * sizeof(double);
  }

  void prepare(const Problem& problem) {
    stages.resize(problem.stages().size());
    unknowns.resize(problem.variables().size());
    blocks.resize(problem.constraints().size());
    for (std::size_t b = 0; b < blocks.size(); ++b) blocks[b].prepare(problem.constraints()[b]);
    for (Index s = 0; s < std::ssize(stages); ++s) prepare_stage(problem, s);
  }

  std::span<Block> blocks_of(const Stage& stage) {
    return std::span(blocks).subspan(stage.first_block, stage.end_block - stage.first_block);
  }

  /// Adds to stage s's vector the part that the next stage holds for the running total.
  void fold(Index s) const {
    const Stage& stage = stages[s];
    if (stage.data.summand < 0) return;
    const Stage& next = stages[s + 1];
    const double* later = next.vector() + next.own;
    double* summand = stage.vector() + unknowns[stage.data.summand].offset;
    for (Index i = 0; i < next.carried; ++i) summand[i] += stage.data.weight * later[i];
    padded::add_scaled(stage.vector() + stage.own, 1, later, stage.carried);
  }

  /// Sets the stages' vectors to a gradient, of which add(block, vector) adds each block's part.
  void set_gradient(std::invocable<Block&, double*> auto add) {
    for (Index s = std::ssize(stages) - 1; s >= 0; --s) {
      const Stage& stage = stages[s];
      std::fill_n(stage.vector(), stage.rows(), 0.0);
      for (Block& block : blocks_of(stage)) add(block, stage.vector());
      fold(s);
    }
  }

  /// Sets a field of the stage's variables from a packed vector.
  void unpack(const Stage& stage, const double* packed, Block::Field field) const {
    for (Index v = stage.first_variable; v < stage.end_variable; ++v)
      detail::unpack(unknowns[v].*field, packed + unknowns[v].offset);
  }

  /// Σ packed(e) × unknown e, over the stage's own unknowns.
  double dot_value(const Stage& stage, const double* packed) const {
    double sum = 0;
    for (Index v = stage.first_variable + (stage.carried > 0 ? 1 : 0); v < stage.end_variable; ++v) {
      const View value = unknowns[v].value;
      const double* next = packed + unknowns[v].offset;
      for (Index j = 0; j < value.cols; ++j) {
        double column = 0.5 * *next++ * value(j, j);
        for (Index i = j + 1; i < value.rows; ++i) column += *next++ * value(i, j);
        sum += column;
      }
    }
    return sum;
  }

  /// Σ |packed(e)| × the size of unknown e: the most that this gradient could change the cost by. The size is
  /// that of the guess, or `share` times that of the value if it is larger.
  double weighed(const Stage& stage, const double* packed, double share = 1) const {
    double sum = 0;
    double* roots = stage.scratch();
    for (Index v = stage.first_variable + (stage.carried > 0 ? 1 : 0); v < stage.end_variable; ++v) {
      const Unknown& unknown = unknowns[v];
      const double* next = packed + unknown.offset;
      for (Index i = 0; i < unknown.size; ++i)
        roots[i] = std::sqrt(std::max(share * std::abs(unknown.value(i, i)), unknown.guess(i, i)));
      for (Index j = 0; j < unknown.size; ++j) {
        double column = 0.5 * std::abs(*next++) * roots[j];
        for (Index i = j + 1; i < unknown.size; ++i) column += std::abs(*next++) * roots[i];
        sum += column * roots[j];
      }
    }
    return sum;
  }

  /// Sets each stage's residual to its vector less its cost, and returns their weighed sum.
  double set_residual() const {
    double sum = 0;
    for (const Stage& stage : stages) {
      padded::set_scaled(stage.residual(), 1, stage.vector(), stage.own);
      padded::add_scaled(stage.residual(), -1, stage.cost(), stage.own);
      sum += weighed(stage, stage.residual());
    }
    return sum;
  }

 private:
  void prepare_stage(const Problem& problem, Index s) {
    const auto& variables = problem.variables();
    const auto& constraints = problem.constraints();
    Stage& stage = stages[s];
    stage.data = problem.stages()[s];
    stage.own = padded::round_up(stage.data.unknowns);
    stage.carried = s > 0 ? triangle(variables[stage.data.total].size) : 0;
    stage.vectors.reset(stage.rows(), 6);
    stage.first_block = stage.end_block = s > 0 ? stages[s - 1].end_block : 0;
    while (stage.end_block < std::ssize(constraints) && constraints[stage.end_block].stage == s)
      ++stage.end_block;
    stage.first_variable = stage.end_variable = s > 0 ? stages[s - 1].end_variable : 0;
    for (Index offset = 0; stage.end_variable < std::ssize(variables); ++stage.end_variable) {
      const VariableData& variable = variables[stage.end_variable];
      if (variable.stage != s) break;
      Unknown& unknown = unknowns[stage.end_variable];
      unknown.size = variable.size;
      unknown.offset =
          variable.is_total ? stage.own : std::exchange(offset, offset + triangle(variable.size));
      for (padded::Matrix* matrix :
           {&unknown.value, &unknown.step, &unknown.search, &unknown.best, &unknown.guess})
        matrix->reset(unknown.size, unknown.size);
      if (variable.guess.size() > 0) unknown.guess.assign(variable.guess);
      add_packed(stage.cost() + unknown.offset, 1, variable.cost);
    }
  }
};

}  // namespace probedyn::sdp::detail
