#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

namespace probedyn::detail {

inline std::string_view trimmed(std::string_view text, std::string_view padding = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

inline bool equal_ignoring_case(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

/// A file's text for a message: quoted, shortened, and free of control characters.
inline std::string shown(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string result(text.substr(0, longest));
  std::ranges::replace_if(result, [](char c) { return static_cast<unsigned char>(c) < ' '; }, '?');
  return '"' + result + (text.size() > longest ? "...\"" : "\"");
}

inline bool marks_missing_value(std::string_view cell) {
  constexpr std::array marks{"", "na", "n/a", "#n/a", "null", "none", "-"};
  return std::ranges::any_of(marks, [&](const char* mark) { return equal_ignoring_case(cell, mark); });
}

/// The whole cell as a number, with a decimal point or comma, whatever the locale.
inline std::optional<double> parse_number(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  std::string with_point;
  if (const std::size_t comma = cell.find(','); comma != std::string_view::npos) {
    with_point = cell;
    with_point[comma] = '.';
    cell = with_point;
  }
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error != std::errc() || end != cell.data() + cell.size()) return std::nullopt;
  return value;
}

/// Whether a number such as 12,345 could be a whole number with a thousands separator.
inline bool could_be_thousands(std::string_view number) {
  number = trimmed(number, "+-");
  const std::size_t comma = number.find(',');
  return comma >= 1 && comma <= 3 && number.size() == comma + 4 && number[0] != '0';
}

/// A clock reading, [YYYY-MM-DD ]hh:mm:ss[.fraction][Z or +hh:mm], in seconds. The zone is not applied: a
/// change of zone shows as a gap.
inline std::optional<long double> parse_clock(std::string_view cell) {
  const std::string text(cell);
  for (const char* format : {"%Y-%m-%dT%H:%M:", "%Y-%m-%d %H:%M:", "%H:%M:"}) {
    std::tm fields{};
    fields.tm_year = 70;
    fields.tm_mday = 1;
    const char* rest = ::strptime(text.c_str(), format, &fields);
    if (rest == nullptr) continue;
    const std::string_view tail(rest);
    const auto seconds = parse_number(tail.substr(0, tail.find_first_of("Z+-")));
    if (seconds) return static_cast<long double>(::timegm(&fields)) + *seconds;
  }
  return std::nullopt;
}

}  // namespace probedyn::detail
