#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace examples {

enum class Style { line, dashed, dots, line_and_points, box };

struct Series {
  std::string name;  ///< for the key; empty leaves it out
  std::vector<double> x;
  std::vector<double> y;    ///< NaN breaks the line
  std::vector<double> low;  ///< with `high`, a shaded band
  std::vector<double> high;
  Style style = Style::line;  ///< Style::box is a box plot of y, named on the horizontal axis
  int colour = -1;            ///< index into the palette; by default the series' position
};

struct Panel {
  std::string title;
  std::string x_label;
  std::string y_label;
  bool log_x = false;
  bool log_y = false;
  std::string key = "top right";  ///< a gnuplot key position
  std::vector<Series> series;
};

struct Figure {
  std::string name;  ///< the files are NAME.gp and NAME.svg
  int columns = 1;
  bool same_axes = false;  ///< gives every panel the ranges that hold the data of all
  std::vector<Panel> panels;
};

/// Writes a self-contained gnuplot script for each figure and runs it. Titles, labels and names stay text,
/// whatever they hold. It never throws, so that a plot cannot cost a program its results: if gnuplot is
/// missing or a figure fails, it says so on standard error and returns false.
bool draw(const std::filesystem::path& folder, const std::vector<Figure>& figures);

}  // namespace examples
