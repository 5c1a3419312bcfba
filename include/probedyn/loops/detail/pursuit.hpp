#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "probedyn/control/reference.hpp"
#include "probedyn/loops/detail/manoeuvring.hpp"
#include "probedyn/loops/detail/policy.hpp"
#include "probedyn/loops/detail/task_planner.hpp"
#include "probedyn/loops/detail/task_record.hpp"
#include "probedyn/loops/detail/task_sizes.hpp"
#include "probedyn/loops/task_options.hpp"

namespace probedyn::detail {

/// The part of a policy that takes a plant to its reference, through the stages of a task.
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
  using Phase = typename Manoeuvring<M>::Phase;

  Pursuit(const Learner& learner, const TaskOptions<M>& options)
      : measured_(learner.measured()),
        dt_(options.dt),
        goal_(Eigen::VectorXd::Constant(learner.readings(), anywhere)),
        sizes_(learner.model(), over_states(learner, {})),
        tolerance_(over_states(learner, options.tolerance)),
        planner_(learner, options),
        prediction_(learner.model()),
        horizon_(options.horizon),
        own_cost_(options.cost),
        task_(learner.model()),
        home_(State::Zero(learner.states())),
        u_(Input::Zero(learner.inputs())) {
    if (std::ssize(learner.model().rates()) > learner.inputs() && !own_cost_)
      manoeuvring_.emplace(learner.model(), options.dt * options.inputs.hold,
                           TaskPlanner<M>::task_for(learner.model(), options).inputs, options.seed);
  }

  Stage stage() const { return stage_; }
  Index attempts() const { return attempts_; }
  std::int64_t arrival() const { return arrival_; }
  bool there() const { return arrival_ < now_; }         ///< whether the last state was at the goal
  const Eigen::VectorXd& goal() const { return goal_; }  ///< the reference now
  const State& start() const { return sizes_.start(); }
  const State& home() const { return home_; }
  const State& aim() const { return task_.state; }
  const TargetCost<M>& cost() const { return task_; }
  double swing() const { return sizes_.swing; }  ///< the task's time scale, in samples

  double useful_power() const { return sizes_.useful_power; }

  /// Whether the plant is on a manoeuvre, or between two, where the model is expected to learn.
  bool venturing() const { return phase() == Phase::calming || phase() == Phase::tracking; }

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

  /// Whether the plant has been held at one point for long enough to show how it behaves there.
  bool settled() const {
    return stage_ == Stage::holding && swings_since(arrival_) > learning_hold && steady();
  }

  /// From the goal of reading s to where the model can rest.
  double offset(Index s) const { return sizes_.offset()(measured_[s]); }

  /// Whether the goal stays where it is for as long as a plan lasts.
  bool steady() const { return !following_ || path_.rests(time(0), time(horizons.front() * sizes_.swing)); }

  bool aims_at(const Eigen::VectorXd& point) const { return !following_ && same_entries(point, goal_); }

  /// Each limited angle must be in the turn of its limits.
  void aim_at(const Eigen::VectorXd& point) {
    following_ = false;
    goal_ = point;
    retarget();
  }

  /// Likewise. The path's time starts now, and it is swapped with the last.
  void follow(Reference& path) {
    std::swap(path_, path);
    following_ = true, path_start_ = now_;
    retarget();
  }

