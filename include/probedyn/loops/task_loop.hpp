#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/control/planner.hpp"
#include "probedyn/loops/detail/task_sizes.hpp"
#include "probedyn/loops/explorer.hpp"

namespace probedyn {

template <FilteredModel M>
struct TaskOptions {
  double dt = 0;  ///< the sample time, s
  InputLimits inputs{};
  std::vector<double> target{};  ///< for each reading
  Box limits{};                  ///< on the readings; best effort
  Sensors sensors{};
  std::vector<double>
      tolerance{};  ///< how near each reading must be to count as there; from its scale if empty
  /// The cost of a step, in place of the default. It should be about 1 far from the target.
  std::function<double(const typename M::State& x, const typename M::Input& u)> cost{};
  std::optional<double> horizon{};  ///< of a plan, s; from the plant's time scale if empty
  GuardOptions guard{};
  SensorLearnerOptions learner{};
  std::uint64_t seed = 0;
};

enum class Stage { exploring, moving, holding };

/// Takes an unknown plant from power-on to a target, and holds it there, from its readings alone.
///
/// It explores until the model is sure enough of the way, and then plans on it at every sample while it goes
/// on learning. If an attempt takes too long, it explores again and tries another horizon. Neither propose()
/// nor observe() allocates, and both do bounded work.
template <FilteredModel M, Designer<M> D = Lookahead<M, TaskWeighted<M>>>
class TaskLoop {
 public:
  using State = typename M::State;
  using Input = typename M::Input;
  using Reading = typename SensorLearner<M>::Reading;

  TaskLoop(const M& model, const TaskOptions<M>& options) : TaskLoop(model, D(model), options) {}

  TaskLoop(const M& model, D designer, const TaskOptions<M>& options);

  /// Why the loop cannot run, if so. Every call then returns the same status, and proposes the safe input.
  const Outcome& check() const { return outcome_; }

  const SensorLearner<M>& learner() const { return explorer_.learner(); }
  const M& model() const { return explorer_.model(); }
  const State& state() const { return explorer_.state(); }
  Source source() const { return explorer_.source(); }
  Stage stage() const { return stage_; }
  Index attempts() const { return attempts_; }

  /// Whether the plant has been at the target for a while, and the sample from which.
  bool reached() const { return stage_ == Stage::holding; }
  std::optional<std::int64_t> reached_at() const {
    return reached() ? std::optional(arrival_) : std::nullopt;
  }

  /// Whether the plant is within a few tolerances of the target.
  bool near_target() const { return near_target(state()); }

  /// How near reading s must be to the target to count as there; NaN if it is free.
  double tolerance(Index s) const {
    const Index i = learner().measured()[s];
    if (!std::isnan(tolerance_(i))) return tolerance_(i);
    return std::max(sizes_.tolerance(i), noise_deviations * std::sqrt(learner().imperfections().sensor(s)));
  }

  /// Sets u, which is finite and keeps every input limit whatever the status.
  template <Dense Y>
  Status propose(const Y& reading, Input& u);

  /// The same, where `amend(u)` may change each input of the planner. The guard still has the last word.
  template <Dense Y, std::invocable<Input&> Amend>
  Status propose(const Y& reading, Input& u, Amend amend) {
    if (!outcome_) return u = explorer_.setting().inputs.safe(), outcome_.status;
    const Status status =
        explorer_.propose(reading, u, [&](const State& x, const Input& previous, Input& wanted) {
          review(x);
          if (stage_ == Stage::exploring || planner_.resume_from(previous) != Status::ok ||
              planner_.propose(x, wanted) != Status::ok)
            return false;
          amend(wanted);
          return true;
        });
    if (status == Status::non_finite && reached()) {  // the sensors have gone
      enter(Stage::moving);
      arrival_ = now_;
    }
    ++now_;
    return status;
  }

  /// As an Explorer's.
  template <Dense Y, Dense U, Dense Z>
  Status observe(const Y& reading, const U& applied, const Z& next, Mark mark = Mark::clean);

  template <Dense U>
  Status resume_from(const U& input) {
    if (!outcome_) return outcome_.status;
    planner_.restart();
    return explorer_.resume_from(input);
  }

