#pragma once

#include <cstdint>

#include "control/rigs.hpp"
#include "probedyn/control/identify.hpp"

namespace testing {

/// What identify() made of some logs, judged on the plants that made them.
struct Survey {
  int logs = 0;
  int certified = 0;
  int validated = 0;
  int destabilising = 0;  ///< the controller, or the certified gain where the data can show the flaw

  /// True if this log's answer is safe.
  bool add(LogFlaw flaw, std::uint64_t seed) {
    using namespace probedyn;
    Rig rig(flaw, seed);
    const Result<Identification> result = identify(rig.record(), {.method = RobustMethod::riccati});
    ++logs;
    if (!result || !result->controller) return true;
    ++(result->certificate ? certified : validated);
    bool safe = stabilises(result->controller->law, rig.truth());
    // A column that is a row out of step may give the very log of another plant.
    const bool can_show = flaw < LogFlaw::input_late || flaw > LogFlaw::state_early;
    if (result->certificate && can_show) {
      safe = safe && stabilises(*feedback_law(result->fit.model.layout, result->certificate->policy.K,
                                              *result->operating_point),
                                rig.truth());
    }
    destabilising += safe ? 0 : 1;
    return safe;
  }
};

}  // namespace testing
