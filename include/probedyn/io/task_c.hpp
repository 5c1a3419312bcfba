#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "probedyn/io/detail/task_templates.hpp"
#include "probedyn/io/dynamics_c.hpp"
#include "probedyn/io/learned_dynamics.hpp"
#include "probedyn/loops/task_loop.hpp"

namespace probedyn {

struct TaskCOptions {
  std::string name = "task";  ///< starts every name that is exported
  ChannelNames names{};
  Eigen::VectorXd units{};  ///< what a 1 of each reading is to the loop; ones if empty
};

namespace detail {

/// A row for each reading: the gain to which the learner's filter settles at this state.
template <FilteredModel M>
Eigen::MatrixXd steady_gains(const SensorLearner<M>& learner, const typename M::State& x,
                             const typename M::Input& u) {
  constexpr int samples = 300;
  constexpr double misfit = 0.1;  // of the drift's size, since these gains cannot rise at a surprise
  const Imperfections& flaws = learner.imperfections();
  StateFilter<M> filter(learner.model(), learner.dt());
  filter.stepper().fix_steps(learner.substeps());
  Eigen::MatrixXd gains(learner.readings(), learner.states());
  for (int t = 0; t < samples; ++t) {
    filter.x = x;
    filter.predict(learner.model(), u,
                   flaws.process.cwiseMax((misfit * learner.scales().output).cwiseAbs2()));
    for (Index s = 0; s < learner.readings(); ++s) {
      filter.correct(learner.model(), learner.measured()[s], x(learner.measured()[s]), flaws.sensor(s));
      gains.row(s) = filter.gain();
    }
  }
  return gains;
}

/// Stands in for no bound, and fits a float.
inline constexpr double c_unlimited = 1e18;

inline std::string c_bounds(const Eigen::VectorXd& values) {
  return c_initialiser(values.cwiseMax(-c_unlimited).cwiseMin(c_unlimited));
}

}  // namespace detail

/// The whole of a loop's task as C99, for a processor with no heap: the estimator, a manoeuvre from where the
/// plant started to the present target, the hold, the input limits, and the stop on a fault. It plans, which
/// may take a second.
template <FilteredModel M, Designer<M> D>
Result<DynamicsC> task_c(const TaskLoop<M, D>& loop, const TaskCOptions& options = {}) {
  using namespace detail;
  using Eigen::VectorXd;
  constexpr double wild_share = 0.3, stuck_swings = 0.5;
  const SensorLearner<M>& learner = loop.learner();
  const Index n = learner.states(), m = learner.inputs(), p = learner.readings();
  if (options.units.size() != 0 && options.units.size() != p) return Status::wrong_size;
  if (loop.setting().hold != 1)
    return {Status::invalid_option, "the C acts at every sample, so hold must be 1"};
  Result<DynamicsFile> file = dynamics_file(learner, options.names);
  const Result<std::string> drift = file ? drift_source(*file, options.name) : file.outcome();
  if (!drift) return drift.outcome();
  const Result<Manoeuvre<M>> plan = loop.manoeuvre();
  if (!plan) return plan.outcome();

  const Index steps = std::ssize(plan->path.u);
  Eigen::MatrixXd states(steps + 2, n), inputs(steps + 1, m), gains(steps + 1, m * n);
  for (Index k = 0; k <= steps; ++k) {
    states.row(k) = plan->path.x[k];
    inputs.row(k) = k < steps ? plan->path.u[k] : plan->hold_input;
    gains.row(k) = (k < steps ? plan->path.K[k] : plan->hold_gain).transpose().reshaped();
  }
  states.row(steps + 1) = plan->hold_state;
  std::vector<Index> angles(n);
  for (const Index i : learner.coordinates().angles()) angles[i] = 1;
  const auto& allowed = loop.setting().inputs;
  VectorXd least(m), most(m), change(m);
  for (Index j = 0; j < m; ++j)
    least(j) = allowed.lowest(j), most(j) = allowed.highest(j), change(j) = allowed.max_change(j);
  const std::vector<Index>& measured = learner.measured();
  const VectorXd units = options.units.size() > 0 ? options.units : VectorXd::Ones(p);
  const auto shown = [&](const typename M::State& x) {
    std::vector<std::string> values(p);
    for (Index s = 0; s < p; ++s) values[s] = brief(x(measured[s]) / units(s));
    return "(" + joined(values, ", ") + ")";
  };
  const bool euler = learner.integration() == Integration::euler;
  TemplateValues values = channel_values(*file, options.name);
  values.insert(
      values.end(),
      {{"start", shown(plan->path.x.front())},
       {"target", shown(plan->hold_state)},
       {"delay", std::to_string(learner.delay())},
       {"steps", std::to_string(steps)},
       {"stride", std::to_string(plan->stride)},
       {"substeps", std::to_string(euler ? 1 : learner.substeps())},
       {"midpoint", euler ? "0" : "1"},
       {"longest_still", std::to_string(2 * learner.delay() + std::lround(stuck_swings * plan->swing))},
       {"measured", c_list(measured)},
       {"unit", c_initialiser(units)},
       {"lowest", c_bounds(loop.setting().limits.lower(measured))},
       {"highest", c_bounds(loop.setting().limits.upper(measured))},
       {"wild", c_bounds(wild_share * plan->leeway(measured))},
       {"filter_gain", c_matrix(steady_gains(learner, plan->hold_state, plan->hold_input))},
       {"angle", c_list(angles)},
       {"leeway", c_bounds(plan->leeway)},
       {"safe", c_initialiser(allowed.safe())},
       {"least", c_bounds(least)},
       {"most", c_bounds(most)},
       {"max_change", c_bounds(change)},
       {"max_norm", c_number(std::min<double>(allowed.max_norm(), c_unlimited))},
       {"path_x", c_matrix(states)},
       {"path_u", c_matrix(inputs)},
       {"path_gain", c_matrix(gains)}});
  const std::string header = fill_template(task_header_template, values);
  return DynamicsC{header, header + fill_template(task_opening_template, values) + *drift +
                               fill_template(task_step_template, values)};
}

}  // namespace probedyn
