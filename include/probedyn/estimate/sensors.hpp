#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/result.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn {

inline constexpr int max_found_delay = 5;   ///< samples
inline constexpr int max_given_delay = 64;  ///< samples
inline constexpr Index max_estimated_states = 32;

/// What a plant reports each sample. Whatever is left out is found from the data.
struct Sensors {
  /// The state that each reading measures. If empty: the positions of a model with `rates`, such as a
  /// mechanism, and otherwise every state. The reading of an angle may wrap.
  std::vector<Index> measured{};
  std::vector<double> noise{};       ///< the standard deviation of each reading, quantisation aside
  std::vector<double> resolution{};  ///< the step of each reading; 0 if it has none
  std::optional<double> delay{};     ///< samples before an input acts, perhaps with a fraction

  /// With `measured` filled in.
  Outcome check(Index states) const {
    const auto usable = [&](Index i) { return i >= 0 && i < states && std::ranges::count(measured, i) == 1; };
    if (!std::ranges::all_of(measured, usable))
      return {Status::invalid_option, "measured must name distinct states, counted from 0"};
    for (const auto* list : {&noise, &resolution}) {
      if (!list->empty() && list->size() != measured.size())
        return {Status::wrong_size, "noise and resolution need one entry for each reading, or none"};
      if (!std::ranges::all_of(*list, [](double value) { return value >= 0 && std::isfinite(value); }))
        return {Status::invalid_option, "noise and resolution must be finite, and zero or positive"};
    }
    if (delay && !(*delay >= 0 && *delay <= max_given_delay))
      return {Status::invalid_option, "the delay must be from 0 to 64 samples"};
    if (states > max_estimated_states)
      return {Status::too_large, "learning from readings is limited to 32 states"};
    return {};
  }
};

/// How a plant and its sensors differ from a model of them.
struct Imperfections {
  Eigen::VectorXd process;  ///< the variance of each learned row's drift, averaged over a sample
  Eigen::VectorXd sensor;   ///< the variance of each reading, quantisation included
  Eigen::VectorXd spread;   ///< the size of each state, as the doubt about one that is not yet observed
  double delay = 0;         ///< samples

  Imperfections(Index states, Index outputs, Index readings)
      : process(Eigen::VectorXd::Ones(outputs)),
        sensor(Eigen::VectorXd::Ones(readings)),
        spread(Eigen::VectorXd::Ones(states)) {}

  /// Whether a filter of these sizes can run on them.
  bool fits(Index states, Index outputs, Index readings) const {
    const auto sound = [](const Eigen::VectorXd& values, Index size) {
      return values.size() == size && values.allFinite() && (values.array() > 0).all();
    };
    return sound(process, outputs) && sound(sensor, readings) && sound(spread, states) && delay > -1 &&
           delay <= max_given_delay;
  }

  void serialise(Archive auto& archive) {
    archive.sized(process, sensor, spread, delay);
    archive.require(delay > -1 && delay <= max_given_delay);
  }
};

/// What an earlier run or fit has found of a model, beside its parameters.
struct Knowledge {
  Eigen::VectorXd deviations{};  ///< of the parameters; a few per cent of each if empty
  std::optional<Imperfections> imperfections{};
  double delay = 0;  ///< samples

  Outcome check(Index states, Index outputs, Index readings, Index parameters) const {
    if ((deviations.size() == 0 ||
         (deviations.size() == parameters && deviations.allFinite() && deviations.minCoeff() > 0)) &&
        (!imperfections || imperfections->fits(states, outputs, readings)) && delay >= 0 &&
        delay <= max_given_delay)
      return {};
    return {Status::invalid_option, "what is known of the model must be positive, and have its sizes"};
  }
};

}  // namespace probedyn
