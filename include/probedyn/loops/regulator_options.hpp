#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "probedyn/control/dither.hpp"
#include "probedyn/control/identify_options.hpp"
#include "probedyn/control/verdict.hpp"
#include "probedyn/core/input_limits.hpp"
#include "probedyn/supervise/supervisor_options.hpp"

namespace probedyn {

struct RegulatorOptions {
  InputLimits inputs{};
  Box limits{};  ///< on the readings; best effort
  /// One value a reading, or `anywhere`. If it is empty: zeros where the data reach them, or else their mean.
  std::vector<double> set_point{};
  /// How far from its set point each reading may be for a sample to be learned from. Dither stays inside.
  std::vector<double> radius{};
  std::vector<Index> angles{};  ///< the readings, in radians, that may wrap

  CostWeights weights{};  ///< these four as for identify()
  Index lags = 0;
  Confidence confidence{};
  bool plain_gain = false;

  EpochStrategy strategy = EpochStrategy::rrl;
  std::optional<Index> steps{};    ///< the length of the run, if it has one
  std::optional<Index> initial{};  ///< samples before the first design; from the sizes if empty
  std::optional<Index> epoch{};    ///< samples between designs; half of those so far if empty
  Index memory = 20'000;           ///< samples that are kept: the earliest and the latest

  double dither = 0.3;  ///< beside a nominal controller: its largest size, as a share of the inputs' reach
  bool nominal_from_readings = false;  ///< promises that the nominal controller uses no other sensor
  std::uint64_t seed = 0;

  /// How near its set point each reading must stay to count as held. If empty: 2% of the range that it has
  /// covered, or five deviations of its predicted noise if that is more.
  std::vector<double> tolerance{};
  double dt = 0;  ///< the sample time in seconds, if it is known. A fast loop then waits longer for an answer
  SupervisorOptions supervisor{};
};

/// identify()'s proof: u = u0 + K (s − s0) stabilises the credible set of the lagged model.
struct LaggedCertificate {
  CertifiedPolicy certified;
  Index lags = 1;
  OperatingPoint point;

  void serialise(Archive auto& archive) { archive(certified, lags, point); }
};

/// What can be said of a regulator's controller, in identify()'s terms.
struct Assurance {
  Verdict verdict = Verdict::insufficient_data;
  std::string reason = "The run ended before the initial data were complete.";
  std::optional<CheckedController> controller{};   ///< exactly if certified or validated
  std::optional<LaggedCertificate> certificate{};  ///< exactly if certified
  Eigen::VectorXd set_point{};                     ///< that the controller was designed for

  void serialise(Archive auto& archive) { archive(verdict, reason, controller, certificate, set_point); }
};

}  // namespace probedyn
