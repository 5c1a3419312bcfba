#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "probedyn/control/ilqr.hpp"
#include "probedyn/core/input_limiter.hpp"
#include "probedyn/core/random.hpp"
#include "probedyn/learn/mark.hpp"

namespace probedyn {

struct PlannerOptions {
  int starts = 8;             ///< random starts of the first plan, besides one that stays put
  int first_iterations = 30;  ///< for each of them
  int iterations = 3;         ///< at each later step, for the plan
  int rival_iterations = 2;   ///< at each later step, for a rival from a random start; 0 for none
  int rival_steps = 8;        ///< steps that a rival has to overtake the plan
  std::uint64_t seed = 0;
};

/// Model-predictive control with iLQR. A warm start alone stays in the first local optimum, such as hanging
/// still, so a rival from a random start is improved beside the plan and replaces it if it is cheaper.
/// Nothing allocates after construction.
template <Dynamics M>
class Planner {
 public:
  using Scalar = typename M::Scalar;
  using State = typename M::State;
  using Input = typename M::Input;
  using Reading = State;

  [[gnu::noinline]] Planner(M model, Task<M> task, const PlannerOptions& options = {})
      : limiter_(task.inputs, model.inputs()),
        ilqr_(std::move(model), std::move(task)),
        options_(options),
        outcome_(ilqr_.check()),
        random_(options.seed, planning_stream),
        plan_(ilqr_.blank()),
        rival_(plan_),
        direction_(limiter_.input()) {
    if (options.starts < 1 || options.first_iterations < 1 || options.iterations < 1 ||
        options.rival_iterations < 0 || options.rival_steps < 1) {
      outcome_ = {Status::invalid_option, "the planner's counts must be positive; rival_iterations may be 0"};
    }
  }

  const Outcome& check() const { return outcome_; }
  const Trajectory<M>& plan() const { return plan_; }

  /// Sets u, which keeps the input limits whatever the status. On a failure it heads for the safe input. The
  /// first call, and the first after a failure or restart(), tries every start, and takes longer.
  [[gnu::noinline]] Status propose(const State& x, Input& u) {
    const Status status = !outcome_ ? outcome_.status : planned_ ? replan(x) : plan_afresh(x);
    planned_ = status == Status::ok;
    u = planned_ ? limiter_.pass(plan_.u.front()) : limiter_.retreat();
    return status;
  }

  /// The same as one call. The input is the safe one if no plan was found.
  const Input& step(const State& x) {
    static_cast<void>(propose(x, direction_));
    return limiter_.input();
  }

  /// Forgets the plan, after a reset of the plant.
  void restart() { planned_ = false; }

  /// Tells the planner which input went to the plant, if that was not its own.
  Status resume_from(const Input& input) {
    if (input.size() != direction_.size()) return Status::wrong_size;
    if (!input.allFinite()) return Status::non_finite;
    limiter_.resume_from(input);
    return Status::ok;
  }

  /// The planner learns nothing, so this call is optional. After a reset it plans afresh.
  Status observe(const State& x, const Input& applied, const State& next, Mark mark = Mark::clean) {
    if (!outcome_) return outcome_.status;
    if (x.size() != plan_.x.front().size() || next.size() != x.size()) return Status::wrong_size;
    if (mark == Mark::reset) restart();
    return resume_from(applied);
  }

  /// For a model, a target or a stride that changes between steps.
  Ilqr<M>& optimiser() { return ilqr_; }

  /// Whether rivals are tried. Near the end of a task there is no better optimum to find.
  void set_searching(bool searching) { searching_ = searching; }

  /// Makes the next step also try a plan that starts by staying put, as the first does.
  void try_staying() { staying_ = true; }

  void serialise(Archive auto& archive) {
    archive.section("planner", 1, [&](int) {
      archive.sized(limiter_, ilqr_, random_, plan_, rival_, rival_age_, rest_, lost_cost_, planned_,
                    searching_);
    });
  }

