// Data in, gain out: fit a linear plant, bound what is not known about it, and design a gain that is checked
// to stabilise every plant within that bound.

#include <iostream>

#include "probedyn/core/random.hpp"
#include "probedyn/robust.hpp"

int main() {
  using namespace probedyn;
  using Eigen::MatrixXd;
  using Eigen::VectorXd;

  // An unstable plant stands in for yours: short runs from rest, under random inputs.
  const MatrixXd A{{1.05, 0.3}, {0, 0.9}};
  const MatrixXd B{{0}, {0.5}};
  const double sigma = 0.1;
  Random random(1);

  auto fit = LeastSquares::for_plant(2, 1);
  for (int run = 0; run < 20; ++run) {
    VectorXd x = VectorXd::Zero(2);
    for (int t = 0; t < 10; ++t) {
      const VectorXd u = random.normal(1, 1);
      const VectorXd next = A * x + B * u + sigma * random.normal(2, 1);
      if (fit.add(x, u, next) != Status::ok) return 1;
      x = next;
    }
  }

  const auto set = credible_set(fit, sigma * sigma * MatrixXd::Identity(2, 2), {.delta = 0.05});
  const CostWeights weights{.Q = MatrixXd::Identity(2, 2), .R = MatrixXd::Identity(1, 1)};
  const auto design = set ? robust_lqr(*set, weights) : set.outcome();
  if (!design) {
    std::cerr << design.message() << '\n';
    return 3;
  }
  std::cout << "u = K x with K = " << design->policy.K << '\n'
            << "With 95% confidence the loop is stable, and a step costs at most " << design->cost << '\n';
}