  void serialise(Archive auto& archive) {
    archive.section("task loop", 1, [&](int) {
      archive.expect(sizes_.target, tolerance_, horizon_, own_cost_);
      archive(explorer_, sizes_, planner_, stage_, now_, since_, arrival_, review_at_, attempts_);
      if (archive.loading) planner_.optimiser().model().adopt(model());
    });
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

  static Explorer<SensorLearner<M>, D> make_explorer(const M& model, D designer,
                                                     const TaskOptions<M>& options) {
    SensorLearner<M> learner(model, options.dt, options.sensors, options.learner);
    Box limits{std::vector(model.states(), -unlimited), std::vector(model.states(), unlimited)};
    for (Index s = 0; s < learner.readings(); ++s) {
      limits.lower[learner.measured()[s]] = options.limits.low(s);
      limits.upper[learner.measured()[s]] = options.limits.high(s);
    }
    return {std::move(learner),
            std::move(designer),
            {.dt = options.dt,
             .inputs = options.inputs,
             .state_limits = limits,
             .guard = options.guard,
             .seed = options.seed}};
  }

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

  Outcome validate(const TaskOptions<M>& options) const {
    if (!learner().check()) return learner().check();
    const Index readings = learner().readings();
    if (Outcome outcome = options.limits.check("limits", readings); !outcome) return outcome;
    if (!explorer_.check()) return explorer_.check();
    if (std::ssize(options.target) != readings ||
        (!options.tolerance.empty() && std::ssize(options.tolerance) != readings))
      return {Status::wrong_size, "the target, and any tolerance, needs one entry for each of the " +
                                      std::to_string(readings) + " readings"};
    if (std::ranges::all_of(options.target, [](double entry) { return std::isnan(entry); }))
      return {Status::invalid_option, "the target leaves every reading free"};
    for (Index s = 0; s < readings; ++s) {
      const Index i = learner().measured()[s];
      const double value = model().coordinates().placed(explorer_.setting().limits, i, options.target[s]);
      if (!std::isnan(options.target[s]) &&
          !(value > options.limits.low(s) && value < options.limits.high(s)))
        return {Status::invalid_limits, "the target is not inside the limits in entry " + std::to_string(s)};
    }
    if (!std::ranges::all_of(options.tolerance, [](double entry) { return entry > 0; }) ||
        (options.horizon && !(*options.horizon > 0 && std::isfinite(*options.horizon))))
      return {Status::invalid_option, "the tolerance and the horizon must be positive"};
    return {};
  }

  /// From a list over the readings; NaN elsewhere.
  State over_states(const std::vector<double>& entries) const {
    State values = State::Constant(model().states(), anywhere);
    for (Index s = 0; outcome_ && s < std::ssize(entries); ++s) values(learner().measured()[s]) = entries[s];
    return values;
  }

  double swings_since(std::int64_t sample) const { return static_cast<double>(now_ - sample) / sizes_.swing; }

  bool at_target(const State& x) const {
    for (Index s = 0; s < learner().readings(); ++s) {
      const Index i = learner().measured()[s];
      if (std::abs(model().coordinates().offset(i, x(i), sizes_.target(i))) > tolerance(s)) return false;
    }
    return true;
  }

  /// Whether the doubt about the drift, at the target and under a full input, is small beside the drift.
  bool sure_enough() {
    const TargetCost<M>& cost = planner_.optimiser().target();
    u_ = explorer_.setting().inputs.centre() + explorer_.setting().inputs.reach();
    prediction_.evaluate(learner(), cost.state, u_);
    for (Index k = 0; k < model().outputs(); ++k) {
      if (prediction_.deviation(model().learned_rows()[k]) > tolerated_doubt * learner().scales().output(k))
        return false;
    }
    return true;
  }

  void enter(Stage stage) {
    stage_ = stage;
    since_ = now_;
  }

  /// Brings the planner up to date, and moves between the stages.
  void review(const State& x) {
    if (!learner().informed()) since_ = now_;
    sizes_.see(x, learner().samples() <= 8);
    if (!learner().informed()) return;
    Ilqr<M>& optimiser = planner_.optimiser();
    optimiser.model().adopt(model());
    const double dt = explorer_.setting().dt;
    const double horizon = horizon_
                               ? *horizon_ / dt
                               : horizons[std::max<Index>(attempts_ - 1, 0) % horizons.size()] * sizes_.swing;
    if (now_ >= review_at_) {
      if (stage_ != Stage::holding) sizes_.measure(model(), explorer_.setting());
      sizes_.write(model(), explorer_.setting(), own_cost_, optimiser.target());
      review_at_ = now_ + 1 + static_cast<std::int64_t>(std::min(sizes_.swing / 8, 16.0));
      const double stride = horizon / static_cast<double>(steps * explorer_.setting().hold);
      if (std::abs(stride - static_cast<double>(optimiser.stride())) > 0.6 + 0.1 * stride)
        optimiser.set_stride(std::lround(stride));
    }

    if (!at_target(x)) arrival_ = now_ + 1;
    if (stage_ == Stage::exploring) {
      if constexpr (requires { explorer_.designer().criterion().aim(x, x); })
        explorer_.designer().criterion().aim(sizes_.start(), optimiser.target().state);
      const double explored = swings_since(since_);
      if (explored < least_exploration || (explored < most_exploration && !sure_enough())) return;
      ++attempts_;
      planner_.restart();
      enter(Stage::moving);
    } else if (swings_since(arrival_) >= settling) {
      enter(Stage::holding);
    } else if (stage_ == Stage::holding) {
      enter(Stage::moving);
    } else if (static_cast<double>(now_ - since_) >
                   patience * std::max(horizon, static_cast<double>(steps)) &&
               !near_target(x)) {
      enter(Stage::exploring);
    }
    planner_.set_searching(stage_ != Stage::holding);
  }

  /// A plant that is kept close, though not within the tolerance, is not shaken up again.
  bool near_target(const State& x) const {
    for (Index i = 0; i < x.size(); ++i) {
      if (std::abs(model().coordinates().offset(i, x(i), sizes_.target(i))) > 3 * sizes_.tolerance(i))
        return false;
    }
    return true;
  }

  Explorer<SensorLearner<M>, D> explorer_;
  Outcome outcome_;
  detail::TaskSizes<M> sizes_;
  State tolerance_;  // the user's
  Planner<M> planner_;
  Prediction<M> prediction_;
  std::optional<double> horizon_;
  bool own_cost_;
  Input u_;

  Stage stage_ = Stage::exploring;
  std::int64_t now_ = 0, since_ = 0, arrival_ = 0, review_at_ = 0;  // samples
  Index attempts_ = 0;
};

template <FilteredModel M>
TaskLoop(const M&, const std::type_identity_t<TaskOptions<M>>&) -> TaskLoop<M>;

template <FilteredModel M, Designer<M> D>
TaskLoop<M, D>::TaskLoop(const M& model, D designer, const TaskOptions<M>& options)
    : explorer_(make_explorer(model, std::move(designer), options)),
      outcome_(validate(options)),
      sizes_(model, over_states(options.target)),
      tolerance_(over_states(options.tolerance)),
      planner_(model, task(model, options), effort(options)),
      prediction_(model),
      horizon_(options.horizon),
      own_cost_(options.cost),
      u_(Input::Zero(model.inputs())) {}

template <FilteredModel M, Designer<M> D>
template <Dense Y>
Status TaskLoop<M, D>::propose(const Y& reading, Input& u) {
  return propose(reading, u, [](Input&) {});
}

template <FilteredModel M, Designer<M> D>
template <Dense Y, Dense U, Dense Z>
Status TaskLoop<M, D>::observe(const Y& reading, const U& applied, const Z& next, Mark mark) {
  if (!outcome_) return outcome_.status;
  if (mark == Mark::reset) planner_.restart();
  return explorer_.observe(reading, applied, next, mark);
}

#ifdef PROBEDYN_COMPILED
PROBEDYN_PRECOMPILE_CLASS(TaskLoop<MechanismModel<double>>);
PROBEDYN_EXTERN template Status TaskLoop<MechanismModel<double>>::propose(const Eigen::VectorXd&,
                                                                          Eigen::VectorXd&);
PROBEDYN_EXTERN template Status TaskLoop<MechanismModel<double>>::observe(const Eigen::VectorXd&,
                                                                          const Eigen::VectorXd&,
                                                                          const Eigen::VectorXd&, Mark);
#endif

}  // namespace probedyn
