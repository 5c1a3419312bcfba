#pragma once

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "probedyn/core/wording.hpp"

namespace examples {

inline void paragraph(const std::string& text, const std::string& first_indent = "  ") {
  constexpr std::size_t width = 100;
  std::istringstream words(text);
  std::string line = first_indent;
  for (std::string word; words >> word; line += word + ' ') {
    if (line.size() + word.size() <= width || line.size() == first_indent.size()) continue;
    std::cout << line.substr(0, line.size() - 1) << '\n';
    line.assign(first_indent.size(), ' ');
  }
  std::cout << line.substr(0, line.size() - 1) << '\n';
}

inline void print_table(const std::string& title, const std::vector<std::string>& rows,
                        const std::vector<std::string>& columns, const Eigen::MatrixXd& values,
                        const char* for_nan = "failed") {
  const auto width = [](const std::vector<std::string>& names) {
    std::size_t widest = 11;
    for (const std::string& name : names) widest = std::max(widest, name.size());
    return static_cast<int>(widest) + 2;
  };
  std::cout << '\n' << title << "\n  " << std::setw(width(rows)) << "";
  for (const std::string& column : columns) std::cout << std::setw(width(columns)) << column;
  for (Eigen::Index i = 0; i < values.rows(); ++i) {
    std::cout << "\n  " << std::left << std::setw(width(rows)) << rows[i] << std::right;
    for (const double value : values.row(i))
      std::cout << std::setw(width(columns))
                << (std::isnan(value) ? for_nan : probedyn::detail::brief(value, 5));
  }
  std::cout << '\n';
}

}  // namespace examples
