#pragma once

#include <cmath>
#include <filesystem>
#include <iomanip>
#include <numbers>
#include <ostream>
#include <string>
#include <utility>

#include "probedyn/io/model_json.hpp"
#include "probedyn/numerics/lyapunov.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"
#include "support/table.hpp"

namespace examples::robust {

inline Eigen::MatrixXd matrix_at(const Json& object, const std::string& key) {
  return probedyn::detail::JsonFields(object).matrix(key);
}

inline void print_summary(std::ostream& out, const Json& answer) {
  const auto line = [&](const std::string& label, const std::string& pointer) {
    const Json::json_pointer where(pointer);
    if (answer.contains(where) && answer[where].is_number())
      out << std::left << std::setw(40) << label << answer[where].get<double>() << '\n';
  };
  out << answer["status"].get<std::string>();
  if (answer.contains("reason")) out << ": " << answer["reason"].get<std::string>();
  if (answer["status"] == "feasible")
    out << ": the bound holds, but rounding kept it above the least possible";
  out << '\n';
  const bool planned = answer.contains("epochs");
  line(planned ? "planned cost over all epochs" : "bound on the cost of a step", "/cost");
  line("bound on the cost of a step, epoch 1", "/first_epoch_bound");
  line("cost on the worst plant found", "/worst_plant/cost");
  line("cost on the estimated plant", "/nominal_cost");
  line("lambda", "/lambda");
  line("closed-loop spectral radius", "/closed_loop_radius");
  for (const auto& [key, title] : {std::pair{"K", "K, for u = K x"},
                                   {"Sigma", "Sigma, the covariance of the dither"},
                                   {"X", "X, the cost-to-go"}}) {
    if (answer.contains(key)) out << '\n' << title << ":\n" << matrix_at(answer, key) << '\n';
  }
}

inline Series poles(const std::string& name, const Eigen::MatrixXd& A) {
  Series series{.name = name, .style = Style::dots};
  for (const auto& pole : probedyn::eigenvalues(A)) {
    series.x.push_back(pole.real());
    series.y.push_back(pole.imag());
  }
  return series;
}

/// Writes the answer's matrices as one table, and plots the poles. Without a gain there is nothing to write.
inline void write_files(const std::filesystem::path& folder, const probedyn::ModelFile& model,
                        const Json& answer) {
  if (!answer.contains("K")) return;
  Table table(folder / "matrices.csv", {"matrix", "row", "column", "value"});
  for (const std::string key : {"K", "Sigma", "X"}) {
    const Eigen::MatrixXd matrix = matrix_at(answer, key);
    for (Eigen::Index i = 0; i < matrix.rows(); ++i) {
      for (Eigen::Index j = 0; j < matrix.cols(); ++j) table.row({key, i + 1, j + 1, matrix(i, j)});
    }
  }
  table.close();

  Series circle{.name = "unit circle", .style = Style::dashed};
  for (int degree = 0; degree <= 360; degree += 2) {
    circle.x.push_back(std::cos(degree * std::numbers::pi / 180));
    circle.y.push_back(std::sin(degree * std::numbers::pi / 180));
  }
  const Eigen::MatrixXd K = matrix_at(answer, "K");
  const auto loop = [&](const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) -> Eigen::MatrixXd {
    return A + Eigen::MatrixXd(B * K);
  };
  Panel panel{.title = "Poles",
              .x_label = "real part",
              .y_label = "imaginary part",
              .key = "top left",
              .series = {circle, poles("open loop", model.set.A),
                         poles("closed loop", loop(model.set.A, model.set.B))}};
  if (const auto worst = answer.find("worst_plant"); worst != answer.end())
    panel.series.push_back(
        poles("closed loop, worst plant found", loop(matrix_at(*worst, "A"), matrix_at(*worst, "B"))));
  draw(folder, {{.name = "poles", .panels = {panel}}});
}

}  // namespace examples::robust