  /// Moves between the stages, once a choice. Unless the plant is `planned` for, the planner may rest.
  void review(const Now& now, bool planned) {
    const auto& [learner, setting, x, previous, stabilised] = now;
    take_goal();
    if (!learner.informed()) since_ = now_;
    sizes_.see(x, learner.samples() <= 8, [&](Index i) { return now.observer.known_range(i); });
    if (!learner.informed()) return;
    const double horizon = horizon_
                               ? *horizon_ / setting.dt
                               : horizons[std::max<Index>(attempts_ - 1, 0) % horizons.size()] * sizes_.swing;
    if (planned) update_planner(now, horizon);

    if (!at_goal(learner, following_ ? learner.state() : x)) arrival_ = now_ + 1;
    if (stage_ == Stage::exploring) {
      const double explored = swings_since(since_);
      const bool known = attempts_ == 0 && learner.known_range(0) > 0;
      const bool hard = manoeuvring_ && !near(learner, x) && task_(home_) >= starts_near &&
                        manoeuvring_->needed(learner.model(), task_);
      if (manoeuvring_)
        manoeuvring_->set_phase(
            hard && manoeuvring_->stirred(learner.model(), task_, x, home_) ? Phase::calming : Phase::unused);
      // A plant that starts at its target and is falling from it must be caught first, and learned meanwhile.
      const bool falling = manoeuvring_ && !stabilised && attempts_ == 0 && task_(home_) < starts_near &&
                           manoeuvring_->unstable_modes(learner.model(), task_) > 0;
      if (!falling && ((explored < (hard ? manoeuvre_exploration : least_exploration) && !known) ||
                       (explored < most_exploration && !sure_enough(now))))
        return;
      if (manoeuvring_) manoeuvring_->set_phase(hard ? Phase::calming : Phase::unused);
      attempts_ += hard ? 0 : 1;
      review_at_ = now_;
      planner_.restart();
      enter(Stage::moving);
    } else if (swings_since(arrival_) >= settling) {
      enter(Stage::holding);
    } else if (stage_ == Stage::holding) {
      enter(Stage::moving);
    } else if (static_cast<double>(now_ - since_) >
                   patience * std::max(horizon, static_cast<double>(TaskPlanner<M>::steps)) &&
               !near(learner, x) && phase() == Phase::unused) {
      enter(Stage::exploring);
    }
    planner_.set_searching(stage_ != Stage::holding && phase() == Phase::unused);
  }

  /// Whether it has set `wanted`. While exploring it does so only to calm a plant that will need a manoeuvre.
  bool plan(const Now& now, Input& wanted) {
    const M& model = now.observer.model();
    const double swing = sizes_.swing / static_cast<double>(now.setting.hold);
    if (stage_ == Stage::exploring && phase() != Phase::calming) return false;
    if (stage_ != Stage::exploring && phase() == Phase::calming &&
        manoeuvring_->prepare(model, home_, task_, swing, now.x, now.setting.inputs.ramp()))
      ++attempts_;
    if (manoeuvring_ && phase() == Phase::unused && stage_ == Stage::holding &&
        manoeuvring_->needed(model, task_))
      manoeuvring_->set_phase(Phase::holding);
    if (phase() == Phase::holding) manoeuvring_->keep_up(model, task_, swing, now.setting.inputs.ramp());
    if (phase() == Phase::tracking || phase() == Phase::holding) {
      if (manoeuvring_->steer(model, task_, now.x, now.previous, now.setting.inputs.ramp(), wanted))
        return true;
      planner_.restart();
    }
    if (phase() == Phase::calming)
      manoeuvring_->aim_to_calm(model, home_, task_, planner_.optimiser().target());
    // A plan that lets the plant fall from its target, to come back later, is a local optimum.
    const auto close = [&](const State& x) { return near(now.observer, x); };
    if (phase() == Phase::unused && steady() && close(now.x) &&
        !std::ranges::all_of(planner_.plan().x, close))
      planner_.try_staying();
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
    if (phase() == Phase::tracking) manoeuvring_->set_phase(Phase::calming);
    arrival_ = now_;
  }

  void start_exploring() { enter(Stage::exploring); }

  /// Release 0.2.0 held one target, which was part of what the loop was built with.
  void serialise_settings(Archive auto& archive, int version) {
    if (version == 1) archive.expect(sizes_.target);
    archive.expect(tolerance_, horizon_, own_cost_);
  }

  void serialise_state(Archive auto& archive, int version, const M& model) {
    sizes_.serialise(archive, version);
    archive(planner_, stage_, now_, since_, arrival_, review_at_, attempts_);
    if (version >= 2) archive(path_, following_, path_start_, record_), archive.sized(goal_);
    archive.require(!following_ || path_.check(goal_.size()));
    if (version >= 2) archive.sized(task_, home_);
    if (version >= 2 && manoeuvring_) manoeuvring_->serialise(archive, version);
    if (archive.loading && version == 1) task_ = planner_.optimiser().target();
    if (archive.loading) planner_.optimiser().model().adopt(model);
  }

