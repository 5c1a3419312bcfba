#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "probedyn/loops/detail/model_trial.hpp"
#include "probedyn/loops/regulator.hpp"
#include "probedyn/loops/task_loop.hpp"

namespace probedyn {

/// A TaskLoop that hands over to a Regulator at the target, and so ends with a checked controller. It is a
/// Loop, and plans as a regulator does.
///
/// While the planner holds the target, the regulator adds dither within the tolerance and records the result.
/// The learned model can veto a controller, but plays no part in its verdict. If the plant strays, the
/// planner takes it back.
template <FilteredModel M>
class CheckedTask {
 public:
  using Reading = typename TaskLoop<M>::Reading;
  using Input = typename M::Input;

  CheckedTask(const M& model, const TaskOptions<M>& options)
      : task_(model, options),
        regulator_(Recording(task_.learner().readings(), model.inputs()), regulator_options(options)),
        outcome_(first_failure({task_.check(), regulator_.check()})),
        tolerance_(regulator_.states()),
        nominal_(Input::Zero(model.inputs())),
        previous_(regulator_.inputs()) {}

  const Outcome& check() const { return outcome_; }
  const TaskLoop<M>& task() const { return task_; }
  const M& model() const { return task_.model(); }
  const Regulator& regulator() const { return regulator_; }

  /// Whether a checked controller, and not the planner, has the plant.
  bool regulated() const { return engaged_ && regulator_.policy_epoch() >= 0; }

  /// Of the controller that has the plant. The planner's is a refusal.
  Assurance assurance() const {
    if (!engaged_) return {Verdict::insufficient_data, "The target is not held, so no controller was tried."};
    return regulator_.policy();
  }

  bool plan_due() const { return outcome_ && engaged_ && regulator_.plan_due(); }
  Status adopt(const RegulatorPlan& plan) { return regulator_.adopt(plan); }

  /// The regulator's, with a trial on the learned model that each new controller must pass.
  RegulatorSnapshot snapshot() const {
    RegulatorSnapshot taken = regulator_.snapshot();
    taken.approves = detail::ModelTrial<M>{model(),
                                           task_.learner().discretisation(),
                                           {taken.options.inputs, model().inputs()},
                                           task_.state(),
                                           task_.learner().imperfections().sensor.cwiseSqrt(),
                                           taken.territory.radius,
                                           trial_samples};
    return taken;
  }

  Outcome replan() {
    if (!outcome_) return outcome_;
    const RegulatorPlan plan = plan_epoch(snapshot());
    return detail::outcome_of(plan, adopt(plan));
  }

  template <Dense Y>
  Status propose(const Y& reading, Input& u) {
    const Status status = task_.propose(reading, u, [&](Input& wanted) {
      engage();
      nominal_ = wanted;
      if (engaged_ && regulator_.propose(reading, wanted, nominal_) != Status::ok) wanted = nominal_;
    });
    if (task_.stage() == Stage::exploring) disengage();
    previous_ = u;
    return outcome_ ? status : outcome_.status;
  }

  template <Dense Y, Dense U, Dense Z>
  Status observe(const Y& reading, const U& applied, const Z& next, Mark mark = Mark::clean) {
    if (!outcome_) return outcome_.status;
    if (mark == Mark::reset) engaged_ = false;
    if (engaged_) static_cast<void>(regulator_.observe(reading, applied, next, mark));
    return task_.observe(reading, applied, next, mark);
  }

  template <Dense U>
  Status resume_from(const U& input) {
    if (!outcome_) return outcome_.status;
    engaged_ = false;
    return task_.resume_from(input);
  }

  void serialise(Archive auto& archive) {
    archive.section("checked task", 1, [&](int) {
      archive(task_, regulator_, engaged_);
      archive.sized(previous_);
    });
  }

 private:
  static constexpr Index initial_samples = 300, trial_samples = 1000;
  static constexpr double tolerance_share = 0.6;  // that is the regulator's radius

  RegulatorOptions regulator_options(const TaskOptions<M>& options) const {
    RegulatorOptions chosen{.inputs = options.inputs,
                            .set_point = options.target,
                            .initial = initial_samples,
                            .nominal_from_readings = true,
                            .seed = options.seed};
    for (Index s = 0; s < std::ssize(task_.learner().measured()); ++s) {
      if (task_.model().coordinates().is_angle(task_.learner().measured()[s])) chosen.angles.push_back(s);
    }
    return chosen;
  }

  void engage() {
    if (!task_.near_target()) disengage();
    if (engaged_ || !outcome_ || !task_.reached()) return;
    for (Index s = 0; s < tolerance_.size(); ++s)
      tolerance_(s) = std::isnan(task_.tolerance(s)) ? unlimited : tolerance_share * task_.tolerance(s);
    engaged_ =
        regulator_.set_radius(tolerance_) == Status::ok && regulator_.resume_from(previous_) == Status::ok;
  }

  /// A controller that lets the plant stray has failed.
  void disengage() {
    if (engaged_) regulator_.reject();
    engaged_ = false;
  }

  TaskLoop<M> task_;
  Regulator regulator_;
  Outcome outcome_;
  Eigen::VectorXd tolerance_;
  Input nominal_;
  Eigen::VectorXd previous_;
  bool engaged_ = false;
};

template <FilteredModel M>
CheckedTask(const M&, const std::type_identity_t<TaskOptions<M>>&) -> CheckedTask<M>;

}  // namespace probedyn
