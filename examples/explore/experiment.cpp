#include "explore/experiment.hpp"

#include <chrono>

#include "cases/trial.hpp"
#include "support/errors.hpp"
#include "support/trials.hpp"

namespace explore {
namespace {

using probedyn::Status;

constexpr std::int64_t longest_trajectory = 5000;

/// The largest share of the way from the start to a limit that any state has gone.
double usage(const Experiment& experiment, const Eigen::VectorXd& x) {
  double most = 0;
  for (std::size_t i = 0; i < experiment.state_limits.upper.size(); ++i) {
    const double start = experiment.task.plant.start[i];
    most = std::max(
        most, std::abs(x(static_cast<Eigen::Index>(i)) - start) / (experiment.state_limits.upper[i] - start));
  }
  return most;
}

template <class Explorer>
void run_trial(const Experiment& experiment, const examples::ErrorMeter& meter, std::size_t trial,
               Explorer& explorer, Record& record) {
  using Clock = std::chrono::steady_clock;
  if (!explorer.check()) throw examples::BadInput(explorer.check().message);
  probedyn::Simulator plant(experiment.task, experiment.seed + trial);
  Eigen::VectorXd x, u, next;
  Clock::duration spent{};
  std::size_t checkpoint = 0;
  for (std::int64_t t = 1; t <= experiment.steps; ++t) {
    x = plant.state();
    const auto before = Clock::now();
    const Status proposed = explorer.propose(x, u);
    const auto paused = Clock::now();
    // A plant that has blown up ends the trial, and its remaining errors stay infinite.
    if ((proposed != Status::ok && proposed != Status::no_skill) || plant.step(u, next) != Status::ok) break;
    const auto resumed = Clock::now();
    static_cast<void>(explorer.observe(x, u, next));  // a refused sample only leaves the model as it was
    spent += (paused - before) + (Clock::now() - resumed);

    record.us_per_step[trial] =
        std::chrono::duration<double, std::micro>(spent).count() / static_cast<double>(t);
    const double used = usage(experiment, next);
    record.largest_usage[trial] = std::max(record.largest_usage[trial], used);
    if (used > 1) record.share_outside[trial] += 1 / static_cast<double>(experiment.steps);
    if (trial == 0 && t <= longest_trajectory) record.trajectory.emplace_back(x.size() + u.size()) << x, u;
    if (t == experiment.checkpoints[checkpoint]) record.errors[checkpoint++][trial] = meter(explorer.model());
  }
}

}  // namespace

std::vector<std::int64_t> checkpoints_for(std::int64_t steps) {
  std::vector<std::int64_t> checkpoints{10, 15, 20, 25, 35, 50, 70, 100, 140, 200, 300, 400, 500};
  for (std::int64_t decade = 1000; decade < steps; decade *= 10) {
    checkpoints.insert(checkpoints.end(), {decade, 2 * decade, 5 * decade});
  }
  std::erase_if(checkpoints, [&](std::int64_t checkpoint) { return checkpoint >= steps; });
  checkpoints.push_back(steps);
  return checkpoints;
}

Record run_policy(const Experiment& experiment, const std::string& policy) {
  const std::vector<double> zeros(experiment.trials);
  const std::vector<double> failed(experiment.trials, probedyn::unlimited);
  Record record{policy, std::vector(experiment.checkpoints.size(), failed), zeros, zeros, zeros};
  const examples::ErrorMeter meter(experiment.task);
  examples::run_trials(policy, experiment.trials, experiment.threads, [&](std::size_t trial) {
    probedyn::ExplorerOptions options = examples::explorer_options(experiment.task, experiment.seed + trial);
    options.state_limits = experiment.state_limits;
    examples::with_explorer(experiment.task, experiment.learner, policy, options,
                            [&](auto& explorer) { run_trial(experiment, meter, trial, explorer, record); });
  });
  return record;
}

}  // namespace explore
