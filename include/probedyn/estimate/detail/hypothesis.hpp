#pragma once

#include "probedyn/estimate/sensors.hpp"
#include "probedyn/estimate/state_filter.hpp"
#include "probedyn/learn/adaptive_prior.hpp"
#include "probedyn/learn/information.hpp"
#include "probedyn/models/feature_model.hpp"

namespace probedyn::detail {

/// One explanation of a log: a model, with its prior, and the imperfections that remain.
template <FilteredModel M>
struct Hypothesis {
  M model;
  Imperfections flaws;
  AdaptivePrior<double> prior;
  Scales<double> scales, found;  ///< in force, and as last measured
  Information<double> posterior;
  double damping = 0;
  double rate = 0;          ///< the model's fastest, 1/s
  double surprise = 0;      ///< minus twice the log evidence, as it was before the last iteration
  double input_effect = 0;  ///< see InnovationPass
  double movement = 0;      ///< the widest range of a reading, in deviations of its noise
  Index iterations = 0;
  bool settled = false;   ///< whether the last one changed little
  bool recalled = false;  ///< whether its prior and its scales are an earlier fit's, and so stay as they are

  Hypothesis(const M& start, const Prior<double>& belief, Index readings)
      : model(start),
        flaws(start.states(), start.outputs(), readings),
        prior(belief),
        scales(features_of(start).features(), start.outputs()),
        found(scales),
        posterior(belief.deviation, start.outputs(), 1, belief.start.size()) {}

  /// Whether a filter can run on it.
  bool usable() const { return iterations > 1; }

  /// The largest share of a learned row that is put down to noise.
  double unexplained() const { return (flaws.process.array().sqrt() / scales.output.array()).maxCoeff(); }

  /// An assignment that never allocates.
  void adopt(const Hypothesis& other) {
    model.adopt(other.model);
    flaws = other.flaws, prior = other.prior, scales = other.scales, found = other.found,
    posterior = other.posterior;
    damping = other.damping, rate = other.rate, surprise = other.surprise, input_effect = other.input_effect,
    movement = other.movement;
    iterations = other.iterations, settled = other.settled, recalled = other.recalled;
  }

  void serialise(Archive auto& archive) {
    archive.section("hypothesis", 2, [&](int version) {
      archive.sized(model, flaws, prior, scales, found, posterior, damping, rate, surprise, input_effect,
                    movement, iterations, settled);
      if (version >= 2) archive(recalled);
    });
  }
};

}  // namespace probedyn::detail
