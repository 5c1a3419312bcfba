#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "probedyn/core/coordinates.hpp"
#include "probedyn/learn/screening.hpp"
#include "probedyn/rigid/detail/smoothing.hpp"
#include "probedyn/rigid/robot.hpp"
#include "probedyn/statespace/dataset.hpp"

// From a robot's log to evenly spaced runs, and the filter that suits them.

namespace probedyn::detail {

/// The positions of each run, above its inputs.
using JointRuns = std::vector<Eigen::MatrixXd>;

inline constexpr Index shortest_run = 20;
/// The seconds of readings that may be missing in a run. An arm's path is nearly straight for so long.
inline constexpr double longest_gap = 0.04;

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
  std::vector<Dataset::Run> runs;
  for (const Dataset::Run& run : data.runs) {
    const Index sample = data.samples[run.begin];
    const bool follows = !runs.empty() && data.samples[runs.back().end - 1] + 1 == sample &&
                         sample < std::ssize(steps) && steps[sample] >= 0 &&
                         steps[sample] <= dt + longest_gap;
    follows ? void(runs.back().end = run.end) : runs.push_back(run);
  }
  return runs;
}

/// The spikes alone, since a joint may stand still while the others move. An input that is mostly one value
/// has none: what stands out there is all that a coarse sensor shows.
template <SampleSource Source>
Result<Screening> find_spikes(const Source& source) {
  Result<Screening> found = screen(source);
  if (!found) return found;
  found->periods.setZero();
  const Result<Dataset> data = load_dataset(Screened(source, *found, true));
  if (!data) return data.outcome();
  std::vector<bool> coarse(source.states(), false);
  for (const auto input : data->u.rowwise()) {
    const std::vector<double> values(input.begin(), input.end());
    coarse.push_back(ColumnScreen(values, std::vector(values.size(), false)).is_flat());
  }
  std::erase_if(found->stretches, [&](const BadStretch& bad) {
    return bad.kind != BadStretch::Kind::spike || coarse[bad.channel];
  });
  return found;
}

/// Rows of a log, with their times by the clock and by their count.
struct LoggedRows {
  std::vector<double> values, stamps, counts;
};

/// Whether each column is a reading. A spike is not, and nor is a whole row that a logger repeated while the
/// robot moved on, which shows in the step that catches up.
inline std::vector<bool> fresh_columns(const Dataset& data, const Screening& screening) {
  const Index size = std::ssize(data.samples);
  std::vector<bool> fresh(size, true);
  for (const BadStretch& bad : screening.stretches)
    std::fill(fresh.begin() + data.column_of(bad.begin), fresh.begin() + data.column_of(bad.end), false);
  const auto step = [](const Eigen::MatrixXd& x, Index t) { return (x.col(t) - x.col(t - 1)).norm(); };
  for (Index t = 1, first = 1; t + 1 < size; ++t) {
    if (step(data.y, t) == 0 && step(data.u, t) == 0) continue;
    if (step(data.y, t) > 1.5 * step(data.y, t + 1))
      std::fill(fresh.begin() + first, fresh.begin() + t, false);
    first = t + 1;
  }
  return fresh;
}

/// The stamps may be the sensors' own, or tell only when a logger got evenly spaced readings. The right
/// timing is that which gives the smoother motion.
inline Eigen::MatrixXd evenly_timed(const LoggedRows& rows, Index joints, double dt) {
  constexpr double most_stretch = 10;  // of a run by its stamps, which bounds the memory
  const Index count = std::ssize(rows.counts);
  const Eigen::MatrixXd x = Eigen::MatrixXd::Map(rows.values.data(), std::ssize(rows.values) / count, count);
  Eigen::MatrixXd counted = resampled(x, rows.counts, 1);
  const double length = (rows.stamps.back() - rows.stamps.front()) / dt;
  if (!(length > shortest_run && length < most_stretch * static_cast<double>(counted.cols()))) return counted;
  Eigen::MatrixXd stamped = resampled(x, rows.stamps, dt);
  const double cutoff = suitable_cutoff({stamped}, joints);
  return roughness(stamped, joints, cutoff) < roughness(counted, joints, cutoff) ? stamped : counted;
}

/// `steps` are as in SmoothingOptions.
inline JointRuns joint_runs(const Robot& robot, const Dataset& data, const Screening& screening,
                            const std::vector<double>& steps, double dt) {
  const Index n = robot.size(), width = n + data.u.rows();
  const std::vector<bool> fresh = fresh_columns(data, screening);
  JointRuns runs;
  LoggedRows rows;
  const auto end_run = [&] {
    if (std::ssize(rows.counts) >= shortest_run) runs.push_back(evenly_timed(rows, n, dt));
    rows = {};
  };
  for (const Dataset::Run& run : bridged(data, steps, dt)) {
    double stamp = 0;
    for (Index t = run.begin, lost = 0; t < run.end; ++t, ++lost) {
      if (t > run.begin) stamp += data.samples[t] < std::ssize(steps) ? steps[data.samples[t]] : std::nan("");
      if (!fresh[t]) continue;
      if (static_cast<double>(std::exchange(lost, -1)) * dt > std::max(longest_gap, dt)) end_run();
      for (Index i = 0; i < width; ++i) {
        const double value = data.scaling.centre(i) + data.scaling.spread(i) * data.channel(i)(t);
        const bool turns = i < n && !rows.counts.empty() && robot.joints[i].kind == Joint::Kind::hinge;
        rows.values.push_back(turns ? unwrapped(value, rows.values.end()[-width]) : value);
      }
      rows.stamps.push_back(stamp), rows.counts.push_back(static_cast<double>(t));
    }
    end_run();
  }
  return runs;
}

}  // namespace probedyn::detail
