#pragma once

#include <concepts>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

namespace examples {

/// The shortest text that reads back as the same double.
std::string format_number(double value);

/// One CSV cell. Text is quoted where it must be, and gets a leading apostrophe where a spreadsheet would
/// take it for a formula.
struct Cell {
  Cell(std::string_view value);
  Cell(const std::string& value) : Cell(std::string_view(value)) {}
  Cell(const char* value) : Cell(std::string_view(value)) {}
  Cell(double value) : text(format_number(value)) {}
  template <std::integral T>
  Cell(T value) : text(std::to_string(value)) {}

  std::string text;
};

/// A CSV file, written row by row. Throws if it cannot be written; call close() to learn of late errors.
class Table {
 public:
  Table(std::filesystem::path path, const std::vector<Cell>& header);
  void row(const std::vector<Cell>& cells);
  void close();

 private:
  void check() const;

  std::filesystem::path path_;
  std::ofstream file_;
};

}  // namespace examples
