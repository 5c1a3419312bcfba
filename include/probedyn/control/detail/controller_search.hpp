#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "probedyn/control/design_controller.hpp"
#include "probedyn/control/detail/tuning.hpp"

// How design_controller() tries one set of held outputs after another.

namespace probedyn {
namespace detail {

inline void find_obstacle(const PlausiblePlants& plants, const TestBench& bench, const FeedbackLaw& law,
                          const ControllerOptions& options, ControllerDesign& design) {
  const Margins& found = design.margins;
  design.obstacle = Obstacle::none;
  if (!options.exact_timing && !(found.timing_peak < 2 * max_sensitivity_peak))
    design.obstacle = Obstacle::timing;
  if (!(found.misfit_peak < 2 * max_sensitivity_peak)) design.obstacle = Obstacle::misfit;
  const LawFactors parts = factors(law, bench.grid);
  double worst = max_sensitivity_peak;
  for (std::size_t k = 0; k < plants.rivals.size(); ++k) {
    const double peak = ClosedLoop(parts, bench.rivals[k]).peaks.larger();
    if (peak <= worst) continue;
    worst = peak;
    const Rival& rival = plants.rivals[k];
    design.obstacle = rival.kind == Rival::Kind::delay       ? Obstacle::delay
                      : rival.kind == Rival::Kind::growth    ? Obstacle::growth
                      : rival.kind == Rival::Kind::load      ? Obstacle::load
                      : rival.kind == Rival::Kind::smoothing ? Obstacle::smoothing
                      : rival.kind == Rival::Kind::period    ? Obstacle::drift
                                                             : Obstacle::nonlinearity;
    design.channel = rival.channel;
  }
  if (!(found.nominal_peak < max_sensitivity_peak)) design.obstacle = Obstacle::fragility;
  // A loop that would not settle within the whole log rests on a steady gain that the log cannot have shown.
  constexpr double time_constants_to_settle = 3;
  const bool too_slow = design.vouched_for() &&
                        found.bandwidth * static_cast<double>(plants.samples) < time_constants_to_settle;
  if (too_slow || !(found.uncertainty < options.most_uncertainty)) design.obstacle = Obstacle::uncertainty;
}

}  // namespace detail

template <class>
Result<ControllerDesign> design_controller(const PlausiblePlants& plants, const ControllerOptions& options) {
  using namespace detail;
  const Index p = plants.nominal.outputs();
  const Index m = plants.nominal.inputs();
  if (Outcome valid = check(options, p, m); !valid) return valid;
  const Index commanded = m - options.disturbances;
  StateSpaceModel model = plants.nominal;
  for (Index j = 0; j < m; ++j) {
    if (!plants.established[j]) model.B.col(j).setZero();
  }

  const bool weights_given = options.weights.Q.size() + options.weights.R.size() > 0;
  CostWeights given = *completed_weights(options.weights, p, commanded);
  given.Q = congruence(plants.scaling.spread.head(p).asDiagonal(), given.Q);
  given.R = congruence(plants.scaling.spread.segment(p, commanded).asDiagonal(), given.R);
  Eigen::VectorXd tracked = Eigen::VectorXd::Ones(p);
  Eigen::VectorXd set_point = Eigen::VectorXd::Zero(p);
  for (Index i = 0; i < options.set_point.size(); ++i) {
    if (std::isnan(options.set_point(i))) tracked(i) = 0;
    if (tracked(i) > 0)
      set_point(i) = (options.set_point(i) - plants.scaling.centre(i)) / plants.scaling.spread(i);
  }
  if (tracked.isZero(0)) tracked.setOnes();

  double most_chatter = chatter_limit;
  for (Index j = 0; j < std::min(options.input_range.size(), commanded); ++j) {
    if (options.input_range(j) > 0)
      most_chatter =
          std::min(most_chatter, chatter_in_range * options.input_range(j) / plants.scaling.spread(p + j));
  }

  const TestBench coarse(plants, commanded, 1);
  const TestBench fine(plants, commanded, checking_density);
  const TestBench sketch(plants, commanded, thinned(coarse.grid));
  ControllerDesign first;
  for (Index most_held = p; most_held > 0; most_held = std::min(most_held - 1, (most_held + 1) / 2)) {
    const Lqg lqg(model, commanded, tracked, most_held);
    if ((most_held = lqg.held()) == 0) break;
    const CostWeights own{square_of(lqg.held_outputs().transpose()), identity(commanded)};
    Tuner tuner(lqg, coarse, sketch, weights_given && !given.Q.isZero(0) ? given : own, weights_given,
                options.exact_timing, most_chatter);
    const Tuner::Trial best = tuner.tune();
    std::optional<FeedbackLaw> law = tuner.law(best.knobs);
    if (!law) continue;
    law->point = lqg.equilibrium(set_point);
    law->start = lqg.start();
    ControllerDesign design{rescaled(*law, plants.scaling), fine.margins(*law), most_held, best.merit};
    if (!check(design.law)) continue;
    find_obstacle(plants, fine, *law, options, design);
    if (design.vouched_for()) return design;
    if (first.held == 0) first = std::move(design);
  }
  return first;
}
PROBEDYN_PRECOMPILE(design_controller);

}  // namespace probedyn
