#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "probedyn/control/dither.hpp"
#include "probedyn/control/identify.hpp"
#include "probedyn/control/step_response.hpp"
#include "probedyn/loops/detail/twin.hpp"

namespace probedyn::detail {

/// The sum of the held readings' errors after a step at each input of the model, all in units of their
/// spreads.
inline double load_error(const FeedbackLaw& law, const StateSpaceModel& model,
                         const PlausiblePlants& plants) {
  const Index p = law.outputs(), m = law.inputs();
  const Eigen::VectorXd& spread = plants.scaling.spread;
  double sum = 0;
  for (Index j = 0; j < m; ++j) {
    const auto response = step_response(law, model, Eigen::VectorXd::Zero(p),
                                        spread(p + j) * Eigen::VectorXd::Unit(m, j), plants.samples);
    if (!response) return HUGE_VAL;
    for (Index i = 0; i < p; ++i) {
      const bool held = !law.gain.col(law.order() + law.pending() + i).isZero(0);
      sum += held ? response->y.row(i).cwiseAbs().sum() / spread(i) : 0;
    }
  }
  return sum;
}

/// Whether a controller is worth changing to. `found` must have plants.
inline bool markedly_better(const CheckedController& next, const CheckedController& now,
                            const Identification& found) {
  constexpr double worthwhile_share = 0.9;
  const auto error = [&](const FeedbackLaw& law) {
    return load_error(law, found.state_space->model, *found.plants);
  };
  return next.held != now.held ? next.held > now.held : error(next.law) < worthwhile_share * error(now.law);
}

/// Sizes and judges dither by playing the next epoch on the fitted model, under the controller that will
/// really run.
class Rehearsal {
 public:
  /// `twin` stands where the plant does. `room` is how far each reading may go from the set point.
  Rehearsal(Twin twin, const InputSet<double>& inputs, const Eigen::VectorXd& room,
            const Eigen::VectorXd& spread, Index samples)
      : twin_(std::move(twin)), inputs_(inputs), samples_(samples) {
    const Index p = room.size(), m = inputs.safe().size();
    Eigen::VectorXd rest = twin_.controller.law().point.u;
    inputs.project(rest);
    // An unstable plant needs more of its inputs for itself.
    const double deviations =
        spectral_radius(twin_.model().A) > 1 ? deviations_inside : stable_deviations_inside;
    allowed_.setConstant(p + 2 * m, unlimited);
    allowed_.head(p) = (most_spreads * spread.head(p)).cwiseMin(room / deviations_inside);
    for (Index j = 0; j < m; ++j) {
      for (const double side : {-2.0, 2.0}) {
        Eigen::VectorXd far = rest + side * inputs.reach()(j) * Eigen::VectorXd::Unit(m, j), step = far;
        inputs.project(far);
        inputs.project(rest, step);
        allowed_(p + j) = std::min(allowed_(p + j), std::abs(far(j) - rest(j)) / deviations);
        allowed_(p + m + j) =
            std::min(allowed_(p + m + j), std::abs(step(j) - rest(j)) / stable_deviations_inside);
      }
    }
  }

  /// The factor that makes a dither as large as the readings, the inputs and their rates allow.
  double largest_factor(const Dither& dither) const {
    constexpr Index fewest = 400, most = 4000;
    const Index p = twin_.y().size(), m = twin_.u().size(), count = std::clamp(samples_, fewest, most);
    const InputSet<double> free({.max_norm = max_magnitude}, m);
    Twin shaken = twin_, still = twin_;
    Random random;
    const Eigen::VectorXd none = Eigen::VectorXd::Zero(m);
    Eigen::VectorXd d = none, before = none, squares = Eigen::VectorXd::Zero(p + 2 * m);
    for (Index t = 0; t < count; ++t) {
      dither.advance(random, d);
      shaken.step(d, free, nullptr);
      still.step(none, free, nullptr);
      const Eigen::VectorXd u = shaken.u() - still.u();
      squares.head(p) += (shaken.y() - still.y()).cwiseAbs2();
      squares.segment(p, m) += u.cwiseAbs2();
      squares.tail(m) += (u - std::exchange(before, u)).cwiseAbs2();
    }
    double factor = unlimited;
    for (Index k = 0; k < squares.size(); ++k) {
      if (squares(k) > 0)
        factor = std::min(factor, allowed_(k) / std::sqrt(squares(k) / static_cast<double>(count)));
    }
    return std::isfinite(factor) ? std::max(factor, 0.0) : 0;
  }

  /// White dither, as large as is allowed, or none if an epoch of it would not
  /// make the next controller markedly better. `found` must have plants and a controller, from `data`.
  Dither best_dither(const Recording& data, const Identification& found, const ControllerOptions& aim) const {
    const Index m = data.inputs();
    const CheckedController& now = *found.controller;
    const bool offset_free = now.guarantee == Guarantee::tested;
    // A controller's inputs may chatter only in proportion to those of the data.
    const bool timid =
        (chatter_limit * found.plants->scaling.spread.tail(m) - chatter_in_range * inputs_.range())
            .minCoeff() < 0;
    if (!now.margins || (offset_free && !timid && now.margins->uncertainty < binding_uncertainty))
      return Dither::none(m);
    Dither white{inputs_.reach().asDiagonal()};
    white.root *= largest_factor(white);
    if (!offset_free) return white;

    const Result<Dataset> known = load_dataset(data, found.screening);
    if (!known) return Dither::none(m);
    Dataset all = extended(*known, white);
    all.standardise();
    StateSpaceFit fit = *found.state_space;
    fit.scaling = all.scaling;
    fit.samples = all.size();
    const Result<PlausiblePlants> then = plausible_plants(all, fit);
    const Result<ControllerDesign> next = then ? design_controller(*then, aim) : then.outcome();
    const bool pays =
        next && next->vouched_for() && markedly_better({.law = next->law, .held = next->held}, now, found);
    return pays ? white : Dither::none(m);
  }

 private:
  static constexpr double deviations_inside = 6, stable_deviations_inside = 4;
  static constexpr double most_spreads = 2;  // for a reading; the model is not known much beyond its data
  static constexpr double binding_uncertainty = 0.6;  // below it, the design is held back by something else

  /// The data, and a run of the twin in their scaling.
  Dataset extended(Dataset data, const Dither& dither) const {
    const Index p = data.y.rows(), m = data.u.rows(), first = data.y.cols();
    data.y.conservativeResize(p, first + samples_);
    data.u.conservativeResize(m, first + samples_);
    data.runs.push_back({first, first, first + samples_});
    data.samples.resize(first + samples_, -1);
    const Scaling& scaling = data.scaling;
    Twin twin = twin_;
    Random random;
    Eigen::VectorXd d = Eigen::VectorXd::Zero(m);
    for (Index t = first; t < first + samples_; ++t) {
      dither.advance(random, d);
      twin.step(d, inputs_, &random);
      data.y.col(t) = (twin.y() - scaling.centre.head(p)).cwiseQuotient(scaling.spread.head(p));
      data.u.col(t) = (twin.u() - scaling.centre.tail(m)).cwiseQuotient(scaling.spread.tail(m));
    }
    return data;
  }

  Twin twin_;
  InputSet<double> inputs_;
  Index samples_;
  Eigen::VectorXd allowed_;  // deviations of [y; u; the change of u]
};

}  // namespace probedyn::detail
