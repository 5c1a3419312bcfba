#include "probedyn/numerics/square_root.hpp"

#include "probedyn/core/random.hpp"
#include "support/catch.hpp"

namespace square_root_test {
using namespace probedyn;
using Eigen::MatrixXd;
using Eigen::VectorXd;

MatrixXd covariance(const SquareRoot<double>& root) { return root.factor() * root.factor().transpose(); }

TEST_CASE("square-root updates and inversion both give the inverse of the information") {
  const Index n = GENERATE(1, 3, 8, 13, 16, 26, 42);
  Random random(n);
  const Index padded = (n + 7) / 8 * 8;
  MatrixXd J = MatrixXd::Zero(padded, 30);
  J.topRows(n) = random.normal(n, 30);
  const MatrixXd information = MatrixXd::Identity(n, n) / 4 + J.topRows(n) * J.topRows(n).transpose();

  SquareRoot<double> updated(VectorXd::Constant(n, 2));
  VectorXd f(n), spread(n);
  for (Index c = 0; c < J.cols(); ++c) {
    const VectorXd expected = covariance(updated) * J.col(c).head(n);
    updated.whiten(&J(0, c), f.data());
    CHECK(updated.condition(f.data(), 1, spread.data()) == Approx(1 + J.col(c).head(n).dot(expected)));
    CHECK((spread - expected).norm() < 1e-11);
  }
  CHECK((covariance(updated) * information - MatrixXd::Identity(n, n)).norm() < 1e-10);

  MatrixXd H = MatrixXd::Zero(padded, padded);
  add_outer_products(J, J.cols(), n, H);
  SquareRoot<double> inverted(VectorXd::Ones(n));
  for (Index j = 0; j < n; ++j) inverted.invert_column(j, &H(0, j), H(j, j) + 0.25, 0.25);
  CHECK((inverted.factor() - updated.factor()).norm() < 1e-10);

  MatrixXd whitened = MatrixXd::Zero(padded, 3);
  updated.whiten(J.data(), whitened.data(), 3, padded);
  CHECK((whitened.topRows(n) - updated.factor().transpose() * J.topLeftCorner(n, 3)).norm() < 1e-12);
  updated.variances(f);
  CHECK((f - covariance(updated).diagonal()).norm() < 1e-12);
}

}  // namespace square_root_test
