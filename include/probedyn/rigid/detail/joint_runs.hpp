#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "probedyn/core/coordinates.hpp"
#include "probedyn/rigid/detail/smoothing.hpp"
#include "probedyn/rigid/robot.hpp"
#include "probedyn/statespace/dataset.hpp"

// From a robot's log to evenly spaced runs, and the filter that suits them.

namespace probedyn::detail {

/// The positions of each run, above its inputs.
using JointRuns = std::vector<Eigen::MatrixXd>;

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

/// Of the joints' motion just above the cutoff, which is all noise: the mean square of its accelerations.
inline double roughness(const Eigen::MatrixXd& run, Index joints, double cutoff) {
  const Eigen::MatrixXd q = run.topRows(joints);
  return derivative(low_passed(q, 2 * cutoff) - low_passed(q, cutoff), 1, 2).squaredNorm() /
         static_cast<double>(q.cols());
}

/// The dataset's runs, joined where the clock shows that little was lost between them. A logger that is not
/// in step with its robot leaves such a gap every few rows.
inline std::vector<Dataset::Run> bridged(const Dataset& data, const std::vector<double>& steps, double dt) {
  constexpr double longest_gap = 0.04;  // s, in which an arm's path is nearly straight
  std::vector<Dataset::Run> runs;
  for (const Dataset::Run& run : data.runs) {
    const Index sample = data.samples[run.begin];
    const bool follows = !runs.empty() && data.samples[runs.back().end - 1] + 1 == sample &&
                         sample < std::ssize(steps) && steps[sample] >= 0 && steps[sample] <= dt + longest_gap;
    follows ? void(runs.back().end = run.end) : runs.push_back(run);
  }
  return runs;
}

/// The stamps may be the sensors' own, or tell only when a logger got evenly spaced readings. The right
/// timing is that which gives the smoother motion.
inline JointRuns joint_runs(const Robot& robot, const Dataset& data, const std::vector<double>& steps,
                            double dt) {
  constexpr Index shortest = 20;
  constexpr double most_stretch = 10;  // rows by the clock for each logged one, which bounds the memory
  const Index n = robot.size();
  JointRuns runs;
  for (const Dataset::Run& run : bridged(data, steps, dt)) {
    if (run.length() < shortest) continue;
    Eigen::MatrixXd x(n + data.u.rows(), run.length());
    std::vector<double> times{0};
    bool timed = data.samples[run.end - 1] < std::ssize(steps);
    for (Index t = 0; t < x.cols(); ++t) {
      for (Index i = 0; i < x.rows(); ++i) {
        x(i, t) = data.scaling.centre(i) + data.scaling.spread(i) * data.channel(i)(run.begin + t);
        if (t > 0 && i < n && robot.joints[i].kind == Joint::Kind::hinge)
          x(i, t) = unwrapped(x(i, t), x(i, t - 1));
      }
      const double step = timed && t > 0 ? steps[data.samples[run.begin + t]] : dt;
      timed = timed && step >= 0;
      if (t > 0) times.push_back(times.back() + step);
    }
    const double rows = times.back() / dt;
    if (timed && rows > shortest && rows < most_stretch * static_cast<double>(x.cols())) {
      Eigen::MatrixXd even = resampled(x, times, dt);
      const double cutoff = suitable_cutoff({even}, n);
      if (roughness(even, n, cutoff) < roughness(x, n, cutoff)) x = std::move(even);
    }
    runs.push_back(std::move(x));
  }
  return runs;
}

}  // namespace probedyn::detail
