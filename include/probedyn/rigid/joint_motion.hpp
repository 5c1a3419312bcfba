#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/core/coordinates.hpp"
#include "probedyn/rigid/detail/smoothing.hpp"
#include "probedyn/rigid/robot.hpp"
#include "probedyn/statespace/dataset.hpp"

namespace probedyn {

struct SmoothingOptions {
  double dt = 0;      ///< the sample time, in seconds
  double cutoff = 0;  ///< in Hz, below 0.4 / dt; 0 takes ten times the typical frequency of the motion
  /// Optional: the time from the sample before to each, by the log's clock. It is believed if that makes the
  /// motion smoother.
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

  Index size() const { return q.cols(); }
};

namespace detail {

/// The positions of a segment, above its inputs.
using JointRuns = std::vector<Eigen::MatrixXd>;

/// The mean square of the positions' second differences.
inline double roughness(const Eigen::MatrixXd& run, Index joints) {
  return derivative(run.topRows(joints), 1, 2).squaredNorm() / static_cast<double>(run.cols());
}

inline JointRuns joint_runs(const Robot& robot, const Dataset& data, const SmoothingOptions& options) {
  constexpr Index shortest = 20;
  const Index n = robot.size();
  JointRuns runs;
  for (const Dataset::Run& run : data.runs) {
    if (run.length() < shortest) continue;
    Eigen::MatrixXd x(n + data.u.rows(), run.length());
    std::vector<double> times{0};
    bool timed = data.samples[run.end - 1] < std::ssize(options.steps);
    for (Index t = 0; t < x.cols(); ++t) {
      for (Index i = 0; i < x.rows(); ++i) {
        const double value = i < n ? data.y(i, run.begin + t) : data.u(i - n, run.begin + t);
        x(i, t) = data.scaling.centre(i) + data.scaling.spread(i) * value;
        if (t > 0 && i < n && robot.joints[i].kind == Joint::Kind::hinge)
          x(i, t) = unwrapped(x(i, t), x(i, t - 1));
      }
      const double step = timed && t > 0 ? options.steps[data.samples[run.begin + t]] : options.dt;
      timed = timed && step > 0 && step < 2 * options.dt;
      if (t > 0) times.push_back(times.back() + step);
    }
    Eigen::MatrixXd even =
        timed && times.back() > shortest * options.dt ? resampled(x, times, options.dt) : x;
    runs.push_back(roughness(even, n) < roughness(x, n) / 2 ? std::move(even) : std::move(x));
  }
  return runs;
}

/// A filter's edges spoil this many of its periods at each end of a run.
inline constexpr double spoiled_periods = 2;

/// In cycles a sample. Noise raises the ratio of acceleration to speed, so the search comes from below.
inline double suitable_cutoff(const JointRuns& runs, Index joints) {
  constexpr double margin = 10, highest = 0.2, most_spoiled = 0.2;
  Index longest = 0;
  for (const Eigen::MatrixXd& run : runs) longest = std::max(longest, run.cols());
  const double lowest =
      std::min(2 * spoiled_periods / (most_spoiled * static_cast<double>(longest)), highest);
  double cutoff = lowest;
  for (int round = 0; round < 4; ++round) {
    double speeds = 0, accelerations = 0;
    for (const Eigen::MatrixXd& run : runs) {
      const Eigen::MatrixXd q = low_passed(run.topRows(joints), cutoff);
      speeds += derivative(q, 1, 1).squaredNorm();
      accelerations += derivative(q, 1, 2).squaredNorm();
    }
    if (speeds > 0)
      cutoff =
          std::clamp(margin * std::sqrt(accelerations / speeds) / (2 * std::numbers::pi), lowest, highest);
  }
  return cutoff;
}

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
    const Index rows = first < 4 * n ? n : m;
    signal->resize(rows, std::ssize(moving));
    for (Index t = 0; t < signal->cols(); ++t) signal->col(t) = all.col(moving[t]).segment(first, rows);
    first += rows;
  }
  return motion;
}

/// Positions a whole range past a limit are in other units, or another joint's.
inline Outcome check_positions(const Robot& robot, const Dataset& data) {
  for (Index i = 0; i < robot.size(); ++i) {
    const Joint& joint = robot.joints[i];
    const double slack = joint.upper - joint.lower;
    for (const double value : data.y.row(i).head(std::ssize(data.samples))) {
      const double q = data.scaling.centre(i) + data.scaling.spread(i) * value;
      if (q >= joint.lower - slack && q <= joint.upper + slack) continue;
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
  const Result<Dataset> data = load_dataset(source);
  if (!data) return data.outcome();
  if (Outcome valid = detail::check_positions(robot, *data); !valid) return valid;
  const detail::JointRuns runs = detail::joint_runs(robot, *data, options);
  JointMotion motion = detail::smoothed(robot, runs, source.inputs(), options.dt,
                                        given > 0 ? given : detail::suitable_cutoff(runs, robot.size()));
  if (motion.size() >= fewest_columns) return motion;
  return {
      Status::too_few_samples,
      "too few samples are left in which the robot moves, once smoothing has taken the ends of each segment"};
}

}  // namespace probedyn
