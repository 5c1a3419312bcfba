#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "probedyn/io/log_report.hpp"
#include "support/names.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"

namespace examples {

struct Request : probedyn::LogJob {
  CommonOptions common;
  std::string name;  ///< of the exported C

  std::vector<std::filesystem::path> all_logs() const {
    std::vector<std::filesystem::path> all = logs;
    all.insert(all.end(), validation_logs.begin(), validation_logs.end());
    return all;
  }
};

struct Findings : probedyn::LogFindings {
  std::vector<std::string> files{};  ///< written under --out
};

void print_summary(const Request& request, const probedyn::Log& log, const Findings& findings);

/// The files that --out may get.
std::vector<std::string> output_names(const Request& request);

void write_outputs(const Request& request, const probedyn::Log& log, const Findings& findings);

/// Writes fit.csv and residual_correlations.csv, and returns the figures that show them.
std::vector<Figure> tabulate(const Request& request, const probedyn::Log& log, const Findings& findings);

/// Likewise the frequency response and the closed loop's steps.
std::vector<Figure> tabulate_loop(const Request& request, const probedyn::Log& log,
                                  const probedyn::Identification& result);

}  // namespace examples
