#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "probedyn/control/certified_policy.hpp"
#include "probedyn/learn/credible_set.hpp"
#include "probedyn/learn/samples.hpp"

namespace probedyn {

struct IdentifyOptions {
  CostWeights weights{};  ///< Q on x(t) alone, and R on the commanded inputs; an empty one is the identity
  Index lags = 0;         ///< 0 chooses them
  Confidence confidence{};
  Eigen::VectorXd set_point{};  ///< as for operating_point()
  ChannelNames names{};
  std::optional<RobustMethod> method{};  ///< by default the SDP, or Riccati past 24 regressors, for speed
  Index disturbances = 0;  ///< how many of the last inputs are measured, and cannot be commanded

  // The rest is for identify() alone.
  std::vector<Index> angles{};                 ///< the states that may wrap
  std::optional<Index> order{};                ///< of the state-space model
  std::optional<std::vector<Index>> delays{};  ///< of each input, in samples
  bool plain_gain = false;                     ///< makes the controller the certified K, where there is one
  /// The caller ran the loop, and knows that each input came after the states of its row, and from no other
  /// sensor.
  bool in_step = false;
  Eigen::VectorXd input_range{};  ///< as for design_controller()
  std::optional<double>
      turn{};  ///< what the angles' sensors read over one turn; else their wraps must show it
  bool output_error =
      false;  ///< as for fit_state_space(); such a model only simulates, and gets no controller
};

namespace detail {

inline Result<CostWeights> completed_weights(CostWeights weights, Index states, Index inputs) {
  if (weights.N.size() > 0)
    return {Status::invalid_option, "identification takes no cross weight N; pass it to robust_lqr"};
  if (weights.Q.size() == 0) weights.Q = Eigen::MatrixXd::Identity(states, states);
  if (weights.R.size() == 0) weights.R = Eigen::MatrixXd::Identity(inputs, inputs);
  if (Outcome valid = check(weights, states, inputs); !valid) return valid;
  return weights;
}

inline Outcome check_set_point(const Eigen::VectorXd& set_point, Index states) {
  if (set_point.size() != 0 && set_point.size() != states) {
    return {Status::wrong_size, "the set point needs one value for each state"};
  }
  if ((set_point.array().abs() > max_magnitude).any())
    return {Status::non_finite, "the set point is infinite"};
  return {};
}

}  // namespace detail

inline Outcome check(const IdentifyOptions& options, Index states, Index inputs) {
  if (states < 1 || inputs < 1) return {Status::wrong_size, "a model needs a state and an input"};
  if (states + inputs > max_states_and_inputs) {
    return {Status::too_large,
            "the states and inputs are past the limit of " + std::to_string(max_states_and_inputs)};
  }
  if (options.disturbances < 0 || options.disturbances >= inputs)
    return {Status::invalid_option, "at least one input must be commanded"};
  if (std::ranges::any_of(options.angles, [&](Index i) { return i < 0 || i >= states; }))
    return {Status::invalid_option, "an angle must be one of the states"};
  if (options.turn && (!(*options.turn > 0 && *options.turn <= max_magnitude) || options.angles.empty()))
    return {Status::invalid_option, "a turn must be positive and finite, and needs the angles to be named"};
  return first_failure(
      {detail::completed_weights(options.weights, states, inputs - options.disturbances).outcome(),
       confidence_constant(1, 1, options.confidence).outcome(),
       detail::check_set_point(options.set_point, states)});
}

}  // namespace probedyn
