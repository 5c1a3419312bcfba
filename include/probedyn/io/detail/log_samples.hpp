#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "probedyn/io/detail/coarse_stamps.hpp"
#include "probedyn/io/detail/row_store.hpp"

namespace probedyn::detail {

/// A stored row is the step in time since the row before (NaN if unknown), its marks, its line, and then the
/// values. Whether the file is timed is known only at its end, so the row keeps what either answer needs.
struct StoredRow {
  static constexpr std::size_t step = 0;
  static constexpr std::size_t marks = 1;
  static constexpr std::size_t line = 2;
  static constexpr std::size_t values = 3;

  static constexpr unsigned after_seam = 1;
  static constexpr unsigned after_empty_line = 2;  ///< a seam, unless the time says not
  static constexpr unsigned without_time = 4;      ///< dropped if the file is timed
};

/// Appends one file's samples to the store, and keeps count of them and of their steps in time.
class SampleWriter {
 public:
  explicit SampleWriter(RowStore& store) : store_(&store), first_row_(store.size()) {}

  void mark_seam() { marks_ |= StoredRow::after_seam; }
  void mark_empty_line() { marks_ |= StoredRow::after_empty_line; }

  /// Counts a row that lacks a value.
  void skip() {
    ++skipped_rows_;
    mark_seam();
  }

  /// The time is NaN if there is none, and the line 0 if the values come from several.
  Outcome write(long double time, std::span<const double> values, std::size_t line = 0) {
    const auto step = static_cast<double>(time - previous_time_);
    if ((marks_ & StoredRow::after_seam) == 0) {
      ++linked_rows_;
      steps_.add(step);
      coarse_.add(step, values.front() - row_[StoredRow::values]);
    }
    if (std::isnan(time)) {
      ++rows_without_time_;
      marks_ |= StoredRow::without_time;
    }
    row_.assign({step, static_cast<double>(marks_), static_cast<double>(line)});
    row_.insert(row_.end(), values.begin(), values.end());
    previous_time_ = time;
    marks_ = 0;
    return store_->push_back(row_);
  }

  /// Takes back all that was written.
  Outcome restart() {
    Outcome outcome = store_->truncate(first_row_);
    *this = SampleWriter(*store_);
    return outcome;
  }

  std::size_t rows() const { return store_->size() - first_row_; }
  std::size_t linked_rows() const { return linked_rows_; }  ///< those with no seam before them
  std::size_t skipped_rows() const { return skipped_rows_; }
  std::size_t rows_without_time() const { return rows_without_time_; }

  /// A column that is empty in most rows is no clock, however evenly the rest of it advances.
  Pace pace() const { return 2 * rows_without_time_ > rows() ? Pace() : steps_.pace(); }
  const CoarseStamps& coarse() const { return coarse_; }

 private:
  RowStore* store_;
  std::size_t first_row_;
  std::size_t linked_rows_ = 0;
  std::size_t skipped_rows_ = 0;
  std::size_t rows_without_time_ = 0;
  unsigned marks_ = StoredRow::after_seam;
  long double previous_time_ = 0;
  ClockSteps steps_;
  CoarseStamps coarse_;
  std::vector<double> row_;
};

}  // namespace probedyn::detail
