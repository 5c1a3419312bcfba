#pragma once

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <concepts>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "probedyn/core/box.hpp"
#include "probedyn/io/detail/log_rows.hpp"
#include "probedyn/learn/detail/wording.hpp"
#include "probedyn/learn/screening.hpp"

namespace probedyn {

/// The most states and inputs, together, that a log may be asked for.
inline constexpr std::size_t max_log_columns = 200;

/// The columns to read: by their names in the header, or by their numbers, counted from 1.
struct LogColumns {
  std::vector<std::string> states;
  std::vector<std::string> inputs;
  std::string time;  ///< if empty, a column that is named like a clock serves where it advances evenly
  double dt = 0;     ///< the sample time of a log that has no clock
  /// The stretch of each file to use, by its clock. Times of day, and rows with no clock, count from the
  /// first row.
  double from = -unlimited, to = unlimited;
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
    std::string name;
  };

  Index states;
  Index inputs;
  RowStore rows;
  std::vector<File> files{};
  Index skipped_rows = 0;
  double sample_time = 0;
  std::string time_column{};
  std::vector<std::string> notes{};
};

inline std::string next_bytes(std::ifstream& stream) {
  std::string bytes(head_bytes, '\0');
  bytes.resize(static_cast<std::size_t>(stream.read(bytes.data(), std::ssize(bytes)).gcount()));
  return bytes;
}

/// Decides whether the file is timed, and by what step.
inline Outcome settle_timing(const std::string& file, const LogLayout& layout, const LogRows& rows,
                             LogContents& log, std::vector<std::string>& notes) {
  const SampleWriter& samples = rows.samples();
  const Pace pace = samples.pace();
  const Clock::Trust trust = layout.clock ? layout.clock->trust : Clock::Trust::doubtful;
  const std::string label = layout.clock ? layout.header.label(layout.clock->column) : "";
  const std::string column = file + ": the time in " + label;
  const bool even = pace.is_even(trust);
  if (pace.backwards && (even || trust != Clock::Trust::doubtful)) {
    return {Status::parse_error,
            column + " runs backwards; put the oldest row first" +
                (trust == Clock::Trust::doubtful ? ", or rename it if it is no clock" : "")};
  }
  if (!even && rows.joined())
    return {Status::parse_error,
            column + " does not advance in even steps for the slowest state; resample the log"};
  if (!even && trust == Clock::Trust::given && samples.linked_rows() > 0) {
    return {Status::parse_error, column + " does not advance in even steps; resample the log, or name no " +
                                     "time column if the rows are evenly spaced and the clock is coarse"};
  }
  const double step = even ? pace.step : 0;
  if (!same_sample_time(step, log.sample_time)) {
    return {Status::invalid_time_step, column + " advances by " + brief(step) +
                                           ", but that of an earlier file by " + brief(log.sample_time)};
  }
  if (even && log.sample_time == 0) {
    const std::string& name = layout.header.names[layout.clock->column];
    log.sample_time = step;
    log.time_column = name.empty() ? label : as_utf8(name);
  }
  if (!even) {
    notes.push_back((layout.clock ? label + " does not read as an even clock, so none" : "no time column") +
                    " was used: the rows are taken as evenly spaced, and gaps and resets cannot be seen");
  } else if (trust == Clock::Trust::doubtful) {
    notes.push_back(label + " was taken as the clock, since it advances evenly by " + brief(step));
  }
  log.skipped_rows += static_cast<Index>(samples.skipped_rows() + (even ? samples.rows_without_time() : 0));
  log.files.push_back({log.rows.size(), step, as_utf8(file)});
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

  std::vector<std::string> signals = columns.states;
  signals.insert(signals.end(), columns.inputs.begin(), columns.inputs.end());
  Result<LogLayout> layout = find_layout(bytes, signals, columns.time);
  if (!layout) return {layout.status(), file + layout.message()};
  layout->from = columns.from, layout->to = columns.to, layout->row_time = columns.dt > 0 ? columns.dt : 1;

  LogRows rows(file, *layout, columns.states.size(), log.rows);
  CsvTokenizer tokenizer(layout->header.separator, layout->header.line + 1,
                         [&](const CsvRecord& record) { rows.add(record); });
  bytes.erase(0, layout->header.end);
  do {
    if (tokenizer.feed(bytes)) continue;
    return {Status::parse_error, file + ", line " + std::to_string(tokenizer.line()) +
                                     ": the row is over 4 MB long; is a quote left open?"};
  } while (rows.error() && !(bytes = next_bytes(stream)).empty());
  if (stream.bad()) return unreadable();
  tokenizer.finish();
  std::vector<std::string> notes = layout->notes;
  if (Outcome outcome = rows.finish(notes); !outcome) return outcome;
  if (Outcome outcome = settle_timing(file, *layout, rows, log, notes); !outcome) return outcome;
  for (const std::string& note : notes) log.notes.push_back(as_utf8(file).append(": ").append(note));
  return {};
}

