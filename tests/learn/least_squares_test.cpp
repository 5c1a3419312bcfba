#include "probedyn/learn/least_squares.hpp"

#include <limits>

#include "probedyn/core/random.hpp"
#include "probedyn/learn/affine_fit.hpp"
#include "support/allocations.hpp"

namespace least_squares_test {
using namespace probedyn;
using Eigen::MatrixXd;
using Eigen::VectorXd;

LeastSquares fit_of(const MatrixXd& Z, const MatrixXd& Y) {
  LeastSquares fit(Z.rows(), Y.rows());
  for (Index t = 0; t < Z.cols(); ++t) REQUIRE(fit.add(Z.col(t), Y.col(t)) == Status::ok);
  return fit;
}

TEST_CASE("least squares meets the normal equations, in one run or merged from two") {
  Random random(1);
  const MatrixXd Z = random.normal(4, 50);
  const MatrixXd Y = random.normal(2, 50);
  LeastSquares fit = fit_of(Z.leftCols(20), Y.leftCols(20));
  REQUIRE(fit.merge(fit_of(Z.rightCols(30), Y.rightCols(30))) == Status::ok);
  const MatrixXd residuals = Y - MatrixXd(*fit.estimate() * Z);
  CHECK(fit.samples() == 50);
  CHECK(MatrixXd(residuals * Z.transpose()).norm() < 1e-12);
  CHECK((fit.gram() - square_of(Z)).norm() < 1e-12);
  CHECK((fit.residual_gram() - square_of(residuals)).norm() < 1e-12);
}

TEST_CASE("samples give the same factor in blocks as one at a time, and a bad block changes nothing") {
  MatrixXd samples = Random(6).normal(7, 20);
  samples.row(2).setZero();
  const LeastSquares singly = fit_of(samples.topRows(5), samples.bottomRows(2));
  LeastSquares fit(5, 2);
  MatrixXd first = samples, rest = samples.rightCols(17), bad = samples;
  bad(3, 19) = std::numeric_limits<double>::quiet_NaN();
  REQUIRE(fit.add_columns(first, 3) == Status::ok);
  CHECK(fit.add_columns(bad, 20) == Status::non_finite);
  CHECK(fit.add_columns(rest, 18) == Status::wrong_size);
  REQUIRE(fit.add_columns(rest, 17) == Status::ok);
  CHECK(fit.samples() == 20);
  CHECK((fit.factor() - singly.factor()).norm() < 1e-12);
}

TEST_CASE("a ridge adds to the Gram matrix, and the leverages of the samples sum to the regressors") {
  Random random(4);
  const MatrixXd Z = random.normal(3, 20);
  const MatrixXd Y = random.normal(2, 20);
  LeastSquares fit = fit_of(Z, Y);
  double sum = 0;
  for (VectorXd z : Z.colwise()) sum += fit.leverage(z);
  CHECK(sum == Approx(3));

  const VectorXd weights = Eigen::Vector3d(0, 7, 0.5);
  MatrixXd room(5, 3);
  fit.add_ridge(weights, room);
  MatrixXd gram = square_of(Z);
  gram.diagonal() += weights;
  CHECK(fit.samples() == 20);
  CHECK(MatrixXd(*fit.estimate() * gram - Y * Z.transpose()).norm() < 1e-12);
  CHECK((fit.residual_gram() + congruence(*fit.estimate(), gram) - square_of(Y)).norm() < 1e-12);
}

TEST_CASE("an affine fit finds a plant far from the origin, and gives a still state no slope") {
  const auto truth = [](const VectorXd& x, const VectorXd& u) -> VectorXd {
    return Eigen::Vector3d(3 * std::sin(x(1)) + 2 * u(0), 1e6 - x(0), 0);
  };
  Random random(5);
  AffineFit<double> fit(3, 1, Coordinates({1}));
  for (int t = 0; t < 400; ++t) {
    const VectorXd x = Eigen::Vector3d(1e6 + random.normal(), random.normal(), 0.1), u = random.normal(1, 1);
    fit.add(x, u, truth(x, u) + 0.01 * random.normal(3, 1));
  }
  CHECK(fit.informed());
  CHECK(std::sqrt(fit.residual_variance()(0)) == Approx(0.01).epsilon(0.5));
  const VectorXd x = Eigen::Vector3d(1e6 + 2, 7, 1000), u = VectorXd::Ones(1);
  VectorXd drift(3);
  fit.drift(x, u, drift);
  CHECK((drift - truth(x, u)).norm() < 0.01);
}

TEST_CASE("least squares keeps digits that the normal equations would lose") {
  Random random(2);
  MatrixXd Z = random.normal(3, 200);
  Z.row(1) = Z.row(0) + 1e-9 * Z.row(1);
  Z.row(2) *= 1e-30;
  const MatrixXd theta{{1, 2, 3e30}};
  CHECK(((*fit_of(Z, theta * Z).estimate() - theta).array() / theta.array()).abs().maxCoeff() < 1e-5);
}

TEST_CASE("least squares names what is wrong with the data, and a bad sample changes nothing") {
  Random random(3);
  MatrixXd Z = random.normal(3, 30);
  const MatrixXd Y = random.normal(2, 30);
  CHECK(fit_of(Z.leftCols(2), Y.leftCols(2)).estimate().status() == Status::too_few_samples);

  LeastSquares fit = fit_of(Z, Y);
  const MatrixXd before = fit.factor();
  CHECK(fit.add(Y.col(0), Y.col(0)) == Status::wrong_size);
  CHECK(fit.add(Y.col(0), VectorXd::Constant(1, std::numeric_limits<double>::quiet_NaN()), Y.col(1)) ==
        Status::non_finite);
  CHECK(fit.merge(LeastSquares(2, 2)) == Status::wrong_size);
  CHECK(fit.factor() == before);
  CHECK(fit.samples() == 30);

  Z.row(2) = 0.3 * Z.row(0) - 7 * Z.row(1);
  CHECK(fit_of(Z, Y).estimate().status() == Status::rank_deficient);
}

TEST_CASE("adding a sample to least squares allocates nothing") {
  NEEDS_ALLOCATION_COUNT();
  auto fit = LeastSquares::for_plant(2, 1);
  const Eigen::Vector2d x(1, 2);
  const VectorXd u = VectorXd::Ones(1);
  CHECK(testing::allocations_in([&] { (void)fit.add(x, u, x); }) == 0);
  CHECK(fit.samples() == 1);
}

}  // namespace least_squares_test
