#include "probedyn/numerics/ball_quadratic.hpp"

#include <numbers>

#include "probedyn/core/random.hpp"
#include "support/catch.hpp"

namespace ball_quadratic_test {
using namespace probedyn;
using Eigen::MatrixXd;
using Eigen::VectorXd;

double value(const MatrixXd& Q, const VectorXd& b, const VectorXd& u) {
  return u.dot(Q.lazyProduct(u) + 2 * b);
}

/// The best of many projected gradient ascents from random starts.
double brute_force(const MatrixXd& Q, const VectorXd& b, double radius, Random& random) {
  double best = 0;
  VectorXd u = b;
  VectorXd slope = b;
  for (int start = 0; start < 12; ++start) {
    random.fill_direction(u);
    u *= radius;
    for (int step = 0; step < 40; ++step) {
      slope = Q.lazyProduct(u) + b;
      u += slope / (Q.norm() + b.norm() / radius);
      u *= std::min(1.0, radius / u.norm());
    }
    best = std::max(best, value(Q, b, u));
  }
  return best;
}

TEST_CASE("no search beats the ball solver, on hard cases too") {
  Random random(3);
  for (int k = 0; k < 120; ++k) {
    const Index n = 1 + k % 5;
    VectorXd eigenvalues = random.normal(n, 1);
    std::sort(eigenvalues.begin(), eigenvalues.end(), std::greater<>());
    VectorXd slope = 0.3 * random.normal(n, 1);
    const int kind = k / 5 % 6;
    if (kind == 1) slope(0) = 0;              // the hard case
    if (kind == 2) slope(0) = 1e-11;          // next to it
    if (kind == 3) slope.setZero();           // an eigenvector
    if (kind == 4) eigenvalues.array() -= 4;  // concave
    if (kind == 5 && n > 1) eigenvalues(1) = eigenvalues(0), slope.head(2).setZero();
    const VectorXd normal = random.normal(n, 1).normalized();
    const MatrixXd mirror = MatrixXd::Identity(n, n) - 2 * normal * normal.transpose();
    const double scale = std::pow(10.0, random.uniform(-8, 8));
    const MatrixXd Q = scale * mirror * eigenvalues.asDiagonal() * mirror;
    const VectorXd b = scale * mirror * slope;
    const double radius = random.uniform(0.2, 3);

    VectorXd u;
    REQUIRE(BallQuadratic<double>(n).maximise(Q, b, radius, u));
    CAPTURE(k);
    CHECK(u.norm() <= radius * (1 + 1e-12));
    CHECK(value(Q, b, u) >= brute_force(Q, b, radius, random) - 1e-9 * scale);
  }
}

TEST_CASE("the ball solver matches a grid over the disc in float") {
  Random random(4);
  BallQuadratic<float, 2> solver;
  for (int k = 0; k < 10; ++k) {
    const MatrixXd half = random.normal(2, 2);
    const MatrixXd Q = half + half.transpose();
    const VectorXd b = random.normal(2, 1);
    double best = 0;
    for (int ring = 1; ring <= 10; ++ring) {
      for (int spoke = 0; spoke < 180; ++spoke) {
        const double angle = spoke * std::numbers::pi / 90;
        best = std::max(best, value(Q, b, Eigen::Vector2d(std::cos(angle), std::sin(angle)) * ring / 10));
      }
    }
    Eigen::Vector2f u;
    REQUIRE(solver.maximise(Q.cast<float>(), b.cast<float>(), 1, u));
    CHECK(value(Q, b, u.cast<double>()) >= best - 1e-5);
    CHECK(value(Q, b, u.cast<double>()) <= best + 0.03);
  }
}

TEST_CASE("the ball solver's hard case has its closed form, and a flat quadratic is reported") {
  BallQuadratic<double> solver(2);
  VectorXd u;
  REQUIRE(solver.maximise(Eigen::Vector2d(2, 1).asDiagonal(), Eigen::Vector2d(0, 0.6), 1, u, -1));
  CHECK((u - Eigen::Vector2d(-0.8, 0.6)).norm() < 1e-12);
  CHECK_FALSE(solver.maximise(MatrixXd::Zero(2, 2), VectorXd::Zero(2), 1, u));
  CHECK_FALSE(solver.maximise(MatrixXd::Constant(2, 2, NAN), VectorXd::Zero(2), 1, u));
}

}  // namespace ball_quadratic_test
