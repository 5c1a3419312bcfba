// Times the semidefinite solver and the Riccati method beside CSDP, and the look-ahead against its horizon.
// Given a path, it also writes the figures there as JSON.

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "sdp/look_ahead.hpp"
#ifdef PROBEDYN_HAS_CSDP
#include "sdp/csdp_forms.hpp"
#endif

namespace {

using namespace bench;

#ifdef PROBEDYN_HAS_CSDP

/// A one-epoch case also times the two whole calls, with their input checks and certificates.
Json compare(const Case& problem) {
  const auto csdp = best_form(problem);
  if (!csdp) throw std::runtime_error("CSDP solved no form of " + problem.name);
  probedyn::sdp::Report report;
  std::vector<Timed> contenders = {timed([&] { report = solve_cold(problem); }),
                                   [&] { return csdp->problem.solve().microseconds; }};
  if (problem.lengths.size() == 1) {
    for (const auto method : {probedyn::RobustMethod::sdp, probedyn::RobustMethod::riccati})
      contenders.push_back(
          timed([&problem, method] { (void)robust_lqr(problem.set, problem.weights, method)->cost; }));
  }
  const std::vector<double> times = least_times(contenders);
  if (!report) throw std::runtime_error("the solver did not solve " + problem.name);
  const double csdp_us = std::min(times[1], csdp->microseconds);
  const double error = std::abs(report.cost / problem.cost - 1);
  Json row = {{"name", problem.name},
              {"ours_us", times[0]},
              {"csdp_us", csdp_us},
              {"cost_error", error},
              {"iterations", report.iterations},
              {"csdp_form", csdp->form.name()}};
  std::printf("%-12s%10.0f%10.0f%8.1f%12.1e", problem.name.c_str(), times[0], csdp_us, csdp_us / times[0],
              error);
  if (times.size() > 2) {
    row.update({{"checked_us", times[2]}, {"riccati_us", times[3]}});
    std::printf("%12.0f%12.1f%8.1f", times[2], times[3], csdp_us / times[3]);
  }
  std::printf("\n");
  return row;
}

void print_geometric_mean(const char* label, const std::vector<double>& ratios) {
  double log_sum = 0;
  for (const double ratio : ratios) log_sum += std::log(ratio);
  std::printf("%-32s%8.1f\n", label, std::exp(log_sum / static_cast<double>(ratios.size())));
}

Json compare_all(const std::vector<Case>& cases) {
  if (!use_one_openblas_thread())
    std::printf("CSDP's BLAS is not OpenBLAS, so the ratios may flatter probedyn.\n");
  std::printf("%-12s%10s%10s%8s%12s%12s%12s%8s\n", "case", "ours us", "CSDP us", "ratio", "cost error",
              "checked us", "Riccati us", "ratio");
  Json rows = Json::array();
  std::vector<double> all, one_epoch;
  for (const Case& problem : cases) {
    const Json& row = rows.emplace_back(compare(problem));
    all.push_back(row["csdp_us"].get<double>() / row["ours_us"].get<double>());
    if (problem.lengths.size() == 1) one_epoch.push_back(all.back());
  }
  print_geometric_mean("geometric mean, one epoch", one_epoch);
  print_geometric_mean("geometric mean, all", all);
  return rows;
}

#else

Json compare_all(const std::vector<Case>&) {
  std::printf("CSDP (Debian: libsdp-dev) was not found, so the comparison with it is skipped.\n");
  return Json::array();
}

#endif

Json run_all() {
  Json results = {{"sdp", Json::array()}, {"look_ahead", Json::array()}};
  const std::vector<Case> cases = read_cases(PROBEDYN_SOURCE_DIR "/tests/reference/sdp_benchmark.json");
  results["sdp"] = compare_all(cases);
  for (const Case& problem : cases) {
    if (!problem.name.ends_with("h10_0")) continue;
    for (const Json& row : horizon_rows(problem)) results["look_ahead"].push_back(row);
  }
  return results;
}

}  // namespace

int main(int argc, char** argv) try {
  const Json results = run_all();
  if (argc > 1 && !(std::ofstream(argv[1]) << results.dump(1) << '\n').flush())
    throw std::runtime_error(std::string("cannot write ") + argv[1]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_sdp: %s\n", error.what());
  return 1;
}
