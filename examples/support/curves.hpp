#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/loops/curves.hpp"

namespace examples {

/// What the tables and figures of a comparison call things.
struct CurveLabels {
  std::string plant;
  std::vector<std::string> states;
  double dt = 1;
  std::pair<Eigen::Index, Eigen::Index> phase_plane = {0, 1};  ///< the states to plot against each other
  std::string learner = "gauss-newton";
  std::string error = "mean squared error of the drift";
};

/// That quantile over the trials, at each checkpoint.
std::vector<double> curve(const probedyn::LearningCurves& curves, double level);

/// A table of median errors. Here and below, `all` holds one or more of the same steps and trials.
void print_curves(const CurveLabels& labels, const std::vector<probedyn::LearningCurves>& all);

/// Writes errors.csv, trajectories.csv, error.svg and phase.svg. Returns whether the figures were drawn.
bool write_curves(const std::filesystem::path& folder, const CurveLabels& labels,
                  const std::vector<probedyn::LearningCurves>& all);

}  // namespace examples
