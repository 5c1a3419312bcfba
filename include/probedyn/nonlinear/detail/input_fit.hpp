#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "probedyn/learn/adaptive_prior.hpp"
#include "probedyn/nonlinear/detail/linkage.hpp"
#include "probedyn/numerics/normal_equations.hpp"
#include "probedyn/rigid/fit_robot.hpp"

namespace probedyn::detail {

/// The inputs that a mechanism's model needs for a motion. Its accelerations are a = f + B u, so those are
/// the least squares of that, and their slopes in theta follow from the implicit function theorem.
class NeededInputs {
  using M = MechanismModel<>;
  using Equations = LagrangeEquations<double>;

 public:
  Eigen::VectorXd u;
  Eigen::MatrixXd slopes;  ///< a column for each input

  explicit NeededInputs(const M& model)
      : u(model.inputs()),
        x_(model.states()),
        f_(x_),
        A_(model.states(), model.states()),
        B_(model.states(), model.inputs()),
        J_(model.parameters().size(), model.outputs()) {}

  /// Sets u for column t, or to NaN if the inputs do nothing there.
  void find(const M& model, const JointMotion& motion, Index t) {
    const Index n = model.outputs();
    x_ << motion.q.col(t), motion.v.col(t);
    u = motion.u.col(t);
    model.linearise(x_, u, A_, B_);
    model.drift(x_, u, f_);
    const Eigen::MatrixXd B = model.output_scale().cwiseInverse().asDiagonal() * B_.bottomRows(n);
    const auto inverse = invert_definite(square_of(B.transpose()));
    if (!inverse) return void(u.setConstant(std::nan("")));
    by_acceleration_ = B.lazyProduct(*inverse);
    sharp_ = u + by_acceleration_.transpose().lazyProduct(
                     (motion.a.col(t) - f_.tail(n)).cwiseQuotient(model.output_scale()));
    // The logged inputs were smoothed, and with them the steps of dry friction.
    const Equations& equations = model.regressor().equations();
    for (Index j = 0; j < u.size(); ++j) {
      const Index joint = model.regressor().options().actuated[j];
      const double v = motion.v(joint, t), gain = model.parameters()(equations.index(Equations::gain, j));
      by_dry_(j) = (motion.slip(joint, t) - v / std::hypot(v, equations.friction_speed[joint])) / gain;
      u(j) = sharp_(j) + by_dry_(j) * model.parameters()(equations.index(Equations::dry, joint));
    }
  }

  /// After find().
  void differentiate(const M& model) {
    model.jacobian(x_, sharp_, J_, 0);
    slopes = -J_.lazyProduct(by_acceleration_);
    const Equations& equations = model.regressor().equations();
    for (Index j = 0; j < u.size(); ++j) {
      const Index gain = equations.index(Equations::gain, j);
      slopes(equations.index(Equations::dry, model.regressor().options().actuated[j]), j) += by_dry_(j);
      slopes(gain, j) -= (u(j) - sharp_(j)) / model.parameters()(gain);
    }
  }

 private:
  Eigen::VectorXd x_, f_, sharp_, by_dry_ = u;
  Eigen::MatrixXd A_, B_, J_, by_acceleration_;
};

/// Levenberg-Marquardt on the errors of the inputs that a motion needs, for a model with an input for each
/// joint. The weights and the prior's widths follow the evidence.
class InputFit {
  using M = MechanismModel<>;

 public:
  M model;
  double lag = 0;  ///< from a logged input to its force, in seconds

  /// It refers to the motion.
  InputFit(M start, Linkage linkage, const JointMotion& motion)
      : model(std::move(start)),
        belief_(model, linkage),
        prior_(belief_.prior()),
        motion_(&motion),
        needed_(model),
        equations_(model.parameters().size()),
        root_(prior_.mean()) {}

  /// Goes on from the model so far, on these columns of the motion.
  void fit(std::vector<Index> columns) {
    constexpr int most_iterations = 40;
    columns_ = std::move(columns);
    errors_ = errors_of(model);
    for (int done = 0; done < most_iterations && iterate();) ++done;
  }

