#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <type_traits>
#include <utility>

#include "probedyn/loops/detail/model_trial.hpp"
#include "probedyn/loops/regulator.hpp"
#include "probedyn/loops/task_loop.hpp"

namespace probedyn {

/// A TaskLoop that hands over to a checked controller at the target. It plans as a regulator does.
///
/// While the planner holds the target, dither is added within the tolerance, and the result is recorded. The
/// learned model can veto a controller, but plays no part in its verdict. If the plant strays, the planner
/// takes it back.
template <FilteredModel M>
class CheckedTask : public TaskLoop<M> {
  using Regulation = detail::Regulation<detail::Identified>;
  using Trial = detail::ModelTrial<M>;

 public:
  using Snapshot = RegulatorSnapshot;

  CheckedTask(const M& model, const TaskOptions<M>& options) : TaskLoop<M>(model, options) {
    this->policy_.regulation.emplace(Recording(this->learner().readings(), model.inputs()),
                                     regulator_options(options));
    this->policy_.regulated_goal = this->target();
    if (this->outcome_) this->outcome_ = regulator().check();
    if (!this->outcome_) return;
    const InputSet<double> inputs(options.inputs, model.inputs());
    const Trial blank{
        model,        this->learner().discretisation(), inputs, this->state(), this->target(), this->target(),
        trial_samples};
    maker_ = std::make_shared<const std::function<Snapshot()>>([make = regulator().snapshot_maker(), blank] {
      Snapshot made = (*make)();
      const auto trial = std::make_shared<Trial>(blank);
      made.approves = [trial](const FeedbackLaw& law) { return (*trial)(law); };
      made.approver = trial;
      return made;
    });
  }

  const TaskLoop<M>& task() const { return *this; }

  /// Has those calls of a Regulator that tell of its controller and its data, such as covered().
  const Regulation& regulator() const { return *this->policy_.regulation; }

  /// Whether a checked controller, and not the planner, has the plant.
  bool regulated() const { return this->policy_.regulated() && !this->fault(); }

  /// Of the controller that has the plant at the target, or that will have it there again.
  const Assurance& assurance() const {
    if (this->supervisor_.refutes_model()) return detail::Identified::refuted();
    return regulator().data().size() > 0 || regulator().policy_epoch() >= 0 ? regulator().policy() : untried_;
  }

  /// These are as a Regulator's. A snapshot has a trial on the learned model, which each new controller must
  /// pass.
  bool plan_due() const {
    return this->outcome_ && !this->fault() && this->policy_.engaged && regulator().plan_due();
  }
  Status adopt(const RegulatorPlan& plan) {
    return this->outcome_ ? this->policy_.regulation->adopt(plan) : this->outcome_.status;
  }
  Status adopt(RegulatorPlan&& plan) {
    return this->outcome_ ? this->policy_.regulation->adopt(plan) : this->outcome_.status;
  }
  const typename Regulation::SnapshotMaker& snapshot_maker() const { return maker_; }

  Snapshot snapshot() const {
    Snapshot fresh;
    if (this->outcome_) snapshot(fresh = (*maker_)(), std::numeric_limits<Index>::max());
    return fresh;
  }

  bool snapshot(Snapshot& into, Index most) const {
    if (!regulator().snapshot(into, most)) return false;
    Trial& trial = *static_cast<Trial*>(into.approver.get());
    trial.model.adopt(this->model());
    trial.steps.substeps = this->learner().substeps();
    std::ranges::fill(trial.steps.delays, this->learner().delay());
    trial.start = this->state();
    trial.noise = this->learner().imperfections().sensor.cwiseSqrt();
    trial.tolerance = regulator().territory.radius;
    return true;
  }

  Outcome replan() {
    if (!this->outcome_) return this->outcome_;
    RegulatorPlan plan = plan_epoch(snapshot());
    return detail::outcome_of(plan, this->policy_.regulation->adopt(plan));
  }

  void serialise(Archive auto& archive) {
    archive.section("checked task", 2, [&](int version) {
      TaskLoop<M>::serialise(archive);
      version >= 2 ? this->policy_.serialise_hand_over(archive) : migrate(archive);
      if (archive.loading) this->policy_.follow_goal();
    });
  }

 private:
  static constexpr Index initial_samples = 300, trial_samples = 1000;

  RegulatorOptions regulator_options(const TaskOptions<M>& options) const {
    RegulatorOptions chosen{.inputs = options.inputs,
                            .set_point = {this->target().begin(), this->target().end()},
                            .initial = initial_samples,
                            .nominal_from_readings = true,
                            .seed = options.seed};
    for (Index s = 0; s < this->learner().readings(); ++s) {
      if (this->model().coordinates().is_angle(this->learner().measured()[s])) chosen.angles.push_back(s);
    }
    return chosen;
  }

  /// Release 0.2.0 stored a whole Regulator, and the last input.
  void migrate(Archive auto& archive) {
    if constexpr (std::remove_reference_t<decltype(archive)>::loading) {
      Regulator stored(Recording(regulator().states(), regulator().inputs()), regulator().method.options());
      Eigen::VectorXd last_input;
      archive(stored, this->policy_.engaged, last_input);
      this->policy_.regulation = stored.regulation();
      this->policy_.y = stored.observer().y();
      this->policy_.regulated_goal = regulator().territory.set_point;
    }
  }

  typename Regulation::SnapshotMaker maker_;
  Assurance untried_{Verdict::insufficient_data, "The target was not held, so no controller was tried."};
};

template <FilteredModel M>
CheckedTask(const M&, const std::type_identity_t<TaskOptions<M>>&) -> CheckedTask<M>;

}  // namespace probedyn
