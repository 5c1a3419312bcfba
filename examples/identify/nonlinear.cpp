#include <algorithm>
#include <numbers>

#include "identify/assessment.hpp"
#include "probedyn/io/fitted_dynamics.hpp"
#include "probedyn/nonlinear/fit_model.hpp"
#include "probedyn/nonlinear/fit_network.hpp"
#include "support/trials.hpp"

namespace examples {
namespace {

using namespace probedyn;

template <FilteredModel M>
NonlinearFindings findings_of(const LogFit<M>& fit, const Request& request, const Sources& sources) {
  return {value_of(dynamics_file(fit, request.options.names)),
          fit.samples,
          fit.horizon,
          fit.held_out_rmse,
          {},
          assess(fit, request, sources)};
}

NonlinearFindings fit_mlp(const Request& request, const Sources& sources, const Identification& linear,
                          const LogFitOptions& options) {
  const NetworkFit fit =
      value_of(linear.state_space ? fit_network(sources.fitted, linear.state_space->model, options)
                                  : fit_network(sources.fitted, options),
               "--model mlp: ");
  NonlinearFindings found = findings_of(fit, request, sources);
  found.linear_held_out_rmse = fit.linear_held_out_rmse;
  return found;
}

NonlinearFindings fit_mechanism(const Request& request, const Sources& sources, const Identification& linear,
                                const LogFitOptions& options) {
  MechanismOptions mechanism{.joints = sources.fitted.states(), .actuated = request.actuated};
  for (Index i = 0; i < mechanism.joints; ++i) {
    const double period = linear.screening.periods(i);
    if (period > 2 * std::numbers::pi)
      throw BadInput("--model mechanism needs angles in radians, but " +
                     detail::shown(request.columns.states[i]) + " is in degrees");
    if (period > 0 || std::ranges::count(request.options.angles, i) > 0) mechanism.angles.push_back(i);
  }
  Sensors sensors;
  if (request.options.delays) sensors.delay = request.options.delays->front();
  return findings_of(value_of(fit_model(mechanism_model(mechanism), sources.fitted, sensors, options),
                              "--model mechanism: "),
                     request, sources);
}

}  // namespace

void complete_nonlinear_options(Request& request) {
  std::vector<Index>& actuated = request.actuated;
  if (request.model != "mechanism") {
    if (!actuated.empty()) throw BadInput("--actuated goes with --model mechanism");
    return;
  }
  const Index joints = std::ssize(request.columns.states), inputs = std::ssize(request.columns.inputs);
  if (joints > max_joints) throw BadInput("--model mechanism takes at most 6 joint positions as --states");
  for (Index i = 1, count = actuated.empty() ? std::min(inputs, joints) : 0; i <= count; ++i)
    actuated.push_back(i);
  if (std::ssize(actuated) != inputs) throw BadInput("--actuated needs the joint of each input");
  for (Index& joint : actuated) {
    if (joint < 1 || joint > joints)
      throw BadInput("--actuated: a joint is a place in --states, counted from 1");
    --joint;
  }
  const auto& delays = request.options.delays;
  if (delays && (std::ranges::min(*delays) != std::ranges::max(*delays) || delays->front() < 0 ||
                 delays->front() > max_given_delay))
    throw BadInput("--delay: a mechanism has one delay for all inputs, from 0 to 64 samples");
}

NonlinearFindings fit_nonlinear(const Request& request, const Log& log, const Sources& sources,
                                const Identification& linear) {
  ProgressLine line("Fitting");
  const LogFitOptions options{.dt = log.sample_time() > 0 ? log.sample_time() : 1,
                              .seed = request.common.seed,
                              .effort = request.effort,
                              .threads = request.threads,
                              .progress = std::ref(line)};
  return (request.model == "mlp" ? fit_mlp : fit_mechanism)(request, sources, linear, options);
}

}  // namespace examples
