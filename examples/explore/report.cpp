#include "explore/report.hpp"

#include <algorithm>
#include <cstdio>

#include "support/plot.hpp"
#include "support/statistics.hpp"
#include "support/table.hpp"

namespace explore {
namespace {

std::vector<double> curve(const Record& record, double level) {
  std::vector<double> values;
  values.reserve(record.errors.size());
  for (const auto& trials : record.errors) values.push_back(examples::quantile(trials, level));
  return values;
}

const char* error_name(const Experiment& experiment) {
  return experiment.task.hidden.empty() ? "distance to the true parameters"
                                        : "mean squared error of the drift";
}

void write_errors(const std::filesystem::path& path, const Experiment& experiment,
                  const std::vector<Record>& records) {
  examples::Table table(path, {"plant", "learner", "policy", "seed", "samples", "error"});
  for (const Record& record : records) {
    for (std::size_t trial = 0; trial < experiment.trials; ++trial) {
      for (std::size_t k = 0; k < experiment.checkpoints.size(); ++k) {
        table.row({experiment.task.name, experiment.learner, record.policy, experiment.seed + trial,
                   experiment.checkpoints[k], record.errors[k][trial]});
      }
    }
  }
  table.close();
}

void write_trajectories(const std::filesystem::path& path, const Experiment& experiment,
                        const std::vector<Record>& records) {
  std::vector<examples::Cell> header{"policy", "time"};
  header.insert(header.end(), experiment.task.state_names.begin(), experiment.task.state_names.end());
  for (Eigen::Index i = 1; i <= experiment.task.layout.inputs; ++i)
    header.emplace_back("input_" + std::to_string(i));
  examples::Table table(path, header);
  for (const Record& record : records) {
    for (std::size_t t = 0; t < record.trajectory.size(); ++t) {
      std::vector<examples::Cell> row{record.policy, static_cast<double>(t) * experiment.task.plant.dt};
      row.insert(row.end(), record.trajectory[t].begin(), record.trajectory[t].end());
      table.row(row);
    }
  }
  table.close();
}

examples::Figure error_figure(const Experiment& experiment, const std::vector<Record>& records) {
  examples::Panel panel{.title = experiment.task.name + ": median and middle half of " +
                                 std::to_string(experiment.trials) + " trials",
                        .x_label = "samples",
                        .y_label = error_name(experiment),
                        .log_y = true,
                        .key = "outside right center"};
  for (const Record& record : records) {
    panel.series.push_back({.name = record.policy,
                            .x = {experiment.checkpoints.begin(), experiment.checkpoints.end()},
                            .y = curve(record, 0.5),
                            .low = curve(record, 0.25),
                            .high = curve(record, 0.75)});
  }
  return {.name = "error", .panels = {panel}};
}

examples::Figure phase_figure(const Experiment& experiment, const std::vector<Record>& records) {
  const auto [across, up] = experiment.task.phase_plane;
  examples::Figure figure{.name = "phase", .columns = 3, .same_axes = true};
  for (const Record& record : records) {
    examples::Series path{.colour = static_cast<int>(figure.panels.size())};
    for (const Eigen::VectorXd& point : record.trajectory) {
      path.x.push_back(point(across));
      path.y.push_back(point(up));
    }
    figure.panels.push_back({.title = record.policy,
                             .x_label = experiment.task.state_names[across],
                             .y_label = experiment.task.state_names[up],
                             .series = {path}});
  }
  return figure;
}

double largest(const std::vector<double>& values) { return *std::max_element(values.begin(), values.end()); }

}  // namespace

examples::Json to_json(const Experiment& experiment, const std::vector<Record>& records) {
  examples::Json json{{"plant", experiment.task.name},
                      {"learner", experiment.learner},
                      {"trials", experiment.trials},
                      {"seed", experiment.seed},
                      {"checkpoints", experiment.checkpoints}};
  for (const Record& record : records) {
    examples::Json& entry = json["policies"][record.policy];
    entry = {{"median", curve(record, 0.5)},
             {"p90", curve(record, 0.9)},
             {"us_per_step", examples::median(record.us_per_step)}};
    if (experiment.state_limits.upper.empty()) continue;
    entry["share_outside"] = examples::mean(record.share_outside);
    entry["largest_usage"] = largest(record.largest_usage);
  }
  return json;
}

void print_summary(const Experiment& experiment, const std::vector<Record>& records) {
  std::printf("%s with %s: median %s over %zu trials\n\n%-16s", experiment.task.name.c_str(),
              experiment.learner.c_str(), error_name(experiment), experiment.trials, "samples");
  std::vector<std::size_t> shown;
  for (std::size_t k = 0; k < experiment.checkpoints.size(); ++k) {
    const std::int64_t samples = experiment.checkpoints[k];
    if (samples != 25 && samples != 50 && samples != 100 && samples != 200 && samples != experiment.steps)
      continue;
    shown.push_back(k);
    std::printf("%10lld", static_cast<long long>(samples));
  }
  std::printf("%12s\n", "us a step");
  for (const Record& record : records) {
    std::printf("%-16s", record.policy.c_str());
    for (const std::size_t k : shown) std::printf("%10.3g", examples::median(record.errors[k]));
    std::printf("%12.1f", examples::median(record.us_per_step));
    if (!experiment.state_limits.upper.empty()) {
      std::printf("   %.2f%% of steps outside the limits, at most %.2f times as far",
                  100 * examples::mean(record.share_outside), largest(record.largest_usage));
    }
    std::printf("\n");
  }
}

bool write_files(const std::filesystem::path& folder, const Experiment& experiment,
                 const std::vector<Record>& records) {
  write_errors(folder / "errors.csv", experiment, records);
  write_trajectories(folder / "trajectories.csv", experiment, records);
  return examples::draw(folder, {error_figure(experiment, records), phase_figure(experiment, records)});
}

}  // namespace explore
