#pragma once

#include "rig/link.hpp"
#include "rig/settings.hpp"
#include "support/program.hpp"

namespace examples::rig {

struct Request {
  std::string mode;
  Settings settings;
  LinkOptions link;
  CommonOptions common;
  std::vector<double> state_limits;  ///< on absolute values
  std::string path_file, model_file, urdf_file, stabiliser;
  std::vector<std::string> joints;
  std::vector<double> gravity;
  bool resume = false;
  double save_interval = 1;  ///< s
};

void add_options(CLI::App& app, Request& request);

/// Checks the parsed flags against each other, and fills in the defaults that depend on them. Throws
/// BadInput.
void complete(const CLI::App& app, Request& request);

}  // namespace examples::rig
