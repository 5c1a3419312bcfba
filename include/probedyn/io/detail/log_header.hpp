#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "probedyn/core/result.hpp"
#include "probedyn/io/detail/csv_records.hpp"
#include "probedyn/io/detail/log_cells.hpp"

namespace probedyn::detail {

struct LogHeader {
  char separator = ',';
  std::size_t line = 0;
  std::size_t end = 0;  ///< the offset of the first byte after the header's line
  std::vector<std::string> names;

  /// The columns with this name, or else with this name in another letter case.
  std::vector<std::size_t> matches(std::string_view name) const {
    std::vector<std::size_t> exact;
    std::vector<std::size_t> loose;
    for (std::size_t k = 0; k < names.size(); ++k) {
      if (names[k] == name) exact.push_back(k);
      if (equal_ignoring_case(names[k], name)) loose.push_back(k);
    }
    return exact.empty() ? loose : exact;
  }

  std::string listing() const {
    std::string text;
    for (const std::string& name : names) text += (text.empty() ? "" : ", ") + shown(name);
    return text;
  }
};

/// Some programs write the header as a comment, after # or %.
inline std::vector<std::string> column_names(std::string_view line, char separator) {
  if (line.starts_with('#') || line.starts_with("% ")) line.remove_prefix(1);
  const CsvRecord cells = split_line(line, separator);
  std::vector<std::string> names;
  names.reserve(cells.size());
  for (std::size_t k = 0; k < cells.size(); ++k) names.emplace_back(trimmed(cells[k]));
  while (!names.empty() && names.back().empty()) names.pop_back();
  return names;
}

/// The header is the line, above the first row of numbers, that names most of the wanted columns, under the
/// separator that makes it so. Among equals the lowest wins, since a title may mention the columns too.
inline std::optional<LogHeader> find_header(std::string_view head, const std::vector<std::string>& wanted) {
  constexpr std::size_t most_title_lines = 1000;
  const auto is_number = [](const std::string& cell) { return parse_number(cell).has_value(); };
  std::optional<LogHeader> best;
  std::pair<std::size_t, std::size_t> best_score{0, 0};  // names found; then cells, until all are found
  std::size_t begin = head.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  for (std::size_t line = 1; line <= most_title_lines && begin < head.size(); ++line) {
    const std::size_t stop = std::min(head.find_first_of("\r\n", begin), head.size());
    const std::size_t end = std::min(stop + (head.substr(stop, 2) == "\r\n" ? 2 : 1), head.size());
    for (const char separator : {' ', '|', '\t', ';', ','}) {
      LogHeader candidate{separator, line, end, column_names(head.substr(begin, stop - begin), separator)};
      const auto found = static_cast<std::size_t>(std::ranges::count_if(
          wanted, [&](const std::string& name) { return !candidate.matches(name).empty(); }));
      const bool has_numbers = std::ranges::any_of(candidate.names, is_number);
      const bool complete = best_score.first == wanted.size();
      if (complete && best && has_numbers && separator == best->separator && line > best->line) return best;
      if (candidate.names.empty()) continue;
      if (found == 0 && (has_numbers || candidate.names[0].find_first_of("-0123456789") == 0)) continue;
      const bool plain = found == wanted.size() || separator == ' ';
      const std::pair score{found, plain ? 0 : candidate.names.size()};
      if (best && (score < best_score || (score == best_score && found < wanted.size()))) continue;
      best = std::move(candidate);
      best_score = score;
    }
    begin = end;
  }
  return best;
}

inline Result<std::vector<std::size_t>> locate_columns(const LogHeader& header,
                                                       const std::vector<std::string>& wanted) {
  std::vector<std::size_t> columns;
  for (const std::string& name : wanted) {
    const std::vector<std::size_t> found = header.matches(name);
    if (found.empty()) {
      return {Status::parse_error, "no column is named " + shown(name) + "; there are " + header.listing()};
    }
    if (found.size() > 1) {
      return {Status::parse_error, "columns " + std::to_string(found[0] + 1) + " and " +
                                       std::to_string(found[1] + 1) + " are both named " + shown(name)};
    }
    if (std::ranges::count(columns, found[0]) > 0) {
      return {Status::invalid_option, "column " + shown(name) + " is asked for twice"};
    }
    columns.push_back(found[0]);
  }
  return columns;
}

/// A column named "t" or "time" (any case, with or without a unit in brackets) that has no other use.
inline std::optional<std::size_t> obvious_time_column(const LogHeader& header,
                                                      const std::vector<std::size_t>& used) {
  for (std::size_t k = 0; k < header.names.size(); ++k) {
    const std::string_view name = header.names[k];
    const std::string_view bare = trimmed(name.substr(0, name.find_first_of("[(")));
    if ((bare == "t" || equal_ignoring_case(bare, "time")) && std::ranges::count(used, k) == 0) return k;
  }
  return std::nullopt;
}

}  // namespace probedyn::detail
