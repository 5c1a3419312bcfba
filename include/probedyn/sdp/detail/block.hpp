#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "probedyn/numerics/kernels/padded_cholesky.hpp"
#include "probedyn/sdp/detail/unknown.hpp"

namespace probedyn::sdp::detail {

/// One constraint, F(y) = Z + residual, with its slack Z ≻ 0 and its multiplier X ≻ 0.
///
/// Everything is held after the congruence by a T that makes the slack the identity, and T is updated at each
/// step. Near the central path X is then close to a multiple of the identity too, so nothing ill-conditioned
/// is ever inverted, and the units of the constraint's rows do not matter.
class Block {
 public:
  using Matrix = padded::Matrix;
  using Field = Matrix Unknown::*;

  Matrix X;
  Matrix step_X;
  Matrix step_Z;

  void prepare(const ConstraintData& data) {
    data_ = &data;
    n_ = data.constant.rows();
    offsets_.assign(1, 0);
    for (const Factor& factor : data.factors) offsets_.push_back(offsets_.back() + factor.matrix.cols());
    width_ = offsets_.back();
    terms_.clear();
    for (Index a = 0; a < std::ssize(data.factors); ++a) {
      const Factor& factor = data.factors[a];
      if (factor.partner >= a)
        terms_.push_back({factor.variable, a, factor.partner, (factor.partner > a ? 2 : 1) * factor.weight});
    }
    for (Matrix* square : {&X, &step_X, &step_Z, &target_, &work_, &other_, &violation_, &residual_, &drag_})
      square->reset(n_, n_);
    stack_.reset(2 * padded::round_up(n_) + padded::round_up(width_), n_);
    wide_.reset(n_, width_ + n_);
    spread_.reset(n_, width_);
    for (Matrix* gram : {&gram_X_, &gram_I_, &product_}) gram->reset(width_, width_);
    pivots_.resize(n_);
    if (traces_.size() < data.traces.size()) traces_.resize(data.traces.size());
    for (std::size_t t = 0; t < data.traces.size(); ++t) {
      traces_[t].given.reset(n_, n_);
      traces_[t].given.assign(data.traces[t].matrix);
      traces_[t].scaled.reset(n_, n_);
    }
  }

  const ConstraintData& data() const { return *data_; }
  Index size() const { return n_; }
  /// How many factors the variable has here.
  Index uses(Index variable) const {
    Index count = 0;
    for (const Factor& factor : data_->factors) count += factor.variable == variable ? 1 : 0;
    return count;
  }

  const Matrix& residual() const { return residual_; }
  const Matrix& trace_matrix(std::size_t term) const { return traces_[term].scaled; }

  /// Uᵀ X U and Uᵀ U between two factors, once form_grams() has run.
  View gram_X(Index a, Index b) const { return between(gram_X_, a, b); }
  View gram_I(Index a, Index b) const { return between(gram_I_, a, b); }

  /// Starts from Z = F(guess) + β N and X = μ Z⁻¹, where N is as large as the terms of F and β ≥ `slack`.
  bool start(const Unknowns& unknowns, double slack, double mu) {
    for (Matrix* whole : {&stack_, &wide_}) whole->reset(whole->rows, whole->cols);
    for (Index a = 0; a < std::ssize(data_->factors); ++a) matrix(a).assign(data_->factors[a].matrix);
    transpose(rows(), wide_.middle_cols(0, width_));
    add_to_diagonal(transform(), 1);
    refresh(0);
    step_Z.assign(data_->constant);
    add_image(step_Z, unknowns, &Unknown::value);
    set_term_sizes(violation_, unknowns);
    for (int attempt = 0; attempt < 100 && !is_definite(step_Z, slack / 2, violation_); ++attempt) slack *= 4;
    set_scaled(violation_, -slack, violation_);
    add_scaled(step_Z, -1, violation_);
    copy_block(slack_view(), 1, step_Z);
    X.reset(n_, n_);
    add_to_diagonal(X, mu);
    return absorb_slack(1);
  }

  /// out += Σ terms, with each variable at the given field.
  void add_image(const Matrix& out, const Unknowns& unknowns, Field field) {
    for (const Term& term : terms_) {
      const View half = spread_.middle_cols(0, columns(term.left));
      multiply(half, matrix(term.left), unknowns[term.variable].*field, term.weight);
      multiply_add(out, half, matrix(term.right).transposed());
    }
    for (std::size_t t = 0; t < data_->traces.size(); ++t) {
      const TraceTerm& term = data_->traces[t];
      add_scaled(out, trace_with(term.functional, unknowns[term.variable].*field), traces_[t].scaled);
    }
    symmetrise(out);
  }

