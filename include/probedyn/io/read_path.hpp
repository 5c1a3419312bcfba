#pragma once

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <system_error>
#include <vector>

#include "probedyn/control/reference.hpp"
#include "probedyn/io/detail/log_layout.hpp"
#include "probedyn/loops/loop.hpp"

namespace probedyn {

inline constexpr std::uintmax_t max_path_bytes = std::uintmax_t{256} << 20;

/// Reads a table with the time in seconds in its first column, and then a column for each reading. A column
/// that says `free` leaves its reading out. Link probedyn::io. An error names the file and the line.
inline Result<Reference> read_path(const std::filesystem::path& path, Index readings) {
  using namespace detail;
  const std::string file = path.string();
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  std::ifstream stream(path, std::ios::binary);
  if (error || !stream)
    return {Status::io_error, "cannot read " + file + (error ? ": " + error.message() : "")};
  if (size > max_path_bytes) return {Status::too_large, file + " is past the limit of 256 MB"};
  const std::string text(std::istreambuf_iterator<char>(stream), {});
  const std::optional<TableShape> shape = find_shape(std::string_view(text).substr(0, head_bytes));
  if (!shape) return {Status::parse_error, file + " has no table of numbers in UTF-8 text"};
  if (std::ssize(shape->numeric) != 1 + readings) {
    return {Status::wrong_size, file + " has " + counted(std::ssize(shape->numeric), "column") +
                                    ", but needs the time and " + counted(readings, "reading")};
  }

  Reference reference;
  std::vector<double> values;
  Outcome outcome;
  CsvTokenizer tokenizer(shape->header.separator, shape->header.line + 1, [&](const CsvRecord& row) {
    if (!outcome || trimmed(row.text()).empty() || row[0].starts_with('#')) return;
    const auto fail = [&](const std::string& why) {
      outcome = {Status::parse_error, file + ", line " + std::to_string(row.line) + ": " + why};
    };
    for (std::size_t k = 0; k < shape->numeric.size() && outcome; ++k) {
      const std::string_view cell = trimmed(row[k]);
      const std::optional<double> value = parse_number(cell);
      if (!(value && std::isfinite(*value)) && !(k > 0 && equal_ignoring_case(cell, "free")))
        fail(shown(cell) + " in " + shape->header.label(k) + " is no finite number");
      (k == 0 ? reference.times : values).push_back(value.value_or(anywhere));
    }
    const std::vector<double>& times = reference.times;
    if (outcome && times.size() > 1 && !(times.back() > times.end()[-2])) fail("the time does not rise");
  });
  if (!tokenizer.feed(std::string_view(text).substr(shape->header.end)))
    return {Status::parse_error, file + " has a row that is over 4 MB long; is a quote left open?"};
  tokenizer.finish();
  if (!outcome) return outcome;
  reference.points = Eigen::MatrixXd::Map(values.data(), readings, std::ssize(reference.times));
  if (outcome = reference.check(readings); !outcome) return {outcome.status, file + ": " + outcome.message};
  return reference;
}

}  // namespace probedyn
