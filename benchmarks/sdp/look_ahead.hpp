#pragma once

#include <cstdio>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "cases.hpp"
#include "receding_horizon/experiment.hpp"
#include "timing.hpp"

namespace bench {

using Json = nlohmann::ordered_json;
using probedyn::detail::EpochProgram;
using probedyn::detail::MultiplierSearch;
using probedyn::detail::ProgramFrame;

inline ProgramFrame frame_of(const Case& problem) {
  auto sized = ProgramFrame::find({problem.set, problem.weights});
  if (!sized) throw std::runtime_error("the case " + problem.name + " is infeasible");
  return std::move(*sized);
}

inline probedyn::sdp::Options options_for(const ProgramFrame& sized) { return program_options(sized, 1e-6); }

/// From the credible set to the optimum, with nothing kept from before: scaling, posing, workspace and solve.
inline probedyn::sdp::Report solve_cold(const Case& problem) {
  const ProgramFrame sized = frame_of(problem);
  const EpochProgram program(sized, problem.set.c_delta, problem.lengths, problem.multipliers);
  return probedyn::sdp::Solver().solve(program.problem, options_for(sized));
}

/// The time of one solve, and of a whole plan with chosen multipliers, as the number of epochs grows.
inline Json horizon_rows(Case problem) {
  Json rows = Json::array();
  std::printf("\n%-12s%8s%12s%12s%14s%16s\n", problem.name.c_str(), "epochs", "iterations", "solve us",
              "us an epoch", "whole plan us");
  for (const int horizon : {5, 10, 20, 30, 40, 50}) {
    problem.lengths.assign(horizon, 100);
    const ProgramFrame sized = frame_of(problem);
    problem.multipliers = MultiplierSearch(sized, problem.set.c_delta, problem.lengths).rolled_forward();
    probedyn::sdp::Report report;
    const auto times = least_times(
        {timed([&] { report = solve_cold(problem); }),
         timed([&] { (void)plan_exploration(problem.set, problem.weights, problem.lengths)->cost; })});
    std::printf("%-12s%8d%12d%12.0f%14.1f%16.0f\n", "", horizon, report.iterations, times[0],
                times[0] / horizon, times[1]);
    rows.push_back({{"name", problem.name},
                    {"epochs", horizon},
                    {"status", name_of(report.status)},
                    {"iterations", report.iterations},
                    {"solve_us", times[0]},
                    {"plan_us", times[1]}});
  }
  return rows;
}

/// The look-ahead programs that one run of the receding-horizon experiment meets, with their best
/// multipliers.
inline std::vector<Case> epochs_of_a_run(std::uint64_t seed) {
  using namespace examples::horizon;
  const Plant plant;
  auto loop = *RecedingHorizon::create(initial_data(plant, seed), {plant.weights, plant.noise_covariance,
                                                                   std::vector<Index>(epochs, epoch_length)});
  Random noise(seed, noise_stream);
  VectorXd x = VectorXd::Zero(3);
  std::vector<Case> run;
  for (Index epoch = 0; epoch + 1 < epochs; ++epoch) {
    const EpochSnapshot now = loop.snapshot();
    Case problem{"", *now.set(), now.weights, now.lengths, {}, 0};
    const ExplorationPlan plan = *plan_exploration(problem.set, problem.weights, problem.lengths);
    for (const PlannedEpoch& later : std::span(plan.epochs).subspan(1))
      problem.multipliers.push_back(later.multiplier);
    problem.cost = plan.cost;
    run.push_back(problem);
    (void)loop.adopt({epoch, plan.first});
    run_epoch(plant, {}, loop, x, noise);
  }
  return run;
}

/// Sums over pairs of consecutive epochs, cold and then warm.
struct WarmStarts {
  double solve_us[2] = {};
  double iterations[2] = {};
  double search_us[2] = {};
  double cost[2] = {};

  /// The interior-point method, started from what the last plan expected of each epoch.
  void add_solves(const Case& last, const Case& next) {
    using namespace probedyn;
    const ProgramFrame last_frame = frame_of(last);
    const EpochProgram solved(last_frame, last.set.c_delta, last.lengths, last.multipliers);
    sdp::Solver solver;
    (void)solver.solve(solved.problem, options_for(last_frame));
    const ProgramFrame sized = frame_of(next);
    const EpochProgram cold(sized, next.set.c_delta, next.lengths, next.multipliers);
    EpochProgram warm = cold;
    const Eigen::MatrixXd change = solve_lower(sized.frame.basis, last_frame.frame.basis);
    for (std::size_t i = 0; i < warm.epochs.size(); ++i) {
      Eigen::MatrixXd guess = congruence(change, solver.value(solved.epochs[i + 1].joint));
      guess.diagonal().array() += 0.01;
      warm.problem.set_guess(warm.epochs[i].joint, guess);
    }
    warm.problem.set_guess(warm.first_multiplier, detail::scalar_matrix(last.multipliers[0]));
    const sdp::Options near{.tolerance = 1e-6, .start_slack = 0.03, .start_gap = 0.3 * sized.time_constant};
    sdp::Report reports[2];
    const auto times =
        least_times({timed([&] { reports[0] = solver.solve(cold.problem, options_for(sized)); }),
                     timed([&] { reports[1] = solver.solve(warm.problem, near); })},
                    1e3);
    for (const int k : {0, 1}) {
      solve_us[k] += times[k];
      iterations[k] += reports[k].iterations;
    }
  }

  /// The search for multipliers, started from the last plan's in place of the roll forward.
  void add_searches(const Case& last, Case next) {
    const ProgramFrame sized = frame_of(next);
    MultiplierSearch search(sized, next.set.c_delta, next.lengths);
    std::vector<double> found[2];
    const auto times =
        least_times({timed([&] { found[0] = search.refined(search.rolled_forward(), 3); }), timed([&] {
                       found[1] = search.refined({last.multipliers.begin() + 1, last.multipliers.end()}, 3);
                     })},
                    1e3);
    for (const int k : {0, 1}) {
      next.multipliers = found[k];
      search_us[k] += times[k];
      cost[k] += solve_cold(next).cost;
    }
  }
};

inline Json warm_start_json() {
  WarmStarts sums;
  double pairs = 0;
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const std::vector<Case> run = epochs_of_a_run(seed);
    for (std::size_t i = 1; i < run.size(); ++i, ++pairs) {
      sums.add_solves(run[i - 1], run[i]);
      sums.add_searches(run[i - 1], run[i]);
    }
  }
  std::printf("\nBetween epochs, mean of %.0f%12s%12s%24s%12s\n", pairs, "solve us", "iterations",
              "multiplier search us", "plan cost");
  Json result;
  for (const int k : {0, 1}) {
    const char* name = k == 0 ? "cold" : "warm";
    std::printf("%-26s%12.0f%12.1f%24.0f%12.2f\n", name, sums.solve_us[k] / pairs, sums.iterations[k] / pairs,
                sums.search_us[k] / pairs, sums.cost[k] / pairs);
    result[name] = {{"solve_us", sums.solve_us[k] / pairs},
                    {"iterations", sums.iterations[k] / pairs},
                    {"search_us", sums.search_us[k] / pairs},
                    {"plan_cost", sums.cost[k] / pairs}};
  }
  return result;
}

}  // namespace bench
