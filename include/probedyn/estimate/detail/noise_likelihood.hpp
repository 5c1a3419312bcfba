#pragma once

#include <vector>

#include "probedyn/estimate/state_filter.hpp"

namespace probedyn::detail {

/// What a pass of the filter leaves of each row, a column each.
struct FilterTrace {
  Eigen::MatrixXd transitions;                  // the transpose of d(x)/d(x before)
  Eigen::MatrixXd gains;                        // a state for each sensor
  Eigen::MatrixXd errors, precisions, weights;  // of each sensor; the last two are zero where it gave nothing
  Eigen::MatrixXd parts;                        // the model's learned part of each row, on the way here

  FilterTrace(Index states, Index readings, Index outputs, Index rows)
      : transitions(Eigen::MatrixXd::Zero(states * states, rows)),
        gains(Eigen::MatrixXd::Zero(states * readings, rows)),
        errors(Eigen::MatrixXd::Zero(readings, rows)),
        precisions(errors),
        weights(errors),
        parts(Eigen::MatrixXd::Zero(outputs, rows)) {}

  void serialise(Archive auto& archive) {
    archive.sized(transitions, gains, errors, precisions, weights, parts);
  }
};

/// The disturbance smoother (Koopman 1993), run from the last row to the first. For each variance it sums
/// the two terms of the likelihood's gradient: what was seen, and what that variance expects. Their ratio is
/// the factor by which to change it.
template <FilteredModel M>
class NoiseLikelihood {
 public:
  Eigen::VectorXd seen, expected;  ///< for each learned row, and then each sensor
  Eigen::VectorXd pull;            ///< times a row's variance, its smoothed disturbance at the last call

  NoiseLikelihood(const M& model, Index readings)
      : seen(Eigen::VectorXd::Zero(model.outputs() + readings)),
        expected(seen),
        pull(Eigen::VectorXd::Zero(model.outputs())),
        r_(Eigen::VectorXd::Zero(model.states())),
        column_(r_),
        spread_(r_),
        N_(Eigen::MatrixXd::Zero(model.states(), model.states())),
        product_(N_) {}

  void clear() {
    seen.setZero();
    expected.setZero();
    cut();
  }

  /// Nothing later depends on anything earlier.
  void cut() {
    r_.setZero();
    N_.setZero();
  }

  void undo_readings(const FilterTrace& trace, Index row, const std::vector<Index>& measured) {
    for (Index s = std::ssize(measured); s-- > 0;) {
      const double precision = trace.precisions(s, row);
      if (precision == 0) continue;
      const auto gain = trace.gains.col(row).segment(s * r_.size(), r_.size());
      spread_ = N_.lazyProduct(gain);
      const double residual = precision * trace.errors(s, row) - gain.dot(r_);
      const double variance = precision + gain.dot(spread_);
      seen(pull.size() + s) += residual * residual;
      expected(pull.size() + s) += variance;
      r_(measured[s]) += residual;
      N_.col(measured[s]) -= spread_;
      N_.row(measured[s]) -= spread_.transpose();
      N_(measured[s], measured[s]) += variance;
    }
  }

  void undo_step(const M& model, double dt, const FilterTrace& trace, Index row) {
    const auto transposed = Eigen::MatrixXd::Map(&trace.transitions(0, row), r_.size(), r_.size());
    for (Index k = 0; k < pull.size(); ++k) {
      for (int part = 2; part-- > 0;) {
        StateFilter<M>::disturbance(model, transposed, dt, k, part, column_);
        pull(k) = column_.dot(r_);
        seen(k) += pull(k) * pull(k);
        expected(k) += column_.dot(spread_ = N_.lazyProduct(column_));
      }
    }
    r_.swap(column_ = transposed.lazyProduct(r_));
    product_ = transposed.lazyProduct(N_);
    // Any asymmetry from rounding would grow at the rate of an unstable plant.
    for (Index i = 0; i < r_.size(); ++i) {
      for (Index j = 0; j <= i; ++j) N_(i, j) = N_(j, i) = product_.row(i).dot(transposed.row(j));
    }
  }

  void serialise(Archive auto& archive) { archive.sized(seen, expected, r_, N_); }

 private:
  Eigen::VectorXd r_, column_, spread_;
  Eigen::MatrixXd N_, product_;
};

}  // namespace probedyn::detail
