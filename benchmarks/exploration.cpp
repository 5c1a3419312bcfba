// Times one step of exploration (propose and observe) for each plant, learner and policy, and against the
// number of parameters.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <nlohmann/json.hpp>

#include "cases/cases.hpp"
#include "cases/trial.hpp"
#include "support/plot.hpp"
#include "timing.hpp"

namespace {

using Clock = std::chrono::steady_clock;
using examples::Case;
using probedyn::Index;

double microseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}

/// The floor of a step: one matrix-vector product and one rank-one update of a q x q matrix for each output.
double floor_us(Index q, Index outputs) {
  Eigen::MatrixXd P = Eigen::MatrixXd::Identity(q, q);
  const Eigen::VectorXd j = Eigen::VectorXd::Constant(q, 1e-4);
  Eigen::VectorXd v(q);
  const Index rounds = 2'000'000 / (q * q) + 1;
  double best = probedyn::unlimited;
  for (int repeat = 0; repeat < 5; ++repeat) {
    const auto start = Clock::now();
    for (Index round = 0; round < rounds; ++round) {
      v.noalias() = P * j;
      P.noalias() -= v * v.transpose();
      benchmark::DoNotOptimize(P.data());
      benchmark::ClobberMemory();
    }
    best = std::min(best, microseconds(Clock::now() - start) / static_cast<double>(rounds));
  }
  return best * static_cast<double>(outputs);
}

/// A run repeats exactly, so it is simulated once and then replayed with one reading of the clock a step.
/// Each step's time is its minimum over the replays, which removes the machine's noise.
template <class Explorer>
void time_steps(benchmark::State& state, const Case& task, const Explorer& fresh, std::size_t steps) {
  std::vector<Eigen::VectorXd> x(steps), next(steps);
  Eigen::VectorXd u;
  Explorer explorer = fresh;
  probedyn::Simulator plant(task);
  for (std::size_t t = 0; t < steps; ++t) {
    x[t] = plant.state();
    static_cast<void>(explorer.propose(x[t], u));
    static_cast<void>(plant.step(u, next[t]));
    static_cast<void>(explorer.observe(x[t], u, next[t]));
  }

  std::vector<double> fastest(steps, probedyn::unlimited);
  for ([[maybe_unused]] auto replay : state) {
    explorer = fresh;
    auto last = Clock::now();
    for (std::size_t t = 0; t < steps; ++t) {
      benchmark::DoNotOptimize(explorer.propose(x[t], u));
      benchmark::DoNotOptimize(explorer.observe(x[t], u, next[t]));
      const auto now = Clock::now();
      fastest[t] = std::min(fastest[t], microseconds(now - last));
      last = now;
    }
  }
  const Index q = fresh.model().parameters().size();
  state.counters["parameters"] = static_cast<double>(q);
  state.counters["mean_us"] = examples::mean(fastest);
  state.counters["longest_us"] = *std::max_element(fastest.begin(), fastest.end());
  if (q <= probedyn::default_max_full_parameters)
    state.counters["floor_us"] = floor_us(q, fresh.model().outputs());
}

/// Prints one line a benchmark, and gathers the same figures as JSON.
class Table : public benchmark::BenchmarkReporter {
 public:
  nlohmann::ordered_json json = nlohmann::ordered_json::object();

  void add(const std::string& list, const Case& task, const std::string& learner, const std::string& policy,
           std::size_t steps, int replays) {
    const std::string name =
        list + "/" + task.name + "/" + learner + "/" + policy + "/" + std::to_string(rows_.size());
    rows_[name] = {list, {{"plant", task.name}, {"learner", learner}, {"policy", policy}}};
    benchmark::RegisterBenchmark(name.c_str(), [=](benchmark::State& state) {
      examples::with_explorers(task, learner, policy, [&](auto make) {
        time_steps(state, task, make(examples::explorer_options(task, 0)), steps);
      });
    })->Iterations(replays);
  }

  bool ReportContext(const Context& /*context*/) override {
    std::printf("%-16s %-13s %-12s %6s %10s %11s %10s %11s %13s\n", "plant", "learner", "policy", "q",
                "mean us", "longest us", "floor us", "mean/floor", "longest/mean");
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      auto [list, row] = rows_.at(run.run_name.function_name);
      for (const auto& [name, counter] : run.counters) row[name] = counter.value;
      const auto text = [&row = row](const char* key) { return row[key].get<std::string>(); };
      const double mean = row["mean_us"];
      const double longest = row["longest_us"];
      const double floor = row.value("floor_us", std::numeric_limits<double>::quiet_NaN());
      std::printf("%-16s %-13s %-12s %6.0f %10.2f %11.2f %10.2f %11.1f %13.1f\n", text("plant").c_str(),
                  text("learner").c_str(), text("policy").c_str(), row["parameters"].get<double>(), mean,
                  longest, floor, mean / floor, longest / mean);
      json[list].push_back(row);
    }
  }

 private:
  std::map<std::string, std::pair<std::string, nlohmann::ordered_json>> rows_;
};

examples::Figure scaling_figure(const nlohmann::ordered_json& rows) {
  examples::Panel panel{.title = "the default step on the chain",
                        .x_label = "parameters",
                        .y_label = "mean step (microseconds)",
                        .log_x = true,
                        .log_y = true,
                        .key = "top left",
                        .series = {{.name = "full information", .style = examples::Style::line_and_points},
                                   {.name = "blocks", .style = examples::Style::line_and_points}}};
  for (const auto& row : rows) {
    examples::Series& series = panel.series[row.contains("floor_us") ? 0 : 1];
    series.x.push_back(row["parameters"]);
    series.y.push_back(row["mean_us"]);
  }
  return {.name = "scaling", .panels = {panel}};
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  Table table;
  for (const Case& task : examples::all_cases()) {
    for (const std::string& learner : probedyn::learner_names) {
      for (const char* policy : {"lookahead", "greedy", "random", "held-random", "uniform", "periodic"}) {
        table.add("exploration", task, learner, policy, 500, task.name == "chain" ? 3 : 9);
      }
    }
  }
  for (const std::vector<Index>& hidden : std::vector<std::vector<Index>>{
           {3}, {6}, {12}, {31}, {24, 24}, {36, 36}, {62, 62}, {92, 92}, {134, 134}}) {
    Case task = examples::chain_case();
    task.hidden = hidden;
    table.add("scaling", task, "gauss-newton", "lookahead", 200, 3);
  }
  benchmark::RunSpecifiedBenchmarks(&table);
  if (argc < 2) return 0;
  const std::filesystem::path folder = std::filesystem::absolute(argv[1]).parent_path();
  if (examples::draw(folder, {scaling_figure(table.json["scaling"])}))
    std::printf("Plot: %s\n", (folder / "scaling.svg").c_str());
  return benchmarks::finish(argc, argv, table.json);
}
