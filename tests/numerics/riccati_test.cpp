#include "probedyn/numerics/riccati.hpp"

#include <cmath>

#include "probedyn/core/random.hpp"
#include "support/shared.hpp"

namespace riccati_test {
using namespace probedyn;
using Eigen::MatrixXd;
using testing::matrix;

MatrixXd scalar(double value) { return MatrixXd::Constant(1, 1, value); }

Result<RiccatiSolution> solve(const nlohmann::json& input) {
  return solve_riccati(matrix(input["A"]), matrix(input["B"]), matrix(input["Q"]), matrix(input["R"]));
}

void check_against(const Result<RiccatiSolution>& solution, const nlohmann::json& expected) {
  REQUIRE(solution.status() == Status::ok);
  CHECK((solution->X - matrix(expected["X"])).norm() <= 1e-9 * matrix(expected["X"]).norm());
  CHECK((solution->K - matrix(expected["K"])).norm() <= 1e-9 * (1e-6 + matrix(expected["K"]).norm()));
}

TEST_CASE("the DAREX examples are solved, or refused where R is singular") {
  NEEDS_SHARED();
  const auto reference = testing::shared_reference("darex.json");
  for (const auto& example : reference["examples"]) {
    INFO(example["id"]);
    if (example["R_positive_definite"]) {
      check_against(solve(example), example);
    } else {
      CHECK_FALSE(solve(example));
    }
  }
}

TEST_CASE("the Riccati inputs that trouble other software are solved") {
  const auto reference = testing::reference("known_faults.json");
  for (const auto& fault : reference["cases"]) {
    INFO(fault["id"]);
    if (fault["expected"].contains("X")) check_against(solve(fault["input"]), fault["expected"]);
  }
}

TEST_CASE("an unstabilisable mode is named") {
  const MatrixXd A{{1.5, 0.5}, {0.5, 1.5}};
  const auto solution = solve_riccati(A, MatrixXd{{1}, {-1}}, MatrixXd::Identity(2, 2), scalar(1));
  CHECK(solution.status() == Status::not_stabilisable);
  CHECK(solution.message().find("eigenvalue 2 and left eigenvector [1, 1]") != std::string::npos);

  Random random(1);
  for (int trial = 0; trial < 20; ++trial) {  // hidden by a rotation, so that rounding reaches the mode
    MatrixXd hidden = 0.4 * random.normal(5, 5);
    MatrixXd B = random.normal(5, 2);
    hidden.bottomRows(2) = MatrixXd{{0, 0, 0, 0.9, 0.8}, {0, 0, 0, -0.8, 0.9}};
    B.bottomRows(2).setZero();
    const MatrixXd U = symmetric_eigen(symmetric_part(random.normal(5, 5))).vectors;
    const MatrixXd rotated = MatrixXd(U * hidden) * U.transpose();
    const auto refused = solve_riccati(rotated, U * B, MatrixXd::Identity(5, 5), MatrixXd::Identity(2, 2));
    CHECK(refused.status() == Status::not_stabilisable);
    CHECK(refused.message().find("eigenvalue 0.9") != std::string::npos);
    const auto mode = unstabilisable_mode(rotated, U * B);
    REQUIRE(mode);
    const Eigen::Map<const Eigen::RowVectorXcd> w(mode->left_eigenvector.data(), 5);
    CHECK((w.lazyProduct(rotated) - mode->eigenvalue * w).norm() < 1e-7);
  }
}

TEST_CASE("modes that Q does not see are stabilised, unless they lie on the unit circle") {
  const auto mirrored = solve_riccati(scalar(2), scalar(1), scalar(0), scalar(1));
  REQUIRE(mirrored);
  CHECK(mirrored->X(0, 0) == Approx(3));
  CHECK(mirrored->closed_loop_radius == Approx(0.5));
  CHECK(solve_riccati(scalar(0.5), scalar(1), scalar(0), scalar(1))->K(0, 0) == 0);
  CHECK(solve_riccati(scalar(0.5), scalar(0), scalar(3), scalar(1))->X(0, 0) == Approx(4));
  CHECK(solve_riccati(scalar(1), scalar(1), scalar(0), scalar(1)).status() ==
        Status::no_stabilising_solution);
  const MatrixXd integrator{{1, 0}, {0, 0.5}};
  CHECK(solve_riccati(integrator, MatrixXd{{1}, {1}}, MatrixXd{{0, 0}, {0, 1}}, scalar(1)).status() ==
        Status::no_stabilising_solution);
}

TEST_CASE("random Riccati equations have small residuals, and their gains do not depend on units") {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    INFO(seed);
    Random random(seed);
    const Index n = 1 + random.below(8);
    const Index m = 1 + random.below(3);
    const double dt = seed % 2 == 0 ? 1e-3 : 0.5;
    const MatrixXd A = MatrixXd::Identity(n, n) * (seed % 2 == 0) + dt * random.normal(n, n);
    const MatrixXd B = dt * random.normal(n, m);
    const MatrixXd Q = square_of(random.normal(n, 1 + random.below(n)));
    const MatrixXd R = square_of(random.normal(m, m + 1));
    const auto plain = solve_riccati(A, B, Q, R);
    REQUIRE(plain);
    const MatrixXd loop = A + B * plain->K;
    const MatrixXd residual =
        Q + congruence(plain->K.transpose(), R) + congruence(loop.transpose(), plain->X) - plain->X;
    CHECK(residual.norm() < 1e-10 * plain->X.norm() * (1 + loop.squaredNorm()));
    CHECK(spectral_radius(loop) < 1);

    const MatrixXd T = (8 * random.normal(n, 1)).array().exp().matrix().asDiagonal();
    const MatrixXd back = invert_lower(T);
    const auto scaled =
        solve_riccati(MatrixXd(T * A) * back, 1e7 * MatrixXd(T * B), 1e-9 * congruence(back, Q), 1e5 * R);
    REQUIRE(scaled);
    CHECK((1e7 * MatrixXd(scaled->K * T) - plain->K).norm() < 1e-6 * plain->K.norm());
  }
}

