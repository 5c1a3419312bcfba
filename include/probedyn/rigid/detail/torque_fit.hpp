#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "probedyn/numerics/levenberg_marquardt.hpp"
#include "probedyn/rigid/detail/robot_parameters.hpp"
#include "probedyn/rigid/joint_motion.hpp"

namespace probedyn::detail {

/// For each joint, the columns of a motion that a fit rests on.
using JointColumns = std::vector<std::vector<Index>>;

/// A joint that is stuck has any friction, so it tells nothing. One that hardly ever moves must do with that.
inline JointColumns telling_columns(const JointMotion& motion) {
  JointColumns found;
  for (Index j = 0; j < motion.q.rows(); ++j) {
    std::vector<Index>& columns = found.emplace_back(motion.moving_columns(j));
    if (!columns.empty()) continue;
    columns.resize(motion.size());
    std::iota(columns.begin(), columns.end(), 0);
  }
  return found;
}

/// The least squares of the errors in the inputs,
///
///     e_j = u_j - lag du_j/dt - Y_jᵀ phi / gain_j,
///
/// in the unknowns z = (phi, log |gain|, lag), where phi is linear_parameters(). The data are kept as a Gram
/// matrix of (Y_j, u_j, du_j/dt) for each joint, so an iteration does not depend on their length.
class InputErrors {
 public:
  Eigen::VectorXd weights;  ///< of each joint's squared errors

  InputErrors(const Robot& robot, const JointMotion& motion, JointColumns used)
      : weights(Eigen::VectorXd::Ones(robot.size())),
        columns_(std::move(used)),
        n_(robot.size()),
        terms_(joint_terms * n_) {
    constexpr Index batch = 256;
    RigidDynamics dynamics(robot);
    Eigen::MatrixXd Y(terms_, n_), rows(terms_ + 2, batch);
    for (Index j = 0; j < n_; ++j) {
      Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(terms_ + 2, terms_ + 2);
      const std::vector<Index>& columns = columns_[j];
      for (Index first = 0; first < std::ssize(columns); first += batch) {
        rows.setZero();
        for (Index k = 0; k < std::min(batch, std::ssize(columns) - first); ++k) {
          const Index t = columns[first + k];
          dynamics.regressor(motion.q.col(t), motion.v.col(t), motion.a.col(t), Y);
          Y(joint_terms * j + dry_term, j) = motion.slip(j, t);
          rows.col(k).head(terms_) = Y.col(j);
          rows(terms_, k) = motion.u(j, t), rows(terms_ + 1, k) = motion.u_rate(j, t);
        }
        gram += square_of(rows);
      }
      grams_.push_back(std::move(gram));
    }
  }

  Index unknowns() const { return terms_ + n_ + 1; }
  const JointColumns& columns() const { return columns_; }
  const Eigen::MatrixXd& gram(Index joint) const { return grams_[joint]; }

  /// The weighted sum of squares. If asked, also sets half its gradient in z, and half its Gauss-Newton
  /// Hessian.
  double cost(const Robot& robot, double lag, Eigen::VectorXd* gradient = nullptr,
              Eigen::MatrixXd* H = nullptr) const {
    const Eigen::VectorXd phi = linear_parameters(robot);
    const Index last = unknowns() - 1;
    if (H != nullptr) gradient->setZero(unknowns()), H->setZero(unknowns(), unknowns());
    double sum = 0;
    for (Index j = 0; j < n_; ++j) {
      const Eigen::MatrixXd& G = grams_[j];
      const double w = weights(j), k = 1 / robot.joints[j].gain;
      Eigen::VectorXd needed = Eigen::VectorXd::Zero(terms_ + 2);
      needed.head(terms_) = k * phi;
      const Eigen::VectorXd G_needed = product_of(G, needed);
      const Eigen::VectorXd G_error = G.col(terms_) - lag * G.col(terms_ + 1) - G_needed;
      sum += w * (G_error(terms_) - lag * G_error(terms_ + 1) - needed.dot(G_error));
      if (H == nullptr) continue;
      const Index gain = terms_ + j;
      gradient->head(terms_) -= w * k * G_error.head(terms_);
      (*gradient)(gain) = w * needed.dot(G_error);
      (*gradient)(last) -= w * G_error(terms_ + 1);
      H->topLeftCorner(terms_, terms_) += w * k * k * G.topLeftCorner(terms_, terms_);
      for (Index p = 0; p < terms_; ++p) {
        (*H)(p, gain) = (*H)(gain, p) = -w * k * G_needed(p);
        (*H)(p, last) = (*H)(last, p) += w * k * G(p, terms_ + 1);
      }
      (*H)(gain, gain) = w * needed.dot(G_needed);
      (*H)(gain, last) = (*H)(last, gain) = -w * G_needed(terms_ + 1);
      (*H)(last, last) += w * G(terms_ + 1, terms_ + 1);
    }
    return sum;
  }