inline Outcome check_request(const std::vector<std::filesystem::path>& files, const LogColumns& columns) {
  if (files.empty() || columns.states.empty() || columns.inputs.empty())
    return {Status::invalid_option, "a log needs at least one file, one state and one input"};
  if (const std::size_t count = columns.states.size() + columns.inputs.size(); count > max_log_columns) {
    return {Status::too_large, std::to_string(count) + " states and inputs are past the limit of " +
                                   std::to_string(max_log_columns)};
  }
  if (!(columns.dt >= 0 && std::isfinite(columns.dt))) return Status::invalid_time_step;
  if (!(columns.from < columns.to)) return {Status::invalid_option, "the stretch must end after it starts"};
  for (const auto& names : {columns.states, columns.inputs, {columns.time}}) {
    if (const auto name = std::ranges::find_if_not(names, is_utf8); name != names.end()) {
      return {Status::invalid_option, "the name " + shown(*name) +
                                          " is not UTF-8, but perhaps Latin-1: save the " +
                                          "log as UTF-8, or give the columns by number"};
    }
  }
  return {};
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

  /// What the user should be told of how the files were read, a sentence each: that no clock was used, which
  /// columns the numbers chose, how rows were joined.
  const std::vector<std::string>& notes() const { return contents_.notes; }

  Outcome replay(const SampleVisitor& visit) const {
    Eigen::VectorXd sample(states() + inputs());
    return for_each_sample([&](const double* row, const File& file) {
      const auto marks = static_cast<unsigned>(row[Row::marks]);
      const bool follows =
          (marks & Row::after_seam) == 0 && (file.step > 0 ? detail::regular_step(row[Row::step], file.step)
                                                           : (marks & Row::after_empty_line) == 0);
      std::copy_n(row + Row::values, sample.size(), sample.data());
      visit(sample, !follows);
    });
  }

  /// For each sample that replay() gives, the time since the one before by the clock; 0 without one.
  std::vector<double> steps() const {
    std::vector<double> all;
    static_cast<void>(for_each_sample(
        [&](const double* row, const File& file) { all.push_back(file.step > 0 ? row[Row::step] : 0); }));
    return all;
  }

  /// Where some samples stand in the files, in one pass. They are counted from 0, as replay() gives them.
  SamplePlaces locate(const std::set<Index>& samples) const {
    SamplePlaces places;
    if (samples.empty()) return places;
    auto wanted = samples.lower_bound(0);
    Index seen = 0;
    static_cast<void>(for_each_sample([&](const double* row, const File& file) {
      if (wanted == samples.end() || *wanted != seen++) return;
      if (row[Row::line] > 0) places[*wanted] = {file.name, static_cast<Index>(row[Row::line])};
      ++wanted;
    }));
    return places;
  }

 private:
  using Row = detail::StoredRow;
  using File = detail::LogContents::File;

  Outcome for_each_sample(std::invocable<const double*, const File&> auto visit) const {
    auto file = contents_.files.begin();
    std::size_t index = 0;
    return contents_.rows.for_each([&](const double* row) {
      if (index++ == file->end) ++file;
      if (file->step == 0 || (static_cast<unsigned>(row[Row::marks]) & Row::without_time) == 0)
        visit(row, *file);
    });
  }

  detail::LogContents contents_;
};

/// Reads each file once. Link probedyn::io. An error names the file, the line and the column.
inline Result<Log> read_log(const std::vector<std::filesystem::path>& files, const LogColumns& columns) {
  if (Outcome valid = detail::check_request(files, columns); !valid) return valid;
  const std::size_t width = detail::StoredRow::values + columns.states.size() + columns.inputs.size();
  detail::LogContents contents{std::ssize(columns.states), std::ssize(columns.inputs),
                               detail::RowStore(width)};
  for (const std::filesystem::path& file : files) {
    if (Outcome outcome = detail::append_file(file, columns, contents); !outcome) return outcome;
  }
  if (!same_sample_time(columns.dt, contents.sample_time)) {
    return {Status::invalid_time_step, "the sample time is given as " + detail::brief(columns.dt) + ", but " +
                                           contents.time_column + " advances by " +
                                           detail::brief(contents.sample_time)};
  }
  if (contents.sample_time == 0 && columns.dt > 0)
    contents.sample_time = columns.dt, contents.time_column = "time";
  return Log(std::move(contents));
}

}  // namespace probedyn
