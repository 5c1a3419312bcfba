#pragma once

#include <cmath>

#include "probedyn/control/planner.hpp"
#include "probedyn/control/reference.hpp"
#include "probedyn/loops/detail/path_preview.hpp"
#include "probedyn/loops/detail/policy.hpp"
#include "probedyn/loops/detail/task_sizes.hpp"
#include "probedyn/loops/task_options.hpp"

namespace probedyn::detail {

/// A task's Planner. It is sized for the sample time, and kept in step with the model, the horizon and the
/// path.
template <FilteredModel M>
class TaskPlanner : public Planner<M> {
 public:
  using Now = Occasion<SensorLearner<M>>;
  static constexpr Index steps = 40;  ///< of a plan

  TaskPlanner(const SensorLearner<M>& learner, const TaskOptions<M>& options)
      : Planner<M>(learner.model(), task_for(learner.model(), options), effort_for(options)),
        preview_(learner.measured()),
        dt_(options.dt) {}

  static Task<M> task_for(const M& model, const TaskOptions<M>& options) {
    Task<M> task{.dt = options.dt * options.inputs.hold,
                 .horizon = steps,
                 .inputs = options.inputs,
                 .cost = options.cost,
                 .target = TargetCost<M>(model)};
    task.inputs.hold = 1;
    return task;
  }

  /// The horizon is in samples.
  void set_task(const TargetCost<M>& cost, double horizon, Index hold) {
    Ilqr<M>& optimiser = this->optimiser();
    optimiser.target() = cost;
    const double stride = horizon / static_cast<double>(steps * hold);
    if (std::abs(stride - static_cast<double>(optimiser.stride())) > 0.6 + 0.1 * stride)
      optimiser.set_stride(std::lround(stride));
  }

  /// Before each plan.
  void keep_up(const Now& now, bool previewing) {
    Ilqr<M>& optimiser = this->optimiser();
    optimiser.model().adopt(now.observer.model());
    optimiser.set_ramp(now.setting.inputs.ramp());
    optimiser.set_previewing(previewing);
  }

  /// Lays the path over the plan's steps, from this time on it.
  void look_along(const Reference& path, double time, const Now& now, const TargetCost<M>& cost,
                  const TaskSizes<M>& sizes) {
    Ilqr<M>& optimiser = this->optimiser();
    preview_.lay(path, time, dt_ * static_cast<double>(optimiser.stride() * now.setting.hold),
                 now.observer.model(), cost, sizes, optimiser.preview());
  }

 private:
  static constexpr int rival_iterations = 16;  // in all, for each rival plan

  /// One iteration on the plan and one on its rival fit in a few milliseconds. Slower plants get more.
  static PlannerOptions effort_for(const TaskOptions<M>& options) {
    const int iterations = options.dt > 0.02 ? 4 : options.dt > 0.007 ? 2 : 1;
    return {.starts = iterations,
            .first_iterations = iterations,
            .iterations = iterations,
            .rival_iterations = iterations,
            .rival_steps = rival_iterations / iterations,
            .seed = options.seed};
  }

  PathPreview preview_;
  double dt_;
};

}  // namespace probedyn::detail
