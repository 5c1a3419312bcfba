#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/io/detail/log_join.hpp"
#include "probedyn/io/detail/log_layout.hpp"

namespace probedyn::detail {

/// Turns the records below one file's header into samples, and stops at the first error.
class LogRows {
 public:
  LogRows(std::string file, const LogLayout& layout, std::size_t states, RowStore& store)
      : file_(std::move(file)),
        layout_(layout),
        header_(layout.header),
        columns_(layout.columns),
        samples_(store),
        values_(columns_.size()),
        filled_(columns_.size()) {
    if (layout.clock) {
      time_column_ = layout.clock->column;
      join_.emplace(layout.signals, states);
    }
  }

  void add(const CsvRecord& record) {
    if (!error_) return;
    if (swallows_rows(record)) {
      error_ = failure(record.line, "a quote opens here and is not closed on this row");
    } else if (record.text().empty()) {
      add_empty_line(record);
    } else if ((!record.terminated && cut_short(record)) || repeats_header(record)) {
      samples_.mark_seam();
    } else if (is_comment(record)) {
      samples_.mark_empty_line();
    } else if (layout_.name_column) {
      add_reading(record);
    } else {
      add_values(record);
    }
  }

  /// If set, it is shown each value that has a time, with the index of its signal.
  std::function<Outcome(std::size_t, long double, double)> listener;

  const Outcome& error() const { return error_; }

  /// Joins the signals if they lie on rows of their own. Returns the first error, or else what only the whole
  /// file shows.
  Outcome finish(std::vector<std::string>& notes) {
    if (!error_) return error_;
    if (layout_.name_column) {
      if (const auto silent = join_->silent_signal())
        return failure(header_.line, absent_name("signal", layout_.signals[*silent], signals_seen_));
    }
    const bool scattered = samples_.linked_rows() * rows_per_link_when_scattered < samples_.skipped_rows();
    joined_ = join_ && !join_->silent_signal() && (layout_.name_column || scattered);
    if (samples_.rows() == 0 && !joined_) {
      if (rows_ == 0 && !text_row_) return text_row_;
      return failure(header_.line + 1, why_no_row());
    }
    if (long_rows_ == rows_ || (long_rows_ > 0 && header_.separator == ',' && point_.line == 0)) {
      return failure(first_long_row_,
                     "the row has more numbers than the table has columns, so they are ambiguous; name every "
                     "column, and separate with semicolons if the numbers hold commas");
    }
    if (comma_.line != 0 && !comma_is_decimal_ && header_.separator != ';') {
      return failure(comma_, "could have a decimal comma or a thousands separator; save it with neither");
    }
    if (!joined_) return {};
    std::erase_if(signals_seen_,
                  [&](const std::string& name) { return std::ranges::count(layout_.signals, name) > 0; });
    if (!signals_seen_.empty())
      notes.push_back("the rows of other signals were passed over: " + listing(signals_seen_));
    Outcome outcome = samples_.restart();
    if (outcome) outcome = join_->write(samples_, notes);
    return outcome ? outcome : Outcome(outcome.status, file_ + ": " + outcome.message);
  }

  const SampleWriter& samples() const { return samples_; }
  bool joined() const { return joined_; }

 private:
  static constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  /// Signals lie on rows of their own if incomplete rows outnumber the transitions by this much. Short of it,
  /// an empty cell is a lost reading, and to hold the one before would invent an input.
  static constexpr std::size_t rows_per_link_when_scattered = 10;
  /// After this many transitions, if they outnumber the incomplete rows, the table is an ordinary one.
  static constexpr std::size_t links_that_settle = 1000;
  static constexpr std::size_t most_signals_seen = 100;

  struct Place {
    std::size_t line = 0;
    std::size_t column = 0;
    std::string cell;
  };

  Outcome failure(std::size_t line, const std::string& what) const {
    return {Status::parse_error, file_ + ", line " + std::to_string(line) + ": " + what};
  }

  Outcome failure(const Place& place, const std::string& what) const {
    const std::string& name = header_.names[place.column];
    return {Status::parse_error,
            file_ + ", line " + std::to_string(place.line) + ", column " + std::to_string(place.column + 1) +
                (name.empty() ? "" : " (" + as_utf8(name) + ")") + ": " + shown(place.cell) + " " + what};
  }

