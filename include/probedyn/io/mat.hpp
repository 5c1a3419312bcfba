#pragma once

#include <matio.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "probedyn/io/detail/mat_damage.hpp"
#include "probedyn/io/log.hpp"

// MAT files as logs. Link probedyn::mat.

namespace probedyn {

/// The most numbers that a MAT file may hold, since its variables are read whole.
inline constexpr std::size_t max_mat_values = 100'000'000;

namespace detail {

/// The real vectors and matrices of a file, as columns. Time runs along a matrix's longer side.
struct MatColumns {
  struct Column {
    std::string name;
    std::vector<double> values;
  };
  std::vector<Column> columns;
  std::vector<std::string> variables;  ///< the names of all, also of those that gave no column

  /// What the variable holds, by its description alone.
  static double count(matvar_t* variable) {
    if (variable == nullptr || variable->class_type == MAT_C_SPARSE) return 0;
    double size = 1;
    for (int k = 0; k < variable->rank; ++k) size *= static_cast<double>(variable->dims[k]);
    if (variable->class_type != MAT_C_STRUCT || size != 1 || variable->data == nullptr) return size;
    for (unsigned k = 0; k < Mat_VarGetNumberOfFields(variable); ++k)
      size += count(Mat_VarGetStructFieldByIndex(variable, k, 0));
    return size;
  }

  void add(matvar_t* variable, const std::string& name) {
    variables.push_back(name);
    if (variable == nullptr || variable->data == nullptr || variable->isComplex != 0) return;
    // Sides of length 1 do not count: Simulink logs a vector as n x 1 x samples.
    std::vector<std::size_t> sides;
    std::ranges::remove_copy(std::span(variable->dims, variable->rank), std::back_inserter(sides), 1U);
    if (sides.size() > 2) return;
    sides.resize(2, 1);
    switch (variable->class_type) {
      case MAT_C_STRUCT:
        if (sides[0] * sides[1] != 1) return;
        for (unsigned k = 0; k < Mat_VarGetNumberOfFields(variable); ++k) {
          matvar_t* const field = Mat_VarGetStructFieldByIndex(variable, k, 0);
          if (field != nullptr && field->name != nullptr) add(field, name + "." + field->name);
        }
        return;
      case MAT_C_DOUBLE: return add_numbers<double>(*variable, sides, name);
      case MAT_C_SINGLE: return add_numbers<float>(*variable, sides, name);
      case MAT_C_INT8: return add_numbers<std::int8_t>(*variable, sides, name);
      case MAT_C_UINT8: return add_numbers<std::uint8_t>(*variable, sides, name);
      case MAT_C_INT16: return add_numbers<std::int16_t>(*variable, sides, name);
      case MAT_C_UINT16: return add_numbers<std::uint16_t>(*variable, sides, name);
      case MAT_C_INT32: return add_numbers<std::int32_t>(*variable, sides, name);
      case MAT_C_UINT32: return add_numbers<std::uint32_t>(*variable, sides, name);
      case MAT_C_INT64: return add_numbers<std::int64_t>(*variable, sides, name);
      case MAT_C_UINT64: return add_numbers<std::uint64_t>(*variable, sides, name);
      default: return;
    }
  }

  template <class Number>
    requires std::is_arithmetic_v<Number>
  void add_numbers(const matvar_t& variable, const std::vector<std::size_t>& sides, const std::string& name) {
    const auto [width, length] = std::minmax(sides[0], sides[1]);
    if (length < 2 || width > max_log_columns || variable.nbytes < width * length * sizeof(Number)) return;
    const bool upright = sides[0] == length;
    const auto* numbers = static_cast<const Number*>(variable.data);
    for (std::size_t j = 0; j < width; ++j) {
      Column column{width == 1 ? name : name + "." + std::to_string(j + 1), std::vector<double>(length)};
      for (std::size_t t = 0; t < length; ++t)
        column.values[t] = static_cast<double>(numbers[upright ? j * length + t : t * width + j]);
      columns.push_back(std::move(column));
    }
  }

