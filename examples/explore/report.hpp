#pragma once

#include <filesystem>
#include <vector>

#include "explore/experiment.hpp"
#include "support/program.hpp"

namespace explore {

examples::Json to_json(const Experiment& experiment, const std::vector<Record>& records);

void print_summary(const Experiment& experiment, const std::vector<Record>& records);

/// Writes the tables and the figures. Returns whether the figures were drawn.
bool write_files(const std::filesystem::path& folder, const Experiment& experiment,
                 const std::vector<Record>& records);

}  // namespace explore
