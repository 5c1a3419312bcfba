#pragma once

#include <filesystem>

#include "rig/options.hpp"
#include "rig/samples.hpp"

namespace examples::rig {

/// The folder of the run: --out, or else a new one. Throws BadInput if a new run would overwrite samples
/// there, or if there is no run to resume.
std::filesystem::path claim_folder(const Request& request);

/// Removes the files of a run that never reached its plant.
void abandon_folder(const Request& request, const std::filesystem::path& folder);

/// Draws the states and the inputs against time.
void plot_signals(const std::filesystem::path& folder, const Settings& settings, const Samples& samples);

}  // namespace examples::rig
