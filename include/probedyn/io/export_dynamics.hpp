#pragma once

#include <filesystem>
#include <string>
#include <system_error>

#include "probedyn/io/dynamics_c.hpp"
#include "probedyn/io/replace_file.hpp"

namespace probedyn {

/// Writes NAME.h and NAME.c into a folder that exists.
inline Outcome write_c(const std::filesystem::path& folder, const std::string& name, const DynamicsC& c) {
  const Outcome written = replace_file(folder / (name + ".h"), c.header);
  return written ? replace_file(folder / (name + ".c"), c.source) : written;
}

/// Writes NAME.json, NAME.h and NAME.c into a folder, which is created if need be. A model that is refused
/// leaves the folder as it was.
inline Outcome export_dynamics(const std::filesystem::path& folder, const DynamicsFile& file,
                               const std::string& name = "dynamics") {
  const Result<DynamicsC> c = dynamics_c(file, name);
  if (!c) return c.outcome();
  std::error_code failure;
  if (!folder.empty()) std::filesystem::create_directories(folder, failure);
  if (failure) return {Status::io_error, "cannot create " + folder.string() + ": " + failure.message()};
  const auto replace_bad_text = nlohmann::ordered_json::error_handler_t::replace;
  const Outcome written = replace_file(folder / (name + ".json"),
                                       dynamics_to_json(file).dump(1, ' ', false, replace_bad_text) + '\n');
  return written ? write_c(folder, name, *c) : written;
}

/// The same for a model. One that holds code is refused, with the reason.
template <DynamicsModel M>
  requires requires(const M& model) { description_of(model); }
Outcome export_dynamics(const std::filesystem::path& folder, const M& model,
                        const Discretisation& discretisation, const ChannelNames& names = {},
                        const std::string& name = "dynamics") {
  const Result<ModelDescription> description = description_of(model);
  if (!description) return {description.status(), "the model cannot be exported: " + description.message()};
  return export_dynamics(folder, {*description, discretisation, names}, name);
}

}  // namespace probedyn
