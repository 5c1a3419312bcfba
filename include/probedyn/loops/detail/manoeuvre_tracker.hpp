#pragma once

#include <algorithm>

#include "probedyn/control/manoeuvre.hpp"

namespace probedyn::detail {

/// Follows a Manoeuvre and then holds a target, by planning the next stretch again at every sample. Unlike
/// the manoeuvre's own linear feedback, this allows for dry friction and for inputs at their limits. Nothing
/// allocates after construction.
template <DynamicsModel M>
class ManoeuvreTracker {
 public:
  using State = typename M::State;
  using Input = typename M::Input;

  /// About a swing. Over longer, one iteration cannot keep up with a plant that falls so readily.
  static constexpr Index steps = 30;

  /// `inputs` must have a hold of 1.
  ManoeuvreTracker(const M& model, double dt, const InputLimits& inputs)
      : dt_(dt),
        ilqr_(model, {.dt = dt, .horizon = steps, .inputs = inputs, .target = TargetCost<M>(model)}),
        ahead_(ilqr_.blank()),
        nominal_(ahead_.x.front()) {
    ilqr_.set_previewing(true);
  }

  void restart() { warm_ = false; }

  /// Sets u for the state x at this sample of `plan`, after whose end it makes for `end`. `task` is the cost
  /// with which the plant would be held. Returns false if the model has no finite prediction.
  bool steer(const M& model, const TargetCost<M>& task, const Manoeuvre<M>& plan, Index sample,
             const State& end, const State& x, const Input& previous, double ramp, Input& u) {
    ilqr_.model().adopt(model);
    ilqr_.set_stride(plan.stride);
    ilqr_.set_ramp(ramp);
    TargetCost<M>& cost = ilqr_.target() = task;
    cost.input_weight *= ManoeuvreSearch<M>::tracking_input_factor;
    cost.periodic.setZero();
    cost.final_factor = final_factor;

    if (warm_) ahead_.shift(1 / static_cast<double>(plan.stride));
    for (Index t = 0; t <= steps; ++t) {
      const Index at = sample + t * plan.stride, step = at / plan.stride;
      const bool moving = at < plan.samples();
      moving ? plan.nominal(model, dt_, at, nominal_) : void(nominal_ = end);
      for (const Index i : model.coordinates().angles())
        nominal_(i) = unwrapped(nominal_(i), t == 0 ? x(i) : ilqr_.preview()(i, t - 1));
      const Input& input = moving ? plan.path.u[step] : task.input;
      ilqr_.preview().col(t) << nominal_, input;
      if (warm_ && t < steps - 1) continue;
      ahead_.x[t] = nominal_;
      if (t < steps) ahead_.u[t] = input, ahead_.K[t] = moving ? plan.path.K[step] : plan.hold_gain;
    }
    ahead_.damping = std::min(ahead_.damping, 1.0);
    const Status status = ilqr_.improve(x, previous, ahead_, 1);
    warm_ = status == Status::ok || status == Status::not_converged;
    u = ahead_.u.front();
    return warm_;
  }

  void serialise(Archive auto& archive) { archive.sized(ilqr_, ahead_, warm_); }

 private:
  /// The weight on the last state stands for all that follows it.
  static constexpr double final_factor = 2e4;

  double dt_;
  Ilqr<M> ilqr_;
  Trajectory<M> ahead_;
  State nominal_;
  bool warm_ = false;
};

}  // namespace probedyn::detail
