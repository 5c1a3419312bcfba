#include "probedyn/numerics/levenberg_marquardt.hpp"

#include <vector>

#include "probedyn/numerics/normal_equations.hpp"
#include "probedyn/numerics/robust_loss.hpp"
#include "support/catch.hpp"

namespace levenberg_marquardt_test {
using namespace probedyn;
using Eigen::VectorXd;
using Search = detail::LevenbergMarquardt<double>;

TEST_CASE("Levenberg-Marquardt follows Rosenbrock's valley to its end") {
  const auto errors = [](const VectorXd& p) { return Eigen::Vector2d(10 * (p(0) * p(0) - p(1)), 1 - p(0)); };
  VectorXd theta = Eigen::Vector2d(-1.2, 1), step = theta, scratch = theta;
  const VectorXd precision = VectorXd::Constant(2, 1e-3);
  detail::NormalEquations<double> equations(2);
  SquareRoot<double> root(precision);
  Search search{{.most_rejections = 20}};
  double damping = 0;
  const auto solve = [&](double with) {
    for (Index column = 0; !equations.invert_next(column, precision, with, root);) continue;
    detail::solve_step(equations.gradient(), root, scratch, step);
  };
  const auto improves = [&](double length) {
    if (!(errors(theta + length * step).norm() < errors(theta).norm())) return false;
    theta += length * step;
    return true;
  };
  for (int k = 0; k < 50; ++k) {
    equations.clear();
    equations.add(Eigen::Vector2d(-20 * theta(0), 10).data(), errors(theta)(0), 1);
    equations.add(Eigen::Vector2d(1, 0).data(), errors(theta)(1), 1);
    equations.add_prior(precision, theta, theta);
    if (!search.iterate(damping, solve, improves)) break;
  }
  CHECK((theta - VectorXd::Ones(2)).norm() < 1e-8);
}

TEST_CASE("a step that fails is shortened, then damped, and at last given up") {
  const auto [most_rejections, most_damping] = GENERATE(std::pair(3, 1e9), std::pair(100, 5.0));
  Search search{{.most_rejections = most_rejections,
                 .shortening = 0.5,
                 .damping_factor = 2,
                 .most_damping = most_damping}};
  std::vector<double> dampings, lengths;
  double damping = 1;
  CHECK(!search.iterate(
      damping, [&](double with) { dampings.push_back(with); },
      [&](double length) { return lengths.push_back(length), false; }));
  CHECK(dampings == std::vector<double>{1, 2, 4});
  CHECK(lengths == std::vector<double>{1, 0.5, 1, 0.5, 1, 0.5});
}

TEST_CASE("the robust weight is the slope of the loss in the squared error") {
  const detail::RobustLoss<double> robust;
  const double square = GENERATE(0.01, 3.0, 500.0), variance = 0.3, h = 1e-6;
  const auto loss = [&](double at) { return robust.loss(std::sqrt(at), variance); };
  CHECK(robust.weight(std::sqrt(square), variance) ==
        Approx((loss(square + h) - loss(square - h)) / (2 * h)).epsilon(1e-5));
}

}  // namespace levenberg_marquardt_test
