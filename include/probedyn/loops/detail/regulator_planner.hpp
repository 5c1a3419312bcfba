#pragma once

#include <optional>
#include <utility>

#include "probedyn/loops/detail/incumbent.hpp"
#include "probedyn/loops/detail/pilot_design.hpp"

namespace probedyn::detail {

/// One epoch's design. It touches nothing but its snapshot.
class RegulatorPlanner {
 public:
  explicit RegulatorPlanner(const RegulatorSnapshot& snapshot)
      : now_(snapshot),
        incumbent_(snapshot),
        data_(snapshot.data),
        inputs_(snapshot.options.inputs, data_.inputs()),
        options_{.weights = snapshot.options.weights,
                 .lags = snapshot.options.lags,
                 .confidence = snapshot.options.confidence,
                 .set_point = aim(),
                 .plain_gain = snapshot.options.plain_gain,
                 .in_step = snapshot.in_step,
                 .input_range = inputs_.range()},
        plan_{snapshot.epoch, snapshot.setbacks} {}

  RegulatorPlan plan() && {
    plan_.next.dither = Dither::none(data_.inputs());
    if (incumbent_.has_no_news()) {
      conclude(now_.running.claim());
    } else {
      Result<Identification> found = identify(data_, options_);
      found ? choose(*found) : conclude({Verdict::insufficient_data, found.message()});
    }
    Pilot<Assurance>& next = plan_.next;
    if (next.probation) next.predict_scatter(inputs_);
    const Twin twin = next.active ? next.probation->twin : now_.running.active ? now_.running.twin() : Twin();
    if (now_.last && next.claim.controller)
      judge_ending(twin, next.active ? next.probation->window() : now_.running.window);
    next.blueprint = std::make_shared<const Blueprint<Assurance>>(Blueprint<Assurance>{next.claim, twin});
    return std::move(plan_);
  }

 private:
  static constexpr double design_lead = 0.25;  // of the range of the data, beyond which nothing is aimed at

  static Outcome refusal(const Assurance& claim) {
    if (claim.controller) return {};
    return {claim.verdict == Verdict::model_inadequate ? Status::model_inadequate : Status::insufficient_data,
            claim.reason};
  }

  /// Makes it a plan with no new controller.
  void conclude(Assurance claim) {
    plan_.next.active = false;
    plan_.result = refusal(claim);
    plan_.next.claim = std::move(claim);
  }

  void choose(Identification& found) {
    const std::optional<Margins> upheld = incumbent_.upheld(found);
    const Assurance standing = incumbent_.reviewed(found, upheld);
    const bool changed =
        !standing.controller && found.verdict == Verdict::model_inadequate && try_later_half(found);
    if (found.controller && standing.controller && upheld && !changed && keeps(*standing.controller, found)) {
      found.controller = standing.controller;
      prepare(found);
      plan_.next.active = false;
      return;
    }
    const Assurance refused =
        found.controller ? incumbent_.objection(found.controller->law, standing.controller.has_value())
                         : Assurance{found.verdict, found.reason};
    if (refused.reason.empty()) return prepare(found);
    const bool stands =
        now_.running.active && (!now_.last || !standing.controller || incumbent_.at_set_point());
    conclude(stands ? standing : refused);
    if (!now_.last) plan_.result = refusal(refused);
  }

  /// A tested controller stays until one for another set point, or a markedly better one, can be given a
  /// trial.
  bool keeps(const CheckedController& controller, const Identification& found) const {
    return controller.guarantee == Guarantee::tested && !options_.plain_gain &&
           incumbent_.designed_for(options_.set_point) &&
           (now_.last || !markedly_better(*found.controller, controller, found));
  }

  void prepare(Identification& found) { plan_.next = PilotDesign(now_, data_, options_).pilot_for(found); }

