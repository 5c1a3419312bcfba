#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/rigid/compare_inputs.hpp"
#include "probedyn/rigid/detail/torque_fit.hpp"

// Where a TorqueFit starts, how its joints are weighted, and which moments it rests on.

namespace probedyn::detail {

inline void reweigh(InputErrors& errors, const TorqueFit& fit, const JointMotion& motion) {
  constexpr double resolved = 1e-10;  // of an input's square, below which a Gram matrix has no digits
  const InputComparison compared = compare_inputs(fit.robot(), motion, fit.lag());
  for (Index j = 0; j < errors.weights.size(); ++j) {
    const std::vector<Index>& columns = errors.columns()[j];
    Eigen::VectorXd gaps(columns.size());
    for (Index k = 0; k < gaps.size(); ++k)
      gaps(k) = compared.logged(j, columns[k]) - compared.needed(j, columns[k]);
    errors.weights(j) = 1 / (long_run_variance(gaps) +
                             resolved * motion.u.row(j).squaredNorm() / static_cast<double>(motion.size()));
  }
}

/// Gains of one size, at which the inputs are as large as the drawing's torques. Each has the sign with which
/// the input pushes its link along and works against its friction.
inline Robot with_rough_gains(Robot robot, const JointMotion& motion, const InputErrors& errors) {
  const Eigen::VectorXd phi = linear_parameters(RobotParameters(robot).start());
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

/// Any of an input may be friction, whatever the robot's limits suggest. A fit of a rotor's logarithm cannot
/// climb from far below, so one that is not given starts as the largest guess, or as a share of what its
/// input could accelerate if that is less.
inline TorqueFit start_fit(const Robot& given, const JointMotion& motion, double gain_width) {
  constexpr double rotor_share = 0.1;
  const double lag_width = 2 * motion.dt + 0.05;  // s; a drive may filter what it logs
  const RobotParameters drawn(given);
  const double largest = std::ranges::max(drawn.start().joints, {}, &Joint::rotor).rotor;
  Robot robot = given;
  for (Index j = 0; j < robot.size(); ++j) {
    if (robot.joints[j].rotor > 0 || motion.moving_columns(j).empty()) continue;
    const double push = (motion.u.row(j).array() - motion.u.row(j).mean()).matrix().norm();
    const double most = std::abs(robot.joints[j].gain) * push / motion.a.row(j).norm();
    robot.joints[j].rotor = std::fmin(rotor_share * most, largest);
  }
  const RobotParameters map(robot);
  Eigen::VectorXd deviation(map.size() + 1);
  deviation << drawn.prior().deviation, lag_width;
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

/// Solves with each joint weighted by its errors so far.
inline void settle(TorqueFit& fit, InputErrors& errors, const JointMotion& motion, int rounds) {
  for (int round = 0; round < rounds; ++round) reweigh(errors, fit, motion), fit.solve(errors);
}

/// The share of each input's variance that a fit leaves, or a little more where that is next to none.
inline Eigen::ArrayXd shares_left(const TorqueFit& fit, InputErrors errors, const JointMotion& motion) {
  constexpr double resolved = 1e-4;
  const Robot robot = fit.robot();
  Eigen::ArrayXd shares(robot.size());
  for (Index j = 0; j < shares.size(); ++j) {
    const double variance = (motion.u.row(j).array() - motion.u.row(j).mean()).square().mean();
    errors.weights =
        Eigen::VectorXd::Unit(shares.size(), j) / static_cast<double>(errors.columns()[j].size());
    shares(j) = resolved + (variance > 0 ? std::abs(errors.cost(robot, fit.lag())) / variance : 0);
  }
  return shares;
}

/// A fit in which each gain is free, from its rough value.
inline TorqueFit rough_fit(const Robot& rough, InputErrors& errors, const JointMotion& motion, int rounds) {
  TorqueFit fit = start_fit(rough, motion, free_gain_width);
  settle(fit, errors, motion, rounds);
  return fit;
}

/// The same from the better sign of each gain. A payload that the drawing lacks can mislead the rough ones,
/// so they are also tried all positive, and each the other way where much is left unexplained.
inline TorqueFit free_fit(const Robot& robot, InputErrors& errors, const JointMotion& motion, int rounds) {
  constexpr double much = 0.1, clearly_less = 0.5;
  Robot rough = with_rough_gains(robot, motion, errors);
  TorqueFit best = rough_fit(rough, errors, motion, rounds);
  Eigen::ArrayXd left = shares_left(best, errors, motion);
  const auto try_flipping = [&](const auto& flips) {
    Robot flipped = rough;
    for (Index j = 0; j < robot.size(); ++j) flipped.joints[j].gain *= flips(j) ? -1 : 1;
    TorqueFit other = rough_fit(flipped, errors, motion, rounds);
    const Eigen::ArrayXd its = shares_left(other, errors, motion);
    if ((its / left).prod() < clearly_less) best = std::move(other), rough = std::move(flipped), left = its;
  };
  if (std::ranges::min(rough.joints, {}, &Joint::gain).gain < 0)
    try_flipping([&](Index j) { return rough.joints[j].gain < 0; });
  for (Index j = 0; j < robot.size(); ++j) {
    if (left(j) > much) try_flipping([&](Index k) { return k == j; });
  }
  settle(best, errors, motion, 1);
  return best;
}

/// A fit whose gains are all near the mean size of those in `free`, as are those of most arms' drives.
inline TorqueFit alike_fit(Robot robot, const TorqueFit& free, const InputErrors& errors,
                           const JointMotion& motion) {
  constexpr double gain_width = 0.3;  // in the logarithm
  const std::vector<Joint> fitted = free.robot().joints;
  double mean = 0;
  for (const Joint& joint : fitted)
    mean += std::log(std::abs(joint.gain)) / static_cast<double>(fitted.size());
  for (Index j = 0; j < robot.size(); ++j)
    robot.joints[j].gain = std::copysign(std::exp(mean), fitted[j].gain);
  TorqueFit fit = start_fit(robot, motion, gain_width);
  fit.solve(errors);
  return fit;
}

struct LikeliestFit {
  TorqueFit fit;
  std::optional<double> scale_variance{};  ///< of the gains' common factor, if they were fitted
};

/// With the robot's gains, with free ones or with ones alike, by the evidence under the same weights.
inline LikeliestFit likeliest_fit(const Robot& robot, InputErrors& errors, const JointMotion& motion,
                                  bool gains_known) {
  constexpr int rounds = 5;
  TorqueFit given = start_fit(robot, motion, 0);
  settle(given, errors, motion, rounds);
  if (gains_known) return {given};
  const TorqueFit free = free_fit(robot, errors, motion, rounds);
  given.solve(errors);
  if (!(free.surprise(errors) < given.surprise(errors))) return {given};
  TorqueFit alike = alike_fit(robot, free, errors, motion);
  if (!(alike.surprise(errors) < free.surprise(errors))) return {free, free.scale_variance()};
  settle(alike, errors, motion, 1);
  return {alike, free.scale_variance()};
}

/// The telling columns, less those in which a joint's error is many times its usual one and no small part of
/// its input, as when the arm touches something.
inline JointColumns explained_columns(const TorqueFit& fit, const JointMotion& motion) {
  constexpr double most_medians = 8, least_share = 0.1;
  const InputComparison compared = compare_inputs(fit.robot(), motion, fit.lag());
  JointColumns columns = telling_columns(motion);
  for (Index j = 0; j < std::ssize(columns); ++j) {
    const auto error = [&](Index t) { return std::abs(compared.logged(j, t) - compared.needed(j, t)); };
    std::vector<double> errors(columns[j].size());
    std::ranges::transform(columns[j], errors.begin(), error);
    const double most = std::max(most_medians * quantile_of(errors, 0.5), least_share * compared.spread(j));
    std::erase_if(columns[j], [&](Index t) { return error(t) > most; });
  }
  return columns;
}

}  // namespace probedyn::detail
