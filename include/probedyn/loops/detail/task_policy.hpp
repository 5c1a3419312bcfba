#pragma once

#include <cmath>
#include <optional>
#include <utility>

#include "probedyn/core/input_limiter.hpp"
#include "probedyn/loops/detail/exploration.hpp"
#include "probedyn/loops/detail/identified.hpp"
#include "probedyn/loops/detail/pursuit.hpp"
#include "probedyn/loops/detail/regulation.hpp"

namespace probedyn::detail {

/// The Policy of a task. Exactly one of its parts has the plant:
///
///     exploration  until the model is sure enough of the way, and after an attempt that took too long
///     pursuit      from then on, by its planner; at the target, with the regulation's dither added
///     regulation   if there is one, once it has a controller and while the plant stays near the target
template <FilteredModel M, Designer<M> D>
class TaskPolicy {
 public:
  using Learner = SensorLearner<M>;
  using Input = typename M::Input;

  Exploration<M, D> exploration;
  Pursuit<M> pursuit;
  std::optional<Regulation<Identified>> regulation{};
  bool engaged = false;            ///< whether the regulation follows the plant
  Eigen::VectorXd y;               ///< the reading as believed, in the turn of the goal
  Eigen::VectorXd regulated_goal;  ///< that the regulation's data are of

  TaskPolicy(const Learner& learner, D designer, const TaskOptions<M>& options)
      : exploration(std::move(designer), learner.inputs(), options.seed),
        pursuit(learner, options),
        y(Eigen::VectorXd::Zero(learner.readings())),
        regulated_goal(y),
        allowed_(InputLimiter<double>(options.inputs, learner.inputs()).allowed()),
        before_(y),
        wanted_(Eigen::VectorXd::Zero(learner.inputs())),
        applied_(wanted_) {}

  Outcome check(const M& model) const { return exploration.check(model); }
  bool regulated() const { return engaged && regulation->steering(); }

  Proposal choose(const Occasion<Learner>& now, Input& wanted) {
    pursuit.review(now, !regulated());
    if (regulation) hand_over(now.observer, now.x);
    if (engaged && regulation->takes(y, true)) {
      regulation->steer(y, allowed_, wanted_);
      pursuit.drop_plan();
    } else if (pursuit.plan(now, wanted)) {
      wanted_ = wanted;
      if (engaged) regulation->excite(y, allowed_, wanted_);
    } else {
      if constexpr (requires { exploration.designer.criterion().aim(now.x, now.x); })
        exploration.designer.criterion().aim(pursuit.start(), pursuit.aim());
      Proposal proposal = exploration.choose(now, wanted);
      proposal.brisk = true;  // a pole must be swung about as high as it will be raised
      wanted *= std::min(pursuit.useful_power() / now.setting.amplitude, 1.0);
      return proposal;
    }
    wanted = wanted_;
    exploration.interrupt();
    return {Proposal::input, Source::policy};
  }

  void sent(const Input& u, Source source, Status status) {
    if (status == Status::non_finite) pursuit.leave();  // the sensors have gone
    wanted_ = u;
    if (engaged) regulation->sent(wanted_, source);
    pursuit.tick(source == Source::fallback, allowed_.at_limit(wanted_));
  }

  /// A plant that is held teaches the model nothing new, and a long record of its sensors' flicker misleads
  /// it.
  bool learns(const Learner& learner) const {
    return !regulated() && (!pursuit.settled() || learner.surprised());
  }

  Status observe(const Sequel<Learner>& sequel) {
    if (sequel.mark == Mark::reset) interrupt();
    if (!regulation) return Status::ok;
    const bool believed = believe(sequel.observer, sequel.next), known = sequel.applied.allFinite();
    const bool sound = std::exchange(sound_, believed && sequel.mark != Mark::saturated) && believed &&
                       sequel.mark == Mark::clean;
    if (engaged && !known) regulation->end_segment();
    if (!engaged || !known) return Status::ok;
    return regulation->observe({before_, wanted_ = sequel.sent, applied_ = sequel.applied, y, sequel.mark,
                                believed, sound, sequel.trusted},
                               allowed_);
  }

  Stage stage() const { return pursuit.stage(); }
  Intent intent() const {
    return stage() == Stage::exploring || pursuit.venturing() ? Intent()
                                                              : Intent{&pursuit.goal(), pursuit.there()};
  }

  void interrupt() {
    engaged = false;
    exploration.interrupt();
    pursuit.drop_plan();
  }

  void restart() { pursuit.leave(); }

  /// A controller and its data are of one place. The planner takes the plant to any other.
  void follow_goal() {
    if (!regulation || same_entries(regulated_goal, pursuit.goal())) return;
    regulation->territory.set_point = regulated_goal = pursuit.goal();
    engaged = false;
    regulation->start_afresh();
  }

  void forget() {
    interrupt();
    exploration.forget();
    pursuit.start_exploring();
  }

  /// Sets y. An estimate stands in for what was left out. Returns whether nothing was.
  bool believe(const Learner& learner, const Eigen::VectorXd& reading) {
    before_.swap(y);
    for (Index s = 0; s < y.size(); ++s) {
      const Index i = learner.measured()[s];
      y(s) = std::isnan(learner.innovation()(s)) ? learner.state()(i) : reading(s);
      if (learner.coordinates().is_angle(i))
        y(s) = unwrapped(y(s), std::isnan(pursuit.goal()(s)) ? before_(s) : pursuit.goal()(s));
    }
    return !learner.innovation().hasNaN();
  }

  void serialise_hand_over(Archive auto& archive) {
    bool unused = true;
    regulation->serialise_method(archive, 3);
    regulation->territory.serialise(archive, unused);
    regulation->serialise_progress(archive, 3);
    archive.sized(regulation->levels, engaged, y, regulated_goal, sound_);
  }

 private:
  /// The share of the tolerance that is the regulation's radius. Dither must move a joint with no motor
  /// through the others, which takes more room.
  double tolerance_share() const { return y.size() > wanted_.size() ? 0.6 : 0.2; }

  void hand_over(const Learner& learner, const typename M::State& x) {
    follow_goal();
    if (!pursuit.steady()) return void(engaged = false);
    if (engaged && (stage() == Stage::exploring || !pursuit.near(learner, x))) {
      regulation->lose();
      engaged = false;
    }
    if (engaged || stage() != Stage::holding) return;
    for (Index s = 0; s < y.size(); ++s) {
      const double tolerance = pursuit.tolerance(learner, s);
      regulation->territory.radius(s) = std::isnan(tolerance) ? unlimited : tolerance_share() * tolerance;
      if (regulation->data().size() == 0)
        regulation->territory.set_point(s) = regulated_goal(s) + pursuit.offset(s);
    }
    regulation->jump();
    engaged = true;
  }

  InputSet<double> allowed_;  // the regulation's sizes are never fixed
  Eigen::VectorXd before_, wanted_, applied_;
  bool sound_ = false;  // whether y may be learned from
};

}  // namespace probedyn::detail
