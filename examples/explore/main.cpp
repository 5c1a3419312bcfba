// Compares exploration policies on a simulated plant.
#include <cmath>
#include <cstdio>
#include <optional>

#include "cases/cases.hpp"
#include "cases/trial.hpp"
#include "explore/report.hpp"
#include "support/program.hpp"

namespace {

using examples::BadInput;

struct Flags {
  examples::CommonOptions common;
  std::string plant = "pendulum";
  std::vector<std::string> policies = {"lookahead"};
  std::string learner = "gauss-newton";
  std::int64_t steps = 500;
  std::int64_t trials = 100;
  unsigned threads = 0;
  double input_scale = 1;
  bool no_scales = false, no_region = false;
  std::optional<double> noise;
  std::vector<Eigen::Index> hidden;
  std::vector<double> state_limits;
};

void add_flags(CLI::App& app, Flags& flags) {
  std::vector<std::string> plants;
  for (const examples::Case& task : examples::all_cases()) plants.push_back(task.name);
  app.option_defaults()->always_capture_default();
  app.add_option("--plant", flags.plant, "The simulated plant")->check(CLI::IsMember(plants));
  app.add_option("--policy", flags.policies, "The policies to compare")
      ->delimiter(',')
      ->check(CLI::IsMember(examples::policy_names));
  app.add_option("--learner", flags.learner, "How the model is fitted")
      ->check(CLI::IsMember(examples::learner_names));
  app.add_option("--steps", flags.steps, "Samples in a trial")->check(CLI::Range(1, 100'000'000));
  app.add_option("--trials", flags.trials, "Trials of each policy")->check(CLI::Range(1, 1'000'000));
  app.add_option("--threads", flags.threads, "Threads; 0 uses every core")->check(CLI::Range(0, 1024));
  app.add_option("--input-scale", flags.input_scale, "Multiplies the plant's input bound");
  app.option_defaults()->always_capture_default(false);
  app.add_option("--noise", flags.noise, "Deviation of the noise on each state, in place of the plant's");
  app.add_option("--hidden", flags.hidden, "Widths of the network's hidden layers, in place of the plant's")
      ->delimiter(',');
  app.add_flag("--no-scales", flags.no_scales, "Leave the network to find its scales from the data");
  app.add_flag("--no-region", flags.no_region, "Do not tell the look-ahead where the model is scored");
  app.add_option("--state-limits", flags.state_limits,
                 "How far each state may move from its start (inf for no limit)")
      ->delimiter(',');
  examples::add_common_options(app, flags.common);
}

/// Limits the state, and judges the model inside the limits only.
void confine(explore::Experiment& experiment, const std::vector<double>& reach) {
  examples::Case& task = experiment.task;
  if (reach.size() != task.plant.start.size()) {
    throw BadInput("--state-limits: " + task.name + " has " + std::to_string(task.plant.start.size()) +
                   " states");
  }
  for (std::size_t i = 0; i < reach.size(); ++i) {
    if (!(reach[i] > 0)) throw BadInput("--state-limits must be positive");
    experiment.state_limits.lower.push_back(task.plant.start[i] - reach[i]);
    experiment.state_limits.upper.push_back(task.plant.start[i] + reach[i]);
    if (task.points.size() == 0) continue;
    auto row = task.points.row(static_cast<Eigen::Index>(i)).array();
    const double extent = row.abs().maxCoeff();
    if (reach[i] < extent) row = task.plant.start[i] + row * (reach[i] / extent);
  }
}

explore::Experiment experiment_from(const Flags& flags) {
  explore::Experiment experiment{.learner = flags.learner,
                                 .steps = flags.steps,
                                 .trials = static_cast<std::size_t>(flags.trials),
                                 .seed = flags.common.seed,
                                 .threads = flags.threads,
                                 .checkpoints = explore::checkpoints_for(flags.steps)};
  examples::Case& task = experiment.task;
  for (const examples::Case& known : examples::all_cases()) {
    if (known.name == flags.plant) task = known;
  }
  task.plant.gamma *= flags.input_scale;
  task.plant.sigma = flags.noise.value_or(task.plant.sigma);
  if (!(flags.input_scale > 0 && std::isfinite(task.plant.gamma)))
    throw BadInput("--input-scale must be positive and finite");
  if (!(task.plant.sigma >= 0 && std::isfinite(task.plant.sigma)))
    throw BadInput("--noise must be finite, and 0 or more");
  if (!flags.hidden.empty()) {
    if (task.hidden.empty()) throw BadInput("--hidden: " + task.name + " has a linear model");
    task.hidden = flags.hidden;
  }
  if (flags.no_scales) task.layout.feature_scale = task.layout.output_scale = {};
  if (flags.no_region) task.region = {};
  if (!flags.state_limits.empty()) confine(experiment, flags.state_limits);
  return experiment;
}

examples::Exit run(const Flags& flags) {
  const explore::Experiment experiment = experiment_from(flags);
  std::vector<explore::Record> records;
  for (const std::string& policy : flags.policies) {
    const auto same = [&](const explore::Record& record) { return record.policy == policy; };
    if (std::none_of(records.begin(), records.end(), same))
      records.push_back(explore::run_policy(experiment, policy));
  }
  const std::filesystem::path& out = flags.common.out;
  const bool drawn = !out.empty() && explore::write_files(out, experiment, records);
  if (flags.common.json) {
    examples::print_json(explore::to_json(experiment, records));
    return examples::Exit::done;
  }
  explore::print_summary(experiment, records);
  if (drawn) std::printf("\nPlots: %s and %s\n", (out / "error.svg").c_str(), (out / "phase.svg").c_str());
  return examples::Exit::done;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Compares exploration policies on a simulated plant.", "explore");
  Flags flags;
  add_flags(app, flags);
  return examples::run_program(app, argc, argv, flags.common, [&] { return run(flags); });
}
