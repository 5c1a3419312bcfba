#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/learn/adaptive_prior.hpp"
#include "probedyn/nonlinear/detail/definite_mass.hpp"
#include "probedyn/nonlinear/detail/linkage.hpp"
#include "probedyn/rigid/compare_inputs.hpp"

namespace probedyn::detail {

/// Fits the inputs that a motion needs, for a mechanism with an input for each joint:
///
///     ± u_j(t − lag) = Σ_k exp(g_owner(k) − g_j) Y_jk x_k.
///
/// The unknowns x are laid out as theta, with each inertia and force in units of its owner's input, and with
/// the logarithms g of the motors' gains. But for those it is a linear regression, so it has no false minima.
/// The weights and the prior's widths follow the evidence.
class InputFit {
  using Equations = LagrangeEquations<double>;

 public:
  MechanismModel<> model;
  double lag = 0;  ///< from a logged input to its force, in seconds

  InputFit(MechanismModel<> start, Linkage linkage)
      : model(std::move(start)),
        n_(model.outputs()),
        gains_(model.regressor().equations().index(Equations::gain, 0)),
        belief_(model, linkage),
        prior_(belief_.prior),
        mass_(model, prior_.mean().head(n_)),
        signs_(model.parameters().segment(gains_, n_).cwiseSign()),
        x_(prior_.mean()) {}

  /// Goes on from the model so far, on these columns of the motion.
  void fit(const JointMotion& motion, const std::vector<Index>& columns) {
    constexpr int most_iterations = 15;
    const std::vector<Regression> joints = regressions(motion, columns);
    for (int done = 0; done < most_iterations && iterate(joints, motion.dt);) ++done;
    const Eigen::VectorXd inertias = mass_.inertias(x_);
    Eigen::VectorXd& theta = model.parameters();
    for (Index k = 0; k < theta.size(); ++k) theta(k) = x_(k) / inertias(owner(k));
    for (Index j = 0; j < n_; ++j)
      theta(j) = std::log(inertias(j) / inertias(0)) + x_(gains_ + j) - x_(gains_);
    theta.segment(gains_, n_) = signs_.cwiseQuotient(inertias);
  }

 private:
  /// Of one joint. A column is zero where the joint may be stuck, since it then has any friction.
  struct Regression {
    Eigen::MatrixXd Y;
    Eigen::VectorXd u, u_rate;
  };

  Index owner(Index k) const {
    return k < gains_ + n_ ? k % n_ : model.regressor().equations().series().terms[k - gains_ - n_].owner;
  }

  std::vector<Regression> regressions(const JointMotion& motion, const std::vector<Index>& columns) const {
    Equations equations = model.regressor().equations();
    const Index size = x_.size(), count = std::ssize(columns);
    const Eigen::VectorXd none = Eigen::VectorXd::Zero(count);
    std::vector<Regression> joints(n_, {Eigen::MatrixXd::Zero(size, count), none, none});
    // With a mass matrix of 1 the accelerations are the inputs, and their slopes are minus Y.
    Eigen::VectorXd unit = Eigen::VectorXd::Zero(size), z(3 * n_), a(n_);
    unit.segment(gains_, n_).setOnes();
    Eigen::MatrixXd slopes(size, n_);
    for (Index k = 0; k < count; ++k) {
      const Index t = columns[k];
      z << motion.q.col(t), motion.v.col(t), motion.a.col(t);
      equations.accelerations(unit.data(), z.data(), a.data());
      equations.parameter_slopes(slopes.data(), size);
      for (Index j = 0; j < n_; ++j) {
        if (std::abs(motion.v(j, t)) <= motion.rest_speed) continue;
        auto& [Y, u, u_rate] = joints[j];
        Y.col(k) = -slopes.col(j);
        Y(j, k) = motion.a(j, t), Y(gains_ + j, k) = 0;
        Y(equations.index(Equations::dry, j), k) = motion.slip(j, t);
        u(k) = signs_(j) * motion.u(j, t), u_rate(k) = signs_(j) * motion.u_rate(j, t);
      }
    }
    return joints;
  }

  /// exp(g_owner(k) − g_j) for each k.
  Eigen::VectorXd ratios(Index j) const {
    Eigen::VectorXd found(x_.size());
    for (Index k = 0; k < x_.size(); ++k) found(k) = std::exp(x_(gains_ + owner(k)) - x_(gains_ + j));
    return found;
  }

