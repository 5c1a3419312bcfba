#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/core/random.hpp"
#include "probedyn/io/detail/log_header.hpp"
#include "probedyn/io/detail/row_store.hpp"

namespace probedyn::detail {

/// A stored row is the step in time since the row before (1 with no time column, NaN after a seam), then the
/// values. After an empty line the step is kept, but the row is flagged: a seam, unless the time says not.
struct StoredRow {
  static constexpr std::size_t step = 0;
  static constexpr std::size_t after_empty_line = 1;
  static constexpr std::size_t values = 2;
};

/// Turns the records below one file's header into rows of numbers, and stops at the first error.
class LogRows {
 public:
  LogRows(std::string file, LogHeader header, std::vector<std::size_t> columns,
          std::optional<std::size_t> time_column, bool time_required, RowStore& store)
      : file_(std::move(file)),
        header_(std::move(header)),
        columns_(std::move(columns)),
        time_column_(time_column),
        time_required_(time_required),
        store_(&store),
        row_(StoredRow::values + columns_.size()) {}

  void add(const CsvRecord& record) {
    if (!error_) return;
    if (swallows_rows(record)) {
      error_ = failure(record.line, "a quote opens here and is not closed on this row");
    } else if (record.text().empty()) {
      add_empty_line(record);
    } else if ((!record.terminated && cut_short(record)) || repeats_header(record)) {
      seam_ = true;
    } else if (is_comment(record)) {
      after_empty_line_ = true;
    } else {
      add_values(record);
    }
  }

  const Outcome& error() const { return error_; }

  /// The first error, or else what only the whole file shows.
  Outcome finish() const {
    if (!error_) return error_;
    if (rows_ == 0 && !text_row_) return text_row_;
    if (rows_ == 0)
      return failure(header_.line, "no row below this header has a number in every column used");
    if (long_rows_ == rows_ || (long_rows_ > 0 && header_.separator == ',' && point_.line == 0)) {
      return failure(first_long_row_,
                     "the row has more numbers than the header has names, so the columns are ambiguous; name "
                     "every column, and separate with semicolons if the numbers hold commas");
    }
    if (comma_.line != 0 && !comma_is_decimal_ && header_.separator != ';') {
      return failure(comma_, "could have a decimal comma or a thousands separator; save it with neither");
    }
    return {};
  }

  std::size_t rows() const { return rows_; }
  std::size_t skipped_rows() const { return skipped_rows_; }
  bool timed() const { return time_column_.has_value(); }
  std::string time_name() const { return time_column_ ? header_.names[*time_column_] : ""; }

  /// A uniform sample of the steps in time.
  const std::vector<double>& steps() const { return steps_; }

 private:
  static constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  static constexpr std::size_t most_steps_kept = 1 << 16;

  struct Place {
    std::size_t line = 0;
    std::size_t column = 0;
    std::string cell;
  };

  Outcome failure(std::size_t line, const std::string& what) const {
    return {Status::parse_error, file_ + ", line " + std::to_string(line) + ": " + what};
  }

  Outcome failure(const Place& place, const std::string& what) const {
    return {Status::parse_error, file_ + ", line " + std::to_string(place.line) + ", column " +
                                     std::to_string(place.column + 1) + " (" + header_.names[place.column] +
                                     "): " + shown(place.cell) + " " + what};
  }

  static Place place(const CsvRecord& record, std::size_t column) {
    return {record.line, column, std::string(record[column])};
  }

  /// A note may span lines, but one that holds a whole row's separators came from a stray quote.
  bool swallows_rows(const CsvRecord& record) const {
    const std::size_t line_break = record.text().find('\n');
    if (line_break == std::string_view::npos || header_.separator == ' ') return false;
    const auto separators = std::ranges::count(record.text().substr(line_break), header_.separator);
    return static_cast<std::size_t>(separators) + 1 >= header_.names.size();
  }

  /// A last line that a killed logger left unfinished.
  bool cut_short(const CsvRecord& record) const {
    const std::size_t last = record.size() - 1;
    const bool used = std::ranges::count(columns_, last) > 0 || last == time_column_;
    return used && (record.size() < fewest_cells_ || !parse_time(record[last]));
  }

  bool repeats_header(const CsvRecord& record) const {
    return record[columns_.back()].ends_with(header_.names[columns_.back()]) &&
           record[columns_.front()].ends_with(header_.names[columns_.front()]) &&
           !parse_number(record[columns_.front()]);
  }

  /// In a column of labels, "#12" is no comment.
  bool is_comment(const CsvRecord& record) const {
    if (!record[0].starts_with('#') || marks_missing_value(record[0])) return false;
    return std::ranges::count(columns_, 0U) > 0 || time_column_ == 0U ||
           !parse_number(record[columns_.back()]);
  }

  static bool has_number(const CsvRecord& record, std::size_t from) {
    for (std::size_t k = from; k < record.size(); ++k) {
      if (parse_number(record[k])) return true;
    }
    return false;
  }

