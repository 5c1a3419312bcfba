#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "probedyn/io/detail/decimal.hpp"
#include "probedyn/io/detail/utf8.hpp"

namespace probedyn::detail {

inline std::string_view trimmed(std::string_view text, std::string_view padding = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

inline char lower_case(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

inline bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower_case, lower_case);
}

/// Whether the text is one of the words, in any letter case.
template <std::size_t Count>
bool is_one_of(std::string_view text, const std::array<const char*, Count>& words) {
  return std::ranges::any_of(words, [&](const char* word) { return equal_ignoring_case(text, word); });
}

/// A file's text for a message: quoted, shortened, and free of control characters and of stray bytes.
inline std::string shown(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string result = as_utf8(text.substr(0, longest));
  std::ranges::replace_if(result, [](char c) { return static_cast<unsigned char>(c) < ' '; }, '?');
  return '"' + result + (text.size() > longest ? "...\"" : "\"");
}

inline bool marks_missing_value(std::string_view cell) {
  return is_one_of(cell, std::array{"", "na", "n/a", "#n/a", "null", "none", "-", "unavailable", "unknown",
                                    "bad", "err", "error", "ovf"});
}

/// The whole cell as a number, with a decimal point or comma, whatever the locale.
inline std::optional<double> parse_number(std::string_view cell) {
  return parse_decimal(cell, cell.find(',') == std::string_view::npos ? '.' : ',');
}

/// A number, or a switch's state as 1 or 0.
inline std::optional<double> parse_value(std::string_view cell) {
  if (const std::optional<double> number = parse_number(cell)) return number;
  if (is_one_of(cell, std::array{"true", "on"})) return 1;
  if (is_one_of(cell, std::array{"false", "off"})) return 0;
  return std::nullopt;
}

/// Splits a cell such as speed:4.15 or speed=4.15. One with no label is all value.
inline std::pair<std::string_view, std::string_view> label_and_value(std::string_view cell) {
  cell = trimmed(cell);
  const std::size_t mark = cell.find_first_of(":=");
  if (mark == std::string_view::npos || cell.find_first_of("+-.0123456789") == 0) return {{}, cell};
  return {trimmed(cell.substr(0, mark)), trimmed(cell.substr(mark + 1))};
}

/// The whole text as a count, in digits alone.
inline std::optional<std::size_t> parse_count(std::string_view text) {
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// Whether a number such as 12,345 could be a whole number with a thousands separator.
inline bool could_be_thousands(std::string_view number) {
  number = trimmed(number, "+-");
  const std::size_t comma = number.find(',');
  return comma >= 1 && comma <= 3 && number.size() == comma + 4 && number[0] != '0';
}

/// A clock reading, [date ]hh:mm:ss[.fraction][Z or +hh:mm], in seconds. The zone is not applied: a
/// change of zone shows as a gap.
inline std::optional<long double> parse_clock(std::string_view cell) {
  if (cell.find(':') == std::string_view::npos) return std::nullopt;
  const std::string text(cell);
  for (const char* format :
       {"%Y-%m-%dT%H:%M:", "%Y-%m-%d %H:%M:", "%Y/%m/%d %H:%M:", "%d.%m.%Y %H:%M:", "%H:%M:"}) {
    std::tm fields{};
    fields.tm_year = 70;
    fields.tm_mday = 1;
    const char* rest = ::strptime(text.c_str(), format, &fields);
    if (rest == nullptr) continue;
    const std::string_view tail(rest);
    const auto seconds = parse_number(tail.substr(0, tail.find_first_of("Z+-")));
    if (seconds) return static_cast<long double>(::timegm(&fields)) + *seconds;
  }
  // A date such as 01/02/2024 is ambiguous, so the time of day serves alone, and midnight shows as a reset.
  const std::size_t space = cell.rfind(' ', cell.find(':'));
  if (space == std::string_view::npos || cell.find_first_of("0123456789") > space) return std::nullopt;
  return parse_clock(trimmed(cell.substr(space), " AMP"));
}

/// A number or a clock reading.
inline std::optional<long double> parse_time(std::string_view cell) {
  if (const auto number = parse_number(cell)) return *number;
  return parse_clock(cell);
}

}  // namespace probedyn::detail