  /// Adds the gradient of tr(Y F), for a symmetric Y, to the stage's packed vector: that of the factors, and
  /// of the trace terms times `trace_share`.
  void add_gradient(double* packed, const Matrix& Y, const Unknowns& unknowns, double trace_share = 1) {
    for (const Term& term : terms_) {
      const View half = spread_.middle_cols(0, columns(term.left));
      const View product = product_.block(0, 0, half.cols, half.cols);
      multiply(half, Y, matrix(term.left));
      multiply(product, rows().middle_rows(offsets_[term.right], half.cols), half);
      add_packed(packed + unknowns[term.variable].offset, term.weight, product);
    }
    add_trace_gradient(packed, Y, unknowns, trace_share);
  }

  /// Forms the grams, and adds the gradient of tr(X F), most of which they hold.
  void form_grams(double* packed, const Unknowns& unknowns) {
    if (width_ > 0) {
      multiply(spread_, X, wide_);
      multiply_symmetric(gram_X_, rows(), spread_);
      multiply_symmetric(gram_I_, rows(), wide_);
    }
    for (const Term& term : terms_)
      add_packed(packed + unknowns[term.variable].offset, term.weight, gram_X(term.right, term.left));
    add_trace_gradient(packed, X, unknowns, 1);
  }

  /// The symmetric part of X M, in a workspace.
  const Matrix& times_X(const Matrix& M) {
    multiply(work_, X, M);
    symmetrise(work_);
    return work_;
  }

  /// Aims the next direction at X Z = 0.
  void aim_at_optimum() {
    std::fill_n(target_.data, target_.stride * n_, 0.0);
    if (feasible_) return;
    multiply(drag_, X, residual_);
    symmetrise(drag_);
  }

  /// Aims it at X Z = μ I, allowing for the second-order term of the last direction. That term is
  /// overweighted, since the higher ones, which are left out, tend to share its sign.
  void aim_at_centre(double mu) {
    multiply(target_, step_X, step_Z, -1.3);
    symmetrise(target_);
    add_to_diagonal(target_, mu);
  }

  /// The symmetric part of target − X × residual, whose gradient less the cost is the Newton system's
  /// right-hand side.
  const Matrix& pull() {
    if (feasible_) return target_;
    set_sum(work_, target_, -1, drag_);
    return work_;
  }

  /// The Helmberg-Kojima-Monteiro direction that goes with the variables' steps.
  void complete_direction(const Unknowns& unknowns) {
    set_scaled(step_Z, 1, residual_);
    add_image(step_Z, unknowns, &Unknown::step);
    set_sum(step_X, target_, -1, X);
    multiply_add(step_X, X, step_Z, -1);
    symmetrise(step_X);
  }

  /// X + step_X, in a workspace.
  const Matrix& X_after_step() {
    set_sum(work_, X, 1, step_X);
    return work_;
  }

  /// Finds what the variables' search direction would add to the steps, and returns its curvature.
  double try_search(const Unknowns& unknowns) {
    other_.reset(n_, n_);
    add_image(other_, unknowns, &Unknown::search);
    return dot(times_X(other_), other_);
  }

  /// Must directly follow try_search().
  void add_search(double length) {
    add_scaled(step_Z, length, other_);
    add_scaled(step_X, -length, work_);
  }

  /// Takes the steps. `violation` is the share of the starting residual that they leave.
  bool advance(double length_X, double length_Z, double violation) {
    copy_block(slack_view(), length_Z, step_Z);
    add_to_diagonal(slack_view(), 1);
    if (!absorb_slack(violation)) return false;
    transpose(other_, slack_view(), true);  // Lᵀ, where L Lᵀ is the slack just absorbed
    add_scaled(X, length_X, step_X);
    // In full: mirroring one triangle would feed the skew part of the rounding error into the symmetric one.
    multiply(work_, other_, X);
    multiply(X, work_, other_.transposed());
    return true;
  }

  /// tr(X F) with F worked out afresh from the variables, which rounding can part from the slack; nothing
  /// unless F is positive definite.
  std::optional<double> fresh_gap(const Unknowns& unknowns) {
    const View T = wide_.middle_cols(width_, n_);
    transpose(T, transform());
    other_.assign(data_->constant);
    congruence_by_lower(other_, T, other_, work_);
    add_image(other_, unknowns, &Unknown::value);
    const double gap = dot(X, other_);
    return factor(other_) ? std::optional(gap) : std::nullopt;
  }

