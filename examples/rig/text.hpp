#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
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
    const std::optional<double> value = probedyn::detail::parse_decimal(word);
    if (!value) return std::nullopt;
    values.push_back(*value);
    line.remove_prefix(word.size());
  }
  return to_vector(values);
}

/// A plant's numbers, between blanks or else between commas or semicolons, each with or without a label.
/// Commas with no point among them could be decimal, so they must leave exactly the `states`.
inline std::optional<VectorXd> read_cells(std::string_view line, Index states) {
  const bool listed = line.find_first_of(",;") != std::string_view::npos;
  const std::string_view separators = line.find(';') != std::string_view::npos ? ";" : listed ? "," : " \t\r";
  const bool doubtful = separators == "," && line.find('.') == std::string_view::npos;
  std::vector<double> values;
  while (!(line = probedyn::detail::trimmed(line, " \t\r")).empty()) {
    const std::string_view cell = line.substr(0, line.find_first_of(separators));
    line.remove_prefix(std::min(cell.size() + 1, line.size()));
    const auto [label, number] = probedyn::detail::label_and_value(cell);
    if (!listed && !label.empty() && number.empty()) continue;  // a blank follows the label
    const std::optional<double> value = probedyn::detail::parse_decimal(number);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  if (values.empty() || (doubtful && std::ssize(values) != states)) return std::nullopt;
  return to_vector(values);
}

/// A plant's words for what is wrong with a reading, in the order of Mark.
inline constexpr std::array<std::string_view, 4> mark_words{"", "reset", "dropped", "saturated"};

inline std::optional<Mark> mark_named(std::string_view word) {
  const auto* found = std::ranges::find(mark_words, word);
  return found == mark_words.end() ? std::nullopt
                                   : std::optional(static_cast<Mark>(found - mark_words.begin()));
}

/// Arduino's parseFloat gathers the digits in 32 bits, and stops at an exponent.
inline constexpr std::size_t most_plain_digits = 9;
inline constexpr double largest_plain_number = 999'999'999;

/// A decimal with no exponent. Digits past the ninth are cut off, not rounded, so that the number stays
/// within every bound that nine digits can state.
inline std::string format_plain(double value) {
  std::array<char, 400> buffer{};  // the smallest double has 324 decimals
  const double size = std::min(std::abs(value), largest_plain_number);
  std::string text(
      buffer.data(),
      std::to_chars(buffer.data(), buffer.data() + buffer.size(), size, std::chars_format::fixed).ptr);
  if (text.find('.') != std::string::npos) {
    text.resize(std::min(text.size(), most_plain_digits + 1));
    text.erase(text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.pop_back();
  }
  return value < 0 && text != "0" ? '-' + text : text;
}

/// By default, text that reads back as the same doubles.
inline std::string write_numbers(const VectorXd& values, char separator,
                                 std::string (*format)(double) = format_number) {
  std::string text;
  for (const double value : values) {
    if (!text.empty()) text += separator;
    text += format(value + 0.0);  // never "-0"
  }
  return text;
}

}  // namespace examples::rig
