#pragma once

#include <cstdio>
#include <stdexcept>
#include <utility>
#include <vector>

#include "cases.hpp"
#include "probedyn/control/exploration_plan.hpp"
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

}  // namespace bench
