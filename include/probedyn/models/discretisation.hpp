#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "probedyn/core/result.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn {

/// How a model meets a sampled plant.
struct Discretisation {
  double dt = 0;                  ///< the sample time
  Index substeps = 1;             ///< Runge-Kutta steps in a sample, from 1 to 1000
  std::vector<Index> measured{};  ///< the states that the sensors read; all if empty
  /// The samples before each input acts; zeros if empty. One of -1 acts on the reading that is logged with
  /// it.
  std::vector<Index> delays{};

  Outcome check(Index states, Index inputs) const {
    if (!(dt > 0 && std::isnormal(dt))) return Status::invalid_time_step;
    if (substeps < 1 || substeps > 1000) return {Status::invalid_option, "substeps must be from 1 to 1000"};
    const auto usable = [&](Index i) { return i >= 0 && i < states && std::ranges::count(measured, i) == 1; };
    if (!std::ranges::all_of(measured, usable))
      return {Status::invalid_option, "measured must name distinct states, counted from 0"};
    if (!delays.empty() && std::ssize(delays) != inputs)
      return {Status::wrong_size, "each input needs one delay"};
    if (!std::ranges::all_of(delays, [](Index delay) { return delay >= -1 && delay <= 1000; }))
      return {Status::invalid_option, "a delay must be from -1 to 1000 samples"};
    return {};
  }

  /// With `measured` and `delays` filled in.
  Discretisation completed(Index states, Index inputs) const {
    Discretisation whole = *this;
    for (Index i = 0; i < states && measured.empty(); ++i) whole.measured.push_back(i);
    whole.delays.resize(inputs);
    return whole;
  }

  bool operator==(const Discretisation&) const = default;
};

}  // namespace probedyn
