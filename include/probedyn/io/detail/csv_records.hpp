#pragma once

#include <csv.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace probedyn::detail {

/// One row of a CSV file. A blank line has no cells.
class CsvRecord {
 public:
  std::size_t line = 1;    ///< where the row starts
  bool terminated = true;  ///< false for a last row with no line break

  std::size_t size() const { return ends_.size(); }

  /// A cell past the end of a short row is empty.
  std::string_view operator[](std::size_t k) const {
    if (k >= ends_.size()) return {};
    const std::size_t begin = k == 0 ? 0 : ends_[k - 1];
    return std::string_view(text_).substr(begin, ends_[k] - begin);
  }

  /// All the cells, run together.
  std::string_view text() const { return text_; }

  void push_back(std::string_view cell) { ends_.push_back(text_.append(cell).size()); }

  void clear() {
    text_.clear();
    ends_.clear();
  }

 private:
  std::string text_;
  std::vector<std::size_t> ends_;
};

/// libcsv's tokenizer, with line numbers. With a space as the separator, a run of spaces or tabs is one.
class CsvTokenizer {
 public:
  using Receiver = std::function<void(const CsvRecord&)>;

  CsvTokenizer(char separator, std::size_t first_line, Receiver receive)
      : separator_(separator), receive_(std::move(receive)) {
    record_.line = first_line;
    csv_init(&parser_, CSV_REPALL_NL);
    csv_set_delim(&parser_, static_cast<unsigned char>(separator));
    csv_set_blk_size(&parser_, 1 << 14);
  }
  ~CsvTokenizer() { csv_free(&parser_); }
  CsvTokenizer(const CsvTokenizer&) = delete;
  CsvTokenizer& operator=(const CsvTokenizer&) = delete;

  /// False if the current row has grown past any sensible length, as after a quote that is never closed.
  bool feed(std::string_view bytes) {
    pending_bytes_ += bytes.size();
    std::string spaced;
    if (separator_ == ' ') {
      spaced = bytes;
      std::ranges::replace(spaced, '\t', ' ');
      bytes = spaced;
    }
    return csv_parse(&parser_, bytes.data(), bytes.size(), on_cell, on_row, this) == bytes.size() &&
           pending_bytes_ <= longest_row;
  }

  void finish() { csv_fini(&parser_, on_cell, on_row, this); }

  std::size_t line() const { return record_.line; }

 private:
  static constexpr std::size_t longest_row = 1 << 22;

  static void on_cell(void* data, std::size_t size, void* self) {
    auto& tokenizer = *static_cast<CsvTokenizer*>(self);
    if (size == 0 && tokenizer.separator_ == ' ') return;
    const std::string_view cell(static_cast<const char*>(data), size);
    // A serial monitor may stamp each line, as in "12:00:01.250 -> 4.15".
    const std::size_t stamp = tokenizer.record_.size() == 0 ? cell.find(" -> ") : std::string_view::npos;
    tokenizer.record_.push_back(stamp == std::string_view::npos ? cell : cell.substr(stamp + 4));
  }

  static void on_row(int terminator, void* self) { static_cast<CsvTokenizer*>(self)->end_row(terminator); }

  void end_row(int terminator) {
    const bool ends_crlf = terminator == '\n' && previous_terminator_ == '\r' && record_.size() == 0;
    previous_terminator_ = terminator;
    pending_bytes_ = 0;
    if (ends_crlf) return;
    record_.terminated = terminator != -1;
    receive_(record_);
    record_.line += 1 + static_cast<std::size_t>(std::ranges::count(record_.text(), '\n'));
    record_.clear();
  }

  csv_parser parser_{};
  char separator_;
  Receiver receive_;
  CsvRecord record_;
  int previous_terminator_ = 0;
  std::size_t pending_bytes_ = 0;
};

inline CsvRecord split_line(std::string_view line, char separator) {
  CsvRecord cells;
  CsvTokenizer tokenizer(separator, 1, [&](const CsvRecord& record) { cells = record; });
  tokenizer.feed(line);
  tokenizer.finish();
  return cells;
}

}  // namespace probedyn::detail
