#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/statespace/detail/error_model.hpp"
#include "probedyn/statespace/fast_lags.hpp"
#include "probedyn/statespace/fit.hpp"
#include "probedyn/statespace/smoothing.hpp"

namespace probedyn {

/// Another model that the data allow, standardised.
struct Rival {
  enum class Kind {
    delay,     ///< one input has another delay, and the fit is about as good
    period,    ///< fitted to half of the log
    level,     ///< fitted to where one column is high or low
    growth,    ///< it has an unstable mode more, and the fit is about as good
    load,      ///< it lacks a slow mode, which is taken for a drifting load
    smoothing  ///< it has a longer delay in place of the lags that smoothing the log would add
  };

  StateSpaceModel model;
  Kind kind = Kind::delay;
  Index channel = 0;  ///< of [y; u], for a delay, a level or smoothing
};

/// The plants that the data cannot tell apart. All of it is in standardised units, but for the ranges.
struct PlausiblePlants {
  StateSpaceModel nominal;
  Scaling scaling;
  std::vector<bool> established;  ///< for each input
  std::vector<Rival> rivals;
  detail::ErrorModel error;  ///< what more lags would add, and how well each frequency was excited
  Eigen::VectorXd low;       ///< the range of [y; u] in the data, in their own units
  Eigen::VectorXd high;
  Index samples = 0;
};

namespace detail {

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

/// `data` must be those of the fit.
PROBEDYN_HEAVY Result<PlausiblePlants> plausible_plants(const Dataset& data, const StateSpaceFit& fit) {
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
  if (growing_modes(baseline.model, data.size()) > growing_modes(plants.nominal, data.size()))
    plants.rivals.push_back({baseline.model, Rival::Kind::growth});
  if (auto growing = with_faint_mode(baseline.model, aligned(part, plants.nominal), fit.may_have_feedback()))
    plants.rivals.push_back({*std::move(growing), Rival::Kind::growth});
  add_local_rivals(aligned(part, plants.nominal), plants.nominal, plants.rivals);
  return plants;
}
PROBEDYN_PRECOMPILE(plausible_plants);

/// Adds the plants that would give the same log once it was smoothed: those that lack the lags shorter than
/// the smoother, and whose delays are longer by up to its length.
inline void allow_for_smoothing(PlausiblePlants& plants, const Smoothing& smoothing) {
  constexpr Index steps = 4;
  if (smoothing.length == 0) return;
  const std::vector<StateSpaceModel> sharper =
      detail::without_fast_lags(plants.nominal, std::exp(-1 / static_cast<double>(smoothing.length)));
  StateSpaceModel model = sharper.empty() ? plants.nominal : sharper.back();
  for (Index k = 1; k <= steps; ++k) {
    for (Index j = 0; j < model.inputs(); ++j)
      model.delays[j] = plants.nominal.loop_delay(j) + k * smoothing.length / steps;
    plants.rivals.push_back({model, Rival::Kind::smoothing, smoothing.output});
  }
}

/// The frequency response in the data's own units, with the range of its size and phase over the plants.
struct ResponseBand {
  Response nominal;
  /// For each output and input, at i + outputs × j: how far the plants lie from it in the complex plane.
  std::vector<Eigen::ArrayXd> radius;
};

inline ResponseBand response_band(const PlausiblePlants& plants, const FrequencyGrid& grid) {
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

}  // namespace probedyn
