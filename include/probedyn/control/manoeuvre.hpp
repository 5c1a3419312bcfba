#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>

#include "probedyn/control/ilqr.hpp"
#include "probedyn/core/random.hpp"

namespace probedyn {

/// One whole motion to a target, with the time-varying feedback that tracks it and the gain that
/// then holds the target.
template <DynamicsModel M>
struct Manoeuvre {
  using State = typename M::State;
  using Input = typename M::Input;

  Trajectory<M> path;
  Index stride = 1;  ///< samples in each of its steps
  State hold_state;
  Input hold_input;
  Matrix<double> hold_gain;
  State leeway;      ///< how far from the path each state may be before the plant counts as lost
  double swing = 1;  ///< the plant's time scale, in samples

  Index samples() const { return stride * std::ssize(path.u); }

  /// Sets where the plant should be at a sample before the last. Within a step the speeds change evenly.
  void nominal(const M& model, double dt, Index sample, State& x) const {
    const State &from = path.x[sample / stride], &to = path.x[sample / stride + 1];
    const double part = static_cast<double>(sample % stride), share = part / static_cast<double>(stride);
    x = from + share * (to - from);
    for (const auto& [position, speed] : model.rates())
      x(position) -= (to(speed) - from(speed)) * part * dt * (1 - share) / 2;
  }

  void serialise(Archive auto& archive) {
    archive.sized(path, stride, hold_state, hold_input, hold_gain, leeway, swing);
    archive.require(stride >= 1 && stride <= max_task_horizon);
  }
};

/// Finds a Manoeuvre by iLQR from random starts, an iteration at a time. Each start begins with a weak pull
/// towards the target, which leaves a gentle motion, and raises it tenfold until the motion ends there.
/// Nothing allocates after construction.
template <DynamicsModel M>
class ManoeuvreSearch {
 public:
  using State = typename M::State;
  using Input = typename M::Input;

  /// On the task's weights for the speeds, which makes the cost of a swing about constant along it.
  static constexpr double speed_factor = 10;
  /// Feedback that is any stiffer than it must be saturates the inputs, and then loses the plant.
  static constexpr double tracking_input_factor = 100;

  ManoeuvreSearch(const M& model, double dt, const InputLimits& inputs, std::uint64_t seed)
      : ilqr_(model,
              {.dt = dt, .horizon = steps, .inputs = with_reserve(inputs), .target = TargetCost<M>(model)}),
        random_(seed, search_stream),
        task_(model),
        trial_(ilqr_.blank()),
        best_{trial_, 1, task_.state, task_.input, trial_.K.front(), task_.state},
        direction_(trial_.u.front()) {}

  /// `task` is the cost with which the plant would be held, and `swing` its time scale in samples. This sets
  /// the result's hold, and ends any search.
  void aim(const M& model, const TargetCost<M>& task, double swing, double ramp = 0) {
    ilqr_.model().adopt(model);
    ilqr_.set_ramp(ramp);
    task_ = task;
    best_.hold_state = task.state, best_.hold_input = task.input, best_.swing = swing;
    best_.leeway = lost * task.state_weight.cwiseSqrt().cwiseInverse();
    for (const auto& [position, speed] : model.rates())
      task_.state_weight(speed) *= speed_factor, best_.leeway(speed) = unlimited;
    best_.stride = std::max<Index>(std::lround(durations.front() * swing / steps), 1);
    set_hold();
    phase_ = Phase::idle;
  }

  /// After aim(). The result is the cheapest of a few motions that arrive, brought up to date with the start.
  void begin() {
    starts_ = arrivals_ = 0;
    phase_ = Phase::comparing;
    best_.path.cost = unlimited;
    draw();
  }

  bool done() const { return phase_ == Phase::idle || found(); }
  bool found() const { return phase_ == Phase::found; }
  const Manoeuvre<M>& result() const { return best_; }  ///< once found()

  /// One iteration. The start may move a little from one to the next, as a plant does that is not at rest.
  void advance(const State& start);

  void serialise(Archive auto& archive) {
    archive.sized(ilqr_, ilqr_.model(), random_, task_, trial_, best_, starts_, arrivals_, stage_,
                  iterations_, phase_);
    archive.require(starts_ >= 0);
  }

 private:
  enum class Phase { idle, comparing, updating, found };

