#include "swing_up/report.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include "support/plot.hpp"
#include "support/statistics.hpp"
#include "support/table.hpp"

namespace swing_up {
namespace {

constexpr std::array phase_names{"explore", "swing up", "collect local data", "certified hold"};

template <class Test>
double share(const std::vector<Run>& runs, Test test) {
  return static_cast<double>(std::ranges::count_if(runs, test)) / static_cast<double>(runs.size());
}

double held_rate(const Batch& batch) {
  return share(batch.runs, [](const Run& run) { return run.certified && !run.fell; });
}

double cost_ratio(const Results& results, const Batch& batch, double level) {
  std::vector<double> ratios(batch.runs.size());
  for (std::size_t k = 0; k < ratios.size(); ++k) ratios[k] = batch.runs[k].cost / results.true_model[k].cost;
  return examples::quantile(ratios, level);
}

examples::Json batch_json(const Results& results, const Batch& batch) {
  return {{"policy", batch.policy},
          {"samples", batch.samples},
          {"success_rate", share(batch.runs, &Run::success)},
          {"median_cost_ratio", cost_ratio(results, batch, 0.5)},
          {"certified_rate", share(batch.runs, &Run::certified)},
          {"held_rate", held_rate(batch)},
          {"certified_falls", std::ranges::count_if(batch.runs, &Run::fell)}};
}

examples::Figure cost_figure(const examples::SwingUp& problem, const Results& results) {
  examples::Panel cost{.title = problem.plant.name + ": median and middle half",
                       .x_label = "exploration samples",
                       .y_label = "task cost over the true model's"};
  examples::Panel success{
      .title = "success", .x_label = "exploration samples", .y_label = "share of trials", .key = "off"};
  for (const Batch& batch : results.batches) {
    if (cost.series.empty() || cost.series.back().name != batch.policy) {
      for (auto* panel : {&cost, &success})
        panel->series.push_back({.name = batch.policy, .style = examples::Style::line_and_points});
    }
    for (auto* panel : {&cost, &success}) panel->series.back().x.push_back(batch.samples);
    cost.series.back().y.push_back(cost_ratio(results, batch, 0.5));
    cost.series.back().low.push_back(cost_ratio(results, batch, 0.25));
    cost.series.back().high.push_back(cost_ratio(results, batch, 0.75));
    success.series.back().y.push_back(share(batch.runs, &Run::success));
  }
  return {.name = "cost", .columns = 2, .panels = {cost, success}};
}

examples::Figure run_figure(const examples::SwingUp& problem, const Run& run) {
  examples::Panel tilt{.x_label = "time (s)", .y_label = "angle from upright (rad)"};
  examples::Panel input{.x_label = "time (s)", .y_label = "input", .key = "off"};
  for (const char* name : phase_names) {
    for (auto* panel : {&tilt, &input}) panel->series.push_back({.name = name});
  }
  for (std::size_t t = 0; t < run.trace.size(); ++t) {
    const Moment& moment = run.trace[t];
    const auto phase = static_cast<std::size_t>(moment.phase);
    for (auto* panel : {&tilt, &input})
      panel->series[phase].x.push_back(static_cast<double>(t) * problem.plant.plant.dt);
    tilt.series[phase].y.push_back(std::abs(problem.tilt(moment.x)));
    input.series[phase].y.push_back(moment.u);
  }
  return {.name = "run", .panels = {tilt, input}};
}

void write_trace(const std::filesystem::path& path, const examples::SwingUp& problem, const Run& run) {
  std::vector<examples::Cell> header{"time", "phase"};
  header.insert(header.end(), problem.plant.state_names.begin(), problem.plant.state_names.end());
  header.emplace_back("input");
  examples::Table table(path, header);
  for (std::size_t t = 0; t < run.trace.size(); ++t) {
    const Moment& moment = run.trace[t];
    std::vector<examples::Cell> row{static_cast<double>(t) * problem.plant.plant.dt,
                                    phase_names.at(static_cast<std::size_t>(moment.phase))};
    row.insert(row.end(), moment.x.begin(), moment.x.end());
    row.emplace_back(moment.u);
    table.row(row);
  }
  table.close();
}

}  // namespace

examples::Json to_json(const examples::SwingUp& problem, const Results& results) {
  const Batch& headline = results.batches[results.headline];
  examples::Json json = batch_json(results, headline);
  json["plant"] = problem.plant.name;
  json["true_model_success_rate"] = share(results.true_model, &Run::success);
  const Run& first = headline.runs.front();
  if (first.certified) json["covered"] = {{"lower", first.covered.lower}, {"upper", first.covered.upper}};
  for (const Batch& batch : results.batches) json["results"].push_back(batch_json(results, batch));
  return json;
}

void print_summary(const examples::SwingUp& problem, const Results& results) {
  std::printf("%s: the planner succeeds in %.0f%% of %zu trials with the true model\n\n",
              problem.plant.name.c_str(), 100 * share(results.true_model, &Run::success),
              results.true_model.size());
  std::printf("%-16s %8s %9s %11s %19s %6s\n", "policy", "samples", "success", "cost ratio",
              "certified and held", "falls");
  for (const Batch& batch : results.batches) {
    std::printf("%-16s %8d %8.0f%% %11.3f %18.0f%% %6td\n", batch.policy.c_str(), batch.samples,
                100 * share(batch.runs, &Run::success), cost_ratio(results, batch, 0.5),
                100 * held_rate(batch), std::ranges::count_if(batch.runs, &Run::fell));
  }
  const Run& first = results.batches[results.headline].runs.front();
  if (!first.certified) return;
  std::printf("\nThe certificate is local. In the first trial its data cover:\n");
  for (std::size_t i = 0; i < first.covered.lower.size(); ++i) {
    std::printf("  %-14s %8.4f to %.4f\n", problem.plant.state_names[i].c_str(), first.covered.lower[i],
                first.covered.upper[i]);
  }
}

bool write_files(const std::filesystem::path& folder, const examples::SwingUp& problem,
                 const Results& results) {
  examples::Table table(folder / "trials.csv", {"plant", "policy", "samples", "seed", "cost",
                                                "true_model_cost", "success", "certified", "fell"});
  for (const Batch& batch : results.batches) {
    for (std::size_t k = 0; k < batch.runs.size(); ++k) {
      const Run& run = batch.runs[k];
      table.row({problem.plant.name, batch.policy, batch.samples, results.seed + k, run.cost,
                 results.true_model[k].cost, run.success, run.certified, run.fell});
    }
  }
  table.close();
  const Run& first = results.batches[results.headline].runs.front();
  write_trace(folder / "run.csv", problem, first);
  return examples::draw(folder, {cost_figure(problem, results), run_figure(problem, first)});
}

}  // namespace swing_up