  /// The multiplier in the constraint's own units.
  Eigen::MatrixXd multiplier() const { return congruence(transform().values(), X.values()); }

 private:
  /// The symmetric part of weight × U_left X U_rightᵀ, which stands for a factor and its partner together.
  struct Term {
    Index variable, left, right;
    double weight;
  };

  struct TraceMatrix {
    Matrix given;
    Matrix scaled;
  };

  // The stack is [slack; Uᵀ; Tᵀ], so that one Cholesky factorisation rescales all of it. wide_ is [U T].
  View slack_view() const { return stack_.middle_rows(0, n_); }
  View rows() const { return stack_.middle_rows(padded::round_up(n_), width_); }
  View transform() const { return stack_.middle_rows(stack_.rows - padded::round_up(n_), n_); }
  Index columns(Index a) const { return offsets_[a + 1] - offsets_[a]; }
  View matrix(Index a) const { return wide_.middle_cols(offsets_[a], columns(a)); }
  View between(const Matrix& gram, Index a, Index b) const {
    return gram.block(offsets_[a], offsets_[b], columns(a), columns(b));
  }

  void add_trace_gradient(double* packed, const Matrix& Y, const Unknowns& unknowns, double share) const {
    for (std::size_t t = 0; t < data_->traces.size(); ++t) {
      const TraceTerm& term = data_->traces[t];
      add_packed(packed + unknowns[term.variable].offset, share * dot(traces_[t].scaled, Y), term.functional);
    }
  }

  bool factor(const View& M) {
    std::fill(pivots_.begin(), pivots_.end(), 0.0);
    return padded::cholesky(M, pivots_.data());
  }

  bool is_definite(const Matrix& M, double weight, const Matrix& N) {
    set_sum(work_, M, weight, N);
    return factor(work_);
  }

  bool absorb_slack(double violation) {
    if (!factor(stack_)) return false;
    refresh(violation);
    return true;
  }

  void refresh(double violation) {
    const View T = wide_.middle_cols(width_, n_);
    transpose(wide_.middle_cols(0, width_), rows());
    if (violation > 0 || !data_->traces.empty()) transpose(T, transform());
    for (std::size_t t = 0; t < data_->traces.size(); ++t)
      congruence_by_lower(traces_[t].scaled, T, traces_[t].given, work_);
    if (violation > 0) {
      congruence_by_lower(residual_, T, violation_, work_, violation);
    } else if (!feasible_) {
      residual_.reset(n_, n_);
    }
    feasible_ = violation == 0;
  }

  /// A positive definite N as large as the terms of F(guess), which step_Z holds, before they cancel.
  void set_term_sizes(const Matrix& N, const Unknowns& unknowns) {
    for (Index a = 0; a < std::ssize(data_->factors); ++a) {
      const Factor& term = data_->factors[a];
      multiply(spread_.middle_cols(offsets_[a], columns(a)), matrix(a), unknowns[term.variable].value,
               std::abs(term.weight));
    }
    multiply(N, spread_, rows());
    for (Index i = 0; i < n_; ++i) N(i, i) = 1.001 * N(i, i) + std::abs(data_->constant(i, i));
    for (const TraceTerm& term : data_->traces) {
      const double size = std::abs(trace_with(term.functional, unknowns[term.variable].value));
      for (Index i = 0; i < n_; ++i) N(i, i) += size * std::abs(term.matrix(i, i));
    }
    for (Index i = 0; i < n_; ++i) {
      if (N(i, i) > 0) continue;
      for (Index j = 0; j < n_; ++j) {
        const double entry = std::abs(step_Z(i, j));
        N(i, i) = std::max(N(i, i), N(j, j) > 0 ? entry * entry / N(j, j) : entry);
      }
      if (N(i, i) == 0) N(i, i) = 1;
    }
  }

  const ConstraintData* data_ = nullptr;
  Index n_ = 0;
  Index width_ = 0;             ///< the columns of U, which is every factor's matrix side by side
  std::vector<Index> offsets_;  ///< of each factor in U
  bool feasible_ = false;       ///< the residual is zero
  std::vector<double> pivots_;
  std::vector<Term> terms_;
  std::vector<TraceMatrix> traces_;
  Matrix stack_, wide_, spread_, gram_X_, gram_I_, product_;
  Matrix target_, work_, other_, violation_, residual_;
  Matrix drag_;  ///< the symmetric part of X × residual
};

}  // namespace probedyn::sdp::detail
