#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/numerics/levenberg_marquardt.hpp"
#include "probedyn/numerics/singular_values.hpp"
#include "probedyn/statespace/detail/predictor.hpp"

// Gauss-Newton on the log-determinant of the prediction errors.
//
// A step is ΔA = ΔL C, ΔK, ΔB, Δdrift, and Δŷ = ΔT C x + Δoffset. With a change of basis these reach every
// nearby model, in far fewer unknowns than A, B, C and K have entries. The derivatives by [ΔL ΔB Δdrift ΔK]
// are the signals [C x; u; 1; e], each passed through the transposed predictor.

namespace probedyn::detail {

enum class Unknowns {
  all,
  dynamics,  ///< K stays as it is; if that is zero, the error is that of a free run
  noise      ///< only K moves
};

/// The direction that pole × I − A shrinks most.
inline Eigen::MatrixXd nearest_direction(const Eigen::MatrixXd& A, double pole) {
  return singular_values(pole * identity(A.rows()) - A).V.rightCols(1);
}

/// The nearest matrix with an eigenvalue at `pole`.
inline Eigen::MatrixXd with_pole(const Eigen::MatrixXd& A, double pole) {
  return A + times(pole * identity(A.rows()) - A, square_of(nearest_direction(A, pole)));
}

class PredictionErrorStep {
 public:
  /// A pole at `held_pole` stays there.
  PredictionErrorStep(const StateSpaceModel& model, Unknowns unknowns, std::optional<double> held_pole)
      : model_(&model),
        n_(model.order()),
        p_(model.outputs()),
        plant_signals_(unknowns == Unknowns::noise ? 0 : p_ + model.inputs() + 1),
        signals_(plant_signals_ + (unknowns == Unknowns::dynamics ? 0 : p_)),
        direct_(unknowns == Unknowns::noise ? 0 : p_ + 1),
        size_(n_ * signals_ + p_ * direct_),
        held_pole_(unknowns == Unknowns::noise ? std::nullopt : held_pole),
        F_(model.A - times(model.K, model.C)),
        W_(whitener(model.noise)),
        weighted_C_(times(W_, model.C)),
        gram_(Eigen::MatrixXd::Zero(size_ + 1, size_ + 1)) {}

  /// Adds a segment's normal equations, with its initial state eliminated.
  void add(const Segment& segment, const PredictedRun& run, const Eigen::VectorXd* weights) {
    using Eigen::MatrixXd;
    constexpr Index block_size = 128;
    const Index length = segment.length();
    const MatrixXd predicted = stacked(times(model_->C, run.x), MatrixXd::Ones(1, length));
    MatrixXd signals = plant_signals_ > 0 ? stacked(predicted, segment.u) : MatrixXd(0, length);
    if (signals_ > plant_signals_) signals = stacked(signals, run.error);
    const MatrixXd errors = times(W_, run.error);
    MatrixXd start = fading_start(F_, weighted_C_, length);
    MatrixXd with_start = MatrixXd::Zero(size_ + 1, n_);

    // A column of the block holds one whitened output's derivatives at one time, and then its error.
    MatrixXd block;
    // For each output: [the filters, the signals], with a row a signal; and [F; (W C)ᵢ], which advances them.
    std::vector<MatrixXd> filters(p_, MatrixXd::Zero(signals_, n_ + 1));
    std::vector<MatrixXd> advance(p_);
    for (Index i = 0; i < p_; ++i) advance[i] = stacked(F_, weighted_C_.row(i));
    MatrixXd next(signals_, n_ + 1);
    for (Index first = 0; first < length; first += block_size) {
      const Index count = std::min(block_size, length - first);
      block.resize(size_ + 1, count * p_);
      for (Index column = 0; column < block.cols(); ++column) {
        const Index t = first + column / p_;
        const Index i = column % p_;
        double* entry = std::copy_n(filters[i].data(), n_ * signals_, &block(0, column));
        for (Index s = 0; s < direct_; ++s) {
          for (Index k = 0; k < p_; ++k) *entry++ = W_(i, k) * predicted(s, t);
        }
        *entry = errors(i, t);
        for (Index s = 0; s < signals_; ++s) filters[i](s, n_) = signals(s, t);
        padded::multiply_unpadded({next.data(), signals_, n_, signals_},
                                  {filters[i].data(), signals_, n_ + 1, signals_},
                                  {advance[i].data(), 1, n_ + 1});
        filters[i].swap(next);
        if (weights == nullptr) continue;
        block.col(column) *= (*weights)(t);
        if (t * p_ + i < start.cols()) start.col(t * p_ + i) *= (*weights)(t);
      }
      add_squares(gram_, block);
      if (const Index shared = std::min(block.cols(), start.cols() - first * p_); shared > 0) {
        with_start += product_of(block.leftCols(shared), start.middleCols(first * p_, shared), true);
      }
    }
    const MatrixXd root = ridged_factor(square_of(start) + identity(n_) / initial_state_variance);
    gram_ -= square_of(solve_lower(root, with_start.transpose()).transpose());
  }

