#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "probedyn/statespace/detail/basis.hpp"

namespace probedyn::detail {

/// next += F x. A plain loop is several times faster than a call of Eigen's kernel at these sizes.
inline void add_product(const Eigen::MatrixXd& F, const double* x, double* next) {
  const Index rows = F.rows();
  const Index cols = F.cols();
  const double* entries = F.data();
  for (Index i = 0; i < rows; ++i) {
    double sum = next[i];
    for (Index j = 0; j < cols; ++j) sum += entries[i + rows * j] * x[j];
    next[i] = sum;
  }
}

/// The states of x⁺ = F x + G z, one a column, from `start` or zero at every `horizon` samples.
inline Eigen::MatrixXd propagate(const Eigen::MatrixXd& F, const Eigen::MatrixXd& G, const Eigen::MatrixXd& z,
                                 const Eigen::VectorXd& start = {},
                                 Index horizon = std::numeric_limits<Index>::max()) {
  const Index n = F.rows(), length = z.cols();
  const padded::Matrix both(n, n + G.cols());
  both.middle_cols(0, n).assign(F), both.middle_cols(n, G.cols()).assign(G);
  Eigen::MatrixXd x(n, length + padded::widest - 1);
  for (Index t = 0; t < length;) {
    const Index count = std::min(horizon, length - t);
    for (Index i = 0; i < n; ++i) x(i, t) = start.size() > 0 ? start(i) : 0;
    padded::run_recursion({&x(0, t), n, count, n}, both, z.data() + t * z.rows());
    t += count;
  }
  x.conservativeResize(Eigen::NoChange, length);
  return x;
}

/// The one-step predictor's run over a segment, from the initial state that fits best.
struct PredictedRun {
  Eigen::MatrixXd x;
  Eigen::MatrixXd error;
};

/// The model's states have about unit variance. This is the variance allowed for an initial one.
inline constexpr double initial_state_variance = 100;

/// (W C Fᵗ)ᵀ side by side for t = 0, 1, ..., until it has died out or `length` is reached.
inline Eigen::MatrixXd fading_start(const Eigen::MatrixXd& F, const Eigen::MatrixXd& weighted_C,
                                    Index length) {
  const Index p = weighted_C.rows();
  Eigen::MatrixXd all = weighted_C.transpose();
  for (Eigen::MatrixXd power = F.transpose(); all.cols() < p * length && power.norm() > 1e-9;) {
    const Index known = all.cols();
    const Index more = std::min(known, p * length - known);
    all.conservativeResize(Eigen::NoChange, known + more);
    all.rightCols(more) = times(power, all.leftCols(more));
    power = times(power, power);
  }
  return all;
}

/// What the inputs and the drift add to the next state.
inline Eigen::MatrixXd forcing(const StateSpaceModel& model, const Segment& segment) {
  Eigen::MatrixXd drive = times(model.B, segment.u);
  drive.colwise() += Eigen::VectorXd(model.drift - times(model.B, model.input_offset));
  return drive;
}

inline PredictedRun predict(const StateSpaceModel& model, const Segment& segment,
                            double start_variance = initial_state_variance) {
  const Index n = model.order();
  const Index p = model.outputs();
  const Eigen::MatrixXd F = model.A - times(model.K, model.C);
  Eigen::MatrixXd G(n, p + model.inputs() + 1);
  G << model.K, model.B, model.drift - times(model.B, model.input_offset);
  Eigen::MatrixXd y = segment.y;
  for (Index i = 0; i < p; ++i) y.row(i).array() -= model.output_offset(i);
  const Eigen::MatrixXd signals = stacked(stacked(y, segment.u), Eigen::MatrixXd::Ones(1, y.cols()));
  PredictedRun run{propagate(F, G, signals), {}};

  const Eigen::MatrixXd W = whitener(model.noise);
  const Eigen::MatrixXd start = fading_start(F, times(W, model.C), segment.length());
  const Index span = start.cols() / p;
  const Eigen::MatrixXd early = times(W, y.leftCols(span) - times(model.C, run.x.leftCols(span)));
  const Eigen::VectorXd first = ridged_solve(square_of(start) + identity(n) / start_variance,
                                             times(start, Eigen::MatrixXd::Map(early.data(), p * span, 1)));
  run.x.leftCols(span) += propagate(F, Eigen::MatrixXd(n, 0), Eigen::MatrixXd(0, span), first);
  run.error = y - times(model.C, run.x);
  return run;
}

/// A model's predictions of a batch.
struct Evaluation {
  std::vector<PredictedRun> runs;
  Eigen::MatrixXd noise;   ///< the errors' covariance
  double cost = HUGE_VAL;  ///< its log-determinant
};

/// The square root of each sample's weight, for each segment. Empty weighs them equally.
using SampleWeights = std::vector<Eigen::VectorXd>;

inline Evaluation evaluate(const StateSpaceModel& model, const Batch& batch,
                           const SampleWeights& weights = {}) {
  Evaluation found{{}, Eigen::MatrixXd::Zero(model.outputs(), model.outputs())};
  double count = 0;
  for (std::size_t k = 0; k < batch.size(); ++k) {
    const Eigen::MatrixXd& error = found.runs.emplace_back(predict(model, batch[k])).error;
    add_squares(found.noise, weights.empty() ? error : Eigen::MatrixXd(error * weights[k].asDiagonal()));
    count += weights.empty() ? static_cast<double>(error.cols()) : weights[k].squaredNorm();
  }
  // Each initial state uses up some of the samples.
  const double used =
      static_cast<double>(std::ssize(batch) * model.order()) / static_cast<double>(model.outputs());
  found.noise = floored(mirrored(found.noise) / std::max(count - used, 0.1 * count));
  found.cost = log_determinant(found.noise);
  return found;
}

/// Whether a free run of this many samples stays in range.
inline bool can_run_free(const StateSpaceModel& model, Index samples) {
  constexpr double most_growth = 100;
  return std::log(spectral_radius(model.A)) * static_cast<double>(samples) < std::log(most_growth);
}

/// Each output's mean squared error over simulations of `horizon` samples, started from the predictor's
/// states.
inline Eigen::VectorXd multi_step_error(const StateSpaceModel& model, const Batch& batch,
                                        const Evaluation& evaluation, Index horizon) {
  Eigen::VectorXd squares = Eigen::VectorXd::Zero(model.outputs());
  for (std::size_t k = 0; k < batch.size(); ++k) {
    // The simulation falls behind the predictor by gap⁺ = A gap + K e.
    const Eigen::MatrixXd& error = evaluation.runs[k].error;
    const Eigen::MatrixXd gap = propagate(model.A, model.K, error, {}, horizon);
    squares += (error + times(model.C, gap)).rowwise().squaredNorm();
  }
  for (double& value : squares) value = std::isnan(value) ? HUGE_VAL : value;
  return squares / static_cast<double>(rows_of(batch));
}

}  // namespace probedyn::detail