  Eigen::VectorXd errors_of(const Regression& joint, Index j) const {
    return joint.u - lag * joint.u_rate - joint.Y.transpose().lazyProduct(ratios(j).cwiseProduct(x_).eval());
  }

  /// Adds to `by_gains` what follows for g from an amount for each term that joint j feels.
  void pass_to_gains(const Eigen::VectorXd& amounts, Index j, double* by_gains) const {
    for (Index k = gains_ + n_; k < x_.size(); ++k)
      by_gains[owner(k)] += amounts(k), by_gains[j] -= amounts(k);
  }

  /// A step of Gauss-Newton. Returns whether it moved the errors by a notable amount.
  bool iterate(const std::vector<Regression>& joints, double dt) {
    constexpr double notable = 0.1, resolved = 1e-10, gain_damping = 25;
    Eigen::VectorXd gradient = prior_.precision().cwiseProduct(prior_.mean() - x_), weights(n_);
    Eigen::MatrixXd information = prior_.precision().asDiagonal(), slopes(x_.size(), belief_.ties.size());
    for (Index k = 0; const Eigen::VectorXd& tie : belief_.ties)
      gradient -= tie.dot(x_) * tie, slopes.col(k++) = tie;
    information += square_of(slopes);
    information.diagonal().segment(gains_, n_).array() += gain_damping;
    std::vector<Eigen::MatrixXd> shares(n_);
    std::vector<Eigen::VectorXd> errors(n_);
    double lag_gradient = 0, lag_curvature = 1 / (dt * dt);
    for (Index j = 0; j < n_; ++j) {
      const auto& [Y, u, u_rate] = joints[j];
      errors[j] = errors_of(joints[j], j);
      weights(j) = 1 / (long_run_variance(errors[j]) + resolved * u.cwiseAbs2().mean());
      if (!std::isfinite(weights(j))) weights(j) = 0;  // it never moved
      slopes = ratios(j).asDiagonal() * Y;
      for (auto column : slopes.colwise()) pass_to_gains(column.cwiseProduct(x_), j, &column(gains_));
      gradient += weights(j) * times(slopes, errors[j]);
      information += shares[j] = weights(j) * square_of(slopes);
      lag_gradient += weights(j) * u_rate.dot(errors[j]), lag_curvature += weights(j) * u_rate.squaredNorm();
    }
    const std::optional<Eigen::MatrixXd> covariance = invert_definite(information);
    if (!covariance) return false;
    // Occam's factor. A greater gain of its owner lets a term fit other joints' noise at no cost in the
    // prior, so each term that those determine counts against that gain.
    for (Index j = 0; j < n_; ++j)
      pass_to_gains(-shares[j].cwiseProduct(*covariance).rowwise().sum(), j, &gradient(gains_));
    x_ += definite_step(times(*covariance, gradient), *covariance);
    double moved = 0;
    for (Index j = 0; j < n_; ++j) moved += weights(j) * (errors_of(joints[j], j) - errors[j]).squaredNorm();
    prior_.adapt(x_, covariance->diagonal(), true);
    lag += lag_gradient / lag_curvature;
    return moved > notable;
  }

  /// Shortens a step to where g is nearly linear, and corrects it for each shortfall of the mass matrix, as a
  /// Kalman filter would.
  Eigen::VectorXd definite_step(Eigen::VectorXd step, Eigen::MatrixXd covariance) const {
    constexpr int most_rounds = 10;
    constexpr double longest = 0.5;  // in g
    for (int round = 0;; ++round) {
      Eigen::VectorXd trial = step / std::max(step.segment(gains_, n_).cwiseAbs().maxCoeff() / longest, 1.0);
      if (round == most_rounds) return trial;
      bool corrected = false;
      for (const auto& [value, slopes] : mass_.shortfalls(x_ + trial)) {
        const double left = value - slopes.dot(step - trial);
        if (left < 1) continue;
        const Eigen::VectorXd gain = times(covariance, slopes);
        const double variance = 1 + gain.dot(slopes);
        step += left / variance * gain, covariance -= (gain / variance).lazyProduct(gain.transpose());
        corrected = true;
      }
      if (!corrected) return trial;
    }
  }

  Index n_, gains_;  // joints; where g starts in x
  LinkageBelief belief_;
  AdaptivePrior<double> prior_;
  DefiniteMass mass_;
  Eigen::VectorXd signs_, x_;
};

}  // namespace probedyn::detail
