#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "probedyn/control/planner.hpp"
#include "probedyn/control/reference.hpp"
#include "probedyn/loops/detail/policy.hpp"
#include "probedyn/loops/detail/task_record.hpp"
#include "probedyn/loops/detail/task_sizes.hpp"
#include "probedyn/loops/task_options.hpp"

namespace probedyn::detail {

/// The part of a policy that takes a plant to its reference: the planner, and the stages of a task.
///
/// It explores until the model is sure enough of the way, and then plans on it at every sample. If an attempt
/// takes too long, it explores again and tries another horizon.
template <FilteredModel M>
class Pursuit {
 public:
  using State = typename M::State;
  using Input = typename M::Input;
  using Learner = SensorLearner<M>;
  using Now = Occasion<Learner>;

  Reference reference;  ///< with each limited angle in the turn of its limits

  Pursuit(const Learner& learner, const TaskOptions<M>& options)
      : measured_(learner.measured()),
        goal_(Eigen::VectorXd::Constant(learner.readings(), anywhere)),
        sizes_(learner.model(), over_states(learner, {})),
        tolerance_(over_states(learner, options.tolerance)),
        planner_(learner.model(), task(learner.model(), options), effort(options)),
        prediction_(learner.model()),
        horizon_(options.horizon),
        own_cost_(options.cost),
        u_(Input::Zero(learner.inputs())) {}

  Stage stage() const { return stage_; }
  Index attempts() const { return attempts_; }
  std::int64_t arrival() const { return arrival_; }
  bool there() const { return arrival_ < now_; }         ///< whether the last state was at the goal
  const Eigen::VectorXd& goal() const { return goal_; }  ///< the reference now
  const State& start() const { return sizes_.start(); }
  const State& aim() { return planner_.optimiser().target().state; }

  double tolerance(const Learner& learner, Index s) const {
    const Index i = measured_[s];
    if (!std::isnan(tolerance_(i))) return tolerance_(i);
    return std::max(sizes_.tolerance(i), noise_deviations * std::sqrt(learner.imperfections().sensor(s)));
  }

  /// Whether x is within a few tolerances of the goal. A plant that is kept so close is not shaken up again.
  bool near(const Learner& learner, const State& x) const {
    for (Index i = 0; i < x.size(); ++i) {
      if (std::abs(learner.coordinates().offset(i, x(i), sizes_.target(i))) > 3 * sizes_.tolerance(i))
        return false;
    }
    return true;
  }

  /// After a change of the reference.
  void retarget(double dt) {
    take_goal(dt);
    review_at_ = now_;
    record_ = {};
    leave();
  }

  /// Moves between the stages, once a choice. Unless the plant is `planned` for, the planner may rest.
  void review(const Now& now, bool planned) {
    const auto& [learner, setting, x, previous] = now;
    if (reference.moves()) take_goal(setting.dt), review_at_ = std::min(review_at_, now_ + 1);
    if (!learner.informed()) since_ = now_;
    sizes_.see(x, learner.samples() <= 8);
    if (!learner.informed()) return;
    const double horizon = horizon_
                               ? *horizon_ / setting.dt
                               : horizons[std::max<Index>(attempts_ - 1, 0) % horizons.size()] * sizes_.swing;
    if (planned) update_planner(now, horizon);

    if (!at_goal(learner, x)) arrival_ = now_ + 1;
    if (stage_ == Stage::exploring) {
      const double explored = swings_since(since_);
      if (explored < least_exploration || (explored < most_exploration && !sure_enough(now))) return;
      ++attempts_;
      planner_.restart();
      enter(Stage::moving);
    } else if (swings_since(arrival_) >= settling) {
      enter(Stage::holding);
    } else if (stage_ == Stage::holding) {
      enter(Stage::moving);
    } else if (static_cast<double>(now_ - since_) >
                   patience * std::max(horizon, static_cast<double>(steps)) &&
               !near(learner, x)) {
      enter(Stage::exploring);
    }
    planner_.set_searching(stage_ != Stage::holding);
  }

  /// Whether it has set `wanted`.
  bool plan(const Now& now, Input& wanted) {
    return planner_.resume_from(now.previous) == Status::ok && planner_.propose(now.x, wanted) == Status::ok;
  }

  /// Ends a sample.
  void tick(bool overruled, bool saturated) {
    if (stage_ == Stage::holding) record_.last_held = now_;
    if (stage_ == Stage::moving)
      ++record_.driven, record_.overruled += overruled, record_.saturated += saturated;
    ++now_;
  }

  Shortfall shortfall(const Learner& learner) const {
    Shortfall found{record_,
                    learner.dt(),
                    attempts_,
                    learner.informed(),
                    near(learner, learner.state()),
                    learner.fitted().unexplained()};
    for (Index s = 0; s < goal_.size(); ++s) {
      const double distance = distance_of(learner, learner.state(), s), allowed = tolerance(learner, s);
      if (distance * found.tolerance >= found.distance * allowed)
        found.reading = s, found.distance = distance, found.tolerance = allowed;
    }
    return found;
  }

  void drop_plan() { planner_.restart(); }

