#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "probedyn/numerics/quantiles.hpp"
#include "probedyn/rigid/detail/base_parameters.hpp"
#include "probedyn/rigid/detail/torque_fit.hpp"

namespace probedyn {

struct RobotFitOptions {
  /// Holds each gain at the robot's. Otherwise they are fitted, unless the robot's explain the data as well.
  bool gains_known = false;
  double delta = 0.05;  ///< the probability that an interval misses
};

/// A value, and half the width of its interval.
struct Estimate {
  double value = 0, margin = 0;

  bool determined() const { return margin < std::abs(value); }
};

struct RobotFit {
  /// The friction and the bias are in the input's unit, in which the data fix them whatever the gain.
  struct Drive {
    Estimate gain, viscous, dry, bias;
  };

  Robot robot{};   ///< the most probable one, whose links are all possible
  double lag = 0;  ///< from a logged input to its torque, in seconds
  /// If so, the data fix all only up to a common factor, which comes from the masses that were given.
  bool gains_fitted = false;
  std::vector<Index> guessed{};  ///< the joints whose links had no inertia, or an impossible one
  std::vector<Drive> drives{};
  BaseParameters base{};
  std::vector<Estimate>
      estimates{};                ///< of the base parameters. The intervals rest on the data, and that factor
  Eigen::MatrixXd information{};  ///< that the data hold on the base parameters, at the fitted gains
  Eigen::VectorXd precision{};    ///< the information in a second of each joint's torque
};

/// The inputs that a motion needs by a model, beside those that were logged. Each column is a moment.
struct InputComparison {
  Eigen::MatrixXd logged, needed;
  Eigen::VectorXd rmse;
  Eigen::VectorXd spread;  ///< the standard deviation of each logged input

  InputComparison() = default;
  InputComparison(Eigen::MatrixXd given, Eigen::MatrixXd found)
      : logged(std::move(given)),
        needed(std::move(found)),
        rmse((logged - needed).cwiseAbs2().rowwise().mean().cwiseSqrt()),
        spread((logged.colwise() - logged.rowwise().mean()).cwiseAbs2().rowwise().mean().cwiseSqrt()) {}