  static constexpr std::uint64_t search_stream = 5;
  static constexpr Index steps = 120;
  static constexpr double reach_share = 0.85;                        // the rest is the feedback's
  static constexpr std::array<double, 3> durations{4.5, 5.5, 3.75};  // in swings, for the starts in turn
  static constexpr int stages = 4, stage_iterations = 30, compared = 3, most_starts = 12;
  // Beside the task's own: the weights on the way, and the cost at the end that counts as there or as
  // hopeless.
  static constexpr double state_factor = 0.1, input_factor = 20, arrived = 1e-3, hopeless = 0.5;
  static constexpr double first_size = 0.3, first_pull = 30, small_gain = 2e-4;
  static constexpr double lost = 0.8;  // in the task's lengths

  static InputLimits with_reserve(InputLimits inputs) {
    inputs.hold = 1;
    const auto safe = [&](std::size_t j) { return j < inputs.safe.size() ? inputs.safe[j] : 0; };
    for (auto* ends : {&inputs.box.lower, &inputs.box.upper}) {
      for (std::size_t j = 0; j < ends->size(); ++j)
        (*ends)[j] = safe(j) + reach_share * ((*ends)[j] - safe(j));
    }
    if (inputs.safe.empty() || std::ranges::count(inputs.safe, 0.0) == std::ssize(inputs.safe))
      inputs.max_norm *= reach_share;
    return inputs;
  }

  void draw() {
    constexpr Index held = steps / 12;
    ilqr_.set_stride(std::lround(durations[starts_++ % durations.size()] * best_.swing / steps));
    for (Index t = 0; t < steps; ++t) {
      if (t % held == 0) random_.fill_direction(direction_), direction_ *= first_size * random_.uniform();
      trial_.u[t] = task_.input + ilqr_.limits().reach().cwiseProduct(direction_);
      trial_.K[t].setZero();
    }
    set_stage(0);
  }

  void set_stage(int stage) {
    TargetCost<M>& cost = ilqr_.target() = task_;
    cost.state_weight *= state_factor, cost.input_weight *= input_factor;
    cost.final_factor = first_pull * std::pow(10, stage) / state_factor;
    trial_.damping = 0;
    stage_ = stage, iterations_ = 0;
  }

  void set_hold() {
    TargetCost<M>& cost = ilqr_.target() = task_;
    cost.input_weight *= tracking_input_factor;
    cost.periodic.setZero(), cost.wall_weight.setZero();
    ilqr_.set_stride(best_.stride);
    std::ranges::fill(trial_.x, task_.state);
    std::ranges::fill(trial_.u, task_.input);
    ilqr_.set_gains(trial_, false);
    best_.hold_gain = trial_.K.front();
  }

  Ilqr<M> ilqr_;
  Random random_;
  TargetCost<M> task_;
  Trajectory<M> trial_;
  Manoeuvre<M> best_;
  Input direction_;
  int starts_ = 0, arrivals_ = 0, stage_ = 0, iterations_ = 0;
  Phase phase_ = Phase::idle;
};

template <DynamicsModel M>
void ManoeuvreSearch<M>::advance(const State& start) {
  if (done()) return;
  const Status status = ilqr_.improve(start, ilqr_.limits().safe(), trial_, 1, small_gain);
  if (status == Status::not_converged && ++iterations_ < stage_iterations) return;
  const double miss = status == Status::non_finite ? unlimited : task_(trial_.x.back());
  if (stage_ + 1 < stages && (stage_ == 0 ? std::isfinite(miss) : miss < hopeless))
    return set_stage(stage_ + 1);
  const bool better = miss < arrived && (phase_ == Phase::updating || trial_.cost < best_.path.cost);
  if (better) std::swap(best_.path, trial_), best_.stride = ilqr_.stride();
  if (phase_ == Phase::comparing) {
    arrivals_ += miss < arrived ? 1 : 0;
    if (arrivals_ < compared && starts_ < most_starts) return draw();
    phase_ = arrivals_ > 0 ? Phase::updating : Phase::idle;
    trial_ = best_.path;
    ilqr_.set_stride(best_.stride);
    return set_stage(0);
  }
  phase_ = better ? Phase::found : Phase::idle;
  // The Riccati recursion runs on from the hold back along the path.
  set_hold();
  ilqr_.set_gains(best_.path, true);
}

PROBEDYN_PRECOMPILE_FOR_MODELS(ManoeuvreSearch);

}  // namespace probedyn