TEST_CASE("the Lyapunov equation is solved for a stable matrix only") {
  CHECK((*solve_lyapunov(scalar(0.999), scalar(2)))(0, 0) == Approx(2 / (1 - 0.999 * 0.999)).epsilon(1e-12));
  const MatrixXd A{{0.5, 1e6}, {0, -0.9}};
  const MatrixXd N{{0, 0}, {0, 1e-12}};
  const MatrixXd W = *solve_lyapunov(A, N);
  CHECK(((congruence(A, W) + N - W).array() / W.array()).abs().maxCoeff() < 1e-12);
  CHECK(solve_lyapunov(scalar(1), scalar(0)).status() == Status::unstable);
  CHECK(solve_lyapunov(MatrixXd{{0.5, 0}, {0, 1.01}}, MatrixXd{{1, 0}, {0, 0}}).status() == Status::unstable);
  CHECK(solve_lyapunov(A, scalar(1)).status() == Status::wrong_size);
}

TEST_CASE("a stable matrix with a large transient is not taken for an unstable one") {
  Random random(2);
  MatrixXd T = 0.99 * MatrixXd::Identity(4, 4);
  T.diagonal(1).setConstant(4);
  const MatrixXd U = symmetric_eigen(symmetric_part(random.normal(4, 4))).vectors;
  const auto W = solve_lyapunov(MatrixXd(U * T) * U.transpose(), MatrixXd::Identity(4, 4));
  REQUIRE(W);
  CHECK(W->trace() == Approx(solve_lyapunov(T, MatrixXd::Identity(4, 4))->trace()).epsilon(1e-3));
}

}  // namespace riccati_test