  /// Whether the model explains more of the inputs' variance than it leaves, on average over the joints.
  bool skilled() const {
    return 2 * rmse.cwiseQuotient(spread.cwiseMax(rmse / 2)).squaredNorm() < static_cast<double>(rmse.size());
  }
};

/// The robot must pass its check, and have the joints of the motion.
inline InputComparison compare_inputs(const Robot& robot, const JointMotion& motion, double lag = 0) {
  const Index n = robot.size();
  Robot sliding = robot;
  for (Joint& joint : sliding.joints) joint.dry = 0;
  RigidDynamics dynamics(sliding);
  Eigen::MatrixXd needed = motion.u;
  for (Index t = 0; t < motion.size(); ++t)
    dynamics.torques(motion.q.col(t), motion.v.col(t), motion.a.col(t), needed.col(t));
  for (Index j = 0; j < n; ++j)
    needed.row(j) = (needed.row(j) + robot.joints[j].dry * motion.slip.row(j)) / robot.joints[j].gain;
  return {motion.u - lag * motion.u_rate, std::move(needed)};
}

namespace detail {

/// The variance of a mean of N errors, times N: their autocovariance, summed for as long as it is positive.
inline double long_run_variance(const Eigen::VectorXd& errors) {
  const Index count = errors.size();
  double sum = errors.squaredNorm();
  for (Index shift = 1; shift < count / 10; ++shift) {
    const double product = errors.head(count - shift).dot(errors.tail(count - shift));
    if (product <= 0) break;
    sum += 2 * product;
  }
  return sum / static_cast<double>(count);
}

inline void reweigh(InputErrors& errors, const TorqueFit& fit, const JointMotion& motion) {
  constexpr double resolved = 1e-10;  // of an input's square, below which a Gram matrix has no digits
  const InputComparison compared = compare_inputs(fit.robot(), motion, fit.lag());
  for (Index j = 0; j < errors.weights.size(); ++j) {
    const std::vector<Index> columns = telling_columns(motion, j);
    Eigen::VectorXd gaps(columns.size());
    for (Index k = 0; k < gaps.size(); ++k)
      gaps(k) = compared.logged(j, columns[k]) - compared.needed(j, columns[k]);
    errors.weights(j) = 1 / (long_run_variance(gaps) +
                             resolved * motion.u.row(j).squaredNorm() / static_cast<double>(motion.size()));
  }
}

/// Gains of one size, at which the inputs are as large as the torques by phi. Each has the sign with which
/// the input pushes its link along and works against its friction.
inline Robot with_rough_gains(Robot robot, const Eigen::VectorXd& phi, const JointMotion& motion,
                              const InputErrors& errors) {
  const Index terms = joint_terms * robot.size();
  double torques = 0, inputs = 0;
  for (Index j = 0; j < robot.size(); ++j) {
    Eigen::MatrixXd T =
        Eigen::MatrixXd::Zero(4, terms + 2);  // of the torque, the speed, a constant and the input
    T.row(0).head(terms) = phi;
    T(1, joint_terms * j + viscous_term) = T(2, joint_terms * j + bias_term) = T(3, terms) = 1;
    const Eigen::MatrixXd G = congruence(T, errors.gram(j));
    torques += G(0, 0), inputs += G(3, 3);
    double agreement = motion.u.row(j).dot(motion.v.row(j));
    if (const auto inverse = invert_definite(G.topLeftCorner(3, 3))) {
      const Eigen::VectorXd shares = product_of(*inverse, G.topRightCorner(3, 1));
      const auto spread = [&](int k) {
        return std::sqrt(std::max(G(k, k) - G(k, 2) * G(k, 2) / G(2, 2), 0.0));
      };
      agreement = shares(0) * spread(0) + shares(1) * spread(1);
    }
    robot.joints[j].gain = agreement < 0 ? -1 : 1;
  }
  for (Joint& joint : robot.joints) joint.gain *= torques > 0 ? std::sqrt(torques / inputs) : 1;
  return robot;
}

inline constexpr double free_gain_width = 1;  // in the logarithm

/// Any of an input may be friction, whatever the robot's limits suggest.
inline TorqueFit start_fit(const RobotParameters& map, const JointMotion& motion, double gain_width) {
  constexpr double lag_width = 2;  // samples
  Eigen::VectorXd deviation(map.size() + 1);
  deviation << map.prior().deviation, lag_width * motion.dt;
  for (Index i = 0; i < map.start().size(); ++i) {
    double* const width = &deviation(joint_parameters * i);
    const double torque = std::abs(map.start().joints[i].gain) * motion.u.row(i).cwiseAbs().maxCoeff();
    width[viscous_term] += torque / std::max(motion.v.row(i).cwiseAbs().maxCoeff(), motion.rest_speed);
    width[dry_term] += torque;
    width[bias_term] += torque;
    width[gain_parameter] = gain_width;
  }
  return {map, std::move(deviation)};
}

/// Sets the estimates, from the information on the base parameters, the gains and the lag.
inline Outcome add_intervals(RobotFit& fit, const InputErrors& errors, double scale_variance, double width) {
  constexpr double rounding = 1e-12;
  const Index n = fit.robot.size(), terms = joint_terms * n, count = fit.base.size();
  Eigen::VectorXd gradient;
  Eigen::MatrixXd H, chosen = Eigen::MatrixXd::Zero(count + n + 1, errors.unknowns());
  errors.cost(fit.robot, fit.lag, &gradient, &H);
  for (Index b = 0; b < count; ++b) chosen(b, fit.base.leading[b]) = 1;
  for (Index k = fit.gains_fitted ? 0 : n; k <= n; ++k) chosen(count + k, terms + k) = 1;
  H = congruence(chosen, H);
  H.diagonal().array() += rounding * (H.diagonal().array() + 1);
  fit.information = H.topLeftCorner(count, count);
  H.diagonal().segment(count, n).array() += 1 / (free_gain_width * free_gain_width);
  if (fit.gains_fitted)
    H.block(count, count, n, n).array() += 1 / (scale_variance * static_cast<double>(n * n));
  const auto C = invert_definite(H);
  if (!C) return {Status::non_finite, "the log's numbers are too large or too small to compute with"};

  const Eigen::VectorXd values = product_of(fit.base.weights, linear_parameters(fit.robot));
  for (Index b = 0; b < count; ++b) fit.estimates.push_back({values(b), width * std::sqrt((*C)(b, b))});
  for (Index j = 0; j < n; ++j) {
    const Joint& joint = fit.robot.joints[j];
    const Index g = count + j;
    const double gain_variance = fit.gains_fitted ? (*C)(g, g) : 0;
    const auto over_gain = [&](Index term, double value) -> Estimate {
      const Index b = std::ranges::find(fit.base.leading, joint_terms * j + term) - fit.base.leading.begin();
      const double variance =
          b == count ? unlimited : (*C)(b, b) - 2 * value * (*C)(b, g) + value * value * gain_variance;
      return {value / joint.gain, width * std::sqrt(std::max(variance, 0.0)) / std::abs(joint.gain)};
    };
    fit.drives.push_back({{joint.gain, width * std::abs(joint.gain) * std::sqrt(gain_variance)},
                          over_gain(viscous_term, joint.viscous),
                          over_gain(dry_term, joint.dry),
                          over_gain(bias_term, joint.bias)});
  }
  return {};
}

}  // namespace detail

/// Fits a robot's inertias, rotors, friction and gains to the inputs that a logged motion took, with the
/// robot as the prior. It fits torque and not motion, since on a geared arm friction swamps a simulation.
/// Each joint is weighted by its own errors, and by how long they stay correlated.
inline Result<RobotFit> fit_robot(const Robot& robot, const JointMotion& motion,
                                  const RobotFitOptions& options = {}) {
  constexpr int rounds = 5;
  if (Outcome valid = robot.check(); !valid) return valid;
  if (motion.q.rows() != robot.size() || motion.u.rows() != robot.size() || motion.size() == 0)
    return {Status::wrong_size, "the motion is not of this robot"};
  const Result<double> squared_width = chi_square_quantile(1, options.delta);
  if (!squared_width) return squared_width.outcome();
  for (Index j = 0; j < robot.size(); ++j) {
    if (motion.u.row(j).isZero(0))
      return {Status::rank_deficient, "the input of " + robot.name_of(j) + " is always zero"};
  }
  const RobotParameters map(robot);
  detail::InputErrors errors(robot, motion);
  const auto settle = [&](detail::TorqueFit& fit) {
    for (int round = 0; round < rounds; ++round) detail::reweigh(errors, fit, motion), fit.solve(errors);
  };
  detail::TorqueFit best = detail::start_fit(map, motion, 0);
  settle(best);
  RobotFit fit{.guessed = map.guessed(), .base = base_parameters(robot)};
  if (!options.gains_known) {
    const RobotParameters rough(
        detail::with_rough_gains(robot, linear_parameters(map.start()), motion, errors));
    detail::TorqueFit free = detail::start_fit(rough, motion, detail::free_gain_width);
    settle(free);
    best.solve(errors);  // the two are compared under the same weights
    fit.gains_fitted = free.surprise(errors) < best.surprise(errors);
    if (fit.gains_fitted) best = std::move(free);
  }
  fit.robot = best.robot();
  fit.lag = best.lag();
  fit.precision = errors.weights / motion.spacing;
  for (Index j = 0; j < robot.size(); ++j) fit.precision(j) /= std::pow(fit.robot.joints[j].gain, 2);
  if (Outcome found = detail::add_intervals(fit, errors, best.scale_variance(), std::sqrt(*squared_width));
      !found)
    return found;
  return fit;
}

}  // namespace probedyn
