// Compares exploration policies on a simulated plant.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <optional>

#include "cases/cases.hpp"
#include "cases/trial.hpp"
#include "support/curves.hpp"
#include "support/program.hpp"
#include "support/statistics.hpp"
#include "support/trials.hpp"

namespace {

using examples::BadInput;
using probedyn::LearningCurves;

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

struct Experiment {
  examples::Case task;
  probedyn::Box state_limits;
};

void add_flags(CLI::App& app, Flags& flags) {
  std::vector<std::string> plants;
  for (const examples::Case& task : examples::all_cases()) plants.push_back(task.name);
  app.option_defaults()->always_capture_default();
  app.add_option("--plant", flags.plant, "The simulated plant")->check(CLI::IsMember(plants));
  app.add_option("--policy", flags.policies, "The policies to compare")
      ->delimiter(',')
      ->check(CLI::IsMember(probedyn::designer_names));
  app.add_option("--learner", flags.learner, "How the model is fitted")
      ->check(CLI::IsMember(probedyn::learner_names));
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
void confine(Experiment& experiment, const std::vector<double>& reach) {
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

Experiment experiment_from(const Flags& flags) {
  Experiment experiment;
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

LearningCurves run_policy(const Flags& flags, const Experiment& experiment, const std::string& policy) {
  examples::ProgressLine line(policy);
  const probedyn::TrialOptions trials{flags.steps, static_cast<std::size_t>(flags.trials), flags.common.seed,
                                      flags.threads, std::ref(line)};
  const examples::Case& task = experiment.task;
  auto curves = examples::with_explorers(task, flags.learner, policy, [&](auto make) {
    const auto explorer = [&](std::uint64_t seed) {
      probedyn::ExplorerOptions options = examples::explorer_options(task, seed);
      options.state_limits = experiment.state_limits;
      return make(options);
    };
    return probedyn::learning_curves(policy, task, explorer, examples::ErrorMeter(task), trials);
  });
  if (!curves) throw BadInput(curves.message());
  return *std::move(curves);
}

examples::Json to_json(const Flags& flags, const std::vector<LearningCurves>& all) {
  examples::Json json{{"plant", flags.plant},
                      {"learner", flags.learner},
                      {"trials", flags.trials},
                      {"seed", flags.common.seed},
                      {"checkpoints", all.front().checkpoints}};
  for (const LearningCurves& curves : all) {
    examples::Json& entry = json["policies"][curves.name];
    entry = {{"median", examples::curve(curves, 0.5)},
             {"p90", examples::curve(curves, 0.9)},
             {"us_per_step", examples::median(curves.us_per_step)}};
    if (flags.state_limits.empty()) continue;
    entry["share_outside"] = examples::mean(curves.share_outside);
    entry["largest_usage"] = std::ranges::max(curves.largest_usage);
  }
  return json;
}

examples::Exit run(const Flags& flags) {
  const Experiment experiment = experiment_from(flags);
  std::vector<LearningCurves> all;
  for (const std::string& policy : flags.policies) {
    if (std::ranges::count(all, policy, &LearningCurves::name) == 0)
      all.push_back(run_policy(flags, experiment, policy));
  }
  const examples::Case& task = experiment.task;
  examples::CurveLabels labels{task.name, task.state_names, task.plant.dt, task.phase_plane, flags.learner};
  if (task.hidden.empty()) labels.error = "distance to the true parameters";
  const std::filesystem::path& out = flags.common.out;
  const bool drawn = !out.empty() && examples::write_curves(out, labels, all);
  if (flags.common.json) {
    examples::print_json(to_json(flags, all));
    return examples::Exit::done;
  }
  examples::print_curves(labels, all);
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
