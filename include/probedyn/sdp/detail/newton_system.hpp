#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "probedyn/numerics/kernels/kronecker.hpp"
#include "probedyn/sdp/detail/workspace.hpp"

namespace probedyn::sdp::detail {

/// The Schur system H Δy = g, where H_ef = tr(F_e X F_f Z⁻¹) and F_e is the derivative by unknown e.
///
/// Stages are eliminated from the last to the first, each leaving a quadratic in the running total, as in a
/// Riccati recursion.
class NewtonSystem {
 public:
  void prepare(Workspace& work) {
    Index size = 0;
    Index pairs = 0;
    for (const Stage& stage : work.stages) {
      for (Index v = stage.first_variable; v < stage.end_variable; ++v) {
        Index count = 0;
        for (const Block& block : work.blocks_of(stage)) count += block.uses(v) * block.uses(v);
        pairs = std::max(pairs, count);
        if (count > 0) size = std::max(size, work.unknowns[v].size);
      }
    }
    for (padded::Matrix* grams : {&left_, &right_}) grams->reset(size, size * 2 * pairs);
    const Index carried = work.stages.back().carried;
    for (padded::Matrix* corner : {&corner_, &later_}) corner->reset(carried, carried);
  }

  /// Forms and factors H, with its diagonal raised by the share `shift`. False if a pivot is lost in
  /// rounding.
  bool factor(Workspace& work, double shift) {
    const Unknowns& unknowns = work.unknowns;
    for (Index s = std::ssize(work.stages) - 1; s >= 0; --s) {
      const Stage& stage = work.stages[s];
      corner_.reset(stage.carried, stage.carried);
      for (Index v = stage.first_variable; v < stage.end_variable; ++v) {
        for (Index w = stage.first_variable; w < stage.end_variable; ++w) {
          if (unknowns[w].offset <= unknowns[v].offset)
            set_factors(stage, unknowns, work.blocks_of(stage), v, w);
        }
      }
      for (Block& block : work.blocks_of(stage)) add_traces(stage, unknowns, block);
      for (Index j = 0; j < stage.carried; ++j) corner_(j, j) *= 1 + shift;
      if (stage.data.summand >= 0) add_later_stages(stage, unknowns[stage.data.summand].offset);
      for (Index j = 0; j < stage.own; ++j) {
        double& diagonal = stage.factor(j, j);
        diagonal = diagonal == 0 ? 1 : diagonal * (1 + shift);  // padding, or an unknown in no constraint
        stage.reciprocal()[j] = 1e-15 * std::abs(diagonal);
      }
      if (!padded::cholesky(stage.factor, stage.reciprocal())) return false;
      subtract_square(corner_, stage.factor.middle_rows(stage.own, stage.carried));
      std::swap(corner_, later_);
    }
    return true;
  }

  /// Replaces the stages' vectors by the solution, with the totals that follow from it.
  static void solve(const Workspace& work) {
    const auto& stages = work.stages;
    for (Index s = std::ssize(stages) - 1; s >= 0; --s) {
      work.fold(s);
      forward_substitute(stages[s].factor, stages[s].reciprocal(), stages[s].vector());
    }
    for (Index s = 0; s < std::ssize(stages); ++s) {
      const Stage& stage = stages[s];
      if (s > 0) {
        const Stage& last = stages[s - 1];
        const double* summand = last.vector() + work.unknowns[last.data.summand].offset;
        for (Index i = 0; i < stage.carried; ++i)
          stage.vector()[stage.own + i] =
              last.data.weight * summand[i] + (s > 1 ? last.vector()[last.own + i] : 0);
      }
      back_substitute(stage.factor, stage.reciprocal(), stage.vector());
    }
  }

 private:
  static void set_zero(const View M) {
    for (Index j = 0; j < M.cols; ++j) {
      M(0, j) = 0;
      if (M.rows > 1)
        std::fill_n(M.col(j), M.rows, 0.0);  // a scalar's row is not worth a call for each entry
    }
  }