 private:
  static constexpr std::uint64_t planning_stream = 4;
  static constexpr Scalar small_gain =
      Scalar(0.02);  // of the cost; what is left can wait for the next sample

  /// A rival that lost by this many times the plan's cost is followed by none for some turns, unless that
  /// cost rises.
  static constexpr Scalar hopeless = 1;
  static constexpr Index resting_turns = 3;

  /// Improves a trajectory; an unfinished optimisation still gives a usable plan.
  Status improve(const State& x, Trajectory<M>& trajectory, int iterations) {
    const Status status =
        ilqr_.improve(x, limiter_.input(), trajectory, iterations, planned_ ? small_gain : 0);
    return status == Status::not_converged ? Status::ok : status;
  }

  /// Random inputs, each held for about a quarter of the horizon.
  void draw_rival() {
    for (std::size_t t = 0; t < rival_.u.size(); ++t) {
      if (t == 0 || random_.uniform() * static_cast<double>(rival_.u.size()) < 4) {
        random_.fill_direction(direction_);
        direction_ *= static_cast<Scalar>(random_.uniform(0.2, 1));
      }
      rival_.u[t] = ilqr_.limits().centre() + ilqr_.limits().reach().cwiseProduct(direction_);
      rival_.K[t].setZero();
    }
    rival_.damping = 0;
    rival_age_ = 0;
  }

  Status plan_afresh(const State& x) {
    plan_.cost = std::numeric_limits<Scalar>::infinity();
    staying_ = false;
    rest_ = 0;
    Status status = Status::ok;
    for (int start = 0; start <= options_.starts; ++start) {
      start == 0 ? ilqr_.stay(x, rival_) : draw_rival();
      status = improve(x, rival_, options_.first_iterations);
      if (status == Status::ok && rival_.cost < plan_.cost) std::swap(plan_, rival_);
    }
    draw_rival();
    return std::isfinite(plan_.cost) ? Status::ok : status;
  }

  Status replan(const State& x) {
    const Scalar share = 1 / static_cast<Scalar>(ilqr_.stride());
    plan_.shift(share);
    plan_.damping = std::min<Scalar>(plan_.damping, 1);
    if (const Status status = improve(x, plan_, options_.iterations); status != Status::ok) return status;
    if (std::exchange(staying_, false)) {
      ilqr_.stay(x, rival_);
      if (improve(x, rival_, options_.iterations) == Status::ok && rival_.cost < plan_.cost)
        std::swap(plan_, rival_);
      draw_rival();
      return Status::ok;
    }
    if (options_.rival_iterations == 0 || !searching_) return Status::ok;
    if (rest_ > 0 && lost_cost_ - plan_.cost > hopeless * std::abs(plan_.cost)) return --rest_, Status::ok;
    rest_ = 0;
    rival_.shift(share);
    const bool usable = improve(x, rival_, options_.rival_iterations) == Status::ok;
    if (usable && rival_.cost < plan_.cost) std::swap(plan_, rival_);
    if (usable && ++rival_age_ < options_.rival_steps) return Status::ok;
    lost_cost_ = rival_.cost;
    rest_ = usable ? resting_turns * Index{options_.rival_steps} : 0;
    draw_rival();
    return Status::ok;
  }

  InputLimiter<Scalar, M::fixed_inputs> limiter_;
  Ilqr<M> ilqr_;
  PlannerOptions options_;
  Outcome outcome_;
  Random random_;
  Trajectory<M> plan_, rival_;
  Input direction_;
  int rival_age_ = 0;
  Index rest_ = 0;        // steps
  Scalar lost_cost_ = 0;  // of the last rival
  bool planned_ = false, searching_ = true, staying_ = false;
};

PROBEDYN_PRECOMPILE_CLASS(Planner<NeuralModel<double>>);

}  // namespace probedyn
