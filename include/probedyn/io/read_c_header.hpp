#pragma once

#include <algorithm>
#include <filesystem>
#include <string>

#include "probedyn/control/output_feedback.hpp"
#include "probedyn/io/detail/json_fields.hpp"

namespace probedyn {

/// The law in a controller.h that c_header() wrote, of format 2 or 3. Its limits are not read.
inline Result<FeedbackLaw> read_c_header(const std::filesystem::path& path) {
  constexpr std::uintmax_t max_bytes = 16 << 20;
  const Result<std::string> text = detail::read_text(path, max_bytes);
  if (!text) return text.outcome();
  if (!text->starts_with("/* Written by probedyn, header format 2.") &&
      !text->starts_with("/* Written by probedyn, header format 3."))
    return {Status::parse_error, "it is not a controller.h of format 2 or 3"};

  // With brackets for braces, an initialiser is JSON.
  nlohmann::ordered_json arrays = nlohmann::ordered_json::object();
  for (const std::string name : {"x0", "u0", "periods", "delays", "A", "B", "L", "gain", "start"}) {
    const std::size_t begin = text->find('{', text->find('_' + name + '[', text->find("\nstatic const ")));
    if (begin == std::string::npos) continue;
    std::string values = text->substr(begin, text->find(';', begin) - begin);
    std::ranges::replace(values, '{', '[');
    std::ranges::replace(values, '}', ']');
    if (auto parsed = detail::parse_json(values)) arrays[name] = *std::move(parsed);
  }
  detail::JsonFields fields(arrays);
  const auto vector = [&](const std::string& name) -> Eigen::VectorXd {
    const std::vector<double> values = fields.list(name);
    return Eigen::VectorXd::Map(values.data(), std::ssize(values));
  };
  FeedbackLaw law{.point = {vector("x0"), vector("u0")},
                  .A = fields.matrix("A"),
                  .B = fields.matrix("B"),
                  .L = fields.matrix("L"),
                  .gain = fields.matrix("gain"),
                  .start = fields.matrix("start"),
                  .delays = fields.wholes("delays"),
                  .periods = vector("periods")};
  law.commanded = law.gain.rows();
  if (Outcome valid = fields.outcome() ? check(law) : fields.outcome(); !valid) return valid;
  return law;
}

}  // namespace probedyn
