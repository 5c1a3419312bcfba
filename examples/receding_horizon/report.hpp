#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <limits>
#include <string>
#include <vector>

#include "experiment.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"
#include "support/statistics.hpp"
#include "support/table.hpp"

namespace examples::horizon {

using Trials = std::vector<Trial>;
using Quantity = double Epoch::*;

/// One total a trial; NaN for a trial that never started.
inline std::vector<double> totals(const Trials& trials, Method method, Quantity quantity) {
  std::vector<double> sums;
  for (const Trial& trial : trials) {
    sums.push_back(trial[method].empty() ? std::numeric_limits<double>::quiet_NaN() : 0);
    for (const Epoch& epoch : trial[method]) sums.back() += epoch.*quantity;
  }
  return sums;
}

/// A quantile over the trials, for each epoch.
inline std::vector<double> by_epoch(const Trials& trials, Method method, Quantity quantity, double level) {
  std::vector<double> curve;
  for (Index epoch = 0; epoch < epochs; ++epoch) {
    std::vector<double> values;
    for (const Trial& trial : trials) {
      if (!trial[method].empty()) values.push_back(trial[method][epoch].*quantity);
    }
    curve.push_back(quantile(values, level));
  }
  return curve;
}

struct Tally {
  double runs = 0;
  double covered_runs = 0;
  double covered_epochs = 0;
  long kept_policies = 0;

  Tally(const Trials& trials, Method method) {
    for (const Trial& trial : trials) {
      const auto covered = std::ranges::count_if(trial[method], &Epoch::covered);
      runs += trial[method].empty() ? 0 : 1;
      covered_runs += covered == epochs ? 1 : 0;
      covered_epochs += static_cast<double>(covered);
      kept_policies += std::ranges::count_if(trial[method], &Epoch::kept_policy);
    }
  }

  double coverage() const { return covered_epochs / (runs * epochs); }
  double run_coverage() const { return covered_runs / runs; }
};

inline Json methods_json(const Trials& trials) {
  Json methods;
  for (const Method method : {nom, rrl, greedy}) {
    const Tally tally(trials, method);
    methods[method_names[method]] = {
        {"true_cost", totals(trials, method, &Epoch::true_cost)},
        {"worst_case_cost", totals(trials, method, &Epoch::worst_case_cost)},
        {"coverage", tally.coverage()},
        {"run_coverage", tally.run_coverage()},
        {"kept_policies", tally.kept_policies},
        {"median_by_epoch",
         {{"true_cost", by_epoch(trials, method, &Epoch::true_cost, 0.5)},
          {"worst_case_cost", by_epoch(trials, method, &Epoch::worst_case_cost, 0.5)},
          {"information", by_epoch(trials, method, &Epoch::information, 0.5)}}}};
  }
  return methods;
}

inline void print_mean(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  const double centre = mean(values);
  const auto count = static_cast<double>(values.size());
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  std::printf("%10.0f", centre);
  count > 1 ? std::printf(" +- %-6.0f", std::sqrt(squares / (count - 1) / count)) : std::printf("%10s", "");
}

inline void print_summary(const Trials& trials) {
  std::printf("Total cost over %d epochs of %d samples: mean and standard error of %zu trials\n\n",
              static_cast<int>(epochs), static_cast<int>(epoch_length), trials.size());
  std::printf("%-8s%15s%26s%13s\n", "method", "true cost", "worst-case bound", "coverage");
  for (const Method method : {nom, rrl, greedy}) {
    const Tally tally(trials, method);
    std::printf("%-8s", method_names[method].c_str());
    print_mean(totals(trials, method, &Epoch::true_cost));
    std::printf("  ");
    print_mean(totals(trials, method, &Epoch::worst_case_cost));
    std::printf("%11.1f%%", 100 * tally.coverage());
    if (tally.kept_policies > 0) std::printf("   kept the last policy in %ld epochs", tally.kept_policies);
    std::printf("\n");
  }
}

inline Panel total_panel(const Trials& trials, Quantity quantity, const std::string& title) {
  Panel panel{.title = title, .y_label = "total cost"};
  for (const Method method : {nom, rrl, greedy})
    panel.series.push_back(
        {.name = method_names[method], .y = totals(trials, method, quantity), .style = Style::box});
  return panel;
}

inline Panel epoch_panel(const Trials& trials, Quantity quantity, const std::string& title,
                         const std::string& label) {
  Panel panel{.title = title + ": median and quartiles", .x_label = "epoch", .y_label = label};
  for (const Method method : {nom, rrl, greedy}) {
    Series series{.name = method_names[method],
                  .y = by_epoch(trials, method, quantity, 0.5),
                  .low = by_epoch(trials, method, quantity, 0.25),
                  .high = by_epoch(trials, method, quantity, 0.75),
                  .style = Style::line_and_points};
    for (Index epoch = 1; epoch <= epochs; ++epoch) series.x.push_back(static_cast<double>(epoch));
    panel.series.push_back(series);
  }
  return panel;
}

/// True if the plots were drawn as well.
inline bool write_files(const std::filesystem::path& folder, const Trials& trials, std::uint64_t first_seed) {
  Table table(folder / "epochs.csv", {"seed", "method", "epoch", "true_cost", "worst_case_cost",
                                      "information", "covered", "kept_policy"});
  for (std::size_t k = 0; k < trials.size(); ++k) {
    for (const Method method : {nom, rrl, greedy}) {
      int number = 0;
      for (const Epoch& epoch : trials[k][method]) {
        table.row({first_seed + k, method_names[method], ++number, epoch.true_cost, epoch.worst_case_cost,
                   epoch.information, epoch.covered, epoch.kept_policy});
      }
    }
  }
  table.close();

  Panel information = epoch_panel(trials, &Epoch::information, "Information", "least eigenvalue of D");
  information.key = "top left";
  return draw(
      folder,
      {{.name = "total_cost",
        .columns = 2,
        .panels = {total_panel(trials, &Epoch::true_cost, "On the true plant"),
                   total_panel(trials, &Epoch::worst_case_cost, "Worst-case bound")}},
       {.name = "cost_by_epoch",
        .columns = 2,
        .panels = {epoch_panel(trials, &Epoch::true_cost, "On the true plant", "cost of the epoch"),
                   epoch_panel(trials, &Epoch::worst_case_cost, "Worst-case bound", "cost of the epoch")}},
       {.name = "information", .columns = 1, .panels = {information}}});
}

}  // namespace examples::horizon
