#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "probedyn/statespace/dataset.hpp"
#include "probedyn/statespace/response.hpp"

namespace probedyn {

/// The longest delay that is sought or may be given, in samples.
inline constexpr Index max_delay = 1000;
/// The most states that a model has beyond one for each output.
inline constexpr Index max_hidden_states = 10;

struct StateSpaceOptions {
  std::optional<Index> order{};                ///< at least the number of outputs
  std::optional<std::vector<Index>> delays{};  ///< one an input, from −1 up
  bool one_step =
      false;  ///< fits and chooses by the one-step errors alone, which weighs high frequencies more
  bool in_step = false;  ///< no input is logged a row late, so the delay −1 is not tried
  /// Fits a model with no growing mode to its free run, whatever the data. Under feedback that is biased
  /// towards the controller's inverse, and it hides a plant's instability.
  bool output_error = false;
};

/// What the data say about one input.
struct InputFinding {
  bool established = false;  ///< it has an effect that neither noise nor the other columns explain
  bool feedback = false;     ///< it answers the outputs
  /// The share of what is new in it that also shows in the outputs of its own row.
  double same_row_share = 0;
  /// Positive if the simpler account of that is that it moved them, and negative if it answered them.
  double same_row_preference = 0;
  bool wanders =
      false;  ///< it is neither white, held nor smooth, as if it were computed from a plant's motion
};

struct StateSpaceFit {
  StateSpaceModel model;  ///< in the data's own units
  Scaling scaling;
  std::vector<InputFinding> inputs;
  Index samples = 0;
  bool free_run_fit = false;  ///< the plant was fitted to its free run, and only K to the one-step errors

  bool shows_feedback() const { return std::ranges::any_of(inputs, &InputFinding::feedback); }

  bool may_have_feedback() const {
    return std::ranges::any_of(inputs,
                               [](const InputFinding& input) { return input.feedback || input.wanders; });
  }

  /// The model of the columns at zero mean and unit variance.
  StateSpaceModel standardised() const {
    StateSpaceModel scaled = rescaled(model, scaling.inverse());
    scaled.input_offset.setZero();
    return scaled;
  }
};

/// The steady gain as far as the data show it. It is NaN if the model integrates, or is too slow for the log
/// to tell it from one that does.
inline Eigen::MatrixXd steady_gain(const StateSpaceFit& fit) {
  const Eigen::MatrixXd gain = steady_gain(fit.model);
  const bool settles = modes(fit.model).front().frequency * static_cast<double>(fit.samples) >= 1;
  return settles ? gain : Eigen::MatrixXd::Constant(gain.rows(), gain.cols(), std::nan(""));
}

inline Outcome check(const StateSpaceOptions& options, Index outputs, Index inputs) {
  if (outputs + inputs > max_states_and_inputs) {
    return {Status::too_large,
            "the states and inputs are past the limit of " + std::to_string(max_states_and_inputs)};
  }
  if (options.order && (*options.order < outputs || *options.order > outputs + max_hidden_states)) {
    return {Status::invalid_option, "the order must lie between " + std::to_string(outputs) + " and " +
                                        std::to_string(outputs + max_hidden_states)};
  }
  if (!options.delays) return {};
  if (std::ssize(*options.delays) != inputs) return {Status::wrong_size, "each input needs one delay"};
  if (std::ranges::all_of(*options.delays, [](Index delay) { return delay >= -1 && delay <= max_delay; }))
    return {};
  return {Status::invalid_option,
          "a delay must lie between -1 and " + std::to_string(max_delay) + " samples"};
}

/// Fits a low-order model with its noise, in open loop or under feedback. A subspace estimate of each order
/// is refined on its prediction errors, and the multi-step error chooses among orders and delays.
PROBEDYN_HEAVY Result<StateSpaceFit> fit_state_space(const Dataset& data,
                                                     const StateSpaceOptions& options = {});

template <SampleSource Source>
Result<StateSpaceFit> fit_state_space(const Source& source, const StateSpaceOptions& options = {}) {
  if (Outcome valid = check(options, source.states(), source.inputs()); !valid) return valid;
  const Result<Dataset> data = load_dataset(source);
  if (!data) return data.outcome();
  return fit_state_space(*data, options);
}

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/statespace/detail/model_choice.hpp"
#endif
