#pragma once

#include <cmath>

#include "probedyn/control/margins.hpp"
#include "probedyn/control/operating_point.hpp"

namespace probedyn {

struct ControllerOptions {
  /// A NaN leaves that output free. If it is empty, all are held near the data's mean, as far as the inputs
  /// can.
  Eigen::VectorXd set_point{};
  /// Q on the outputs and R on the commanded inputs. If either is given, the other is the identity, and they
  /// are kept as far as the margins allow.
  CostWeights weights{};
  Index disturbances = 0;         ///< how many of the last inputs are measured, and cannot be commanded
  bool exact_timing = false;      ///< the loop need not tolerate an error of one sample in timing
  Eigen::VectorXd input_range{};  ///< of each commanded actuator, if known; it bounds the chatter
  double most_uncertainty = 1;    ///< that is vouched for; no more than 1
};

/// What keeps a design from being vouched for.
enum class Obstacle {
  none,
  no_effect,     ///< no commanded input has an established effect on the outputs to be held
  uncertainty,   ///< the data excite the plant too little
  delay,         ///< they allow too many delays
  drift,         ///< the halves of the log disagree
  growth,        ///< they allow an unstable mode that the fitted model lacks
  load,          ///< a slow mode may be the plant's own or a drifting load
  nonlinearity,  ///< the models at high and low levels disagree
  misfit,        ///< the model corrected with more lags disagrees
  timing,        ///< a sample's error in timing would destabilise the loop
  fragility,     ///< the fitted model itself allows no margins
  smoothing      ///< an output was smoothed, which hides the delay
};

struct ControllerDesign {
  FeedbackLaw law;  ///< in the data's units; empty with Obstacle::no_effect
  Margins margins;
  Index held = 0;  ///< how many outputs, or combinations of them, have no steady offset
  double slowness =
      HUGE_VAL;  ///< about the logarithm of the errors after steps; compare it only on the same data
  Obstacle obstacle = Obstacle::no_effect;
  Index channel = 0;  ///< of [y; u], for a delay, a nonlinearity or smoothing

  bool vouched_for() const { return obstacle == Obstacle::none; }
};

inline Outcome check(const ControllerOptions& options, Index outputs, Index inputs) {
  if (options.disturbances < 0 || options.disturbances >= inputs) {
    return {Status::invalid_option, "at least one input must be commanded"};
  }
  if (!(options.most_uncertainty > 0 && options.most_uncertainty <= 1))
    return {Status::invalid_option, "most_uncertainty must be above 0 and no more than 1"};
  return first_failure(
      {detail::completed_weights(options.weights, outputs, inputs - options.disturbances).outcome(),
       detail::check_set_point(options.set_point, outputs)});
}

/// The offset-free controller that rejects a load and follows a set point fastest while it keeps its margins
/// on all the plants. Use it only if vouched_for(): otherwise it is the attempt that came nearest. If not
/// every output asked for can be held, it holds fewer.
PROBEDYN_HEAVY Result<ControllerDesign> design_controller(const PlausiblePlants& plants,
                                                          const ControllerOptions& options = {});

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/control/detail/controller_search.hpp"
#endif