 private:
  // Times, in swings. Each attempt takes the next horizon.
  static constexpr std::array<double, 4> horizons{3, 4.5, 2.25, 6};
  static constexpr double least_exploration = 1, manoeuvre_exploration = 3, most_exploration = 8,
                          settling = 1, learning_hold = 4;
  static constexpr double noise_deviations = 4;   // that are always within the tolerance
  static constexpr double tolerated_doubt = 0.4;  // of a learned row's size
  static constexpr double starts_near = 0.1;      // as the cost of a step
  static constexpr double patience = 6;           // horizons, for an attempt

  /// From a list over the readings; NaN elsewhere.
  static State over_states(const Learner& learner, const std::vector<double>& entries) {
    State values = State::Constant(learner.states(), anywhere);
    for (Index s = 0; s < std::min(std::ssize(entries), learner.readings()); ++s)
      values(learner.measured()[s]) = entries[s];
    return values;
  }

  Phase phase() const { return manoeuvring_ ? manoeuvring_->phase() : Phase::unused; }

  /// On the path, so many samples from now.
  double time(double ahead) const { return (static_cast<double>(now_ - path_start_) + ahead) * dt_; }

  void retarget() {
    take_goal();
    review_at_ = now_;
    record_ = {};
    leave();
  }

  void take_goal() {
    if (following_) path_.at(time(0), goal_);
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

  /// Whether the doubt about the drift, under a full input, is small beside the drift. That counts at the
  /// goal, unless an input for each row lets the plant be learned on the way.
  bool sure_enough(const Now& now) {
    const M& model = now.observer.model();
    u_ = now.setting.inputs.centre() + sizes_.useful_power * now.setting.inputs.reach();
    prediction_.evaluate(now.observer, model.inputs() < model.outputs() ? aim() : now.x, u_);
    model.drift(now.x, u_, drift_);
    for (Index k = 0; k < model.outputs(); ++k) {
      const Index row = model.learned_rows()[k];
      const double size = std::max(now.observer.scales().output(k),
                                   model.inputs() < model.outputs() ? 0 : std::abs(drift_(row)));
      if (prediction_.deviation(row) > tolerated_doubt * size) return false;
    }
    return true;
  }

  void enter(Stage stage) {
    stage_ = stage;
    since_ = now_;
  }

  void update_planner(const Now& now, double horizon) {
    if (now_ >= review_at_) resize(now, horizon);
    planner_.keep_up(now, following_ && phase() == Phase::unused);
    if (following_)
      planner_.look_along(path_, time(static_cast<double>(now.observer.delay())), now, task_, sizes_);
  }

  void resize(const Now& now, double horizon) {
    const M& model = now.observer.model();
    if (stage_ == Stage::exploring || (stage_ == Stage::moving && phase() <= Phase::calming))
      sizes_.measure(model, now.setting, now.observer.delay());
    sizes_.write(model, now.setting, own_cost_,
                 near(now.observer, now.x) && phase() == Phase::unused ? &tolerance_ : nullptr, task_);
    planner_.set_task(task_, horizon, now.setting.hold);
    home_ = sizes_.start();
    for (const auto& [position, speed] : model.rates()) home_(speed) = 0;
    review_at_ = now_ + 1 + static_cast<std::int64_t>(std::min(sizes_.swing / 8, 16.0));
  }

  std::vector<Index> measured_;
  double dt_;
  Reference path_;
  bool following_ = false;
  std::int64_t path_start_ = 0;
  Eigen::VectorXd goal_;
  TaskSizes<M> sizes_;
  State tolerance_;  // the user's
  TaskPlanner<M> planner_;
  Prediction<M> prediction_;
  std::optional<double> horizon_;
  bool own_cost_;
  TargetCost<M> task_;
  State home_;                                 // the start, at rest
  std::optional<Manoeuvring<M>> manoeuvring_;  // if some joint has no motor
  Input u_;
  State drift_ = home_;

  Stage stage_ = Stage::exploring;
  std::int64_t now_ = 0, since_ = 0, arrival_ = 0, review_at_ = 0;  // samples
  Index attempts_ = 0;
  TaskRecord record_;
};

}  // namespace probedyn::detail
