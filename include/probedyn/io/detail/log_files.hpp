#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/io/detail/log_rows.hpp"
#include "probedyn/io/log_request.hpp"

// From files to stored rows.

namespace probedyn::detail {

struct LogContents {
  struct File {
    std::size_t end;  ///< one past its last row
    double step;      ///< 0 if it is not timed
    bool coarse;      ///< whether its rows are even, and only their stamps are not
    std::string name;

    bool follows(double after) const { return coarse ? coarse_step(after, step) : regular_step(after, step); }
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

/// Decides whether the file is timed, and by what step.
inline Outcome settle_timing(const std::string& file, const LogLayout& layout, const SampleWriter& samples,
                             bool joined, LogContents& log, std::vector<std::string>& notes) {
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
  if (!even && joined)
    return {Status::parse_error,
            column + " does not advance in even steps for the slowest state; resample the log"};
  if (!even && trust == Clock::Trust::given && samples.linked_rows() > 0) {
    return {Status::parse_error, column + " does not advance in even steps; resample the log, or name no " +
                                     "time column if the rows are evenly spaced and the clock is coarse"};
  }
  const std::optional<double> coarse = even ? samples.coarse().mean(pace.step) : std::nullopt;
  const double step = coarse.value_or(even ? pace.step : 0);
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
  } else if (coarse) {
    notes.push_back("the stamps in " + label +
                    " are coarse or late: the rows are taken as evenly spaced by " + brief(step) +
                    ", and single lost rows cannot be seen");
  } else if (trust == Clock::Trust::doubtful) {
    notes.push_back(label + " was taken as the clock, since it advances evenly by " + brief(step));
  }
  log.skipped_rows += static_cast<Index>(samples.skipped_rows() + (even ? samples.rows_without_time() : 0));
  log.files.push_back({log.rows.size(), step, coarse.has_value(), as_utf8(file)});
  return {};
}

/// A file whose first part has been read.
struct OpenLog {
  std::string name;
  LogText text;
  std::string head;

  Result<LogLayout> layout(const std::vector<std::string>& signals, const LogColumns& columns) const {
    Result<LogLayout> found = find_layout(head, signals, columns.time);
    if (!found) return {found.status(), name + found.message()};
    found->from = columns.from, found->to = columns.to, found->row_time = columns.dt > 0 ? columns.dt : 1;
    return found;
  }

  Outcome read(const LogLayout& layout, LogRows& rows, std::vector<std::string>& notes) const {
    CsvTokenizer tokenizer(layout.header.separator, layout.header.line + 1,
                           [&](const CsvRecord& record) { rows.add(record); });
    Result<std::string> bytes = head.substr(std::min(layout.header.end, head.size()));
    do {
      if (!tokenizer.feed(*bytes)) {
        return {Status::parse_error, name + ", line " + std::to_string(tokenizer.line()) +
                                         ": the row is over 4 MB long; is a quote left open?"};
      }
      if (!(bytes = text())) return bytes.outcome();
    } while (rows.error() && !bytes->empty());
    tokenizer.finish();
    return rows.finish(notes);
  }
};

inline Result<OpenLog> open_log(const std::filesystem::path& path, const std::vector<std::string>& signals,
                                const LogOpener& open) {
  Result<LogText> text = open(path, signals);
  if (!text) return text.outcome();
  Result<std::string> head = (*text)();
  if (!head) return head.outcome();
  return OpenLog{path.string(), *std::move(text), *std::move(head)};
}

inline Outcome append_file(const OpenLog& file, const LogLayout& layout, LogContents& log) {
  LogRows rows(file.name, layout, static_cast<std::size_t>(log.states), log.rows);
  std::vector<std::string> notes = layout.notes;
  if (Outcome outcome = file.read(layout, rows, notes); !outcome) return outcome;
  if (Outcome outcome = settle_timing(file.name, layout, rows.samples(), rows.joined(), log, notes); !outcome)
    return outcome;
  for (const std::string& note : notes) log.notes.push_back(as_utf8(file.name).append(": ").append(note));
  return {};
}

/// Files that each hold some of the signals, with a clock that they share. If each signal is not in exactly
/// one of them, they were meant as whole logs, and the answer is `refusal`.
inline Outcome join_files(const std::vector<OpenLog>& files, const std::vector<std::string>& signals,
                          const LogColumns& columns, const Outcome& refusal, LogContents& log) {
  std::vector<std::vector<std::string>> shares(files.size());
  for (const std::string& signal : signals) {
    const auto holds = [&](const OpenLog& file) { return bool(file.layout({signal}, columns)); };
    if (std::ranges::count_if(files, holds) != 1) return refusal;
    shares[static_cast<std::size_t>(std::ranges::find_if(files, holds) - files.begin())].push_back(signal);
  }
  SignalJoin join(signals, columns.states.size());
  Result<LogLayout> layout = refusal;
  std::vector<std::string> names, notes;
  for (std::size_t k = 0; k < files.size(); ++k) {
    if (shares[k].empty()) return {Status::parse_error, files[k].name + " holds none of the columns"};
    if (!(layout = files[k].layout(shares[k], columns))) return layout.outcome();
    if (!layout->clock || layout->name_column)
      return {Status::parse_error, files[k].name +
                                       " holds only some of the signals, and needs a time column and "
                                       "a column for each to be joined with the other files"};
    layout->clock->trust = Clock::Trust::given;
    RowStore unused(StoredRow::values + shares[k].size());
    LogRows rows(files[k].name, *layout, shares[k].size(), unused);
    rows.listener = [&](std::size_t index, long double time, double value) {
      return join.add(
          static_cast<std::size_t>(std::ranges::find(signals, shares[k][index]) - signals.begin()), time,
          value);
    };
    if (Outcome outcome = files[k].read(*layout, rows, notes); !outcome) return outcome;
    names.push_back(files[k].name);
  }
  const std::string name = joined(names, " and ");
  if (const auto silent = join.silent_signal())
    return {Status::parse_error, name + ": no reading of " + shown(signals[*silent]) + " has a time"};
  SampleWriter samples(log.rows);
  if (Outcome outcome = join.write(samples, log.notes); !outcome)
    return {outcome.status, name + ": " + outcome.message};
  return settle_timing(name, *layout, samples, true, log, log.notes);
}

inline Outcome append_files(const std::vector<std::filesystem::path>& paths, const LogColumns& columns,
                            const LogOpener& open, LogContents& log) {
  std::vector<std::string> signals = columns.states;
  signals.insert(signals.end(), columns.inputs.begin(), columns.inputs.end());
  std::vector<OpenLog> parts;
  Outcome refusal;
  for (const std::filesystem::path& path : paths) {
    Result<OpenLog> file = open_log(path, signals, open);
    if (!file) return file.outcome();
    const Result<LogLayout> layout = file->layout(signals, columns);
    if (layout && refusal) {
      if (Outcome outcome = append_file(*file, *layout, log); !outcome) return outcome;
      continue;
    }
    if (refusal) refusal = layout.outcome();
    if (!log.files.empty() || paths.size() == 1 || paths.size() > signals.size()) return refusal;
    parts.push_back(*std::move(file));
  }
  return refusal ? refusal : join_files(parts, signals, columns, refusal, log);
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

}  // namespace probedyn::detail
