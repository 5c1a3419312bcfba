#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "probedyn/statespace/uncertainty.hpp"

// How plausible_plants() finds the other models that the data allow.

namespace probedyn {
namespace detail {

/// Where the data say nothing, a standardised coefficient is taken to have this standard deviation.
inline constexpr double unexcited_coefficient = 1;

inline ErrorModel fit_error_model(const Dataset& data, const StateSpaceModel& model) {
  using Eigen::MatrixXd;
  constexpr Index earlier = 2;  // the samples before its delay at which an input is also tried
  const Index p = model.outputs();
  const Index m = model.inputs();
  const Index filters = std::max<Index>(affordable_filters(data, 30, 12), 2);
  const double reach = std::min(static_cast<double>(data.usual_length()) / 80, 100.0);
  ErrorModel error;
  error.basis = Basis::graded(filters, std::min(reach, std::pow(1.6, filters - 2)));
  error.channels = p + m;
  for (Index i = 0; i < p; ++i) error.taps.push_back({i, 0});
  for (Index j = 0; j < m; ++j) {
    const Index delay = std::max<Index>(model.loop_delay(j) - std::min(earlier, error.basis.lags / 2), 0);
    error.taps.push_back({p + j, delay});
    if (delay > filters) error.taps.push_back({p + j, 0});
  }

  const Index taps = std::ssize(error.taps);
  std::vector<MatrixXd> signals;  // [taps; prediction errors]
  for (const Segment& segment : aligned(data, model)) {
    MatrixXd tapped(taps, segment.length());
    tapped.topRows(p) = segment.y;
    for (Index c = p; c < taps; ++c) {
      const Index j = error.taps[c].channel - p;
      tapped.row(c) =
          delayed_input(data, segment, j, error.taps[c].delay + std::min<Index>(model.delays[j], 0));
    }
    signals.push_back(stacked(tapped, predict(model, segment).error));
  }
  const Index size = 1 + filters * taps;
  const auto pass = [&](const std::function<void(const MatrixXd&, const MatrixXd&)>& visit) {
    for (const MatrixXd& part : signals) {
      for_each_block(error.basis, part, taps,
                     [&](const MatrixXd& block) { visit(block.topRows(size), block.bottomRows(p)); });
    }
  };

  MatrixXd gram = MatrixXd::Zero(size + p, size + p);
  pass([&](const MatrixXd& regressors, const MatrixXd& errors) {
    add_squares(gram, stacked(regressors, errors));
  });
  gram = mirrored(gram);
  const double count = gram(0, 0);
  // The outputs are known no better than the floor of their noise, and the inputs' coefficients have a prior.
  MatrixXd prior = MatrixXd::Zero(size, size);
  const double least_noise = symmetric_eigenvalues(model.noise)(0);
  for (Index k = 1; k < size; ++k) {
    prior(k, k) = least_noise / (unexcited_coefficient * unexcited_coefficient);
    if ((k - 1) % taps < p) prior(k, k) += count * noise_floor * noise_floor;
  }
  const MatrixXd normal = gram.topLeftCorner(size, size) + prior;
  const MatrixXd fitted = ridged_solve(normal, gram.topRightCorner(size, p)).transpose();
  const MatrixXd left = gram.bottomRightCorner(p, p) - times(fitted, gram.topRightCorner(size, p));
  error.noise_factor =
      ridged_factor(floored(symmetric_part(left) / std::max(count - static_cast<double>(size), 1.0)));
  error.coefficients = fitted.rightCols(size - 1);

  // Samples with large errors count for less than their leverage promises.
  const MatrixXd W = invert_lower(error.noise_factor);
  MatrixXd scatter = prior;
  pass([&](const MatrixXd& regressors, const MatrixXd& errors) {
    const Eigen::VectorXd sizes =
        times(W, errors - times(fitted, regressors)).colwise().squaredNorm() / static_cast<double>(p);
    add_squares(scatter, regressors * sizes.cwiseMax(1).cwiseSqrt().asDiagonal());
  });
  error.spread = ridged_solve(normal, ridged_factor(mirrored(scatter))).bottomRows(size - 1).transpose();
  return error;
}

/// Moves one input's delay away from the fitted one until the data object.
inline void add_delay_rivals(const Dataset& data, const Candidate& fitted, Index input,
                             std::vector<Rival>& rivals) {
  const Index own = fitted.model.delays[input];
  const Index most = std::min(own + data.usual_length() / 8, max_delay);
  for (const Index direction : {-1, 1}) {
    Candidate rival = fitted;
    for (Index distance = 1; own >= 0; distance += 1 + distance / 2) {
      const Index delay = std::max<Index>(own + direction * distance, 0);
      if (delay == rival.model.delays[input] || delay > most) break;
      rival.model.delays[input] = delay;
      const Index skip =
          std::min(std::max(std::ranges::max(rival.model.delays), own), data.usual_length() / 2);
      const Batch batch = aligned(data, rival.model.delays, skip);
      const double loss =
          refit(rival, batch, 4).cost - evaluate(fitted.model, aligned(data, fitted.model.delays, skip)).cost;
      if (!(loss * static_cast<double>(rows_of(batch)) < delay_objection)) break;
      rivals.push_back({rival.model, Rival::Kind::delay, data.y.rows() + input});
    }
  }
}

/// Fits each half of the log, and the high and the low samples of each column. They differ where the plant
/// drifts or is not linear, or where a few rows decide the fit.
inline void add_local_rivals(const Batch& batch, const StateSpaceModel& fitted, std::vector<Rival>& rivals) {
  constexpr double weight_of_the_rest = 0.05;  // it settles what the half leaves open
  constexpr Index fewest_samples_an_unknown = 10;
  const Index p = fitted.outputs();
  const Index channels = p + fitted.inputs();
  const Index rows = rows_of(batch);
  const Index work = rows * step_work(fitted.order(), p, fitted.inputs());
  if (rows * p < 2 * fewest_samples_an_unknown * fitted.order() * (channels + p)) return;
  for (Index channel = -1; channel < channels && (channel + 2) * work < 10 * search_work; ++channel) {
    for (const double side : {-1.0, 1.0}) {
      SampleWeights weights;
      Index seen = 0;
      for (const Segment& segment : batch) {
        Eigen::VectorXd& weight = weights.emplace_back(segment.length());
        for (Index t = 0; t < weight.size(); ++t, ++seen) {
          const Index before = std::max<Index>(t - 1, 0);  // known before the error, so that there is no bias
          const double value = channel < 0   ? static_cast<double>(2 * seen - rows)
                               : channel < p ? segment.y(channel, before)
                                             : segment.u(channel - p, before);
          weight(t) = side * value > 0 ? 1 : std::sqrt(weight_of_the_rest);
        }
      }
      Rival rival{fitted, channel < 0 ? Rival::Kind::period : Rival::Kind::level, channel};
      refine(rival.model, batch, Unknowns::dynamics, 2, {}, weights);
      rivals.push_back(std::move(rival));
    }
  }
}

}  // namespace detail

template <class>
Result<PlausiblePlants> plausible_plants(const Dataset& data, const StateSpaceFit& fit) {
  using namespace detail;
  const Index p = data.y.rows();
  const Index m = data.u.rows();
  if (fit.model.outputs() != p || fit.model.inputs() != m || fit.samples != data.size()) {
    return {Status::wrong_size, "the data are not those that the model was fitted to"};
  }
  PlausiblePlants plants;
  plants.nominal = fit.standardised();
  plants.scaling = data.scaling;
  plants.samples = data.size();
  for (const InputFinding& input : fit.inputs) plants.established.push_back(input.established);
  plants.low = plants.high = Eigen::VectorXd::Zero(p + m);
  for (const Dataset::Run& run : data.runs) {
    const Eigen::MatrixXd both =
        stacked(data.y.middleCols(run.begin, run.length()), data.u.middleCols(run.begin, run.length()));
    plants.low = plants.low.cwiseMin(both.rowwise().minCoeff());
    plants.high = plants.high.cwiseMax(both.rowwise().maxCoeff());
  }
  for (Eigen::VectorXd* end : {&plants.low, &plants.high}) *end = data.scaling.restored(*end);
  plants.error = fit_error_model(data, plants.nominal);

  const Dataset part =
      thinned(data, std::max<Index>(4000, 2 * search_work / step_work(plants.nominal.order() + 2, p, m)));
  // The rivals are refitted to the part, so they are measured against a model that is too.
  Candidate baseline{plants.nominal};
  refit(baseline, aligned(part, plants.nominal), 8);
  for (Index j = 0; j < m; ++j) {
    if (plants.established[j]) add_delay_rivals(part, baseline, j, plants.rivals);
  }
  if (auto growing = with_faint_mode(baseline.model, aligned(part, plants.nominal), fit.may_have_feedback()))
    plants.rivals.push_back({*std::move(growing), Rival::Kind::growth});
  add_local_rivals(aligned(part, plants.nominal), plants.nominal, plants.rivals);
  return plants;
}
PROBEDYN_PRECOMPILE(plausible_plants);

template <class>
ResponseBand response_band(const PlausiblePlants& plants, const FrequencyGrid& grid) {
  constexpr double deviations = 2;
  const Index p = plants.nominal.outputs();
  const Index m = plants.nominal.inputs();
  ResponseBand band{frequency_response(plants.nominal, grid), {}};
  const Factors corrected = plants.error.corrected(factors(plants.nominal, grid), grid);
  const Response noise_path = corrected.M.inverse().first;
  std::vector<Response> others{noise_path * corrected.N};
  for (const Rival& rival : plants.rivals) others.push_back(frequency_response(rival.model, grid));

  // To first order ΔG = M⁻¹ Δ [G; I].
  const Response lifted = detail::identity(p + m).leftCols(p).eval() * band.nominal +
                          Response(grid.size(), detail::identity(p + m).rightCols(m));
  const Response variance = lifted.adjoint() * plants.error.variance(grid) * lifted;
  const Response noise = (noise_path * plants.error.noise_factor).adjoint();
  for (Index j = 0; j < m; ++j) {
    for (Index i = 0; i < p; ++i) {
      Eigen::ArrayXd radius =
          deviations * (variance(j, j).real() * noise.columns(i, 1).squared_norm()).abs().sqrt();
      for (const Response& other : others)
        radius = radius.max((other(i, j) - band.nominal(i, j)).abs2().sqrt());
      const double unit = plants.scaling.spread(i) / plants.scaling.spread(p + j);
      band.nominal(i, j) *= unit;
      band.radius.emplace_back(unit * radius);
    }
  }
  return band;
}
PROBEDYN_PRECOMPILE(response_band);

}  // namespace probedyn
