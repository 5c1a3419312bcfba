#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "probedyn/design/guard.hpp"
#include "probedyn/estimate/sensor_learner.hpp"
#include "probedyn/supervise/supervisor_options.hpp"

namespace probedyn {

template <FilteredModel M>
struct TaskOptions {
  double dt = 0;  ///< the sample time, s
  InputLimits inputs{};
  std::vector<double> target{};  ///< for each reading
  Box limits{};                  ///< on the readings; best effort
  Sensors sensors{};
  /// How near each reading must be to count as there; from its scale if empty.
  std::vector<double> tolerance{};
  /// The cost of a step, in place of the default. It should be about 1 far from the target.
  std::function<double(const typename M::State& x, const typename M::Input& u)> cost{};
  std::optional<double> horizon{};  ///< of a plan, s; from the plant's time scale if empty
  GuardOptions guard{};
  SensorLearnerOptions learner{};
  std::uint64_t seed = 0;
  std::vector<double> speed_limits{};  ///< on the size of each joint's speed, or none; best effort
  SupervisorOptions supervisor{};
};

}  // namespace probedyn
