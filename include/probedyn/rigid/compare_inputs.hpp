#pragma once

#include <cmath>
#include <utility>
#include <vector>

#include "probedyn/rigid/joint_motion.hpp"
#include "probedyn/rigid/rigid_dynamics.hpp"

namespace probedyn {

/// The inputs that a motion needs by a model, beside those that were logged. Each column is a moment.
struct InputComparison {
  Eigen::MatrixXd logged, needed;
  Eigen::VectorXd rmse;
  Eigen::VectorXd spread;  ///< the standard deviation of each logged input
  /// The inputs of which the model explains under half of the variance, while their joints move.
  std::vector<Index> unexplained;

  InputComparison() = default;

  /// Input j drives `joints[j]`, or else joint j. `lag` is from a logged input to its torque, in seconds.
  InputComparison(const JointMotion& motion, double lag, Eigen::MatrixXd found,
                  const std::vector<Index>& joints = {})
      : logged(motion.u - lag * motion.u_rate),
        needed(std::move(found)),
        rmse((logged - needed).cwiseAbs2().rowwise().mean().cwiseSqrt()),
        spread((logged.colwise() - logged.rowwise().mean()).cwiseAbs2().rowwise().mean().cwiseSqrt()) {
    constexpr double wrong_share = 4;  // twice the error of a constant
    for (Index j = 0; j < logged.rows(); ++j) {
      const std::vector<Index> columns = motion.moving_columns(joints.empty() ? j : joints[j]);
      if (columns.empty()) continue;
      double mean = 0, variation = 0, errors = 0;
      for (const Index t : columns) mean += logged(j, t) / static_cast<double>(columns.size());
      for (const Index t : columns)
        variation += std::pow(logged(j, t) - mean, 2), errors += std::pow(logged(j, t) - needed(j, t), 2);
      2 * errors < variation ? void(++explained_) : unexplained.push_back(j);
      wrong_ = wrong_ || errors > wrong_share * variation;
    }
  }

  /// Whether it explains most of the inputs whose joints move, and is far wrong on none. A light wrist's
  /// torque may be mostly its sensor's noise.
  bool skilled() const { return rmse.allFinite() && !wrong_ && explained_ > unexplained.size(); }

 private:
  std::size_t explained_ = 0;
  bool wrong_ = false;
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
  return {motion, lag, std::move(needed)};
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

}  // namespace detail
}  // namespace probedyn
