#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "probedyn/statespace/robust_fit.hpp"

// How fit_without_outliers() finds the rows that a model cannot explain.

namespace probedyn {
namespace detail {

/// The errors of a model's predictions at each column of a dataset; zero where there is no prediction.
struct Misses {
  Eigen::ArrayXXd errors;
  Eigen::ArrayXXd excused;  ///< half of the change that the inputs were predicted to cause lately
  std::vector<Dataset::Run> runs;

  Misses(const Dataset& data, const StateSpaceModel& model)
      : errors(Eigen::ArrayXXd::Zero(data.y.rows(), data.y.cols())), excused(errors) {
    const Eigen::MatrixXd first_effect = times(model.C, model.B);
    for (const Segment& segment : aligned(data, model)) {
      const Index begin = runs.emplace_back(segment.run).begin;
      const Index later = segment.length() - 2;
      errors.middleCols(begin, segment.length()) = predict(model, segment).error.cwiseAbs();
      excused.middleCols(begin + 2, later) =
          0.5 * times(first_effect, segment.u.middleCols(1, later) - segment.u.leftCols(later)).cwiseAbs();
    }
  }
};

/// A plant that is fitted to its free run is not moved by a miss within that run's usual error, though it
/// would be by the seam that leaving the sample out makes.
inline Eigen::VectorXd harmless_misses(const Dataset& data, const StateSpaceFit& fit) {
  if (!fit.free_run_fit) return Eigen::VectorXd::Zero(data.y.rows());
  const StateSpaceModel model = fit.standardised();
  const Batch batch = aligned(data, model);
  return multi_step_error(model, batch, evaluate(model, batch), data.y.cols()).cwiseSqrt();
}

/// Single errors far beyond the rest, and beyond `harmless`. None if they are too many to be accidents, or
/// too small to matter.
inline void find_outliers(const Misses& misses, Index output, double harmless,
                          std::vector<BadStretch>& found) {
  constexpr double deviations = 6;
  constexpr double gross = 15;
  constexpr double weighty = 0.01;  // of all squares
  constexpr double most_share_of_samples = 0.05;
  constexpr double least_share_of_squares = 0.15;
  std::vector<double> sizes;
  for (const Dataset::Run& run : misses.runs) {
    for (Index t = run.begin; t < run.end; ++t) sizes.push_back(misses.errors(output, t));
  }
  const auto count = static_cast<double>(sizes.size());
  const double squares = misses.errors.row(output).square().sum();
  const double deviation =
      std::max({quantile_of(sizes, 0.9) / 1.645, 0.3 * std::sqrt(squares / count), 10 * noise_floor});
  std::vector<BadStretch> outliers;
  double samples = 0;
  double their_squares = 0;
  for (Index t = 0; t < misses.errors.cols(); ++t) {
    const double error = misses.errors(output, t);
    if (error <= std::max(deviations * deviation + misses.excused(output, t), harmless)) continue;
    const bool continues = !outliers.empty() && t <= outliers.back().end + shortest_segment;
    // A misfit builds up over some samples, and an accident does not.
    const double before =
        misses.errors.row(output).segment(std::max<Index>(t - 3, 0), std::min<Index>(t, 3)).sum() / 3;
    if (!continues &&
        (error < deviations * before || (error < gross * deviation && error * error < weighty * squares)))
      continue;
    ++samples;
    their_squares += error * error;
    if (!continues) outliers.push_back({t, t, output, BadStretch::Kind::unexplained});
    outliers.back().end = t + 1;
  }
  if (samples > most_share_of_samples * count || their_squares < least_share_of_squares * squares) return;
  found.insert(found.end(), outliers.begin(), outliers.end());
}

/// Stretches in which a column holds one value while the model misses by much more than elsewhere. A frozen
/// input shows in no other way.
inline void find_frozen(const Dataset& data, const StateSpaceModel& model, const Misses& misses,
                        Index channel, std::vector<BadStretch>& found) {
  constexpr Index shortest = 8;
  constexpr double sudden = 10;   // deviations
  constexpr double worse_by = 6;  // in mean square
  const Index p = data.y.rows();
  const auto column = data.channel(channel);
  const Index lag = channel < p ? 0 : 1 + model.delays[channel - p];
  const Eigen::ArrayXd totals = misses.errors.square().rowwise().sum();
  const auto count = static_cast<double>(data.size());
  std::vector<BadStretch> frozen;
  std::vector<double> lengths;
  for (const Dataset::Run& run : misses.runs) {
    for (Index begin = run.begin, end = begin + 1; begin < run.end; begin = end++) {
      while (end < run.end && column(end) == column(begin)) ++end;
      const Index felt = std::min(end + lag, run.end) - begin - lag;
      lengths.push_back(static_cast<double>(end - begin));
      if (felt < shortest || 3 * felt > data.size()) continue;
      const auto length = static_cast<double>(felt);
      const Eigen::ArrayXd inside = misses.errors.middleCols(begin + lag, felt).square().rowwise().sum();
      const Eigen::ArrayXd outside = (totals - inside) / (count - length) + 100 * noise_floor * noise_floor;
      // An output that comes to rest and leaves it gently is held by friction or a stop, and is no fault.
      if (channel < p &&
          (end == run.end || std::abs(column(end) - column(begin)) < sudden * std::sqrt(outside(channel))))
        continue;
      if ((inside / length > worse_by * outside).any())
        frozen.push_back({begin, end, channel, BadStretch::Kind::stuck});
    }
  }
  // A column that is often held this long is meant to be, and the misses are the model's own.
  const double usual = quantile_of(lengths, 0.75);
  for (const BadStretch& stretch : frozen) {
    if (static_cast<double>(stretch.end - stretch.begin) > 3 * usual) found.push_back(stretch);
  }
}

/// Joins runs across a few lost outputs by putting the model's predictions in their place, if the model then
/// goes on predicting well. Every seam would let a free run start afresh, and hide its errors. True if it
/// joined any.
inline bool bridge_gaps(Dataset& data, const StateSpaceModel& model) {
  constexpr Index widest = 3;
  constexpr Index lead = 200;  // samples in which the predictor settles
  constexpr Index checked = 3;
  constexpr double deviations = 5;
  const Eigen::MatrixXd W = whitener(model.noise);
  std::vector<Dataset::Run> joined;
  for (const Dataset::Run& run : data.runs) {
    bool fits = !joined.empty() && joined.back().history == run.history &&
                run.begin - joined.back().end <= widest && joined.back().length() > 2 * model.order() &&
                run.length() > checked;
    if (fits) {
      const Index gap = joined.back().end;
      const Index first = std::max(joined.back().begin, gap - lead);
      const Index length = run.begin + checked - first;
      Segment segment{data.y.middleCols(first, length),
                      Eigen::MatrixXd(model.inputs(), length),
                      {run.history, first, first + length}};
      for (Index j = 0; j < model.inputs(); ++j)
        segment.u.row(j) = delayed_input(data, segment, j, model.delays[j]);
      const PredictedRun before =
          predict(model, {segment.y.leftCols(gap - first), segment.u.leftCols(gap - first)});
      const Eigen::MatrixXd drive = forcing(model, segment);
      Eigen::MatrixXd x = before.x.rightCols(1);
      Eigen::MatrixXd error = before.error.rightCols(1);
      for (Index t = gap; t < run.begin + checked && fits; ++t) {
        x = times(model.A, x) + times(model.K, error) + drive.col(t - 1 - first);
        const Eigen::VectorXd predicted = times(model.C, x) + model.output_offset;
        if (t < run.begin) data.y.col(t) = predicted;
        error = data.y.col(t) - predicted;
        fits = times(W, error).cwiseAbs().maxCoeff() < deviations;
      }
    }
    if (fits) joined.back().end = run.end;
    if (!fits) joined.push_back(run);
  }
  return std::exchange(data.runs, joined).size() > joined.size();
}

}  // namespace detail

template <class>
Result<StateSpaceFit> fit_without_outliers(Dataset& data, Screening& screening,
                                           const StateSpaceOptions& options) {
  constexpr int most_refits = 2;
  Result<StateSpaceFit> fit = fit_state_space(data, options);
  for (int round = 0; fit && round < most_refits; ++round) {
    const StateSpaceModel model = fit->standardised();
    const detail::Misses misses(data, model);
    std::vector<BadStretch> found;
    for (Index k = 0; k < model.outputs() + model.inputs(); ++k)
      detail::find_frozen(data, model, misses, k, found);
    const bool frozen = !found.empty();
    const Eigen::VectorXd harmless = detail::harmless_misses(data, *fit);
    for (Index i = 0; i < model.outputs() && !frozen; ++i)
      detail::find_outliers(misses, i, harmless(i), found);
    for (BadStretch& stretch : found) {
      stretch.begin = data.samples[stretch.begin];
      stretch.end = data.samples[stretch.end - 1] + 1;
      detail::leave_out(data, stretch);
      screening.stretches.push_back(stretch);
    }
    if (!detail::bridge_gaps(data, model) && found.empty()) break;
    std::ranges::sort(screening.stretches);
    data.standardise();
    fit = fit_state_space(data, options);
  }
  return fit;
}
PROBEDYN_PRECOMPILE(fit_without_outliers);

}  // namespace probedyn
