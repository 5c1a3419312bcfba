// Collects samples from an unstable plant with a noisy sensor, certifies a gain, and closes the loop with it.

#include <iostream>

#include "probedyn/control/identify.hpp"

int main() {
  probedyn::Random random(1);
  double level = 0;
  const auto measure = [&] { return Eigen::VectorXd::Constant(1, level + 0.05 * random.normal()).eval(); };
  const auto apply = [&](const Eigen::VectorXd& u) {
    level = 1.05 * level + u(0) - 0.3 + 0.05 * random.normal();
  };

  probedyn::Recording samples(1, 1);  // states, inputs
  for (int t = 0; t < 1000; ++t) {
    const Eigen::VectorXd x = measure();
    const Eigen::VectorXd u = -0.3 * x + 0.5 * random.normal(1, 1);  // a rough controller, with dither
    if (samples.add(x, u) != probedyn::Status::ok) return 1;
    apply(u);
  }

  const auto result = probedyn::identify(samples, {.set_point = Eigen::VectorXd::Constant(1, 1.0)});
  if (!result) return 1;
  std::cout << result->reason << '\n';
  const auto& certificate = result->certificate;
  const auto& point = result->operating_point;
  if (!certificate || !point) return 3;

  probedyn::LaggedController controller(result->fit.model.layout);
  if (controller.set_policy(certificate->policy.K, *point) != probedyn::Status::ok) return 1;
  for (int t = 0; t < 100; ++t) {
    if (controller.step(measure()) != probedyn::Status::ok) return 1;
    apply(controller.input());
  }
  std::cout << "After 100 steps the level is " << level << "; its set point is 1.\n";
}