  /// The plant can no longer be taken to be at the goal.
  void leave() {
    if (stage_ != Stage::exploring) enter(Stage::moving);
    arrival_ = now_;
  }

  void start_exploring() { enter(Stage::exploring); }

  /// Release 0.2.0 held one target, which was part of what the loop was built with.
  void serialise_settings(Archive auto& archive, int version) {
    if (version == 1) archive.expect(sizes_.target);
    archive.expect(tolerance_, horizon_, own_cost_);
  }

  void serialise_state(Archive auto& archive, int version, const M& model) {
    archive(sizes_, planner_, stage_, now_, since_, arrival_, review_at_, attempts_);
    if (version >= 2) archive(reference, record_), archive.sized(goal_, sizes_.target);
    archive.require(bool(reference.check(goal_.size())));
    if (archive.loading) planner_.optimiser().model().adopt(model);
  }

 private:
  static constexpr Index steps = 40;  // of a plan
  // Times, in swings. Each attempt takes the next horizon.
  static constexpr std::array<double, 4> horizons{3, 4.5, 2.25, 6};
  static constexpr double least_exploration = 1, most_exploration = 8, settling = 1;
  static constexpr double noise_deviations = 4;   // that are always within the tolerance
  static constexpr double tolerated_doubt = 0.3;  // of a learned row's size
  static constexpr int rival_iterations = 16;     // in all, for each rival plan
  static constexpr double patience = 6;           // horizons, for an attempt

  static Task<M> task(const M& model, const TaskOptions<M>& options) {
    Task<M> task{.dt = options.dt * options.inputs.hold,
                 .horizon = steps,
                 .inputs = options.inputs,
                 .cost = options.cost,
                 .target = TargetCost<M>(model)};
    task.inputs.hold = 1;
    return task;
  }

  /// One iteration on the plan and one on its rival fit in a few milliseconds. Slower plants get more.
  static PlannerOptions effort(const TaskOptions<M>& options) {
    const int iterations = options.dt > 0.02 ? 4 : options.dt > 0.007 ? 2 : 1;
    return {.starts = iterations,
            .first_iterations = iterations,
            .iterations = iterations,
            .rival_iterations = iterations,
            .rival_steps = rival_iterations / iterations,
            .seed = options.seed};
  }

  /// From a list over the readings; NaN elsewhere.
  static State over_states(const Learner& learner, const std::vector<double>& entries) {
    State values = State::Constant(learner.states(), anywhere);
    for (Index s = 0; s < std::min(std::ssize(entries), learner.readings()); ++s)
      values(learner.measured()[s]) = entries[s];
    return values;
  }

  void take_goal(double dt) {
    reference.at(static_cast<double>(now_) * dt, goal_);
    for (Index s = 0; s < goal_.size(); ++s) sizes_.target(measured_[s]) = goal_(s);
  }

  double swings_since(std::int64_t sample) const { return static_cast<double>(now_ - sample) / sizes_.swing; }

  double distance_of(const Learner& learner, const State& x, Index s) const {
    return std::abs(learner.coordinates().offset(measured_[s], x(measured_[s]), goal_(s)));
  }

  bool at_goal(const Learner& learner, const State& x) const {
    for (Index s = 0; s < goal_.size(); ++s) {
      if (distance_of(learner, x, s) > tolerance(learner, s)) return false;
    }
    return true;
  }

  /// Whether the doubt about the drift, at the goal and under a full input, is small beside the drift.
  bool sure_enough(const Now& now) {
    const M& model = now.observer.model();
    u_ = now.setting.inputs.centre() + now.setting.inputs.reach();
    prediction_.evaluate(now.observer, aim(), u_);
    for (Index k = 0; k < model.outputs(); ++k) {
      if (prediction_.deviation(model.learned_rows()[k]) > tolerated_doubt * now.observer.scales().output(k))
        return false;
    }
    return true;
  }

  void enter(Stage stage) {
    stage_ = stage;
    since_ = now_;
  }

  void update_planner(const Now& now, double horizon) {
    const M& model = now.observer.model();
    Ilqr<M>& optimiser = planner_.optimiser();
    optimiser.model().adopt(model);
    if (now_ < review_at_) return;
    if (stage_ != Stage::holding) sizes_.measure(model, now.setting);
    sizes_.write(model, now.setting, own_cost_, optimiser.target());
    review_at_ = now_ + 1 + static_cast<std::int64_t>(std::min(sizes_.swing / 8, 16.0));
    const double stride = horizon / static_cast<double>(steps * now.setting.hold);
    if (std::abs(stride - static_cast<double>(optimiser.stride())) > 0.6 + 0.1 * stride)
      optimiser.set_stride(std::lround(stride));
  }

  std::vector<Index> measured_;
  Eigen::VectorXd goal_;
  TaskSizes<M> sizes_;
  State tolerance_;  // the user's
  Planner<M> planner_;
  Prediction<M> prediction_;
  std::optional<double> horizon_;
  bool own_cost_;
  Input u_;

  Stage stage_ = Stage::exploring;
  std::int64_t now_ = 0, since_ = 0, arrival_ = 0, review_at_ = 0;  // samples
  Index attempts_ = 0;
  TaskRecord record_;
};

}  // namespace probedyn::detail
