#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <string_view>

#include "probedyn/control/output_feedback.hpp"

// What identify() and the regulator say of a controller.

namespace probedyn {

enum class Verdict { certified, insufficient_data, model_inadequate, validated, uncertified };

constexpr std::string_view name_of(Verdict verdict) {
  if (verdict == Verdict::certified) return "certified";
  if (verdict == Verdict::validated) return "validated";
  if (verdict == Verdict::uncertified) return "uncertified";
  return verdict == Verdict::insufficient_data ? "insufficient_data" : "model_inadequate";
}

/// No controller is vouched for with a larger peak on the fitted model and its rivals, or than twice this
/// with a timing error or on the corrected model.
inline constexpr double max_sensitivity_peak = 6;

/// How a loop fares on the plants that the data allow. It is opened at the commanded inputs, each scaled by
/// its standard deviation in the data. A peak is infinite if a loop is unstable.
struct Margins {
  double nominal_peak = 0;        ///< of the sensitivity and its complement, on the fitted model
  double sensitivity_peak = 0;    ///< the worst on that model and its rivals
  double complementary_peak = 0;  ///< likewise
  double misfit_peak = 0;         ///< of either, on the model corrected with more lags
  double timing_peak = 0;         ///< of either, with any one column, or all inputs, a sample early or late
  double uncertainty = 0;  ///< the share of the stability margin that the corrected model's error may take
  double bandwidth = 0;    ///< where the complementary sensitivity first falls by 3 dB, in radians a sample

  bool stabilises_models() const { return std::isfinite(sensitivity_peak + misfit_peak) && uncertainty < 1; }

  /// Whether they are those that a new controller needs, with its timing exact or a sample off.
  bool suffice_on_time() const {
    return uncertainty < 1 && std::max(sensitivity_peak, complementary_peak) < max_sensitivity_peak &&
           misfit_peak < 2 * max_sensitivity_peak;
  }
  bool suffice() const { return suffice_on_time() && timing_peak < 2 * max_sensitivity_peak; }

  /// The factors on the inputs, and the phase in degrees, that the worst peaks guarantee.
  double least_gain() const {
    return std::max(0.0, std::min(1 - 1 / (sensitivity_peak + 1), 1 - 1 / complementary_peak));
  }
  double most_gain() const {
    return std::max(1 + 1 / std::max(sensitivity_peak - 1, 0.0), 1 + 1 / complementary_peak);
  }
  double phase() const {
    const double peak = std::max(std::min(sensitivity_peak, complementary_peak), 0.5);
    return 360 / std::numbers::pi * std::asin(0.5 / peak);
  }

  void serialise(Archive auto& archive) {
    archive(nominal_peak, sensitivity_peak, complementary_peak, misfit_peak, timing_peak, uncertainty,
            bandwidth);
  }
};

enum class Guarantee {
  proved,  ///< the controller is a lagged gain, and stabilises the whole credible set
  tested   ///< it keeps its margins on the models that the data allow; that is no proof
};

constexpr std::string_view name_of(Guarantee guarantee) {
  return guarantee == Guarantee::proved ? "proved" : "tested";
}

/// The controller to run.
struct CheckedController {
  FeedbackLaw law;
  Guarantee guarantee = Guarantee::tested;
  std::optional<Margins> margins{};  ///< unless the data are too few for a state-space model
  Index held = 0;                    ///< how many outputs, or combinations of them, have no steady offset
  Eigen::Matrix<double, Dynamic, 2>
      range{};  ///< the least and the most of each of [y; u] in the data, with the margins

  void serialise(Archive auto& archive) { archive(law, guarantee, margins, held, range); }
};

/// u = gain (e + the integral of e / integral_time − derivative_time dy/dt), for e = r − y. The derivative is
/// of y through a filter of derivative_time / 10, and both are by backward differences. Times are in samples.
struct Pid {
  double gain = 0, integral_time = 1, derivative_time = 0;
  Margins margins{};
  double load_error = 0;  ///< after a step of the load, over that of the controller that it was compared with
};

}  // namespace probedyn
