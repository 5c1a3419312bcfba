#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "probedyn/loops/detail/task_policy.hpp"
#include "probedyn/loops/explorer.hpp"

namespace probedyn {

/// The FlatLoop, set up to take an unknown plant from power-on to a target and to hold it there, from its
/// readings alone.
template <FilteredModel M, Designer<M> D = Lookahead<M, TaskWeighted<M>>>
class TaskLoop : public detail::ModelLoop<SensorLearner<M>, detail::TaskPolicy<M, D>> {
 public:
  TaskLoop(const M& model, const TaskOptions<M>& options) : TaskLoop(model, D(model), options) {}

  TaskLoop(const M& model, D designer, const TaskOptions<M>& options);

  const SensorLearner<M>& learner() const { return this->observer_; }
  Index attempts() const { return pursuit().attempts(); }

  /// Whether the plant has been at the target for a while by readings that are believed, and the sample from
  /// which.
  bool reached() const { return this->stage() == Stage::holding && this->supervisor_.believes_readings(); }
  std::optional<std::int64_t> reached_at() const {
    return reached() ? std::optional(pursuit().arrival()) : std::nullopt;
  }

  /// The likeliest reason why it has not, and what to try. It allocates.
  std::string shortfall(const ChannelNames& names = {}) const {
    if (!this->outcome_ || reached()) return this->outcome_.message;
    if (!this->supervisor_.believes_readings()) return describe(this->supervisor_.doubt(), names);
    return pursuit().shortfall(learner()).describe(names);
  }

  /// Whether the plant is within a few tolerances of the target.
  bool near_target() const { return pursuit().near(learner(), this->state()); }

  /// Where each reading should be now, and how near to that counts as there; NaN if it is free.
  const Eigen::VectorXd& target() const { return pursuit().goal(); }
  double tolerance(Index s) const { return pursuit().tolerance(learner(), s); }

  /// From the target of reading s to where the plant can rest, by the model. It shows a sensor whose zero is
  /// off.
  double offset(Index s) const { return pursuit().offset(s); }

  /// A motion from where the plant started to the present target, on the model as it is. Not for the
  /// real-time thread.
  Result<Manoeuvre<M>> manoeuvre() const;

  /// A new target from the next sample on, with `anywhere` for a free reading. Nothing is lost or allocated.
  /// One that is refused leaves the old, and the same again changes nothing.
  template <Dense Y>
  Status set_target(const Y& target) {
    if (!this->outcome_) return this->outcome_.status;
    if (const Status status = detail::copy_entries(target, given_); status != Status::ok) return status;
    if (given_.array().isNaN().all()) return Status::invalid_option;
    if (place(given_) < given_.size()) return Status::invalid_limits;
    if (this->policy_.pursuit.aims_at(given_)) return Status::ok;
    this->policy_.pursuit.aim_at(given_);
    return retarget(), Status::ok;
  }

  /// The same for a path, whose time counts from the next sample. The planner sees ahead on it.
  Outcome follow(Reference path) {
    if (!this->outcome_) return this->outcome_;
    if (Outcome outcome = place(path); !outcome) return outcome;
    this->policy_.pursuit.follow(path);
    return retarget(), Status::ok;
  }

  /// The target is part of what is saved, unless this loop was built for another than the saved one was.
  void serialise(Archive auto& archive) {
    archive.section("task loop", 3, [&](int version) {
      auto& pursuit = this->policy_.pursuit;
      Eigen::VectorXd first = first_;
      if (version >= 2) archive.sized(first);
      pursuit.serialise_settings(archive, version);
      this->serialise_loop(archive, this->policy_.exploration);
      pursuit.serialise_state(archive, version, this->model());
      if (!detail::same_entries(first, first_)) static_cast<void>(set_target(first_));
    });
  }

 private:
  TaskLoop(SensorLearner<M> learner, D&& designer, const TaskOptions<M>& options);

  const detail::Pursuit<M>& pursuit() const { return this->policy_.pursuit; }

  static ExplorerOptions explorer_options(const SensorLearner<M>& learner, const TaskOptions<M>& options) {
    Box limits{std::vector(learner.states(), -unlimited), std::vector(learner.states(), unlimited)};
    for (Index s = 0; s < learner.readings(); ++s) {
      limits.lower[learner.measured()[s]] = options.limits.low(s);
      limits.upper[learner.measured()[s]] = options.limits.high(s);
    }
    for (std::size_t k = 0; k < std::min(options.speed_limits.size(), learner.model().rates().size()); ++k) {
      const Index speed = learner.model().rates()[k][1];
      limits.lower[speed] = std::max(limits.lower[speed], -options.speed_limits[k]);
      limits.upper[speed] = std::min(limits.upper[speed], options.speed_limits[k]);
    }
    return {.dt = options.dt,
            .inputs = options.inputs,
            .state_limits = limits,
            .guard = options.guard,
            .seed = options.seed,
            .supervisor = options.supervisor};
  }

