#include "probedyn/numerics/matrix_checks.hpp"

#include <limits>

#include "probedyn/core/random.hpp"
#include "support/catch.hpp"

namespace matrix_checks_test {
using namespace probedyn;
using Eigen::MatrixXd;

TEST_CASE("each fault of a matrix has its own status") {
  CHECK(check_definite("R", MatrixXd::Identity(2, 2), 3).message == "R is 2 x 2 but must be 3 x 3");
  CHECK(check_definite("R", MatrixXd{{std::numeric_limits<double>::quiet_NaN()}}, 1).status ==
        Status::non_finite);
  CHECK(check_definite("R", MatrixXd{{1, 0.5}, {0.4, 1}}, 2).status == Status::not_symmetric);
  CHECK(check_definite("R", MatrixXd{{1, 2}, {2, 1}}, 2).status == Status::not_semidefinite);
  CHECK(check_definite("R", MatrixXd{{1, 1}, {1, 1}}, 2).status == Status::not_definite);
  CHECK(check_plant(MatrixXd::Zero(60, 60), MatrixXd::Zero(60, 5)).status == Status::too_large);
}

TEST_CASE("rounding and units are not faults") {
  CHECK(check_semidefinite("Q", MatrixXd{{1, 1 + 1e-13}, {1, 1 - 1e-13}}, 2));
  CHECK(check_semidefinite("Q", MatrixXd{{1, 0}, {0, -1e-16}}, 2));
  CHECK(check_semidefinite("Q", MatrixXd::Zero(2, 2), 2));
  CHECK(check_definite("R", MatrixXd{{1e20, 0.5}, {0.5, 1e-20}}, 2));
  CHECK_FALSE(check_semidefinite("Q", MatrixXd{{1e6, 0}, {0, -1e-3}}, 2));
}

TEST_CASE("a semidefinite factor finds the rank in any units") {
  Random random(1);
  MatrixXd root = random.normal(6, 3);
  root.row(0) *= 1e12;
  root.row(4).setZero();
  const MatrixXd M = square_of(root);
  const MatrixXd F = semidefinite_factor(M);
  CHECK(F.cols() == 3);
  CHECK((square_of(F) - M).bottomRightCorner(5, 5).norm() < 1e-12);
}

TEST_CASE("symmetric eigenvectors rebuild their matrix") {
  Random random(3);
  for (const Index n : {1, 2, 3, 10, 40}) {
    const MatrixXd M = 1e100 * square_of(random.normal(n, 3));
    const auto [values, vectors] = symmetric_eigen(M);
    CHECK((congruence(vectors, values.asDiagonal()) - M).norm() < 1e-13 * M.norm());
    CHECK((square_of(vectors) - MatrixXd::Identity(n, n)).norm() < 1e-13);
  }
}

}  // namespace matrix_checks_test
