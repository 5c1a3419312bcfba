#pragma once

#include <cmath>
#include <vector>

#include "probedyn/estimate/detail/noise_likelihood.hpp"
#include "probedyn/estimate/detail/reading_log.hpp"
#include "probedyn/estimate/sensors.hpp"
#include "probedyn/models/feature_model.hpp"
#include "probedyn/numerics/normal_equations.hpp"
#include "probedyn/numerics/robust_loss.hpp"

namespace probedyn::detail {

/// Runs a Kalman filter along a log, a row at a time, and gathers the Gauss-Newton equations of its
/// innovations in theta and the delay. The filter's gains count as constants.
template <FilteredModel M>
class InnovationPass {
 public:
  FilterTrace trace;
  NormalEquations<double> equations;

  /// The delay's row of the equations.
  struct {
    Eigen::VectorXd cross;
    double curvature = 0, gradient = 0;
  } delay;

  double cost = 0;          ///< the sum of weight * error^2
  double log_variance = 0;  ///< the sum of log(the innovations' variance)
  double readings = 0;
  double input_effect = 0;  ///< what the cost would gain if the inputs did nothing
  Eigen::VectorXd worth;    ///< of each stretch of the log: its shares of what is known of each parameter

  InnovationPass(const M& model, double dt, const std::vector<Index>& measured, Index rows)
      : trace(model.states(), std::ssize(measured), model.outputs(), rows),
        equations(model.parameters().size()),
        delay{Eigen::VectorXd::Zero(model.parameters().size())},
        worth(Eigen::VectorXd::Zero(rows / ReadingLog::stretch)),
        measured_(measured),
        q_(model.parameters().size()),
        filter_(model, dt, q_),
        slopes_(Eigen::MatrixXd::Zero(q_ + 2, model.states())),
        moved_(slopes_),
        row_(Eigen::VectorXd::Zero(q_ + 2)),
        unit_(Eigen::VectorXd::Zero(q_)),
        u_(M::Input::Zero(model.inputs())),
        u_slope_(u_),
        u_mean_(u_),
        drift_(filter_.x),
        part_(Eigen::VectorXd::Zero(model.outputs())) {}

  const typename M::State& state() const { return filter_.x; }
  const typename M::Input& input() const { return u_; }
  Stepper<M>& stepper() { return filter_.stepper(); }

  /// Later passes weigh their stretches against what this one knew. `precision` is the prior's.
  void set_standard(const Eigen::VectorXd& precision) {
    for (Index i = 0; i < q_; ++i) unit_(i) = 1 / (equations.curvature(i) + precision(i));
  }

  void begin() {
    equations.clear();
    delay.cross.setZero();
    worth.setZero();
    delay.curvature = delay.gradient = cost = log_variance = readings = input_effect = 0;
  }

  void linearise(const M& model, const Imperfections& flaws, const ReadingLog& log, Index row) {
    if (log.seam(row)) {
      filter_.x = log.guess(row);
      filter_.doubt(flaws.spread);
      slopes_.setZero();
    } else {
      predict(model, flaws, log, row);
    }
    for (Index s = 0; s < std::ssize(measured_); ++s) {
      trace.precisions(s, row) = trace.weights(s, row) = 0;
      if (!std::isnan(log.reading(row)(s))) correct(model, log.reading(row)(s), flaws.sensor(s), s, row);
    }
  }

  /// A row's cost for another model and delay, with the gains and weights of the last linearisation.
  double assess(const M& model, double lag, const ReadingLog& log, Index row) {
    typename M::State& x = filter_.x;
    if (log.seam(row)) {
      x = log.guess(row);
    } else {
      delayed_input(log.recent(row), lag, u_, u_slope_);
      filter_.advance(model, x, u_);
    }
    double sum = 0;
    for (Index s = 0; s < std::ssize(measured_); ++s) {
      if (trace.weights(s, row) == 0) continue;
      const double error = model.coordinates().offset(measured_[s], log.reading(row)(s), x(measured_[s]));
      sum += trace.weights(s, row) * error * error;
      add_scaled(x.data(), error, &trace.gains(s * x.size(), row), x.size());
    }
    return sum;
  }

  void serialise(Archive auto& archive) {
    archive.sized(trace, equations, delay.cross, delay.curvature, delay.gradient, cost, log_variance,
                  readings, input_effect, worth, filter_, slopes_, unit_, u_, u_mean_);
  }

 private:
  void predict(const M& model, const Imperfections& flaws, const ReadingLog& log, Index row) {
    const Index n = model.states(), m = model.inputs();
    delayed_input(log.recent(row), flaws.delay, u_, u_slope_);
    if (row == 1) u_mean_ = u_;
    u_mean_ += (u_ - u_mean_) / static_cast<double>(row);
    model.drift(filter_.x, u_, drift_);
    features_of(model).target(filter_.x, u_, drift_, part_);
    trace.parts.col(row) = part_.cwiseProduct(model.output_scale());
    filter_.predict(model, u_, flaws.process);

    const Eigen::MatrixXd& tangent = stepper().tangent();
    Eigen::MatrixXd::Map(&trace.transitions(0, row), n, n) = tangent.topRows(n);
    for (Index i = 0; i < n; ++i) {
      moved_.col(i).head(q_) = tangent.col(i).tail(q_);
      moved_(q_, i) = tangent.col(i).segment(n, m).dot(u_slope_);
      moved_(q_ + 1, i) = tangent.col(i).segment(n, m).dot(u_ - u_mean_);
      for (Index j = 0; j < n; ++j) add_scaled(&moved_(0, i), tangent(j, i), &slopes_(0, j), q_ + 2);
    }
    slopes_.swap(moved_);
  }

  void correct(const M& model, double reading, double noise, Index s, Index row) {
    const auto [error, variance] = filter_.correct(model, measured_[s], reading, noise);
    const double weight = RobustLoss<double>{}.weight(error, variance);
    trace.gains.col(row).segment(s * model.states(), model.states()) = filter_.gain();
    trace.errors(s, row) = error;
    trace.precisions(s, row) = 1 / variance;
    trace.weights(s, row) = weight;
    cost += weight * error * error;
    log_variance += std::log(variance);
    ++readings;

    row_ = slopes_.col(measured_[s]);
    for (Index i = 0; i < model.states(); ++i)
      add_scaled(&slopes_(0, i), -filter_.gain()(i), row_.data(), q_ + 2);
    equations.add(row_.data(), error, weight);
    add_scaled(delay.cross.data(), weight * row_(q_), row_.data(), q_);
    delay.curvature += weight * row_(q_) * row_(q_);
    delay.gradient += weight * row_(q_) * error;
    input_effect += weight * row_(q_ + 1) * (row_(q_ + 1) + 2 * error);
    worth(row / ReadingLog::stretch) += weight * row_.head(q_).cwiseAbs2().dot(unit_);
  }

  std::vector<Index> measured_;
  Index q_;
  StateFilter<M> filter_;
  // A column for each state: its gradient in theta, in the delay, and in a factor on the inputs.
  Eigen::MatrixXd slopes_, moved_;
  Eigen::VectorXd row_, unit_;
  typename M::Input u_, u_slope_, u_mean_;
  typename M::State drift_;
  Eigen::VectorXd part_;
};

}  // namespace probedyn::detail
