#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/rigid/detail/joint_runs.hpp"
#include "probedyn/rigid/rigid_dynamics.hpp"

namespace probedyn {

struct SmoothingOptions {
  double dt = 0;      ///< the sample time, in seconds
  double cutoff = 0;  ///< in Hz, below 0.4 / dt; 0 takes ten times the typical frequency of the motion
  /// Optional: the time from the sample before to each, or NaN, as Log::steps() gives it. Short gaps are then
  /// bridged, and the clock is believed if that makes the motion smoother.
  std::vector<double> steps{};
};

/// A log's positions and inputs, smoothed alike, with the rows at rest left out. Each column is a moment.
struct JointMotion {
  Eigen::MatrixXd q{}, v{}, a{};
  Eigen::MatrixXd slip{};  ///< the share of its dry friction that each joint feels, smoothed too
  Eigen::MatrixXd u{}, u_rate{};
  std::vector<double> times{};  ///< in seconds, with the segments end to end
  double dt = 0;                ///< of the log
  double spacing = 0;           ///< of the columns, where none was left out
  double cutoff = 0;
  double rest_speed = 0;  ///< a joint that is slower may be stuck
  Screening screening{};  ///< the spikes and error codes that were left out

  Index size() const { return q.cols(); }

  /// The columns in which a joint is not stuck; none if they are too few to tell its parameters.
  std::vector<Index> moving_columns(Index joint) const {
    std::vector<Index> moving;
    for (Index t = 0; t < size(); ++t) {
      if (std::abs(v(joint, t)) > rest_speed) moving.push_back(t);
    }
    return std::ssize(moving) > 2 * joint_terms ? moving : std::vector<Index>();
  }
};

namespace detail {

inline JointMotion smoothed(const Robot& robot, const JointRuns& runs, Index m, double dt, double cutoff) {
  constexpr double columns_a_period = 8, rest_share = 0.01;
  const Index n = robot.size(), edge = static_cast<Index>(spoiled_periods / cutoff);
  const Index stride = std::max<Index>(static_cast<Index>(1 / (columns_a_period * cutoff)), 1);
  JointMotion motion{.dt = dt, .spacing = static_cast<double>(stride) * dt, .cutoff = cutoff / dt};
  const auto signals = {&motion.q, &motion.v, &motion.a, &motion.slip, &motion.u, &motion.u_rate};
  std::vector<double> values, times;
  Index before = 0;
  for (const Eigen::MatrixXd& run : runs) {
    motion.q = low_passed(run.topRows(n), cutoff);
    motion.u = low_passed(run.bottomRows(m), cutoff);
    motion.slip = motion.v = derivative(motion.q, dt, 1);
    motion.a = derivative(motion.q, dt, 2);
    motion.u_rate = derivative(motion.u, dt, 1);
    for (Index i = 0; i < n; ++i) {
      for (double& entry : motion.slip.row(i)) entry = std::tanh(entry / robot.joints[i].slip_speed);
    }
    motion.slip = low_passed(motion.slip, cutoff);
    for (Index t = edge; t + edge < run.cols(); t += stride) {
      for (const Eigen::MatrixXd* signal : signals)
        values.insert(values.end(), &(*signal)(0, t), &(*signal)(0, t) + signal->rows());
      times.push_back(static_cast<double>(before + t) * dt);
      motion.rest_speed = std::max(motion.rest_speed, rest_share * motion.v.col(t).cwiseAbs().maxCoeff());
    }
    before += run.cols();
  }
  const Eigen::Map<const Eigen::MatrixXd> all(values.data(), 4 * n + 2 * m, std::ssize(times));
  std::vector<Index> moving;
  for (Index t = 0; t < all.cols(); ++t) {
    if (all.col(t).segment(n, n).cwiseAbs().maxCoeff() > motion.rest_speed)
      moving.push_back(t), motion.times.push_back(times[t]);
  }
  for (Index first = 0; Eigen::MatrixXd * signal : signals) {
    const Index rows = signal->rows();
    signal->resize(rows, std::ssize(moving));
    for (Index t = 0; t < signal->cols(); ++t) signal->col(t) = all.col(moving[t]).segment(first, rows);
    first += rows;
  }
  return motion;
}

/// Positions a whole range past a limit are in other units, or another joint's.
inline Outcome check_positions(const Robot& robot, const JointRuns& runs) {
  for (Index i = 0; i < robot.size(); ++i) {
    const Joint& joint = robot.joints[i];
    const double slack = joint.upper - joint.lower;
    for (const Eigen::MatrixXd& run : runs) {
      if (run.row(i).minCoeff() >= joint.lower - slack && run.row(i).maxCoeff() <= joint.upper + slack)
        continue;
      return {Status::invalid_limits,
              "the log has " + robot.name_of(i) +
                  " far past its limits; positions must be in radians and metres, in the joints' order"};
    }
  }
  return {};
}

}  // namespace detail

/// Smooths and differentiates samples whose states are a robot's positions, and whose inputs are its joints'
/// torques or currents. It keeps as much of a long log as load_dataset() does.
template <SampleSource Source>
Result<JointMotion> joint_motion(const Robot& robot, const Source& source, const SmoothingOptions& options) {
  constexpr Index fewest_columns = 50;
  if (Outcome valid = robot.check(); !valid) return valid;
  if (source.states() != robot.size())
    return {Status::wrong_size, "the samples need a position for each of the robot's joints"};
  if (!(options.dt > 0 && std::isnormal(options.dt))) return Status::invalid_time_step;
  const double given = options.cutoff * options.dt;
  if (!(given == 0 || (given >= 1e-6 && given < 0.4)))
    return {Status::invalid_option, "the cutoff must lie between a millionth and 0.4 of the sample rate"};
  Result<Screening> screening = detail::find_spikes(source);
  if (!screening) return screening.outcome();
  const Result<Dataset> data = load_dataset(Screened(source, *screening, true));
  if (!data) return data.outcome();
  const detail::JointRuns runs = detail::joint_runs(robot, *data, *screening, options.steps, options.dt);
  if (Outcome valid = detail::check_positions(robot, runs); !valid) return valid;
  JointMotion motion = detail::smoothed(robot, runs, source.inputs(), options.dt,
                                        given > 0 ? given : detail::suitable_cutoff(runs, robot.size()));
  motion.screening = *std::move(screening);
  if (motion.size() >= fewest_columns) return motion;
  return {
      Status::too_few_samples,
      "too few samples are left in which the robot moves, once smoothing has taken the ends of each segment"};
}

}  // namespace probedyn