  Outcome validate(const TaskOptions<M>& options) {
    const auto positive = [](double entry) { return entry > 0; };
    if (!learner().check()) return learner().check();
    const Index readings = learner().readings();
    if (Outcome outcome = options.limits.check("limits", readings); !outcome) return outcome;
    if (!options.speed_limits.empty() && options.speed_limits.size() != this->model().rates().size())
      return {Status::wrong_size, "speed_limits needs one entry for each joint, or none"};
    if (!std::ranges::all_of(options.speed_limits, positive))
      return {Status::invalid_limits, "speed_limits must be positive"};
    if (!this->outcome_) return this->outcome_;
    if (!options.tolerance.empty() && std::ssize(options.tolerance) != readings)
      return {Status::wrong_size, "the tolerance needs one entry for each of the " +
                                      std::to_string(readings) + " readings, or none"};
    Reference target = Reference::point(options.target);
    if (Outcome outcome = place(target); !outcome) return outcome;
    if (!std::ranges::all_of(options.tolerance, positive) ||
        (options.horizon && !(*options.horizon > 0 && std::isfinite(*options.horizon))))
      return {Status::invalid_option, "the tolerance and the horizon must be positive"};
    return {};
  }

  /// Moves each limited angle into the turn of its limits. Returns the first reading that is outside them, or
  /// else their number.
  template <Dense P>
  Index place(P& point) const {
    const auto& limits = this->setting_.limits;
    for (Index s = 0; s < point.size(); ++s) {
      const Index i = learner().measured()[s];
      if (std::isnan(point(s))) continue;
      point(s) = learner().coordinates().placed(limits, i, point(s));
      if (!(point(s) > limits.lower(i) && point(s) < limits.upper(i))) return s;
    }
    return point.size();
  }

  Outcome place(Reference& path) const {
    if (Outcome outcome = path.check(learner().readings()); !outcome) return outcome;
    for (Index k = 0; k < path.points.cols(); ++k) {
      auto point = path.points.col(k);
      if (const Index s = place(point); s < point.size()) {
        return {Status::invalid_limits,
                "the target is not inside the limits in entry " + std::to_string(s) +
                    (path.times.size() > 1 ? ", at " + detail::brief(path.times[k], 6) + " s" : "")};
      }
    }
    return {};
  }

  void retarget() {
    this->policy_.follow_goal();
    this->supervisor_.retarget();
  }

  InputLimits inputs_;
  Eigen::VectorXd first_, given_;  // the target that it was built with, and the last that it was given
};

template <FilteredModel M>
TaskLoop(const M&, const std::type_identity_t<TaskOptions<M>>&) -> TaskLoop<M>;

template <FilteredModel M, Designer<M> D>
TaskLoop<M, D>::TaskLoop(const M& model, D designer, const TaskOptions<M>& options)
    : TaskLoop(SensorLearner<M>(model, options.dt, options.sensors, options.learner), std::move(designer),
               options) {}

template <FilteredModel M, Designer<M> D>
TaskLoop<M, D>::TaskLoop(SensorLearner<M> learner, D&& designer, const TaskOptions<M>& options)
    : TaskLoop::ModelLoop(std::move(learner), {learner, std::move(designer), options},
                          explorer_options(learner, options)),
      inputs_(options.inputs),
      first_(Eigen::VectorXd::Map(options.target.data(), std::ssize(options.target))),
      given_(first_) {
  this->outcome_ = validate(options);
  static_cast<void>(set_target(first_));
}

template <FilteredModel M, Designer<M> D>
Result<Manoeuvre<M>> TaskLoop<M, D>::manoeuvre() const {
  if (!this->outcome_) return this->outcome_;
  if (!learner().informed()) return Status::insufficient_data;
  if (pursuit().cost().state_weight.isZero(0))
    return {Status::invalid_option, "a task with a cost of its own has no manoeuvre"};
  ManoeuvreSearch<M> search(this->model(), this->setting_.dt * inputs_.hold, inputs_, 0);
  search.aim(this->model(), pursuit().cost(), pursuit().swing() / inputs_.hold, this->setting_.inputs.ramp());
  for (search.begin(); !search.done();) search.advance(pursuit().home());
  if (!search.found()) return {Status::not_converged, "no whole motion to the target was found"};
  return search.result();
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define PROBEDYN_PRECOMPILE_TASK(M)                                                      \
  PROBEDYN_PRECOMPILE_CLASS(                                                             \
      FlatLoop<SensorLearner<M>, detail::TaskPolicy<M, Lookahead<M, TaskWeighted<M>>>>); \
  PROBEDYN_PRECOMPILE_CLASS(TaskLoop<M>)
// NOLINTEND(bugprone-macro-parentheses)
PROBEDYN_PRECOMPILE_TASK(MechanismModel<double>);
PROBEDYN_PRECOMPILE_TASK(AnyModel);

}  // namespace probedyn
