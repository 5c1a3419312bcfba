#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "probedyn/io/detail/log_cells.hpp"
#include "rig/settings.hpp"
#include "support/table.hpp"

namespace examples::rig {

/// The numbers on a line, or nothing if it holds anything else. A comma is never part of a number.
inline std::optional<VectorXd> read_numbers(std::string_view line, std::string_view separators) {
  std::vector<double> values;
  while (!(line = probedyn::detail::trimmed(line, separators)).empty()) {
    const std::string_view word = line.substr(0, line.find_first_of(separators));
    const std::optional<double> value = probedyn::detail::parse_number(word);
    if (!value || word.find(',') != std::string_view::npos) return std::nullopt;
    values.push_back(*value);
    line.remove_prefix(word.size());
  }
  return to_vector(values);
}

/// Text that reads back as the same doubles.
inline std::string write_numbers(const VectorXd& values, char separator) {
  std::string text;
  for (const double value : values) {
    if (!text.empty()) text += separator;
    text += format_number(value + 0.0);  // never "-0"
  }
  return text;
}

}  // namespace examples::rig
