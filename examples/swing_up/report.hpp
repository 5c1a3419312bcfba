#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/program.hpp"
#include "swing_up/phases.hpp"

namespace swing_up {

/// The trials of one policy with one number of samples.
struct Batch {
  std::string policy;
  int samples = 0;
  std::vector<Run> runs;
};

struct Results {
  std::uint64_t seed = 0;
  std::vector<Run> true_model;
  std::vector<Batch> batches;  ///< policy by policy, in rising order of samples
  std::size_t headline = 0;    ///< the batch that the top-level figures and the plotted run come from
};

examples::Json to_json(const examples::SwingUp& problem, const Results& results);

void print_summary(const examples::SwingUp& problem, const Results& results);

/// Writes the tables and the figures. Returns whether the figures were drawn.
bool write_files(const std::filesystem::path& folder, const examples::SwingUp& problem,
                 const Results& results);

}  // namespace swing_up