  /// Leaves the columns that are as long as those wanted, or else those of the commonest length.
  Outcome keep_table(const std::vector<std::string>& wanted) {
    if (columns.empty())
      return {Status::parse_error, " holds no real vector or matrix; a table or an object is not read"};
    LogHeader header;
    for (const Column& column : columns) header.names.push_back(column.name);
    const Column* first = nullptr;
    for (const std::string& name : wanted) {
      const std::vector<std::size_t> found = header.matches(name);
      if (found.empty() && std::ranges::count(variables, name) > 0) {
        return {Status::parse_error,
                ": " + shown(name) + " is not a real vector; the columns are " + listing(header.names)};
      }
      if (found.empty()) continue;
      const Column& column = columns[found.front()];
      if (first == nullptr) first = &column;
      if (column.values.size() != first->values.size())
        return {Status::parse_error,
                ": " + shown(first->name) + " and " + shown(column.name) + " differ in length"};
    }
    const auto length_of = [](const Column& column) { return column.values.size(); };
    const std::size_t length = length_of(
        first != nullptr ? *first : *std::ranges::max_element(columns, {}, [&](const Column& column) {
          return std::ranges::count(columns, length_of(column), length_of);
        }));
    std::erase_if(columns, [&](const Column& column) { return length_of(column) != length; });
    return {};
  }

  /// The table as CSV, about head_bytes at a time.
  Result<std::string> operator()() {
    std::string text;
    for (std::size_t k = 0; row_ == 0 && k < columns.size(); ++k)
      text += columns[k].name + (k + 1 < columns.size() ? ',' : '\n');
    for (std::array<char, 32> digits{}; row_ < columns[0].values.size() && text.size() < head_bytes / 2;
         ++row_) {
      for (const Column& column : columns) {
        text.append(digits.data(),
                    std::to_chars(digits.data(), digits.data() + digits.size(), column.values[row_]).ptr);
        text += &column == &columns.back() ? '\n' : ',';
      }
    }
    return text;
  }

 private:
  std::size_t row_ = 0;
};

}  // namespace detail

/// A LogOpener for files that end in .mat, of any version, which opens others as text. A column is named
/// `speed` for a vector, `y.2` for a matrix's second column, and `run.speed` for a field of a struct.
inline Result<LogText> open_mat_or_text(const std::filesystem::path& path,
                                        const std::vector<std::string>& wanted) {
  using Variable = std::unique_ptr<matvar_t, decltype(&Mat_VarFree)>;
  if (!detail::is_one_of(path.extension().string(), std::array{".mat"})) return open_text(path, wanted);
  const std::unique_ptr<mat_t, int (*)(mat_t*)> file(Mat_Open(path.string().c_str(), MAT_ACC_RDONLY),
                                                     Mat_Close);
  if (!file) return open_text(path, wanted);
  const mat_ft version = Mat_GetVersion(file.get());
  const Result<std::int64_t> inflated =
      version == MAT_FT_MAT5 ? detail::inflated_mat_bytes(path, max_mat_values * sizeof(double)) : 0;
  if (!inflated) return inflated.outcome();
  double values = 0;
  while (const Variable variable{Mat_VarReadNextInfo(file.get()), Mat_VarFree})
    values += detail::MatColumns::count(variable.get());
  // matio makes up the numbers that a wrong size asks for. Outside HDF5, each takes at least a byte.
  std::error_code ignored;
  const auto bytes = static_cast<double>(std::filesystem::file_size(path, ignored) + *inflated);
  if (version != MAT_FT_MAT73 && values > bytes) return detail::damaged(path);
  if (values > max_mat_values) {
    return {Status::too_large,
            path.string() + " is past the limit of " + std::to_string(max_mat_values) + " numbers"};
  }
  Mat_Rewind(file.get());
  detail::MatColumns table;
  while (const Variable variable{Mat_VarReadNext(file.get()), Mat_VarFree})
    table.add(variable.get(), variable->name != nullptr ? variable->name : "");
  if (Outcome kept = table.keep_table(wanted); !kept) return {kept.status, path.string() + kept.message};
  return LogText(std::move(table));
}

}  // namespace probedyn