  /// The part of the stage's H that starts at this entry, on or below the diagonal.
  View from(const Stage& stage, Index row, Index col) const {
    return col < stage.own ? stage.factor.block(row, col, 0, 0)
                           : corner_.block(row - stage.own, col - stage.own, 0, 0);
  }

  /// H[(i,j), (k,l)] = Σ A_ik B_jl + B_ik A_jl + A_jk B_il + B_jk A_il, over the grams A and B of each factor
  /// of the variable v with each of w.
  void set_factors(const Stage& stage, const Unknowns& unknowns, std::span<const Block> blocks, Index v,
                   Index w) {
    const Index p = unknowns[v].size;
    const Index q = unknowns[w].size;
    const View H = from(stage, unknowns[v].offset, unknowns[w].offset);
    Index depth = 0;
    for (const Block& block : blocks) depth += 2 * block.uses(v) * block.uses(w);
    if (depth == 0) return set_zero(H.block(0, 0, triangle(p), triangle(q)));
    const Index stride = padded::round_up(p);
    const View left = {left_.data + stride - p, p, q * depth, stride};  // columns end on a whole packet
    const View right = {right_.data, p, q * depth, stride};
    Index d = 0;
    const auto list = [&](const View& gram, double weight) {
      copy_block({left.col(d), p, q, depth * stride}, weight, gram);
      copy_block({right.col(d ^ 1), p, q, depth * stride}, 1, gram);  // opposite its pair
      ++d;
    };
    for (const Block& block : blocks) {
      const std::vector<Factor>& factors = block.data().factors;
      for (Index a = 0; a < std::ssize(factors); ++a) {
        for (Index b = 0; b < std::ssize(factors) && factors[a].variable == v; ++b) {
          if (factors[b].variable != w) continue;
          const double weight = factors[a].weight * factors[b].weight;
          list(block.gram_X(factors[a].partner, factors[b].partner), weight);
          list(block.gram_I(a, b), weight);
        }
      }
    }
    padded::set_kronecker_sum(H, left, right, depth, v == w);
  }

  /// H += g hᵀ + h gᵀ for each term tr(C X) M, where g is the gradient of tr(C X) and h that of tr(X M F).
  void add_traces(const Stage& stage, const Unknowns& unknowns, Block& block) {
    double* h = stage.scratch();
    for (std::size_t t = 0; t < block.data().traces.size(); ++t) {
      const TraceTerm& term = block.data().traces[t];
      std::fill_n(h, stage.rows(), 0.0);
      block.add_gradient(h, block.times_X(block.trace_matrix(t)), unknowns, 0.5);
      Index e = unknowns[term.variable].offset;
      for (Index j = 0; j < term.functional.cols(); ++j) {
        for (Index i = j; i < term.functional.rows(); ++i, ++e) {
          const double g = 2 * term.functional(i, j);
          if (g == 0) continue;
          const View own = stage.factor;
          for (Index f = 0; f < std::min(e + 1, stage.own); ++f) own(e, f) += g * h[f];
          for (Index f = stage.own; f <= e; ++f) corner_(e - stage.own, f - stage.own) += g * h[f];
          double* below = from(stage, e, e).data;
          for (Index f = e; f < stage.rows(); ++f) below[f - e] += g * h[f];
        }
      }
    }
  }

  /// Adds the quadratic V that the later stages leave in total + weight × summand.
  void add_later_stages(const Stage& stage, Index offset) {
    const double weight = stage.data.weight;
    const View V = later_;
    const View own = stage.factor.block(offset, offset, V.rows, V.cols);
    for (Index j = 0; j < V.cols; ++j) {
      for (Index i = j; i < V.rows; ++i) own(i, j) += weight * weight * (V(j, i) = V(i, j));
    }
    if (stage.carried == 0) return;
    for (Index j = 0; j < V.cols; ++j)
      padded::add_scaled(&stage.factor(stage.own, offset + j), weight, V.col(j), V.rows);
    add_scaled(corner_, 1, later_);
  }

  padded::Matrix left_, right_;
  padded::Matrix corner_;  ///< the current stage's H between unknowns of the total
  padded::Matrix later_;
};

}  // namespace probedyn::sdp::detail
