// Explores a plant, swings it up with the learned model, and holds it there with a checked gain.
#include <algorithm>
#include <cstdio>
#include <set>

#include "probedyn/design/named_designer.hpp"
#include "support/trials.hpp"
#include "swing_up/report.hpp"

namespace {

struct Flags {
  examples::CommonOptions common;
  std::string plant = "pendulum";
  std::vector<std::string> policies = {"lookahead"};
  std::vector<int> samples;
  int trials = 50;
  unsigned threads = 0;
};

/// A plot of cost against samples needs several counts, so a single one brings its half and its quarter.
std::set<int> sample_counts(const Flags& flags, const examples::SwingUp& problem) {
  std::set<int> counts(flags.samples.begin(), flags.samples.end());
  if (counts.empty()) counts.insert(problem.usual_samples);
  if (counts.size() == 1 && !flags.common.out.empty())
    counts.insert({*counts.begin() / 4, *counts.begin() / 2});
  return counts;
}

swing_up::Results run_all(const Flags& flags, const examples::SwingUp& problem) {
  const auto trials = static_cast<std::size_t>(flags.trials);
  const std::set<int> counts = sample_counts(flags, problem);
  swing_up::Results results{.seed = flags.common.seed,
                            .true_model = std::vector<swing_up::Run>(trials),
                            .headline = counts.size() - 1};
  examples::run_trials("true model", trials, flags.threads, [&](std::size_t k) {
    results.true_model[k] = swing_up::run_with_true_model(problem, results.seed + k);
  });
  for (const std::string& policy : flags.policies) {
    if (std::ranges::count(results.batches, policy, &swing_up::Batch::policy) > 0) continue;
    for (const int samples : counts) {
      swing_up::Batch batch{policy, samples, std::vector<swing_up::Run>(trials)};
      examples::run_trials(
          policy + ", " + std::to_string(samples) + " samples", trials, flags.threads, [&](std::size_t k) {
            batch.runs[k] = swing_up::run_three_phases(problem, policy, samples, results.seed + k, k == 0);
          });
      results.batches.push_back(std::move(batch));
    }
  }
  return results;
}

examples::Exit run(const Flags& flags) {
  const examples::SwingUp problem =
      flags.plant == "pendulum" ? examples::pendulum_swing_up() : examples::cartpole_swing_up();
  const swing_up::Results results = run_all(flags, problem);
  const std::filesystem::path& out = flags.common.out;
  const bool drawn = !out.empty() && swing_up::write_files(out, problem, results);
  if (flags.common.json) {
    examples::print_json(swing_up::to_json(problem, results));
    return examples::Exit::done;
  }
  swing_up::print_summary(problem, results);
  if (drawn) std::printf("\nPlots: %s and %s\n", (out / "cost.svg").c_str(), (out / "run.svg").c_str());
  return examples::Exit::done;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Explores a plant, swings it up with the learned model, and holds it with a checked gain.",
               "swing_up");
  Flags flags;
  app.add_option(
         "--samples", flags.samples,
         "Exploration samples, or a list of counts (default: 100 for the pendulum, 400 for the cartpole)")
      ->delimiter(',')
      ->check(CLI::Range(0, 1'000'000));
  app.option_defaults()->always_capture_default();
  app.add_option("--plant", flags.plant, "The simulated plant")
      ->check(CLI::IsMember({"pendulum", "cartpole"}));
  app.add_option("--policy", flags.policies, "The exploration policies to compare")
      ->delimiter(',')
      ->check(CLI::IsMember(probedyn::designer_names));
  app.add_option("--trials", flags.trials, "Trials of each policy and count")->check(CLI::Range(1, 100'000));
  app.add_option("--threads", flags.threads, "Threads; 0 uses every core")->check(CLI::Range(0, 1024));
  examples::add_common_options(app, flags.common);
  return examples::run_program(app, argc, argv, flags.common, [&] { return run(flags); });
}
