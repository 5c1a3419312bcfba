#pragma once

#include <cmath>
#include <numbers>

#include "probedyn/models/stepper.hpp"

namespace probedyn {

/// An extended Kalman filter whose sensors each read one state. Nothing allocates after construction.
template <FilteredModel M>
class StateFilter {
 public:
  typename M::State x;
  Eigen::MatrixXd covariance;

  struct Innovation {
    double error, variance;
  };

  /// With `parameters`, the stepper also differentiates each prediction in theta.
  StateFilter(const M& model, double dt, Index parameters = 0)
      : x(M::State::Zero(model.states())),
        covariance(Eigen::MatrixXd::Zero(model.states(), model.states())),
        dt_(dt),
        stepper_(model, parameters),
        product_(covariance),
        gain_(Eigen::VectorXd::Zero(model.states())),
        column_(gain_) {}

  Stepper<M>& stepper() { return stepper_; }
  const Stepper<M>& stepper() const { return stepper_; }
  const Eigen::VectorXd& gain() const { return gain_; }  ///< of the last correct()

  /// Forgets all but x, whose entries may now be wrong by a few times `spread`.
  void doubt(const Eigen::VectorXd& spread) {
    covariance.setZero();
    covariance.diagonal() = doubt_variances * spread.cwiseAbs2();
  }

  /// One sample on. `process` is the variance of each learned row's drift, times `factor`.
  void predict(const M& model, const typename M::Input& u, const Eigen::VectorXd& process,
               double factor = 1) {
    stepper_.linearise(model, dt_, x, u);
    const auto transposed = stepper_.tangent().topRows(x.size());
    product_ = covariance.lazyProduct(transposed);
    for (Index i = 0; i < x.size(); ++i) {
      for (Index j = 0; j <= i; ++j)
        covariance(i, j) = covariance(j, i) = transposed.col(i).dot(product_.col(j));
    }
    for (Index k = 0; k < process.size(); ++k) {
      for (int part = 0; part < 2; ++part) {
        disturbance(model, transposed, dt_, k, part, column_);
        for (Index j = 0; j < x.size(); ++j) covariance.col(j) += factor * process(k) * column_(j) * column_;
      }
    }
  }

  /// Any state one sample on, by the filter's own steps.
  void advance(const M& model, typename M::State& state, const typename M::Input& u) const {
    stepper_.advance(model, dt_, state, u);
  }

  /// What correct() would find.
  Innovation compare(const M& model, Index state, double reading, double noise) const {
    return {model.coordinates().offset(state, reading, x(state)), covariance(state, state) + noise};
  }

  /// Takes one reading, whose variance is `noise`.
  Innovation correct(const M& model, Index state, double reading, double noise) {
    const Innovation innovation = compare(model, state, reading, noise);
    column_ = covariance.col(state);
    gain_ = column_ / innovation.variance;
    x += innovation.error * gain_;
    for (Index i = 0; i < x.size(); ++i) {
      for (Index j = 0; j <= i; ++j) covariance(i, j) = covariance(j, i) -= gain_(i) * column_(j);
    }
    // The same as that difference, which cancels when the sensor is precise.
    covariance.row(state) = (covariance.col(state) = noise * gain_).transpose();
    covariance.diagonal() = covariance.diagonal().cwiseMax(0);
    return innovation;
  }

  /// What white noise in learned row k does to the next state: part 0 is its mean over the sample, and part 1
  /// its trend. `transposed` is that of d(next x)/dx.
  template <Dense T>
  static void disturbance(const M& model, const T& transposed, double dt, Index k, int part,
                          Eigen::VectorXd& out) {
    const Index row = model.learned_rows()[k];
    if (model.integration() == Integration::euler) {
      out.setZero();
      out(row) = part == 0 ? dt : 0;
      return;
    }
    const double weight = part == 0 ? dt / 2 : dt / (2 * std::numbers::sqrt3);
    out = weight * transposed.row(row).transpose();
    out(row) += part == 0 ? weight : -weight;
  }

  void serialise(Archive auto& archive) { archive.sized(x, covariance, stepper_); }

 private:
  static constexpr double doubt_variances = 4;

  double dt_;
  mutable Stepper<M> stepper_;
  Eigen::MatrixXd product_;
  Eigen::VectorXd gain_, column_;
};

}  // namespace probedyn
