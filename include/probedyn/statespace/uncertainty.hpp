#pragma once

#include <vector>

#include "probedyn/statespace/detail/error_model.hpp"
#include "probedyn/statespace/fit.hpp"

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

/// `data` must be those of the fit.
PROBEDYN_HEAVY Result<PlausiblePlants> plausible_plants(const Dataset& data, const StateSpaceFit& fit);

/// The frequency response in the data's own units, with the range of its size and phase over the plants.
struct ResponseBand {
  Response nominal;
  /// For each output and input, at i + outputs × j: how far the plants lie from it in the complex plane.
  std::vector<Eigen::ArrayXd> radius;
};

PROBEDYN_HEAVY ResponseBand response_band(const PlausiblePlants& plants, const FrequencyGrid& grid);

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/statespace/detail/rivals.hpp"
#endif