  Eigen::VectorXd aim() const {
    const Territory& territory = now_.territory;
    Eigen::VectorXd point = territory.set_point;
    if (point.array().isNaN().all()) {
      if (const Eigen::VectorXd& own = now_.running.claim().set_point; own.size() == point.size()) return own;
      if (now_.running.active) return now_.running.law().point.x;
      const Eigen::ArrayXd lead = design_lead * (territory.high - territory.low);
      const bool reached = (territory.low.array() <= lead && territory.high.array() >= -lead).all();
      return reached && territory.allows(point.setZero()) ? point : Eigen::VectorXd();
    }
    for (Index i = 0; i < point.size() && !now_.last; ++i) point(i) = territory.approachable(i, design_lead);
    return point;
  }

  /// A plant that once had a controller and now fits no model may have changed.
  bool try_later_half(Identification& found) {
    if (!now_.running.active && now_.setbacks == 0) return false;
    Recording later = data_;
    later.erase(0, data_.size() / 2);
    Result<Identification> again = identify(later, options_);
    if (!again || !again->controller) return false;
    found = *std::move(again);
    data_ = std::move(later);
    plan_.obsolete = now_.stored - data_.size();
    return true;
  }

  void judge_ending(const Twin& twin, Index window) {
    if (!now_.running.holds && runs_away(twin, window))
      return conclude(
          {Verdict::model_inadequate, "The plant has run away, beyond what its inputs can undo."});
    const OperatingPoint& point = twin.controller.law().point;
    for (Index j = 0; j < point.u.size(); ++j) {
      if (point.u(j) >= inputs_.lowest(j) && point.u(j) <= inputs_.highest(j)) continue;
      conclude({Verdict::model_inadequate, "The set point needs " + ChannelNames().of(j, 0) + " at " +
                                               brief(point.u(j)) + ", which is past its limit. " +
                                               reach_of(twin.model(), point)});
      plan_.result.status = Status::unreachable;
      return;
    }
  }

  /// The steady values of each reading that has a set point, over the inputs' limits.
  std::string reach_of(const StateSpaceModel& model, const OperatingPoint& point) const {
    const Eigen::MatrixXd gain = steady_gain(model);
    std::vector<std::string> ranges;
    for (Index i = 0; i < gain.rows(); ++i) {
      double least = point.x(i), most = least;
      for (Index j = 0; j < gain.cols(); ++j) {
        const double low = gain(i, j) * (inputs_.lowest(j) - point.u(j)),
                     high = gain(i, j) * (inputs_.highest(j) - point.u(j));
        least += std::min(low, high), most += std::max(low, high);
      }
      ranges.push_back(ChannelNames().of(i, gain.rows()) + " from " + brief(least) + " to " + brief(most));
    }
    return "By the model, the inputs can hold " + joined(ranges, ", ") + ".";
  }

  /// Whether the controller would lose its own model, from where the plant is.
  bool runs_away(Twin twin, Index window) const {
    if (spectral_radius(twin.model().A) <= 1) return false;
    for (Index k = std::max<Index>(data_.size() - observer_memory, 0); k < data_.size(); ++k) {
      if (data_.starts_segment(k)) twin.controller.reset();
      twin.follow(data_[k].head(data_.states()), data_[k].tail(data_.inputs()));
    }
    const Eigen::VectorXd none = Eigen::VectorXd::Zero(data_.inputs());
    for (Index t = 0; t < long_run(window); ++t) twin.step(none, inputs_, nullptr);
    const Eigen::ArrayXd range = now_.territory.high - now_.territory.low;
    return !((twin.y() - twin.controller.law().point.x).array().abs() <= range).all();
  }

  const RegulatorSnapshot& now_;
  Incumbent incumbent_;
  Recording data_;
  InputSet<double> inputs_;
  IdentifyOptions options_;
  RegulatorPlan plan_;
};

template <class>
RegulatorPlan plan_regulator(const RegulatorSnapshot& snapshot) {
  return RegulatorPlanner(snapshot).plan();
}
PROBEDYN_PRECOMPILE(plan_regulator);

}  // namespace probedyn::detail
