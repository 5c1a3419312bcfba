#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/control/identify.hpp"
#include "probedyn/loops/detail/rehearsal.hpp"
#include "probedyn/loops/receding_horizon_planning.hpp"
#include "probedyn/loops/regulator_plan.hpp"

namespace probedyn::detail {

/// The lagged model stands in where the data are too few for another.
inline StateSpaceModel model_of(const Identification& found) {
  if (found.state_space) return found.state_space->model;
  const LaggedModel& lagged = found.fit.model;
  const Index p = lagged.layout.states, m = lagged.layout.inputs, n = lagged.layout.order();
  Eigen::VectorXd drift = Eigen::VectorXd::Zero(n);
  drift.head(p) = lagged.offset;
  return {.A = lagged.A(),
          .B = lagged.B(),
          .C = Eigen::MatrixXd::Identity(p, n),
          .K = lagged.A().leftCols(p),
          .noise = found.fit.noise_covariance(),
          .drift = drift,
          .input_offset = Eigen::VectorXd::Zero(m),
          .output_offset = Eigen::VectorXd::Zero(p),
          .delays = std::vector<Index>(m, 0)};
}

inline Eigen::VectorXd spread_of(const Identification& found) {
  const LagLayout& layout = found.fit.model.layout;
  return stacked(found.fit.spread.head(layout.states), found.fit.spread.tail(layout.inputs));
}

/// Gives a controller its probation and its dither.
class PilotDesign {
 public:
  /// identify() was given `data` and `options`.
  PilotDesign(const RegulatorSnapshot& snapshot, const Recording& data, const IdentifyOptions& options)
      : now_(snapshot), data_(data), options_(options), inputs_(snapshot.options.inputs, data.inputs()) {}

  /// `found` must have a controller.
  Pilot<Assurance> pilot_for(Identification& found) const {
    const std::optional<Dither> planned = planned_dither(found);
    const CheckedController& controller = *found.controller;
    const Index p = data_.states(), m = data_.inputs();
    // The regulator unwraps its readings, but a controller that is taken out of it must do so itself.
    FeedbackLaw law = controller.law;
    law.periods.setZero();
    Pilot<Assurance> pilot{
        {found.verdict, found.reason, controller}, true, OutputFeedback(law), Dither::none(m)};
    pilot.epoch = now_.epoch;
    pilot.claim.set_point = options_.set_point.size() > 0 ? options_.set_point : law.point.x;
    if (found.certificate)
      pilot.claim.certificate = {*found.certificate, found.fit.model.layout.lags, *found.operating_point};
    for (const Index i : now_.options.angles) pilot.claim.controller->law.periods(i) = 2 * std::numbers::pi;

    Eigen::VectorXd held = Eigen::VectorXd::Ones(p);
    for (Index i = 0; i < options_.set_point.size(); ++i) held(i) = std::isnan(options_.set_point(i)) ? 0 : 1;
    if (static_cast<double>(controller.held) < held.sum()) held.setZero();
    const double period = controller.margins ? 2 * std::numbers::pi / controller.margins->bandwidth : 0;
    const double window = std::clamp<double>(periods_in_a_window * period, shortest_window, longest_window);
    pilot.probation.emplace(Twin(model_of(found), law), spread_of(found), held,
                            std::isnan(window) ? shortest_window : static_cast<Index>(window));
    pilot.unstable = spectral_radius(pilot.probation->twin.model().A) > runaway_radius;
    Eigen::VectorXd y, u;
    catch_up(data_, now_.stored, pilot, y, u);
    if (!dithers()) return pilot;

    Eigen::VectorXd room(p);
    for (Index i = 0; i < p; ++i) room(i) = now_.territory.room(i, controller.law.point.x(i));
    const Rehearsal rehearsal(pilot.probation->twin, inputs_, room, spread_of(found),
                              static_cast<Index>(now_.lengths.front()));
    if (planned) {
      pilot.dither = *planned;
      pilot.dither.root *= std::min(rehearsal.largest_factor(*planned), 1.0);  // the bound holds for less too
    } else if (found.plants) {
      pilot.dither = rehearsal.best_dither(data_, found, controller_options(options_));
    }
    return pilot;
  }

 private:
  static constexpr double periods_in_a_window = 1.5;
  static constexpr double runaway_radius = 1.002;  // an integrator is fitted nearer to 1
  static constexpr Index shortest_window = 20, longest_window = 5000;
  static constexpr Index most_planned_regressors = 24;  // past this the look-ahead would outlast its epoch

  bool dithers() const {
    return now_.options.strategy == EpochStrategy::rrl && !now_.last && now_.lengths.size() > 1;
  }

  /// For a plain gain, the look-ahead of the robust exploration plan, if its gain is as sound as
  /// identify()'s.
  std::optional<Dither> planned_dither(Identification& found) const {
    if (!options_.plain_gain || !found.certificate) return std::nullopt;
    if (!dithers() || found.set->gram.rows() > most_planned_regressors) return Dither::none(data_.inputs());
    const EpochPlan planned = plan_epoch({.weights = found.weights, .lengths = now_.lengths}, *found.set);
    if (!planned.outcome()) return Dither::none(data_.inputs());
    CheckedController gain = gain_controller(found, planned.certified().policy.K, options_);
    if (gain.margins && !gain.margins->stabilises_models()) return Dither::none(data_.inputs());
    gain.range = found.controller->range;
    found.controller = std::move(gain);
    found.certificate = planned.certified();
    return planned.pilot().dither;
  }

  const RegulatorSnapshot& now_;
  const Recording& data_;
  const IdentifyOptions& options_;
  InputSet<double> inputs_;
};

}  // namespace probedyn::detail