 private:
  /// Returns whether the cost fell by a notable amount.
  bool iterate() {
    constexpr double notable = 0.1, resolved = 1e-10;
    const Index n = model.inputs();
    for (Index j = 0; j < n; ++j)
      weights_(j) = 1 / (long_run_variance(errors_.row(j)) + resolved * motion_->u.row(j).cwiseAbs2().mean());
    equations_.clear();
    double lag_gradient = 0, lag_curvature = 1 / (motion_->dt * motion_->dt);
    for (Index k = 0; k < errors_.cols(); ++k) {
      needed_.find(model, *motion_, columns_[k]);
      if (needed_.u.allFinite()) needed_.differentiate(model);
      for (Index j = 0; j < n && needed_.u.allFinite(); ++j) {
        if (!moving(j, columns_[k])) continue;
        const double rate = motion_->u_rate(j, columns_[k]);
        equations_.add(&needed_.slopes(0, j), errors_(j, k), weights_(j));
        lag_gradient += weights_(j) * rate * errors_(j, k), lag_curvature += weights_(j) * rate * rate;
      }
    }
    for (const Penalty& penalty : belief_.penalties(model))
      equations_.add(penalty.slopes.data(), -penalty.value, 1);
    equations_.add_prior(prior_.precision(), prior_.mean(), model.parameters());

    const double before = cost(model, errors_);
    Eigen::VectorXd step = prior_.mean(), scratch = step;
    const auto solve = [&](double damping) {
      for (Index column = 0; !equations_.invert_next(column, prior_.precision(), damping, root_);) continue;
      solve_step(equations_.gradient(), root_, scratch, step);
    };
    const auto improves = [&](double length) {
      M trial = model;
      trial.parameters() += length * step;
      Eigen::MatrixXd errors = errors_of(trial);
      if (!(cost(trial, errors) < before)) return false;
      model.parameters() = trial.parameters(), errors_ = std::move(errors);
      return true;
    };
    LevenbergMarquardt<double>{{.most_rejections = 8, .damping_factor = 4}}.iterate(damping_, solve,
                                                                                    improves);
    const double gain = before - cost(model, errors_);
    solve(0);
    root_.variances(scratch);
    if (scratch.allFinite()) prior_.adapt(model.parameters(), scratch, true);
    lag += lag_gradient / lag_curvature;
    errors_ = errors_of(model);
    return gain > notable;
  }

  /// A joint that is stuck has any friction, so it tells nothing.
  bool moving(Index joint, Index t) const { return std::abs(motion_->v(joint, t)) > motion_->rest_speed; }

  Eigen::MatrixXd errors_of(const M& trial) {
    Eigen::MatrixXd errors(trial.inputs(), std::ssize(columns_));
    for (Index k = 0; k < errors.cols(); ++k) {
      const Index t = columns_[k];
      needed_.find(trial, *motion_, t);
      for (Index j = 0; j < errors.rows(); ++j)
        errors(j, k) = moving(j, t) ? motion_->u(j, t) - lag * motion_->u_rate(j, t) - needed_.u(j) : 0;
    }
    return errors;
  }

  double cost(const M& trial, const Eigen::MatrixXd& errors) const {
    double sum = errors.rowwise().squaredNorm().dot(weights_) + prior_.penalty(trial.parameters());
    for (const Penalty& penalty : belief_.penalties(trial)) sum += penalty.value * penalty.value;
    return sum;
  }

  LinkageBelief belief_;
  AdaptivePrior<double> prior_;
  const JointMotion* motion_;
  std::vector<Index> columns_;
  NeededInputs needed_;
  NormalEquations<double> equations_;
  SquareRoot<double> root_;
  Eigen::MatrixXd errors_;
  Eigen::VectorXd weights_ = Eigen::VectorXd::Ones(model.inputs());
  double damping_ = 1;
};

}  // namespace probedyn::detail