  StateSpaceModel stepped(double damping) const {
    using Eigen::MatrixXd;
    MatrixXd normal = mirrored(gram_.topLeftCorner(size_, size_));
    normal.diagonal() = normal.diagonal().cwiseAbs().array() + 1e-6;
    MatrixXd step = ridged_solve(normal, gram_.bottomLeftCorner(1, size_).transpose(), damping);
    if (held_pole_) {
      // To first order the pole moves by wᵀ ΔL C v, for its eigenvectors w and v.
      MatrixXd pole = MatrixXd::Zero(size_, 1);
      MatrixXd::Map(pole.data(), signals_, n_).topRows(p_) =
          times(times(model_->C, nearest_direction(model_->A, *held_pole_)),
                nearest_direction(model_->A.transpose(), *held_pole_).transpose());
      const MatrixXd remedy = ridged_solve(normal, pole, damping);
      step -= inner_product(pole, step) / inner_product(pole, remedy) * remedy;
    }
    const MatrixXd by_signal = MatrixXd::Map(step.data(), signals_, n_).transpose();
    StateSpaceModel next = *model_;
    if (signals_ > plant_signals_) next.K += by_signal.rightCols(p_);
    if (plant_signals_ == 0) return next;

    // The direct terms change the prediction and leave the predictor's state alone.
    const MatrixXd direct = MatrixXd::Map(step.data() + n_ * signals_, p_, direct_);
    const MatrixXd change = times(direct.leftCols(p_), model_->C);
    next.A += times(by_signal.leftCols(p_), model_->C) + times(next.K, change);
    next.drift += by_signal.col(p_) + times(next.K, direct.rightCols(1));
    next.B += by_signal.middleCols(p_ + 1, next.inputs());
    if (held_pole_) next.A = with_pole(next.A, *held_pole_);
    next.C += change;
    next.output_offset += direct.col(p_);
    return next;
  }

 private:
  const StateSpaceModel* model_;
  Index n_, p_, plant_signals_, signals_, direct_, size_;
  std::optional<double> held_pole_;
  Eigen::MatrixXd F_, W_, weighted_C_;
  Eigen::MatrixXd gram_;  ///< of [derivatives; error], in the lower triangle
};

/// The multiplications that one sample adds to a step.
inline Index step_work(Index order, Index outputs, Index inputs) {
  const Index unknowns = order * (2 * outputs + inputs + 1) + outputs * (outputs + 1);
  return outputs * unknowns * (unknowns / 2 + order);
}

/// Improves a standardised model by at most `iterations` steps of Levenberg and Marquardt, and sets its
/// noise.
inline Evaluation refine(StateSpaceModel& model, const Batch& batch, Unknowns unknowns, int iterations,
                         std::optional<double> held_pole = {}, const SampleWeights& weights = {}) {
  LevenbergMarquardt<double> search{{.most_tries = 1,
                                     .most_rejections = std::numeric_limits<int>::max(),
                                     .damping_factor = 20,
                                     .least_damping = 1e-12,
                                     .least_raised = 0,
                                     .most_damping = 10,
                                     .eases_after_rejection = false}};
  const double worthwhile = std::max(0.5 / static_cast<double>(rows_of(batch)), 2e-4);
  const auto radius = [](const StateSpaceModel& of) { return spectral_radius(of.A - times(of.K, of.C)); };
  // A free run may start from an integrator, or a mode that grows a little, but may not make it worse.
  const double largest = model.K.isZero(0) ? std::max(radius(model), 1.0) + 1e-9 : 1;

  Evaluation best = evaluate(model, batch, weights);
  double damping = 1e-9;
  for (int k = 0; k < iterations && std::isfinite(best.cost); ++k) {
    model.noise = best.noise;
    PredictionErrorStep step(model, unknowns, held_pole);
    for (std::size_t s = 0; s < batch.size(); ++s)
      step.add(batch[s], best.runs[s], weights.empty() ? nullptr : &weights[s]);
    const double before = best.cost;
    StateSpaceModel next;
    const auto improves = [&](double /*length*/) {
      Evaluation trial = radius(next) < largest ? evaluate(next, batch, weights) : Evaluation();
      if (!(trial.cost < best.cost)) return false;
      model = std::move(next), best = std::move(trial);
      return true;
    };
    search.iterate(damping, [&](double with) { next = step.stepped(with); }, improves);
    if (before - best.cost < worthwhile) break;
  }
  if (std::isfinite(best.cost)) model.noise = best.noise;
  return best;
}

/// An integrator sums any error in the drift, which the one-step errors hardly show. This sets the drift so
/// that the free run has no trend.
inline void level_free_run(StateSpaceModel& model, const Batch& batch, const Evaluation& evaluation) {
  const Eigen::MatrixXd direction = nearest_direction(model.A, 1);
  const Eigen::MatrixXd shown = times(model.C, direction);
  double trend = 0;
  double squares = 0;
  for (std::size_t k = 0; k < batch.size(); ++k) {
    const Eigen::MatrixXd& error = evaluation.runs[k].error;
    const Eigen::MatrixXd missed =
        times(shown.transpose(), error + times(model.C, propagate(model.A, model.K, error)));
    for (Index t = 0; t < missed.cols(); ++t) {
      trend += static_cast<double>(t) * missed(0, t);
      squares += static_cast<double>(t * t) * shown.squaredNorm();
    }
  }
  if (std::isfinite(trend / squares)) model.drift += trend / squares * direction;
}

/// Changes the basis so that the predictor's states are uncorrelated and of unit size in the data.
inline void normalise_states(StateSpaceModel& model, const Evaluation& evaluation) {
  Eigen::MatrixXd squares = Eigen::MatrixXd::Zero(model.order(), model.order());
  double count = 0;
  for (const PredictedRun& run : evaluation.runs) {
    add_squares(squares, run.x);
    count += static_cast<double>(run.x.cols());
  }
  const Eigen::MatrixXd from = ridged_factor(floored(mirrored(squares) / count), 1e-8);
  const Eigen::MatrixXd to = invert_lower(from);
  model.A = times(times(to, model.A), from);
  model.B = times(to, model.B);
  model.K = times(to, model.K);
  model.drift = times(to, model.drift);
  model.C = times(model.C, from);
}

}  // namespace probedyn::detail
