// Plans on another thread while the loop runs, for ThreadSanitizer.
#include <chrono>
#include <thread>

#include "probedyn/loops/background_planner.hpp"
#include "probedyn/loops/receding_horizon.hpp"

int main() {
  using namespace probedyn;
  const Eigen::MatrixXd one = Eigen::MatrixXd::Ones(1, 1);
  RecedingHorizon loop(LeastSquares::for_plant(1, 1), {.weights = {one, one},
                                                       .noise_covariance = 0.01 * one,
                                                       .epoch_lengths = std::vector<Index>(20, 100),
                                                       .inputs = {.max_norm = 2}});
  BackgroundPlanner<RecedingHorizon> planner;
  Random random(1);
  Eigen::VectorXd x = Eigen::VectorXd::Zero(1);
  int plans = 0;
  for (int t = 0; t < 2000; ++t) {
    if (const auto outcome = planner.poll(loop); outcome && *outcome) ++plans;
    x = 0.9 * x + loop.step(x) + 0.1 * random.normal(1, 1);
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  return plans > 0 ? 0 : 1;
}
