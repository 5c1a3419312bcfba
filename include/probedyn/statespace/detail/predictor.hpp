#pragma once

#include <algorithm>
#include <cmath>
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

/// The states of x⁺ = F x + drive from zero, one a column.
inline Eigen::MatrixXd propagate(const Eigen::MatrixXd& F, const Eigen::MatrixXd& drive) {
  Eigen::MatrixXd x = Eigen::MatrixXd::Zero(drive.rows(), drive.cols());
  x.rightCols(x.cols() - 1) = drive.leftCols(x.cols() - 1);
  for (Index t = 1; t < x.cols(); ++t) add_product(F, &x(0, t - 1), &x(0, t));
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
  const Eigen::MatrixXd y = segment.y.colwise() - model.output_offset;
  PredictedRun run{propagate(F, forcing(model, segment) + times(model.K, y)), {}};

  const Eigen::MatrixXd W = whitener(model.noise);
  const Eigen::MatrixXd start = fading_start(F, times(W, model.C), segment.length());
  const Index span = start.cols() / p;
  const Eigen::MatrixXd early = times(W, y.leftCols(span) - times(model.C, run.x.leftCols(span)));
  Eigen::MatrixXd kick = Eigen::MatrixXd::Zero(n, span + 1);
  kick.col(0) = ridged_solve(square_of(start) + identity(n) / start_variance,
                             times(start, Eigen::MatrixXd::Map(early.data(), p * span, 1)));
  run.x.leftCols(span) += propagate(F, kick).rightCols(span);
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

/// Each output's mean squared error over simulations of `horizon` samples, started from the predictor's
/// states.
inline Eigen::VectorXd multi_step_error(const StateSpaceModel& model, const Batch& batch,
                                        const Evaluation& evaluation, Index horizon) {
  const Index n = model.order();
  Eigen::VectorXd squares = Eigen::VectorXd::Zero(model.outputs());
  for (std::size_t k = 0; k < batch.size(); ++k) {
    // The simulation falls behind the predictor by gap⁺ = A gap + K e.
    const Eigen::MatrixXd& error = evaluation.runs[k].error;
    const Eigen::MatrixXd missed = times(model.K, error);
    Eigen::MatrixXd gap = Eigen::MatrixXd::Zero(n, error.cols());
    for (Index t = 1; t < gap.cols(); ++t) {
      if (t % horizon == 0) continue;
      std::copy_n(&missed(0, t - 1), n, &gap(0, t));
      add_product(model.A, &gap(0, t - 1), &gap(0, t));
    }
    squares += (error + times(model.C, gap)).rowwise().squaredNorm();
  }
  for (double& value : squares) value = std::isnan(value) ? HUGE_VAL : value;
  return squares / static_cast<double>(rows_of(batch));
}

}  // namespace probedyn::detail
