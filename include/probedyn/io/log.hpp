#pragma once

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "probedyn/io/detail/log_rows.hpp"
#include "probedyn/learn/detail/wording.hpp"
#include "probedyn/learn/samples.hpp"

namespace probedyn {

/// The columns to read, by their names in the header.
struct LogColumns {
  std::vector<std::string> states;
  std::vector<std::string> inputs;
  std::string time;  ///< if empty, a column named "t" or "time" serves where it reads as an even clock
};

/// Whether two logs were sampled at one rate. A sample time of zero is unknown, and agrees with any.
inline bool same_sample_time(double a, double b) {
  return a == 0 || b == 0 || std::abs(a - b) <= 0.1 * std::max(a, b);
}

namespace detail {

struct LogContents {
  struct File {
    std::size_t end;  ///< one past its last row
    double step;      ///< 0 if it is not timed
  };

  Index states;
  Index inputs;
  RowStore rows;
  std::vector<File> files{};
  Index skipped_rows = 0;
  double sample_time = 0;
  std::string time_column{};
};

inline bool regular_step(double step, double usual) { return std::abs(step - usual) <= 0.5 * usual; }

inline std::string next_bytes(std::ifstream& stream) {
  std::string bytes(1 << 20, '\0');
  bytes.resize(static_cast<std::size_t>(stream.read(bytes.data(), std::ssize(bytes)).gcount()));
  return bytes;
}

/// Finds the file's sample time: the mean of the steps near the median.
inline Outcome settle_timing(const std::string& file, const LogRows& rows, bool time_given,
                             LogContents& log) {
  std::vector<double> steps = rows.steps();
  std::ranges::sort(steps);
  const auto forward = std::ranges::upper_bound(steps, 0.0);
  const double median = forward == steps.end() ? 0 : forward[(steps.end() - forward - 1) / 2];
  double sum = 0;
  std::size_t count = 0;
  for (auto step = forward; step != steps.end(); ++step) {
    sum += regular_step(*step, median) ? *step : 0;
    count += regular_step(*step, median) ? 1 : 0;
  }
  const std::string column = file + ": the time in column " + shown(rows.time_name());
  if (!steps.empty() && steps[steps.size() * 3 / 4] < 0) {
    return {Status::parse_error, column + " runs backwards; put the oldest row first"};
  }
  const bool even = count > 0 && 2 * count >= steps.size();
  if (!even && !steps.empty() && time_given) {
    return {Status::parse_error, column + " does not advance in even steps; resample the log, or name no " +
                                     "time column if the rows are evenly spaced and the clock is coarse"};
  }
  const double step = even ? sum / static_cast<double>(count) : 0;
  if (!same_sample_time(step, log.sample_time)) {
    return {Status::invalid_time_step, column + " advances by " + brief(step) +
                                           ", but that of an earlier file by " + brief(log.sample_time)};
  }
  if (even && log.sample_time == 0) {
    log.sample_time = step;
    log.time_column = rows.time_name();
  }
  log.skipped_rows += static_cast<Index>(rows.skipped_rows());
  log.files.push_back({log.rows.size(), step});
  return {};
}

inline Outcome append_file(const std::filesystem::path& path, const LogColumns& columns, LogContents& log) {
  const std::string file = path.string();
  const auto unreadable = [&] {
    return Outcome(Status::io_error, "cannot read " + file + ": " + std::generic_category().message(errno));
  };
  std::ifstream stream(path, std::ios::binary);
  std::string bytes = next_bytes(stream);
  if (!stream.is_open() || stream.bad()) return unreadable();
  if (bytes.substr(0, 16).find('\0') != std::string::npos) {
    return {Status::parse_error, file + " is UTF-16, compressed or a workbook; save it as CSV in UTF-8"};
  }

  std::vector<std::string> wanted = columns.states;
  wanted.insert(wanted.end(), columns.inputs.begin(), columns.inputs.end());
  const bool time_given = !columns.time.empty();
  if (time_given) wanted.push_back(columns.time);
  const auto header = find_header(bytes, wanted);
  if (!header) return {Status::parse_error, file + " has no header row that names its columns"};
  auto used = locate_columns(*header, wanted);
  if (!used) return {used.status(), file + ", line " + std::to_string(header->line) + ": " + used.message()};
  const auto time = time_given ? used->back() : obvious_time_column(*header, *used);
  if (time_given) used->pop_back();

  LogRows rows(file, *header, *used, time, time_given, log.rows);
  CsvTokenizer tokenizer(header->separator, header->line + 1,
                         [&](const CsvRecord& record) { rows.add(record); });
  bytes.erase(0, header->end);
  do {
    if (tokenizer.feed(bytes)) continue;
    return {Status::parse_error, file + ", line " + std::to_string(tokenizer.line()) +
                                     ": the row is over 4 MB long; is a quote left open?"};
  } while (rows.error() && !(bytes = next_bytes(stream)).empty());
  if (stream.bad()) return unreadable();
  tokenizer.finish();
  if (Outcome outcome = rows.finish(); !outcome) return outcome;
  return settle_timing(file, rows, time_given, log);
}

}  // namespace detail

/// CSV logs as a SampleSource, in bounded memory. A segment ends at a file's end, at a missing value, and at
/// a step in time that differs from the file's usual step by more than half.
class Log {
 public:
  explicit Log(detail::LogContents contents) : contents_(std::move(contents)) {}

  Index states() const { return contents_.states; }
  Index inputs() const { return contents_.inputs; }
  Index skipped_rows() const { return contents_.skipped_rows; }  ///< rows with a missing value
  double sample_time() const { return contents_.sample_time; }   ///< in the time column's unit; 0 without one
  const std::string& time_column() const { return contents_.time_column; }

  Outcome replay(const SampleVisitor& visit) const {
    using Row = detail::StoredRow;
    Eigen::VectorXd sample(states() + inputs());
    auto file = contents_.files.begin();
    std::size_t index = 0;
    return contents_.rows.for_each([&](const double* row) {
      if (index++ == file->end) ++file;
      const bool follows = file->step > 0 ? detail::regular_step(row[Row::step], file->step)
                                          : !std::isnan(row[Row::step]) && row[Row::after_empty_line] == 0;
      std::copy_n(row + Row::values, sample.size(), sample.data());
      visit(sample, !follows);
    });
  }

 private:
  detail::LogContents contents_;
};

/// Reads each file once. Needs libcsv and POSIX. An error names the file, the line and the column.
inline Result<Log> read_log(const std::vector<std::filesystem::path>& files, const LogColumns& columns) {
  if (files.empty() || columns.states.empty() || columns.inputs.empty()) {
    return {Status::invalid_option, "a log needs at least one file, one state and one input"};
  }
  const std::size_t width = detail::StoredRow::values + columns.states.size() + columns.inputs.size();
  detail::LogContents contents{std::ssize(columns.states), std::ssize(columns.inputs),
                               detail::RowStore(width)};
  for (const std::filesystem::path& file : files) {
    if (Outcome outcome = detail::append_file(file, columns, contents); !outcome) return outcome;
  }
  return Log(std::move(contents));
}

}  // namespace probedyn
