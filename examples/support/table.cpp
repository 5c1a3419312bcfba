#include "support/table.hpp"

#include <array>
#include <charconv>
#include <iomanip>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace examples {

std::string format_number(double value) {
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr};
}

Cell::Cell(std::string_view value) : text(value) {
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return;
  std::ostringstream quoted;
  quoted << std::quoted(text, '"', '"');
  text = quoted.str();
}

Table::Table(std::filesystem::path path, const std::vector<Cell>& header)
    : path_(std::move(path)), file_(path_) {
  row(header);
}

void Table::row(const std::vector<Cell>& cells) {
  for (std::size_t i = 0; i < cells.size(); ++i) file_ << (i > 0 ? "," : "") << cells[i].text;
  file_ << '\n';
  check();
}

void Table::close() {
  file_.close();
  check();
}

void Table::check() const {
  if (!file_) throw std::runtime_error("cannot write " + path_.string());
}

}  // namespace examples