  std::string why_no_row() const {
    if (rows_ == 0) return "no row from here on has a number in a column used";
    if (std::isfinite(layout_.from) || std::isfinite(layout_.to))
      return "no whole row lies in the stretch that was asked for";
    if (const auto empty = std::ranges::find(filled_, 0); empty != filled_.end())
      return header_.label(columns_[static_cast<std::size_t>(empty - filled_.begin())]) +
             " has no number from here on";
    return "no row has a number in every column used; name a time column to have the rows joined by time";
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
    return used && (record.size() < fewest_cells_ || !is_value_cell(text_of(record, last)));
  }

  bool repeats_header(const CsvRecord& record) const {
    return !header_.names[columns_.front()].empty() &&
           record[columns_.back()].ends_with(header_.names[columns_.back()]) &&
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
    if (record.size() > 1 || rows_ > rows_at_empty_line_ + 1) samples_.mark_empty_line();
    rows_at_empty_line_ = rows_;
  }

  void note_decimal_mark(const CsvRecord& record, std::size_t column, std::string_view cell) {
    if (cell.find(',') != std::string_view::npos) {
      if (comma_.line == 0) comma_ = place(record, column);
      comma_is_decimal_ = comma_is_decimal_ || !could_be_thousands(cell);
    } else if (point_.line == 0 && cell.find('.') != std::string_view::npos) {
      point_ = place(record, column);
    }
  }

  /// Without its label. One with another column's label keeps it, and so is no number.
  std::string_view text_of(const CsvRecord& record, std::size_t column) const {
    if (!header_.labelled) return trimmed(record[column]);
    const auto [label, value] = label_and_value(record[column]);
    return label == header_.names[column] ? value : trimmed(record[column]);
  }

  /// Whether the row just counted lies in the stretch that was asked for.
  bool wanted(long double time) const {
    const long double at =
        time_column_ ? time - origin_.value_or(0) : static_cast<double>(rows_ - 1) * layout_.row_time;
    return !(at < layout_.from || at > layout_.to);
  }

  /// "off" is 0 only in a column that is a switch. Amid other numbers it may as well be a lost reading.
  void note_switch(const CsvRecord& record, std::size_t column, std::string_view cell, double value) {
    if (column >= switches_.size()) switches_.resize(column + 1);
    SwitchWords& seen = switches_[column];
    seen.other_numbers = seen.other_numbers || (value != 0 && value != 1 && !std::isnan(value));
    if ((value == 0 || value == 1) && seen.first.line == 0 && !parse_number(cell))
      seen.first = place(record, column);
    if (seen.other_numbers && seen.first.line != 0 && error_)
      error_ = failure(seen.first, "is a switch's state, but the column has other numbers than 0 and 1");
  }

  /// The cell's number, or NaN. The row's first unreadable cell is noted in `problem`.
  double read_value(const CsvRecord& record, std::size_t column, Outcome& problem) {
    const std::string_view cell = text_of(record, column);
    const std::optional<double> value = parse_value(cell);
    if (value && !std::isinf(*value)) {
      note_decimal_mark(record, column, cell);
      note_switch(record, column, cell, *value);
      return *value;
    }
    if (problem && !marks_missing_value(cell)) {
      problem = failure(place(record, column), "is not a finite number in a plain form such as -1234.5");
    }
    return nan;
  }

  /// NaN if there is none. A column that only may be a clock is no reason to refuse the file.
  long double read_time(const CsvRecord& record, Outcome& problem) {
    if (!time_column_) return nan;
    const std::string_view cell = text_of(record, *time_column_);
    if (const auto clock = parse_clock(cell)) return origin_ = origin_.value_or(*clock), *clock;
    if (layout_.clock->trust == Clock::Trust::doubtful) {
      const double number = parse_number(cell).value_or(nan);
      return std::isinf(number) ? nan : number;
    }
    return read_value(record, *time_column_, problem);
  }

