// Collects samples from an unstable plant with a noisy sensor, designs a controller, and closes the loop.

#include <iostream>

#include "probedyn/identify.hpp"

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
  if (!result->controller) return 3;

  probedyn::OutputFeedback controller(result->controller->law);
  for (int t = 0; t < 100; ++t) {
    if (controller.step(measure()) != probedyn::Status::ok) return 1;
    const Eigen::VectorXd u = controller.input().cwiseMax(-1).cwiseMin(1);
    if (controller.report_applied(u) != probedyn::Status::ok) return 1;
    apply(u);
  }
  std::cout << "After 100 steps the level is " << level << "; its set point is 1.\n";
}
