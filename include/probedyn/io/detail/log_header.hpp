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

inline constexpr std::size_t most_title_lines = 1000;

/// Where the rows begin, and how they are divided.
struct LogHeader {
  char separator = ',';
  std::size_t line = 0;
  std::size_t end = 0;             ///< the offset of the first byte after the header's line
  std::vector<std::string> names;  ///< all empty in a file with no header
  bool labelled = false;           ///< whether each cell carries its column's name instead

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

  /// A column for a message: by its name, or else by its number.
  std::string label(std::size_t column) const {
    return "column " + (names[column].empty() ? std::to_string(column + 1) : shown(names[column]));
  }
};

inline std::string listing(const std::vector<std::string>& names) {
  constexpr std::size_t most_listed = 60;
  std::string text;
  for (std::size_t k = 0; k < std::min(names.size(), most_listed); ++k)
    text += (k > 0 ? ", " : "") + shown(names[k]);
  return names.size() > most_listed ? text + " and more" : text;
}

/// Says that a name is not among those of the file, and why that may be.
inline std::string absent_name(const std::string& kind, const std::string& name,
                               const std::vector<std::string>& names) {
  std::string text = "no " + kind + " is named " + shown(name) + "; there are " + listing(names);
  if (!std::ranges::all_of(names, is_utf8)) {
    text += ". The file is not UTF-8, but perhaps Latin-1: save it as UTF-8";
    if (kind == "column") text += ", or give the columns by number";
  }
  return text;
}

/// A line of the start of a file.
struct HeadLine {
  std::string_view text;
  std::size_t end;  ///< the offset of the next line
};

inline std::vector<HeadLine> first_lines(std::string_view head, std::size_t most) {
  std::vector<HeadLine> lines;
  std::size_t begin = head.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  while (lines.size() < most && begin < head.size()) {
    const std::size_t stop = std::min(head.find_first_of("\r\n", begin), head.size());
    const std::size_t end = std::min(stop + (head.substr(stop, 2) == "\r\n" ? 2 : 1), head.size());
    lines.push_back({head.substr(begin, stop - begin), end});
    begin = end;
  }
  return lines;
}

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
  const auto is_number = [](const std::string& cell) { return parse_number(cell).has_value(); };
  std::optional<LogHeader> best;
  std::pair<std::size_t, std::size_t> best_score{0, 0};  // names found; then cells, until all are found
  std::size_t line = 0;
  for (const auto& [text, end] : first_lines(head, most_title_lines + 1)) {
    ++line;
    for (const char separator : {' ', '|', '\t', ';', ','}) {
      LogHeader candidate{separator, line, end, column_names(text, separator)};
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
  }
  return best;
}

/// A whole number counts the columns from 1, unless the header uses such numbers as names.
inline bool numbers_are_names(const LogHeader& header, const std::vector<std::string>& wanted) {
  return std::ranges::any_of(
      wanted, [&](const std::string& name) { return parse_count(name) && !header.matches(name).empty(); });
}

inline Result<std::vector<std::size_t>> locate_columns(const LogHeader& header,
                                                       const std::vector<std::string>& wanted) {
  const bool counted = !numbers_are_names(header, wanted);
  std::vector<std::size_t> columns;
  for (const std::string& name : wanted) {
    std::vector<std::size_t> found = header.matches(name);
    if (const auto number = parse_count(name); number && counted) {
      if (*number == 0 || *number > header.names.size()) {
        return {Status::parse_error, "there is no column " + name + "; they are counted from 1 to " +
                                         std::to_string(header.names.size())};
      }
      found = {*number - 1};
    }
    if (found.empty()) return {Status::parse_error, absent_name("column", name, header.names)};
    if (found.size() > 1) {
      return {Status::parse_error, "columns " + std::to_string(found[0] + 1) + " and " +
                                       std::to_string(found[1] + 1) + " are both named " + shown(name)};
    }
    if (std::ranges::count(columns, found[0]) > 0) {
      return {Status::invalid_option, header.label(found[0]) + " is asked for twice"};
    }
    columns.push_back(found[0]);
  }
  return columns;
}

/// The first rows below the header.
inline std::vector<CsvRecord> first_rows(std::string_view head, const LogHeader& header) {
  constexpr std::size_t most_rows = 1000;
  const std::string_view below = head.substr(header.end);
  const std::vector<HeadLine> lines = first_lines(below, most_rows);
  std::vector<CsvRecord> rows;
  CsvTokenizer tokenizer(header.separator, header.line + 1,
                         [&](const CsvRecord& row) { rows.push_back(row); });
  tokenizer.feed(below.substr(0, lines.empty() ? 0 : lines.back().end));
  tokenizer.finish();
  return rows;
}

}  // namespace probedyn::detail
