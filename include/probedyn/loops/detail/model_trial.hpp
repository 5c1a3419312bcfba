#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "probedyn/control/output_feedback.hpp"
#include "probedyn/core/delay_line.hpp"
#include "probedyn/core/input_limits.hpp"
#include "probedyn/core/random.hpp"
#include "probedyn/models/discretisation.hpp"
#include "probedyn/models/stepper.hpp"

namespace probedyn::detail {

/// Tries a controller on a learned nonlinear model, before it gets the plant.
template <Dynamics M>
struct ModelTrial {
  M model;
  Discretisation steps;
  InputSet<double> inputs;
  typename M::State start;
  Eigen::VectorXd noise;      ///< the deviation of each reading
  Eigen::VectorXd tolerance;  ///< about the controller's operating point
  Index samples = 0;

  /// Whether it keeps the readings within the tolerance after a nudge, with a weaker and a stronger actuator.
  bool operator()(FeedbackLaw law) const {
    constexpr double mismatch = 1.15;
    for (Index s = 0; s < law.outputs(); ++s)
      law.periods(s) = model.coordinates().is_angle(steps.measured[s]) ? 2 * std::numbers::pi : 0;
    return holds(law, mismatch) && holds(law, 1 / mismatch);
  }

 private:
  bool holds(const FeedbackLaw& law, double strength) const {
    constexpr double nudge = 0.1;  // of the inputs' reach, in the first samples
    constexpr Index nudged = 3;
    OutputFeedback controller(law);
    Stepper<M> stepper(model);
    Random random;
    const Eigen::VectorXd& rest = law.point.u;
    const Index delay = std::max<Index>(std::ranges::max(steps.delays), 0);
    DelayLine sent(rest.size(), delay);
    sent.fill(rest);
    typename M::State x = start;
    Eigen::VectorXd y(law.outputs()), u;
    for (Index t = 0; t < samples; ++t) {
      for (Index s = 0; s < y.size(); ++s) {
        const Index i = steps.measured[s];
        if (!(std::abs(model.coordinates().offset(i, x(i), law.point.x(s))) <= tolerance(s))) return false;
        y(s) = x(i) + noise(s) * random.normal();
      }
      static_cast<void>(controller.step(y));
      inputs.project(u = controller.input());
      static_cast<void>(controller.report_applied(u));
      sent.push(rest + strength * (u - rest) + (t < nudged ? nudge : 0) * inputs.reach());
      const typename M::Input acting = sent[delay];
      for (Index k = 0; k < steps.substeps; ++k)
        stepper.advance(model, steps.dt / static_cast<double>(steps.substeps), x, acting);
    }
    return true;
  }
};

}  // namespace probedyn::detail
