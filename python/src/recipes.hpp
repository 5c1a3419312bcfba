#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models.hpp"
#include "probedyn/control/planner.hpp"
#include "probedyn/design/named_designer.hpp"
#include "probedyn/loops/arm_loop.hpp"
#include "probedyn/loops/checked_task.hpp"
#include "probedyn/loops/receding_horizon.hpp"

// Each loop's keywords, and how it is built from them.

namespace bindings {

template <std::invocable<const char*, double&> Visit, class Options>
  requires requires(Options options) { options.supervisor; }
void loop_fields(Visit& visit, Options& options, Box& limits) {
  limit_fields(visit, options.inputs);
  visit("state_min", limits.lower);
  visit("state_max", limits.upper);
  visit("supervise", options.supervisor.enabled);
  visit("patience", options.supervisor.patience);
  visit("seed", options.seed);
}

template <std::invocable<const char*, double&> Visit>
void sensor_fields(Visit& visit, Sensors& sensors, SensorLearnerOptions& learner) {
  visit("measured", sensors.measured);
  visit("noise", sensors.noise);
  visit("resolution", sensors.resolution);
  visit("delay", sensors.delay);
  visit("refit_effort", learner.refit_effort);
}

inline decltype(Task<AnyModel>::cost) cost_of(const nb::callable& cost) {
  if (!cost) return {};
  return [cost](const VectorXd& x, const VectorXd& u) {
    return static_cast<double>(nb::float_(cost(VectorXd(x), VectorXd(u))));
  };
}

inline EpochStrategy strategy_of(const std::string& name) {
  require(detail::check_name("strategy", name, {"rrl", "nom"}));
  return name == "rrl" ? EpochStrategy::rrl : EpochStrategy::nom;
}

template <Loop L>
struct TaskRecipe {
  static constexpr std::size_t positional = 1, required = 3;
  std::optional<Model> model;
  TaskOptions<AnyModel> options;
  nb::callable cost;

  void fields(auto visit) {
    visit("model", model);
    visit("dt", options.dt);
    visit("target", options.target);
    loop_fields(visit, options, options.limits);
    visit("speed_limits", options.speed_limits);
    visit("tolerance", options.tolerance);
    visit("cost", cost);
    visit("horizon", options.horizon);
    sensor_fields(visit, options.sensors, options.learner);
  }

  L build() const {
    TaskOptions<AnyModel> all = options;
    all.cost = cost_of(cost);
    const AnyModel start = model->start(all.dt, all.sensors, all.learner);
    return {start, all};
  }
};

struct ExplorerRecipe {
  static constexpr std::size_t positional = 1, required = 2;
  std::optional<Model> model;
  ExplorerOptions options;
  std::string policy = "lookahead";
  double period = 1;

  void fields(auto visit) {
    visit("model", model);
    visit("dt", options.dt);
    loop_fields(visit, options, options.state_limits);
    visit("region_min", options.region.lower);
    visit("region_max", options.region.upper);
    visit("policy", policy);
    visit("period", period);
  }

  NamedDesigner<AnyModel> designer() const { return {policy, model->model, period, options.seed}; }
  auto build() const { return Explorer(GaussNewton(model->model), designer(), options); }
};

struct SensorExplorerRecipe : ExplorerRecipe {
  Sensors sensors;
  SensorLearnerOptions learner;

  void fields(auto visit) {
    ExplorerRecipe::fields(visit);
    sensor_fields(visit, sensors, learner);
  }

  auto build() const {
    SensorExplorerRecipe all = *this;
    const AnyModel start = model->start(options.dt, all.sensors, all.learner);
    return Explorer(SensorLearner(start, options.dt, all.sensors, all.learner), designer(), options);
  }
};

struct PlannerRecipe {
  static constexpr std::size_t positional = 1, required = 4;
  std::optional<Model> model;
  Task<AnyModel> task;
  PlannerOptions options;
  nb::callable cost;

  void fields(auto visit) {
    visit("model", model);
    visit("dt", task.dt);
    visit("horizon", task.horizon);
    visit("cost", cost);
    limit_fields(visit, task.inputs);
    visit("seed", options.seed);
  }

  Planner<AnyModel> build() const {
    Task<AnyModel> all = task;
    all.cost = cost_of(cost);
    return {model->model, all, options};
  }
};

struct ArmRecipe {
  static constexpr std::size_t positional = 1, required = 2;
  std::optional<Arm> robot;
  ArmOptions options;

  void fields(auto visit) {
    visit("robot", robot);
    visit("dt", options.dt);
    visit("target", options.target);
    loop_fields(visit, options, options.limits);
    visit("speed_limits", options.speed_limits);
    visit("tolerance", options.tolerance);
    visit("exploration", options.exploration);
    visit("bandwidth", options.bandwidth);
    visit("candidates", options.candidates);
    visit("delay", options.delay);
  }

  ArmLoop build() const { return {robot->urdf.robot(), options}; }
};

struct RegulatorRecipe {
  static constexpr std::size_t positional = 2, required = 2;
  Index readings = 0, inputs = 0;
  RegulatorOptions options;
  std::string strategy = "rrl";

  void fields(auto visit) {
    visit("readings", readings);
    visit("inputs", inputs);
    visit("set_point", options.set_point);
    visit("dt", options.dt);
    loop_fields(visit, options, options.limits);
    visit("tolerance", options.tolerance);
    visit("angles", options.angles);
    visit("steps", options.steps);
    visit("strategy", strategy);
  }

  Regulator build() const {
    require(check(IdentifyOptions(), readings, inputs));
    RegulatorOptions all = options;
    all.strategy = strategy_of(strategy);
    return {Recording(readings, inputs), all};
  }
};

struct HorizonRecipe {
  static constexpr std::size_t positional = 3, required = 7;
  Transitions data;
  RecedingHorizonOptions options;
  std::string strategy = "rrl";

  void fields(auto visit) {
    data.fields(visit);
    visit("Q", options.weights.Q);
    visit("R", options.weights.R);
    visit("noise_covariance", options.noise_covariance);
    visit("epoch_lengths", options.epoch_lengths);
    visit("strategy", strategy);
    visit("delta", options.confidence.delta);
    loop_fields(visit, options, options.limits);
  }

  RecedingHorizon build() const {
    RecedingHorizonOptions all = options;
    all.strategy = strategy_of(strategy);
    return {data.fitted(), all};
  }
};

}  // namespace bindings
