#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/core/parallel.hpp"
#include "probedyn/loops/curves.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/plants/plant.hpp"

namespace probedyn {

inline constexpr std::int64_t max_trial_steps = 100'000'000;
inline constexpr std::size_t max_trials = 1'000'000;

struct TrialOptions {
  std::int64_t steps = 500;  ///< in a trial
  std::size_t trials = 100;
  std::uint64_t seed = 0;  ///< trial k has this seed plus k
  unsigned threads = 0;    ///< 0 uses every core
  /// Is told the share that is done, from any thread but by one at a time.
  std::function<void(double)> progress{};
};

/// An explorer's options for a simulated plant. Nothing can break there, and the supervisor would stop a
/// designer that keeps the plant at its saturation.
template <Plant P>
ExplorerOptions explorer_options_for(const P& plant, std::uint64_t seed) {
  const PlantSettings settings = plant.settings();
  return {.dt = settings.dt,
          .inputs = {.max_norm = settings.gamma},
          .saturation = settings.saturation,
          .seed = seed,
          .supervisor = {.enabled = false}};
}

namespace detail {

inline std::vector<std::int64_t> checkpoints_for(std::int64_t steps) {
  std::vector<std::int64_t> checkpoints{10, 15, 20, 25, 35, 50, 70, 100, 140, 200, 300, 400, 500};
  for (std::int64_t decade = 1000; decade < steps; decade *= 10)
    checkpoints.insert(checkpoints.end(), {decade, 2 * decade, 5 * decade});
  std::erase_if(checkpoints, [&](std::int64_t checkpoint) { return checkpoint >= steps; });
  checkpoints.push_back(steps);
  return checkpoints;
}

/// Fills one trial's entries.
template <Plant P, class E, class Error>
Outcome run_trial(Simulator<P> plant, E explorer, const Error& error, std::size_t trial,
                  LearningCurves& curves) {
  using Clock = std::chrono::steady_clock;
  constexpr std::int64_t longest_trajectory = 5000;
  if (!explorer.check()) return explorer.check();
  if (plant.status() != Status::ok)
    return {plant.status(), "the plant's settings: " + std::string(describe(plant.status()))};
  constexpr int inputs = P::Input::SizeAtCompileTime;
  if (plant.state().size() != explorer.model().states() ||
      (inputs != Dynamic && inputs != explorer.model().inputs()))
    return {Status::wrong_size, "the model and the plant have different numbers of states or inputs"};
  const typename E::State home = plant.state();
  typename E::State x;
  typename E::Input u;
  typename P::State next;
  const std::int64_t steps = curves.checkpoints.back();
  Clock::duration spent{};
  std::size_t checkpoint = 0;
  for (std::int64_t t = 1; t <= steps; ++t) {
    x = plant.state();
    const auto before = Clock::now();
    const Status proposed = explorer.propose(x, u);
    const auto paused = Clock::now();
    if ((proposed != Status::ok && proposed != Status::no_skill) || plant.step(u, next) != Status::ok) break;
    const auto resumed = Clock::now();
    static_cast<void>(explorer.observe(x, u, next));  // a refused sample only leaves the model as it was
    spent += (paused - before) + (Clock::now() - resumed);

    curves.us_per_step[trial] =
        std::chrono::duration<double, std::micro>(spent).count() / static_cast<double>(t);
    if (trial == 0 && t <= longest_trajectory)
      curves.trajectory.emplace_back(x.size() + u.size()) << x.template cast<double>(),
          u.template cast<double>();
    const auto& limits = explorer.setting().limits;
    const double used = limits.active ? Coordinates().usage(limits, home, x = next) : 0;
    curves.largest_usage[trial] = std::max(curves.largest_usage[trial], used);
    if (used > 1) curves.share_outside[trial] += 1 / static_cast<double>(steps);
    if (t == curves.checkpoints[checkpoint]) curves.errors[checkpoint++][trial] = error(explorer.model());
  }
  return {};
}

}  // namespace detail

/// Explores a simulated plant many times. `make(seed)` gives a new Explorer, and `error(model)` scores its
/// model. Both are called from several threads at once, and must not throw. Only the timings depend on the
/// threads.
template <Plant P, std::invocable<std::uint64_t> Make, class Error>
  requires std::invocable<const Error&, const typename std::invoke_result_t<Make, std::uint64_t>::ModelType&>
Result<LearningCurves> learning_curves(std::string name, const P& plant, const Make& make, const Error& error,
                                       const TrialOptions& options = {}) {
  if (options.steps < 1 || options.steps > max_trial_steps || options.trials < 1 ||
      options.trials > max_trials)
    return {Status::invalid_option, "steps must be from 1 to 100000000, and trials from 1 to 1000000"};
  const std::vector<std::int64_t> checkpoints = detail::checkpoints_for(options.steps);
  const std::vector<double> zeros(options.trials), failed(options.trials, unlimited);
  LearningCurves curves{std::move(name), options.seed, checkpoints, std::vector(checkpoints.size(), failed),
                        zeros,           zeros,        zeros};
  Progress progress(options.progress);
  std::vector<Outcome> outcomes(options.trials);
  parallel_for(options.trials, options.threads, [&](std::size_t trial) {
    const std::uint64_t seed = options.seed + trial;
    outcomes[trial] = detail::run_trial(Simulator(plant, seed), make(seed), error, trial, curves);
    progress.add(1 / static_cast<double>(options.trials));
  });
  for (const Outcome& outcome : outcomes) {
    if (!outcome) return outcome;
  }
  return curves;
}

}  // namespace probedyn
