#include "support/plot.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "probedyn/io/detail/utf8.hpp"
#include "support/table.hpp"

namespace examples {
namespace {

// Okabe and Ito's palette, which colour-blind readers can tell apart.
constexpr std::array palette{"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                             "#e69f00", "#56b4e9", "#000000", "#999999"};
constexpr int not_found = 127;

/// gnuplot substitutes nothing between single quotes. It has no escape for a line break, and it misreads a
/// doubled quote at the start of a string, so quotes become typographic ones. A byte that is not UTF-8 would
/// make the SVG invalid.
std::string literal(const std::string& text) {
  std::string quoted = "'";
  for (const char c : probedyn::detail::as_utf8(text)) {
    if (c == '\'') {
      quoted += "\u2019";
    } else {
      quoted += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return quoted + "'";
}

std::string datum(double value) { return std::isfinite(value) ? format_number(value) : "NaN"; }

std::ptrdiff_t finite_values(const Series& series) {
  return std::ranges::count_if(series.y, [](double y) { return std::isfinite(y); });
}

void write_data(std::ostream& script, const std::string& block, const Series& series, std::size_t position) {
  script << block << " << END\n";
  for (std::size_t i = 0; i < series.y.size(); ++i) {
    script << datum(series.style == Style::box ? static_cast<double>(position) : series.x.at(i)) << ' '
           << datum(series.y[i]);
    if (!series.low.empty()) script << ' ' << datum(series.low.at(i)) << ' ' << datum(series.high.at(i));
    script << '\n';
  }
  script << "END\n";
}

const char* style_clause(const Series& series) {
  constexpr std::ptrdiff_t fewest_in_box = 4;  // gnuplot draws no box of fewer values
  if (series.style == Style::box && finite_values(series) < fewest_in_box) return "points pt 7 ps 0.6";
  switch (series.style) {
    case Style::dashed: return "lines lw 1.5 dt 2";
    case Style::dots: return "points pt 7 ps 0.25";
    case Style::line_and_points: return "linespoints lw 2 pt 7 ps 0.5";
    case Style::box: return "boxplot fs transparent solid 0.4 pt 7 ps 0.3";
    default: return "lines lw 1.8";
  }
}

/// The command that sets one axis to hold the values of every panel.
std::string shared_range(const Figure& figure, const std::string& axis,
                         std::vector<double> Series::* values) {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const Panel& panel : figure.panels) {
    for (const Series& series : panel.series) {
      for (const double value : series.*values) {
        if (!std::isfinite(value)) continue;
        low = std::min(low, value);
        high = std::max(high, value);
      }
    }
  }
  return low < high ? "set " + axis + "range [" + datum(low) + ":" + datum(high) + "]\n" : "";
}

/// Writes the panel's data, and returns the commands that draw it.
std::string write_panel(std::ostream& script, const Panel& panel, std::size_t index,
                        const std::string& ranges) {
  std::string plots;
  std::string boxes;
  for (std::size_t k = 0; k < panel.series.size(); ++k) {
    const Series& series = panel.series[k];
    if (finite_values(series) == 0) continue;
    const std::string block = "$data_" + std::to_string(index) + "_" + std::to_string(k);
    write_data(script, block, series, k);
    const std::size_t shade = series.colour < 0 ? k : static_cast<std::size_t>(series.colour);
    const std::string colour = std::string(" lc rgb '") + palette[shade % palette.size()] + "' ";
    const bool box = series.style == Style::box;
    if (box) boxes.append(boxes.empty() ? "" : ", ").append(literal(series.name) + " " + std::to_string(k));
    plots.append(plots.empty() ? "plot " : ", ");
    if (!series.low.empty()) {
      plots.append(block).append(" using 1:3:4 with filledcurves fs transparent solid 0.15 noborder");
      plots.append(colour).append("notitle, ");
    }
    plots.append(block).append(" using 1:2 with ").append(style_clause(series)).append(colour);
    plots.append(box || series.name.empty() ? "notitle" : "title " + literal(series.name));
  }
  if (plots.empty()) plots = "unset logscale; plot [0:1] [0:1] NaN notitle";
  const std::string box_axis = boxes.empty()
                                   ? ""
                                   : "set xtics (" + boxes + ")\nset xrange [-0.5:" +
                                         datum(static_cast<double>(panel.series.size()) - 0.5) + "]\n";
  return "reset; set grid lc rgb '#cccccc'; set border 3; set tics nomirror; set key " + panel.key +
         "\nset title " + literal(panel.title) + "\nset xlabel " + literal(panel.x_label) + "\nset ylabel " +
         literal(panel.y_label) + "\n" + (panel.log_x ? "set logscale x\n" : "") +
         (panel.log_y ? "set logscale y\n" : "") + "set format '%g'\n" + box_axis + ranges + plots + "\n";
}

void write_script(const std::filesystem::path& path, const Figure& figure) {
  const auto panels = static_cast<int>(figure.panels.size());
  const int columns = std::clamp(figure.columns, 1, std::max(panels, 1));
  const int rows = std::max((panels + columns - 1) / columns, 1);
  std::ofstream script(path);
  const std::string ranges =
      figure.same_axes ? shared_range(figure, "x", &Series::x) + shared_range(figure, "y", &Series::y) : "";
  std::string commands;
  for (std::size_t k = 0; k < figure.panels.size(); ++k)
    commands += write_panel(script, figure.panels[k], k, ranges);
  script << "set encoding utf8\nset terminal svg noenhanced background 'white' font 'sans-serif,13' size "
         << (columns == 1 ? 760 : 440 * columns) << ',' << (panels == 1 ? 460 : 330 * rows) << '\n'
         << "set output " << literal(figure.name + ".svg") << '\n'
         << "set multiplot layout " << rows << ',' << columns << '\n'
         << commands << "unset multiplot\n";
  script.close();
  if (!script) throw std::runtime_error("cannot write " + path.string());
}

/// Runs gnuplot in `folder` with no shell, and returns its exit status.
int run_gnuplot(const std::filesystem::path& folder, const std::string& script) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
    if (::chdir(folder.c_str()) == 0) ::execlp("gnuplot", "gnuplot", "-d", script.c_str(), nullptr);
    ::_exit(not_found);
  }
  int status = 0;
  return child > 0 && ::waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace

bool draw(const std::filesystem::path& folder, const std::vector<Figure>& figures) {
  bool all_drawn = true;
  bool has_gnuplot = true;
  for (const Figure& figure : figures) {
    const std::filesystem::path script = folder / (figure.name + ".gp");
    try {
      write_script(script, figure);
      const int status = has_gnuplot ? run_gnuplot(folder, script.filename().string()) : not_found;
      if (status == 0) continue;
      if (status != not_found) throw std::runtime_error("gnuplot failed on " + script.string());
      has_gnuplot = false;
    } catch (const std::exception& error) {
      std::cerr << figure.name << ".svg was not drawn: " << error.what() << '\n';
    }
    // What lies there is half drawn, or shows an earlier run.
    std::error_code ignored;
    std::filesystem::remove(folder / (figure.name + ".svg"), ignored);
    all_drawn = false;
  }
  if (!has_gnuplot)
    std::cerr << "gnuplot was not found, so " << folder.string()
              << " has the tables and .gp scripts but no plots\n";
  return all_drawn;
}

}  // namespace examples
