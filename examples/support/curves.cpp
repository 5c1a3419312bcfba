#include "support/curves.hpp"

#include <algorithm>
#include <cstdio>

#include "support/plot.hpp"
#include "support/statistics.hpp"
#include "support/table.hpp"

namespace examples {

using probedyn::LearningCurves;

std::vector<double> curve(const LearningCurves& curves, double level) {
  std::vector<double> values;
  values.reserve(curves.errors.size());
  for (const auto& trials : curves.errors) values.push_back(quantile(trials, level));
  return values;
}

namespace {

std::size_t trials(const std::vector<LearningCurves>& all) { return all.front().us_per_step.size(); }

void write_errors(const std::filesystem::path& path, const CurveLabels& labels,
                  const std::vector<LearningCurves>& all) {
  Table table(path, {"plant", "learner", "policy", "seed", "samples", "error"});
  for (const LearningCurves& curves : all) {
    for (std::size_t trial = 0; trial < trials(all); ++trial) {
      for (std::size_t k = 0; k < all.front().checkpoints.size(); ++k) {
        table.row({labels.plant, labels.learner, curves.name, curves.seed + trial, all.front().checkpoints[k],
                   curves.errors[k][trial]});
      }
    }
  }
  table.close();
}

void write_trajectories(const std::filesystem::path& path, const CurveLabels& labels,
                        const std::vector<LearningCurves>& all) {
  std::vector<Cell> header{"policy", "time"};
  header.insert(header.end(), labels.states.begin(), labels.states.end());
  Eigen::Index columns = 0;
  for (const LearningCurves& curves : all)
    columns = curves.trajectory.empty() ? columns : curves.trajectory.front().size();
  header.resize(2 + std::max(columns, std::ssize(labels.states)), "");
  for (std::size_t i = 1; 1 + labels.states.size() + i < header.size(); ++i)
    header[1 + labels.states.size() + i] = "input_" + std::to_string(i);
  Table table(path, header);
  for (const LearningCurves& curves : all) {
    for (std::size_t t = 0; t < curves.trajectory.size(); ++t) {
      std::vector<Cell> row{curves.name, static_cast<double>(t) * labels.dt};
      row.insert(row.end(), curves.trajectory[t].begin(), curves.trajectory[t].end());
      table.row(row);
    }
  }
  table.close();
}

Figure error_figure(const CurveLabels& labels, const std::vector<LearningCurves>& all) {
  Panel panel{
      .title = labels.plant + ": median and middle half of " + std::to_string(trials(all)) + " trials",
      .x_label = "samples",
      .y_label = labels.error,
      .log_y = true,
      .key = "outside right center"};
  for (const LearningCurves& curves : all) {
    panel.series.push_back({.name = curves.name,
                            .x = {curves.checkpoints.begin(), curves.checkpoints.end()},
                            .y = curve(curves, 0.5),
                            .low = curve(curves, 0.25),
                            .high = curve(curves, 0.75)});
  }
  return {.name = "error", .panels = {panel}};
}

Figure phase_figure(const CurveLabels& labels, const std::vector<LearningCurves>& all) {
  const auto [across, up] = labels.phase_plane;
  Figure figure{.name = "phase", .columns = 3, .same_axes = true};
  for (const LearningCurves& curves : all) {
    Series path{.colour = static_cast<int>(figure.panels.size())};
    for (const Eigen::VectorXd& point : curves.trajectory) {
      path.x.push_back(point(across));
      path.y.push_back(point(up));
    }
    figure.panels.push_back({.title = curves.name,
                             .x_label = labels.states[across],
                             .y_label = labels.states[up],
                             .series = {path}});
  }
  return figure;
}

}  // namespace

void print_curves(const CurveLabels& labels, const std::vector<LearningCurves>& all) {
  std::printf("%s with %s: median %s over %zu trials\n\n%-16s", labels.plant.c_str(), labels.learner.c_str(),
              labels.error.c_str(), trials(all), "samples");
  std::vector<std::size_t> shown;
  for (std::size_t k = 0; k < all.front().checkpoints.size(); ++k) {
    const std::int64_t samples = all.front().checkpoints[k];
    if (samples != 25 && samples != 50 && samples != 100 && samples != 200 &&
        samples != all.front().checkpoints.back())
      continue;
    shown.push_back(k);
    std::printf("%10lld", static_cast<long long>(samples));
  }
  std::printf("%12s\n", "us a step");
  for (const LearningCurves& curves : all) {
    std::printf("%-16s", curves.name.c_str());
    for (const std::size_t k : shown) std::printf("%10.3g", median(curves.errors[k]));
    std::printf("%12.1f", median(curves.us_per_step));
    if (std::ranges::max(curves.largest_usage) > 0) {
      std::printf("   %.2f%% of steps outside the limits, at most %.2f times as far",
                  100 * mean(curves.share_outside), std::ranges::max(curves.largest_usage));
    }
    std::printf("\n");
  }
}

bool write_curves(const std::filesystem::path& folder, const CurveLabels& labels,
                  const std::vector<LearningCurves>& all) {
  std::filesystem::create_directories(folder);
  write_errors(folder / "errors.csv", labels, all);
  write_trajectories(folder / "trajectories.csv", labels, all);
  return draw(folder, {error_figure(labels, all), phase_figure(labels, all)});
}

}  // namespace examples
