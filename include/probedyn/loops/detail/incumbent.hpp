#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>

#include "probedyn/control/identify.hpp"
#include "probedyn/control/step_response.hpp"
#include "probedyn/loops/loop.hpp"
#include "probedyn/loops/regulator_plan.hpp"

namespace probedyn::detail {

/// What the data of a snapshot say of its running controller, if there is one.
class Incumbent {
 public:
  explicit Incumbent(const RegulatorSnapshot& snapshot) : now_(snapshot), data_(snapshot.data) {}

  /// Whether it was designed for the set point, and not for one on the way there.
  bool at_set_point() const {
    const Eigen::VectorXd& wanted = now_.territory.set_point;
    return wanted.array().isNaN().all() || designed_for(wanted);
  }

  bool designed_for(const Eigen::VectorXd& point) const {
    return same_entries(now_.running.claim().set_point, point);
  }

  /// Those on the models of all the data, if they would do for a new controller.
  std::optional<Margins> upheld(const Identification& found) const {
    if (!now_.running.active || !found.plants) return std::nullopt;
    const Result<Margins> now = margins(now_.running.law(), *found.plants);
    return now && now->suffice() ? std::optional(*now) : std::nullopt;
  }

  /// A loop at rest teaches little, and with dry friction it misleads. So a tested controller that holds its
  /// set point quietly, as its model predicts, is left alone.
  bool has_no_news() const {
    constexpr double quiet_share = 0.03;  // of the variation before
    const Running& running = now_.running;
    if (!running.active || running.claim().verdict != Verdict::validated || running.dithers ||
        !at_set_point())
      return false;
    const Record found = record();
    return !has_slipped(found) && (found.variation.col(1) <= quiet_share * found.variation.col(0)).all();
  }

  /// The running controller's claim, in the light of all the data. A quiet loop teaches little, and may well
  /// spoil a new fit. That refutes nothing while the old model goes on predicting.
  Assurance reviewed(const Identification& found, const std::optional<Margins>& upheld) const {
    Assurance claim = now_.running.claim();
    if (!claim.controller) return claim;
    const bool proof_fails = claim.certificate && found.checks && !found.checks->passed();
    const bool proved = claim.controller->guarantee == Guarantee::proved;
    if (!upheld && ((proof_fails && proved) || has_slipped(record()))) {
      return {Verdict::model_inadequate,
              "Later data contradict the controller's model. " + (found.controller ? "" : found.reason)};
    }
    if (upheld) claim.controller->margins = upheld;
    if (!proof_fails) return claim;
    claim.verdict = Verdict::validated;
    claim.reason =
        "Tested, not proved. Later data contradict the certificate, but not the controller's margins.";
    claim.certificate.reset();
    claim.controller->guarantee = Guarantee::tested;
    return claim;
  }

  /// Why a controller of identify()'s should not get the plant; no reason if it should. A fit to a short or
  /// quiet run can miss a slow mode, so the model that a controller has proved in practice has a say too.
  Assurance objection(const FeedbackLaw& law, bool running_stands) const {
    if (now_.last && now_.wary) {
      return {Verdict::model_inadequate,
              "A controller did worse than its model predicted, and no later one has passed its trial."};
    }
    const Running& running = now_.running;
    if ((running_stands && running.passed && !settles(law, running.twin().model(), running.window)) ||
        (now_.approves && !now_.approves(law)))
      return {Verdict::insufficient_data,
              "The controller from these data fails on another model of the plant."};
    return {.reason = ""};
  }

 private:
  /// Mean squares of each reading, before the running controller took over (column 0) and since.
  struct Record {
    Eigen::ArrayXXd variation;
    Eigen::ArrayXXd error;  ///< of its model; differenced, since a load is no fault of the model
  };

  Record record() const {
    constexpr Index settling = 10;  // samples of a segment, in which the predictor finds the state
    const Index p = data_.states();
    Twin twin = now_.running.twin();
    Record sums{Eigen::ArrayXXd::Zero(p, 2), Eigen::ArrayXXd::Zero(p, 2)};
    Eigen::ArrayXXd mean = sums.error;
    Eigen::VectorXd before = Eigen::VectorXd::Zero(p);
    std::array<double, 2> counts{};
    for (Index k = 0, age = 0; k < data_.size(); ++k, ++age) {
      twin.follow(data_[k].head(p), data_[k].tail(data_.inputs()));
      const Eigen::ArrayXd change = twin.error() - before;
      before = twin.error();
      if (data_.starts_segment(k)) age = 0;
      if (age < settling) continue;
      const Index part = k < now_.earlier ? 0 : 1;
      const double share = 1 / ++counts[part];
      const Eigen::ArrayXd offset = twin.y().array() - mean.col(part);
      mean.col(part) += share * offset;
      sums.variation.col(part) += share * ((1 - share) * offset.square() - sums.variation.col(part));
      sums.error.col(part) += share * (change.square() - sums.error.col(part));
    }
    return sums;
  }

  /// Whether the running controller's model predicts the newer samples much worse than those before.
  static bool has_slipped(const Record& record) {
    constexpr double tolerated_ratio = 4;
    return (record.error.col(1) > tolerated_ratio * record.error.col(0) && record.error.col(0) > 0).any();
  }

  /// Whether the inputs come to rest after a load.
  static bool settles(const FeedbackLaw& law, const StateSpaceModel& model, Index window) {
    const Index quarter = 10 * window;
    const auto response = step_response(law, model, Eigen::VectorXd::Zero(law.outputs()),
                                        Eigen::VectorXd::Ones(law.inputs()), 4 * quarter);
    if (!response) return false;
    const auto travel = [&](Index first) {
      return (response->u.middleCols(first + 1, quarter - 1) - response->u.middleCols(first, quarter - 1))
          .norm();
    };
    return travel(3 * quarter) < travel(0) / 2;
  }

  const RegulatorSnapshot& now_;
  const Recording& data_;
};

}  // namespace probedyn::detail
