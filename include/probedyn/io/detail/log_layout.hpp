#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "probedyn/core/wording.hpp"
#include "probedyn/io/detail/log_clock.hpp"
#include "probedyn/io/detail/log_shape.hpp"

/// A failure's message here follows the file's name.
namespace probedyn::detail {

/// The layout is judged on this much of a file.
inline constexpr std::size_t head_bytes = 1 << 20;

/// Where in a file the wanted signals are.
struct LogLayout {
  LogHeader header;
  std::vector<std::string> signals;          ///< the states and then the inputs, as they were asked for
  std::vector<std::size_t> columns;          ///< one for each signal, or the one column of values
  std::optional<std::size_t> name_column{};  ///< set if each row names the signal that it holds
  std::optional<Clock> clock{};
  std::size_t least_cells = 0;  ///< between spaces, a row with fewer has lost a cell, and the rest have moved
  std::vector<std::string> notes{};
  double from = -HUGE_VAL, to = HUGE_VAL, row_time = 1;  ///< as in LogColumns
};

inline Outcome at_header(const LogHeader& header, const Outcome& failure) {
  return {failure.status,
          ", line " + std::to_string(std::max<std::size_t>(header.line, 1)) + ": " + failure.message};
}

/// A column for each signal.
inline Result<LogLayout> column_layout(std::string_view head, const LogHeader& header,
                                       const std::vector<std::string>& signals, const std::string& time) {
  std::vector<std::string> wanted = signals;
  if (!time.empty()) wanted.push_back(time);
  auto columns = locate_columns(header, wanted);
  if (!columns) return at_header(header, columns.outcome());
  LogLayout layout{header, signals, std::move(*columns)};

  std::vector<std::string> numbered;
  for (std::size_t k = 0; k < wanted.size(); ++k) {
    const std::string& name = header.names[layout.columns[k]];
    if (parse_count(wanted[k]) && !name.empty())
      numbered.push_back("column " + std::to_string(layout.columns[k] + 1) + " is " + shown(name));
  }
  if (!numbered.empty()) {
    const bool as_names = numbers_are_names(header, wanted);
    layout.notes.push_back((as_names ? "the numbers were taken as the header's names: " : "") +
                           joined(numbered, ", "));
  }
  if (time.empty()) {
    layout.clock = find_clock(header, first_rows(head, header), layout.columns);
  } else {
    layout.clock = Clock{layout.columns.back(), Clock::Trust::given};
    layout.columns.pop_back();
  }
  return layout;
}

/// The column whose cells name the signals, if there is one. In a long file that is sorted by signal, the
/// first rows may hold none of those wanted, and the header has to tell.
inline std::optional<std::size_t> find_name_column(const TableShape& shape,
                                                   const std::vector<CsvRecord>& rows,
                                                   const std::vector<std::string>& signals) {
  constexpr std::array titles{"signal", "name",   "tag", "variable", "channel",
                              "topic",  "sensor", "key", "_field"};
  const std::vector<std::string>& names = shape.header.names;
  const bool has_values = !shape.header.matches("value").empty() || !shape.header.matches("_value").empty();
  std::optional<std::size_t> by_title;
  for (std::size_t k = 0; k < names.size(); ++k) {
    if (shape.numeric[k]) continue;
    const auto names_signal = [&](const CsvRecord& row) {
      return std::ranges::count(signals, trimmed(row[k])) > 0;
    };
    if (std::ranges::any_of(rows, names_signal)) return k;
    if (!by_title && has_values && is_one_of(names[k], titles)) by_title = k;
  }
  return by_title;
}

/// A row for each reading: its time, its signal's name and its value.
inline Result<LogLayout> reading_layout(const TableShape& shape, const std::vector<CsvRecord>& rows,
                                        std::size_t name_column, const std::vector<std::string>& signals,
                                        const std::string& time) {
  const LogHeader& header = shape.header;
  const auto refusal = [&](const std::string& why) {
    return at_header(
        header, {Status::parse_error, header.label(name_column) + " names a signal on each row, but " + why});
  };
  for (const std::string& signal : signals) {
    if (std::ranges::count(signals, signal) > 1) return refusal(shown(signal) + " is asked for twice");
  }
  LogLayout layout{header, signals, {}, name_column, find_clock(header, rows, {name_column})};
  if (!time.empty()) {
    const auto given = locate_columns(header, {time});
    if (!given) return at_header(header, given.outcome());
    layout.clock = Clock{given->front(), Clock::Trust::given};
  }
  if (!layout.clock) return refusal("no column is named like a clock; name the time column");
  // The rows cannot be joined without it, so a time that cannot be read is an error.
  layout.clock->trust = Clock::Trust::given;

  for (std::size_t k = 0; k < header.names.size(); ++k) {
    if (is_one_of(header.names[k], std::array{"value", "_value"})) {
      layout.columns = {k};
      break;
    }
    if (shape.numeric[k] && k != layout.clock->column) layout.columns.push_back(k);
  }
  if (layout.columns.size() != 1)
    return refusal("it is not clear which column holds the values; name that one \"value\"");
  return layout;
}

inline Result<LogLayout> text_layout(std::string_view head, const std::vector<std::string>& signals,
                                     const std::string& time) {
  if (const auto header = labelled_header(head)) return column_layout(head, *header, signals, time);
  std::vector<std::string> wanted = signals;
  if (!time.empty()) wanted.push_back(time);
  std::vector<std::string> names;
  std::ranges::copy_if(wanted, std::back_inserter(names),
                       [](const std::string& name) { return !parse_count(name); });

  // Names lead to the header. Numbers alone do so only if no table has that many columns, as with channel
  // 101.
  std::optional<TableShape> shape = names.empty() ? find_shape(head) : std::nullopt;
  if (shape) {
    auto layout = column_layout(head, shape->header, signals, time);
    if (layout && shape->header.separator == ' ' && std::ranges::count(shape->numeric, false) == 0)
      layout->least_cells = shape->numeric.size();
    if (layout && shape->header.line > 0 && !shape->has_names())
      layout->notes.push_back("the data were taken to start on line " +
                              std::to_string(shape->header.line + 1));
    const auto header = layout ? std::nullopt : find_header(head, wanted);
    const auto named = [&](const std::string& name) { return !header->matches(name).empty(); };
    const bool all_named =
        header && header->line <= shape->header.line + 1 && std::ranges::all_of(wanted, named);
    return all_named ? column_layout(head, *header, signals, time) : layout;
  }

  const auto header = find_header(head, names.empty() ? wanted : names);
  std::optional<Result<LogLayout>> by_columns;
  if (header) by_columns = column_layout(head, *header, signals, time);
  if (by_columns && *by_columns) return *by_columns;
  if ((shape = find_shape(head))) {
    const std::vector<CsvRecord> rows = first_rows(head, shape->header);
    if (const auto name_column = find_name_column(*shape, rows, signals))
      return reading_layout(*shape, rows, *name_column, signals, time);
    if (!shape->has_names() && (!header || header->line > shape->header.line || header->names.size() == 1)) {
      return {Status::parse_error,
              " has no header row that names its columns; give them by number, from 1 to " +
                  std::to_string(shape->numeric.size())};
    }
  }
  if (by_columns) return *by_columns;
  return {Status::parse_error, " has no header row and no table of numbers in its first " +
                                   std::to_string(most_title_lines) + " lines"};
}

/// `head` is the start of the file, up to head_bytes.
inline Result<LogLayout> find_layout(std::string_view head, const std::vector<std::string>& signals,
                                     const std::string& time) {
  constexpr std::size_t signature_bytes = 16;
  const auto is_binary = [](std::string_view bytes) { return bytes.find('\0') != std::string_view::npos; };
  if (head.starts_with("MATLAB ") && is_binary(head))
    return {Status::parse_error,
            " is a MAT file, which needs the ending .mat and a build with matio; or save its columns as CSV"};
  const Outcome binary(Status::parse_error,
                       " is UTF-16, compressed, a workbook or another binary file; save it as CSV in UTF-8, "
                       "or read it with pandas and use the Python package");
  if (is_binary(head.substr(0, signature_bytes))) return binary;
  if (head.size() == head_bytes) {
    const std::size_t last_break = head.find_last_of("\r\n");
    if (last_break == std::string_view::npos)
      return {Status::too_large, " has a first line that is over 1 MB long"};
    head = head.substr(0, last_break + 1);
  }
  // A serial capture may hold a zero byte above a good table, so that alone refuses nothing.
  auto layout = text_layout(head, signals, time);
  if (!layout && is_binary(head) && !find_shape(head)) return binary;
  return layout;
}

}  // namespace probedyn::detail