  void add_values(const CsvRecord& record) {
    Outcome problem;
    std::size_t numbers = 0;
    for (std::size_t k = 0; k < columns_.size(); ++k) {
      values_[k] = read_value(record, columns_[k], problem);
      if (std::isnan(values_[k])) continue;
      ++numbers;
      ++filled_[k];
    }
    const long double time = read_time(record, problem);

    if (!problem && numbers == 0 && std::isnan(time)) {
      // Units below the header and notes below the data are passed over. Text amid the data is an error.
      if (text_row_) text_row_ = problem;
    } else if (!problem) {
      error_ = problem;
    } else if (rows_ > 0 && !text_row_) {
      error_ = text_row_;
    } else if (numbers == 0 || record.size() < layout_.least_cells) {
      rows_ > 0 || numbers > 0 ? samples_.skip() : samples_.mark_seam();
    } else if (accept(record)) {
      wanted(time) ? store(time, numbers == columns_.size(), record.line) : samples_.mark_seam();
    }
  }

  void store(long double time, bool complete, std::size_t line) {
    if (samples_.linked_rows() >= std::max(links_that_settle, samples_.skipped_rows())) join_.reset();
    for (std::size_t k = 0; join_ && error_ && k < values_.size(); ++k) {
      if (!std::isnan(values_[k]) && !std::isnan(time)) error_ = join_->add(k, time, values_[k]);
    }
    for (std::size_t k = 0; listener && error_ && k < values_.size(); ++k) {
      if (!std::isnan(values_[k]) && !std::isnan(time)) error_ = listener(k, time, values_[k]);
    }
    if (!complete) return samples_.skip();
    if (error_) error_ = samples_.write(time, values_, line);
  }

  /// A row that holds a time, a signal's name and its value.
  void add_reading(const CsvRecord& record) {
    const std::string_view name = trimmed(record[*layout_.name_column]);
    if (signals_seen_.size() < most_signals_seen && std::ranges::count(signals_seen_, name) == 0)
      signals_seen_.emplace_back(name);
    const auto signal = std::ranges::find(layout_.signals, name);
    if (signal == layout_.signals.end()) return;
    const double value = read_value(record, columns_[0], error_);
    const long double time = read_time(record, error_);
    if (error_ && !std::isnan(time) && accept(record) && wanted(time))
      error_ = join_->add(static_cast<std::size_t>(signal - layout_.signals.begin()), time, value);
  }

  /// Counts a row that holds a number. False if it shows that the file's numbers are ambiguous.
  bool accept(const CsvRecord& record) {
    if (comma_.line != 0 && point_.line != 0) {
      error_ = failure(comma_, "has a comma, but line " + std::to_string(point_.line) + " has " +
                                   shown(point_.cell) + "; use one decimal mark and no thousands separator");
      return false;
    }
    if (has_number(record, header_.names.size()) && long_rows_++ == 0) first_long_row_ = record.line;
    fewest_cells_ = rows_ == 0 ? record.size() : std::min(fewest_cells_, record.size());
    text_row_ = {};
    ++rows_;
    return true;
  }

  std::string file_;
  const LogLayout& layout_;
  const LogHeader& header_;
  const std::vector<std::size_t>& columns_;
  std::optional<std::size_t> time_column_;
  std::optional<long double> origin_;  ///< the first time, if that is a time of day
  SampleWriter samples_;
  std::optional<SignalJoin> join_;  ///< for as long as the rows may have to be joined
  std::vector<double> values_;
  struct SwitchWords {
    Place first{};
    bool other_numbers = false;
  };
  std::vector<SwitchWords> switches_;  ///< by column
  std::vector<std::size_t> filled_;    ///< the numbers read in each column
  std::vector<std::string> signals_seen_;

  Outcome error_;
  Outcome text_row_;  ///< a row of text since the last row of numbers
  Place comma_;       ///< the first number with a comma
  Place point_;       ///< the first number with a point
  bool comma_is_decimal_ = false;
  bool joined_ = false;
  std::size_t rows_ = 0;  ///< with a number in a used column
  std::size_t long_rows_ = 0;
  std::size_t first_long_row_ = 0;
  std::size_t rows_at_empty_line_ = 0;
  std::size_t fewest_cells_ = 0;
};

}  // namespace probedyn::detail
