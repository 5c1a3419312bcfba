#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>

#include "support/errors.hpp"

namespace examples {

using Json = nlohmann::ordered_json;

/// The flags that every program takes.
struct CommonOptions {
  std::uint64_t seed = 0;
  bool json = false;
  std::filesystem::path out;  ///< empty without --out
};

void add_common_options(CLI::App& app, CommonOptions& options);

/// Adds --name.
void add_name_option(CLI::App& app, std::string& name);

/// Parses the command line, creates the --out folder and runs `body`. An error becomes one line on standard
/// error and an exit status. Whole numbers are decimal, in every flag whose type name is left to CLI11.
int run_program(CLI::App& app, int argc, char** argv, const CommonOptions& options,
                const std::function<Exit()>& body);

/// Prints the program's one JSON object on standard output.
void print_json(const Json& object);

}  // namespace examples
