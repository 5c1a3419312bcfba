#pragma once

#include <filesystem>

#include "rig/log_file.hpp"
#include "rig/options.hpp"

namespace examples::rig {

/// The folder of the run: --out, or else a new one. Throws BadInput if a new run would overwrite samples
/// there, or if there is no run to resume.
std::filesystem::path claim_folder(const Request& request);

/// Removes the files of a run that never reached its plant.
void abandon_folder(const Request& request, const std::filesystem::path& folder);

/// Draws the states and the inputs against time, with a colour for each stage, from a log of about so many
/// rows.
void plot_signals(const std::filesystem::path& folder, const Settings& settings, LogFile& log,
                  std::int64_t rows);

}  // namespace examples::rig