  /// A blank line after every row is double spacing, and no seam.
  void add_empty_line(const CsvRecord& record) {
    after_empty_line_ = after_empty_line_ || record.size() > 1 || rows_ > rows_at_empty_line_ + 1;
    rows_at_empty_line_ = rows_;
  }

  static std::optional<long double> parse_time(std::string_view cell) {
    if (const auto number = parse_number(cell)) return *number;
    return parse_clock(cell);
  }

  void note_decimal_mark(const CsvRecord& record, std::size_t column, std::string_view cell) {
    if (cell.find(',') != std::string_view::npos) {
      if (comma_.line == 0) comma_ = place(record, column);
      comma_is_decimal_ = comma_is_decimal_ || !could_be_thousands(cell);
    } else if (point_.line == 0 && cell.find('.') != std::string_view::npos) {
      point_ = place(record, column);
    }
  }

  /// The cell's number, or NaN. The row's first unreadable cell is noted in `problem`.
  double read_value(const CsvRecord& record, std::size_t column, Outcome& problem) {
    const std::string_view cell = trimmed(record[column]);
    const std::optional<double> value = parse_number(cell);
    if (value && !std::isinf(*value)) {
      note_decimal_mark(record, column, cell);
      return *value;
    }
    if (problem && !marks_missing_value(cell)) {
      problem = failure(place(record, column), "is not a finite number in a plain form such as -1234.5");
    }
    return nan;
  }

  long double read_time(const CsvRecord& record, bool row_is_complete, Outcome& problem) {
    if (!time_column_) return static_cast<long double>(rows_);
    const std::string_view cell = trimmed(record[*time_column_]);
    if (const auto clock = cell.find(':') != std::string_view::npos ? parse_clock(cell) : std::nullopt) {
      return *clock;
    }
    if (!time_required_ && rows_ == 0 && row_is_complete && !parse_number(cell)) {
      time_column_.reset();
      return 0;
    }
    return read_value(record, *time_column_, problem);
  }

  void add_values(const CsvRecord& record) {
    Outcome problem;
    std::size_t numbers = 0;
    for (std::size_t k = 0; k < columns_.size(); ++k) {
      row_[StoredRow::values + k] = read_value(record, columns_[k], problem);
      numbers += std::isnan(row_[StoredRow::values + k]) ? 0 : 1;
    }
    const long double time = read_time(record, numbers == columns_.size(), problem);

    if (!problem && numbers == 0 && (!time_column_ || std::isnan(time))) {
      // Units below the header and notes below the data are passed over. Text amid the data is an error.
      if (text_row_) text_row_ = problem;
    } else if (!problem) {
      error_ = problem;
    } else if (rows_ > 0 && !text_row_) {
      error_ = text_row_;
    } else if (comma_.line != 0 && point_.line != 0) {
      error_ = failure(comma_, "has a comma, but line " + std::to_string(point_.line) + " has " +
                                   shown(point_.cell) + "; use one decimal mark and no thousands separator");
    } else if (numbers < columns_.size() || std::isnan(time)) {
      skipped_rows_ += rows_ > 0 || numbers > 0 ? 1 : 0;
      seam_ = true;
    } else {
      store(record, time);
    }
  }

  void store(const CsvRecord& record, long double time) {
    if (has_number(record, header_.names.size()) && long_rows_++ == 0) first_long_row_ = record.line;
    fewest_cells_ = rows_ == 0 ? record.size() : std::min(fewest_cells_, record.size());
    const double step = seam_ ? nan : static_cast<double>(time - previous_time_);
    if (!seam_ && time_column_) keep_step(step);
    row_[StoredRow::step] = step;
    row_[StoredRow::after_empty_line] = after_empty_line_ ? 1 : 0;
    error_ = store_->push_back(row_);
    text_row_ = {};
    previous_time_ = time;
    seam_ = after_empty_line_ = false;
    ++rows_;
  }

  /// Reservoir sampling.
  void keep_step(double step) {
    if (steps_.size() < most_steps_kept) {
      steps_.push_back(step);
    } else if (const auto k = static_cast<std::size_t>(random_.below(static_cast<Index>(rows_)));
               k < most_steps_kept) {
      steps_[k] = step;
    }
  }

  std::string file_;
  LogHeader header_;
  std::vector<std::size_t> columns_;
  std::optional<std::size_t> time_column_;
  bool time_required_;
  RowStore* store_;
  std::vector<double> row_;

  Outcome error_;
  Outcome text_row_;  ///< a row of text since the last row of numbers
  Place comma_;       ///< the first number with a comma
  Place point_;       ///< the first number with a point
  bool comma_is_decimal_ = false;
  std::size_t rows_ = 0;
  std::size_t skipped_rows_ = 0;
  std::size_t long_rows_ = 0;
  std::size_t first_long_row_ = 0;
  std::size_t rows_at_empty_line_ = 0;
  std::size_t fewest_cells_ = 0;
  bool seam_ = true;
  bool after_empty_line_ = false;
  long double previous_time_ = 0;
  std::vector<double> steps_;
  Random random_;
};

}  // namespace probedyn::detail
