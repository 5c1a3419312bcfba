#pragma once

#include <algorithm>
#include <utility>

#include "probedyn/control/output_feedback.hpp"
#include "probedyn/statespace/model.hpp"

namespace probedyn {

/// Deviations from the operating point, one sample a column.
struct StepResponse {
  Eigen::MatrixXd y;
  Eigen::MatrixXd u;  ///< the commanded inputs
};

/// The loop of a law and a model, without noise or limits. At the first sample the set point changes by
/// `set_point_step`, and `load` is added to the model's inputs; on a disturbance it is also measured.
inline Result<StepResponse> step_response(const FeedbackLaw& law, const StateSpaceModel& model,
                                          const Eigen::VectorXd& set_point_step, const Eigen::VectorXd& load,
                                          Index samples) {
  constexpr Index most_samples = 1'000'000;
  const Index p = model.outputs();
  const Index m = model.inputs();
  if (law.outputs() != p || law.inputs() != m || set_point_step.size() != p || load.size() != m)
    return Status::wrong_size;
  if (samples < 1 || samples > most_samples)
    return {Status::invalid_option, "a step response has 1 to 1000000 samples"};
  if (Outcome valid = check(law); !valid) return valid;
  FeedbackLaw centred = law;
  centred.point.x.setZero();
  centred.point.u.setZero();
  OutputFeedback controller(std::move(centred));

  StepResponse found{Eigen::MatrixXd::Zero(p, samples), Eigen::MatrixXd::Zero(law.commanded, samples)};
  Eigen::MatrixXd x = Eigen::MatrixXd::Zero(model.order(), 1);
  Eigen::VectorXd y = Eigen::VectorXd::Zero(p);
  const Eigen::VectorXd measured = load.tail(law.disturbances());
  if (controller.step(y) != Status::ok || controller.set_point(set_point_step) != Status::ok ||
      controller.set_disturbances(measured) != Status::ok) {
    return Status::non_finite;
  }
  for (Index t = 0; t < samples; ++t) {
    found.y.col(t) = y = detail::times(model.C, x);
    if (controller.step(y) != Status::ok) return Status::unstable;
    found.u.col(t) = controller.input();
    x = detail::times(model.A, x);
    for (Index j = 0; j < m; ++j) {
      const Index then = t - model.loop_delay(j);
      if (then >= 0) x += model.B.col(j) * (load(j) + (j < law.commanded ? found.u(j, then) : 0));
    }
  }
  return found;
}

}  // namespace probedyn