 private:
  JointColumns columns_;
  Index n_, terms_;
  std::vector<Eigen::MatrixXd> grams_;
};

/// The most probable (theta, lag) under InputErrors and a Gaussian prior, with no negative friction. It works
/// in x, which is each over its prior deviation.
class TorqueFit {
 public:
  /// A deviation of zero holds its parameter at the start.
  TorqueFit(RobotParameters map, Eigen::VectorXd deviation)
      : map_(std::move(map)),
        deviation_(std::move(deviation)),
        x_(Eigen::VectorXd::Zero(deviation_.size())),
        lowest_(Eigen::VectorXd::Constant(x_.size(), -unlimited)) {
    for (Index i = 0; i < map_.start().size(); ++i) {
      const Index first = joint_parameters * i;
      lowest_(first + viscous_term) = -map_.start().joints[i].viscous / deviation_(first + viscous_term);
      lowest_(first + dry_term) = -map_.start().joints[i].dry / deviation_(first + dry_term);
    }
    x_ = x_.cwiseMax(lowest_);
  }

  Robot robot() const { return robot_at(x_); }
  double lag() const { return lag_at(x_); }

  void solve(const InputErrors& errors) {
    constexpr int most_iterations = 300;
    constexpr double settled = 1e-3;  // of a cost whose unit is one standard deviation, squared
    LevenbergMarquardt<double> driver{{.most_rejections = 30, .damping_factor = 3, .most_damping = 1e30}};
    double damping = 1, cost = cost_at(errors, x_), fall = unlimited;
    Eigen::VectorXd step;
    const auto find_step = [&](double extra) {
      Eigen::MatrixXd H = H_;
      H.diagonal().array() += extra;
      const auto L = cholesky_factor(H);
      step = L ? Eigen::VectorXd(-solve_factored(*L, gradient_)) : Eigen::VectorXd::Zero(x_.size());
    };
    const auto improves = [&](double length) {
      const Eigen::VectorXd trial = (x_ + length * step).cwiseMax(lowest_);
      const double found = cost_at(errors, trial);
      if (!(found < cost)) return false;
      fall = cost - found, cost = found, x_ = trial;
      return true;
    };
    for (int done = 0; done < most_iterations && fall > settled; ++done) {
      linearise(errors);
      if (!driver.iterate(damping, find_step, improves)) break;
    }
    linearise(errors);
  }

  /// -2 log of the evidence, by Laplace's approximation, up to a constant. After solve().
  double surprise(const InputErrors& errors) const {
    const auto L = cholesky_factor(H_);
    return L ? cost_at(errors, x_) + 2 * L->diagonal().array().log().sum() : unlimited;
  }

  /// The variance of the mean of log |gain|, which rests on the prior of the masses. After solve().
  double scale_variance() const {
    const Index n = map_.start().size();
    Eigen::VectorXd mean = Eigen::VectorXd::Zero(x_.size());
    for (Index k = gain_parameter; k < map_.size(); k += joint_parameters)
      mean(k) = deviation_(k) / static_cast<double>(n);
    const auto L = cholesky_factor(H_);
    return L ? solve_lower(*L, mean).squaredNorm() : unlimited;
  }

 private:
  double lag_at(const Eigen::VectorXd& x) const { return x(map_.size()) * deviation_(map_.size()); }

  Robot robot_at(const Eigen::VectorXd& x) const {
    Robot robot = map_.robot(x.cwiseProduct(deviation_));
    for (Joint& joint : robot.joints)
      joint.viscous = std::max(joint.viscous, 0.0), joint.dry = std::max(joint.dry, 0.0);
    return robot;
  }

  double cost_at(const InputErrors& errors, const Eigen::VectorXd& x) const {
    return errors.cost(robot_at(x), lag_at(x)) + x.squaredNorm();
  }

  void linearise(const InputErrors& errors) {
    const Index n = map_.start().size(), size = x_.size();
    const Eigen::VectorXd theta = x_.cwiseProduct(deviation_);
    Eigen::MatrixXd T = Eigen::MatrixXd::Zero(size, size), H;  // dz/dx, transposed
    RobotParameters::Slopes slopes;
    Joint joint;
    for (Index i = 0; i < n; ++i) {
      map_.apply(theta, i, joint, &slopes);
      T.block(joint_parameters * i, joint_terms * i, joint_terms, joint_terms) = slopes.transpose();
      T(joint_parameters * i + gain_parameter, joint_terms * n + i) = 1;
    }
    T(size - 1, size - 1) = 1;
    T = deviation_.asDiagonal() * T;
    Eigen::VectorXd gradient;
    errors.cost(robot(), lag(), &gradient, &H);
    gradient_ = product_of(T, gradient) + x_;
    for (Index k = 0; k < size; ++k) {
      if (x_(k) <= lowest_(k) && gradient_(k) > 0) gradient_(k) = 0, T.row(k).setZero();
    }
    H_ = congruence(T, H);
    H_.diagonal().array() += 1;
  }

  RobotParameters map_;
  Eigen::VectorXd deviation_, x_, lowest_, gradient_;
  Eigen::MatrixXd H_;
};

}  // namespace probedyn::detail
