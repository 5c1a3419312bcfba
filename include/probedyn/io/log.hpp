#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <filesystem>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/io/detail/log_files.hpp"
#include "probedyn/learn/screening.hpp"

namespace probedyn {

/// CSV logs as a SampleSource, in bounded memory. A segment ends at a file's end, at a missing value, and at
/// a step in time that differs from the file's usual step by more than half, unless only the stamps are
/// uneven.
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
          (marks & Row::after_seam) == 0 &&
          (file.step > 0 ? file.follows(row[Row::step]) : (marks & Row::after_empty_line) == 0);
      std::copy_n(row + Row::values, sample.size(), sample.data());
      visit(sample, !follows);
    });
  }

  /// For each sample that replay() gives, the time since the one before by the clock. It is NaN without a
  /// clock, and at the start of a file.
  std::vector<double> steps() const {
    std::vector<double> all;
    const File* last = nullptr;
    static_cast<void>(for_each_sample([&](const double* row, const File& file) {
      all.push_back(std::exchange(last, &file) == &file && file.step > 0 ? row[Row::step] : std::nan(""));
    }));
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

/// Reads each file once. They are logs of one plant or, if each holds other signals, the parts of one. Link
/// probedyn::io. An error names the file, the line and the column.
inline Result<Log> read_log(const std::vector<std::filesystem::path>& files, const LogColumns& columns,
                            const LogOpener& open = open_text) {
  if (Outcome valid = detail::check_request(files, columns); !valid) return valid;
  const std::size_t width = detail::StoredRow::values + columns.states.size() + columns.inputs.size();
  detail::LogContents contents{std::ssize(columns.states), std::ssize(columns.inputs),
                               detail::RowStore(width)};
  if (Outcome outcome = detail::append_files(files, columns, open, contents); !outcome) return outcome;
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
