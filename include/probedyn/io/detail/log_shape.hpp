#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "probedyn/io/detail/log_header.hpp"

/// Finds a table by its numbers, where no names lead to it.
namespace probedyn::detail {

struct TableShape {
  LogHeader header;
  std::vector<bool> numeric;  ///< for each column, whether most of its filled cells are numbers or times

  bool has_names() const {
    return std::ranges::any_of(header.names, [](const std::string& name) { return !name.empty(); });
  }
};

inline bool is_value_cell(std::string_view cell) {
  return parse_value(trimmed(cell)) || parse_clock(trimmed(cell));
}
inline bool is_text_cell(std::string_view cell) {
  return !is_value_cell(cell) && !marks_missing_value(trimmed(cell));
}

/// The separator that leaves the least text outside numbers. A comma or a space may also lie within a cell,
/// so they lose ties.
inline std::optional<char> likeliest_separator(std::span<const HeadLine> lines) {
  std::optional<char> best;
  std::size_t most = 0;
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    std::size_t explained = 0;
    for (const HeadLine& line : lines) {
      const CsvRecord cells = split_line(line.text, separator);
      for (std::size_t k = 0; cells.size() > 1 && k < cells.size(); ++k) {
        // "1," is a number under the decimal comma, but in "1, 2" the comma separates.
        if (is_value_cell(cells[k]) && !cells[k].ends_with(',')) explained += trimmed(cells[k]).size() + 1;
      }
    }
    if (explained <= most) continue;
    most = explained;
    best = separator;
  }
  return best;
}

/// Whether each column is numeric, up to the last one that most rows reach and that holds anything.
inline std::vector<bool> numeric_columns(std::span<const HeadLine> lines, char separator) {
  struct Tally {
    std::size_t cells = 0;
    std::size_t values = 0;
    std::size_t texts = 0;
  };
  std::vector<Tally> columns;
  for (const HeadLine& line : lines) {
    const CsvRecord cells = split_line(line.text, separator);
    bool has_value = false;
    for (std::size_t k = 0; k < cells.size(); ++k) has_value = has_value || is_value_cell(cells[k]);
    if (!has_value) continue;
    columns.resize(std::max(columns.size(), cells.size()));
    for (std::size_t k = 0; k < cells.size(); ++k) {
      ++columns[k].cells;
      columns[k].values += is_value_cell(cells[k]) ? 1 : 0;
      columns[k].texts += is_text_cell(cells[k]) ? 1 : 0;
    }
  }
  while (2 * columns.back().cells < columns[0].cells || columns.back().values + columns.back().texts == 0) {
    columns.pop_back();
    if (columns.empty()) break;
  }
  std::vector<bool> numeric(columns.size());
  for (std::size_t k = 0; k < columns.size(); ++k) numeric[k] = columns[k].values > columns[k].texts;
  return numeric;
}

inline bool is_data_row(const CsvRecord& cells, const std::vector<bool>& numeric) {
  std::size_t values = 0;
  for (std::size_t k = 0; k < numeric.size(); ++k) {
    if (!numeric[k]) continue;
    if (k >= cells.size() || is_text_cell(cells[k])) return false;
    values += is_value_cell(cells[k]) ? 1 : 0;
  }
  return values > 0 && !cells[0].starts_with('#');
}

/// Whether a row is 0, 1, 2, ... or 1, 2, 3, ..., as pandas names the columns of a bare array. Two cells
/// could as well be data.
inline bool counts_columns(std::span<const std::string> names) {
  if (!names.empty() && names[0].empty()) names = names.subspan(1);
  const auto first = names.size() > 2 ? parse_count(names[0]) : std::nullopt;
  for (std::size_t k = 0; first && k < names.size(); ++k) {
    if (parse_count(names[k]) != *first + k) return false;
  }
  return first && *first <= 1;
}

/// The shape of rows such as "speed:4.15,volts:5.47", which serial plotters take.
inline std::optional<LogHeader> labelled_header(std::string_view head) {
  const std::vector<HeadLine> lines = first_lines(head, 2 * most_title_lines);
  for (const char separator : {',', '\t', ';', ' '}) {
    const auto labels = [&](const HeadLine& line) {
      const CsvRecord cells = split_line(line.text, separator);
      std::vector<std::string> names;
      for (std::size_t k = 0; k < cells.size(); ++k) {
        const auto [label, value] = label_and_value(cells[k]);
        if (label.empty() || !parse_value(value)) return std::vector<std::string>();
        names.emplace_back(label);
      }
      return names;
    };
    const auto middle = std::ranges::find_if(lines.begin() + std::ssize(lines) / 2, lines.end(),
                                             [](const HeadLine& line) { return !line.text.empty(); });
    const std::vector<std::string> names =
        middle == lines.end() || lines.size() < 3 ? std::vector<std::string>() : labels(*middle);
    if (names.size() < 2) continue;
    const auto first = std::ranges::find(lines, names, labels);
    return LogHeader{separator, static_cast<std::size_t>(first - lines.begin()),
                     static_cast<std::size_t>(first->text.data() - head.data()), names, true};
  }
  return std::nullopt;
}

/// The header is the top of the lines, just above the first row of data, that have a name for each column.
inline std::optional<TableShape> find_shape(std::string_view head) {
  const std::vector<HeadLine> lines = first_lines(head, 2 * most_title_lines);
  const std::span<const HeadLine> lower_half = std::span(lines).subspan(lines.size() / 2);
  const auto separator = likeliest_separator(lower_half);
  if (!separator) return std::nullopt;
  TableShape shape{{.separator = *separator, .names = {}}, numeric_columns(lower_half, *separator)};
  const auto names_at = [&](std::size_t line) { return column_names(lines[line].text, *separator); };

  std::size_t first = 0;
  while (first < lines.size() && !is_data_row(split_line(lines[first].text, *separator), shape.numeric))
    ++first;
  if (first == lines.size()) return std::nullopt;
  if (counts_columns(names_at(first))) ++first;
  shape.header.line = first;
  shape.header.end =
      first > 0 ? lines[first - 1].end : static_cast<std::size_t>(lines[0].text.data() - head.data());

  const std::size_t width = shape.numeric.size();
  const auto is_fraction = [](const std::string& name) { return parse_number(name) && !parse_count(name); };
  for (std::size_t line = first; line-- > 0;) {
    std::vector<std::string> names = names_at(line);
    if (names.empty() && !shape.has_names()) continue;
    const bool fits = *separator == ' ' ? names.size() == width : names.size() >= width;
    if (fits && std::ranges::none_of(names, is_fraction)) {
      shape.header = {*separator, line + 1, lines[line].end, std::move(names)};
    } else if (shape.has_names() || line + 1 < first) {
      break;  // only one line, as of units, may lie between the names and the data
    }
  }
  shape.header.names.resize(std::max(width, shape.header.names.size()));
  shape.numeric.resize(shape.header.names.size());
  return shape;
}

}  // namespace probedyn::detail
