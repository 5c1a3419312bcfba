#include "probedyn/sdp/solver.hpp"

#include <cmath>
#include <limits>

#include "numerics/kernel_path.hpp"
#include "probedyn/core/random.hpp"
#include "probedyn/numerics/lyapunov.hpp"
#include "support/allocations.hpp"

namespace solver_test {
using namespace probedyn;
using Eigen::MatrixXd;

MatrixXd scalar(double value) { return MatrixXd::Constant(1, 1, value); }
MatrixXd identity(Index n) { return MatrixXd::Identity(n, n); }

TEST_CASE("a continuous-time Lyapunov inequality is solved") {
  const MatrixXd A{{-1, 2}, {0, -3}};
  const MatrixXd I = MatrixXd::Identity(2, 2);

  // Minimise tr(P) subject to P ⪰ 0 and AᵀP + P A + I ⪯ 0.
  sdp::Problem problem;
  const sdp::Variable P = problem.add_variable(2);
  problem.require_semidefinite(P);
  const sdp::Constraint decay = problem.add_constraint(-I);
  problem.add_product(decay, -A.transpose(), P, I);
  problem.add_cost(I, P);

  sdp::Solver solver;
  const sdp::Report report = solver.solve(problem);
  const MatrixXd answer = solver.value(P);

  REQUIRE(report.status == Status::ok);
  CHECK((answer - MatrixXd{{0.5, 0.25}, {0.25, 1.0 / 3}}).norm() < 1e-6);
  CHECK(report.error() <= 1e-7);
  CHECK(report.primal_residual == 0);
  CHECK(report.iterations > 0);
  CHECK(solver.multiplier(decay).trace() == Approx(report.cost).epsilon(1e-6));
}

TEST_CASE("the largest eigenvalue is found at any scale, with its eigenvector as the multiplier") {
  Random random(1);
  for (const double scale : {1e-12, 1.0, 1e12}) {
    const MatrixXd M = scale * symmetric_part(random.normal(7, 7));
    sdp::Problem problem;
    const sdp::Variable t = problem.add_variable(1);
    const sdp::Constraint above = problem.add_constraint(-M);
    problem.add_multiple(above, t, identity(7));
    problem.add_cost(scalar(1), t);
    sdp::Solver solver;
    const SymmetricEigen eigen = symmetric_eigen(M);
    REQUIRE(solver.solve(problem));
    CHECK(solver.value(t)(0, 0) / eigen.values(6) == Approx(1).epsilon(1e-6));
    CHECK((solver.multiplier(above) - square_of(eigen.vectors.col(6))).norm() < 1e-3);
  }
}

/// Minimises tr(C W) subject to W ⪰ A W Aᵀ + N and W ⪰ 0.
sdp::Problem covariance_problem(const MatrixXd& A, const MatrixXd& N, const MatrixXd& C) {
  sdp::Problem problem;
  const sdp::Variable W = problem.add_variable(A.rows());
  problem.require_semidefinite(W);
  const sdp::Constraint stationary = problem.add_constraint(-N);
  problem.add_congruence(stationary, identity(A.rows()), W);
  problem.add_congruence(stationary, A, W, -1);
  problem.add_cost(C, W);
  return problem;
}

TEST_CASE("stability is told from instability in any units, with no guess") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    INFO(seed);
    Random random(seed);
    const Index n = 1 + random.below(6);
    const bool stable = seed % 2 == 0;
    MatrixXd A = random.normal(n, n);
    A *= (1 + (stable ? -1 : 1) * std::pow(10, random.uniform(-3, -0.3))) / spectral_radius(A);
    const MatrixXd T = (5 * random.normal(n, 1)).array().exp().matrix().asDiagonal();
    const MatrixXd back = invert_lower(T);
    const sdp::Report report =
        sdp::Solver().solve(covariance_problem(MatrixXd(T * A) * back, square_of(T), square_of(back)));
    CHECK(report.status == (stable ? Status::ok : Status::infeasible));
    if (stable) CHECK(report.cost == Approx(solve_lyapunov(A, identity(n))->trace()).epsilon(1e-6));
  }
}

TEST_CASE("random problems reach an optimum that was built from complementary matrices") {
  const testing::KernelPath path(GENERATE(false, true));
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    INFO(seed);
    Random random(seed);
    const Index n = 3 + random.below(6);
    const MatrixXd basis = symmetric_eigen(symmetric_part(random.normal(n, n))).vectors;
    const MatrixXd X = square_of(basis.leftCols(n / 2));
    MatrixXd constant = square_of(basis.rightCols(n - n / 2));
    std::vector<MatrixXd> slopes = {identity(n)};
    while (std::ssize(slopes) < n + 2)
      slopes.push_back(std::exp(4 * random.normal()) * symmetric_part(random.normal(n, n)));
    for (const MatrixXd& slope : slopes) constant -= random.normal() / slope.norm() * slope;

    sdp::Problem problem;
    const sdp::Constraint constraint = problem.add_constraint(constant);
    for (const MatrixXd& slope : slopes) {
      const sdp::Variable y = problem.add_variable(1);
      problem.add_multiple(constraint, y, slope);
      problem.add_cost(scalar(inner_product(slope, X)), y);
    }
    const sdp::Report report = sdp::Solver().solve(problem);
    CHECK(report.status == Status::ok);
    CHECK(report.cost == Approx(-inner_product(constant, X)).epsilon(1e-6));
  }
}

TEST_CASE("a tiny margin beside a large constant is not taken for infeasibility") {
  for (const double margin : {1e-6, 1e-14}) {
    sdp::Problem problem = covariance_problem(MatrixXd{{0.999, 30}, {0, 0.9}}, identity(2), identity(2));
    problem.add_congruence(problem.add_constraint(-margin * identity(2)), identity(2), {0});
    const double cost = solve_lyapunov(MatrixXd{{0.999, 30}, {0, 0.9}}, identity(2))->trace();
    CHECK(sdp::Solver().solve(problem).cost == Approx(cost).epsilon(1e-6));
  }
}

TEST_CASE("a trace constraint picks the leading eigenvector") {
  const MatrixXd M{{2, 1}, {1, 2}};
  sdp::Problem problem;
  const sdp::Variable X = problem.add_variable(2);
  problem.require_semidefinite(X);
  problem.add_trace(problem.add_constraint(scalar(5)), identity(2), X, scalar(-1));
  problem.add_cost(-M, X);
  CHECK(sdp::Solver().solve(problem).cost == Approx(-15).epsilon(1e-6));
}

TEST_CASE("stages give the answer of the same problem posed in one piece") {
  const testing::KernelPath path(GENERATE(false, true));
  // Each X_i, with a share of the weighted sum of those before it, must cover a demand.
  const auto cost = [](bool staged) {
    Random random(4);
    sdp::Problem problem;
    std::vector<sdp::Variable> before;
    const MatrixXd L = 0.5 * random.normal(3, 3);
    for (int i = 0; i < 4; ++i) {
      const sdp::Variable total = staged && i > 0 ? problem.end_stage(before.back(), i) : sdp::Variable{};
      const sdp::Variable X = problem.add_variable(3);
      problem.require_semidefinite(X);
      problem.add_cost(square_of(random.normal(3, 4)), X);
      const sdp::Constraint demand = problem.add_constraint(-(i + 1) * square_of(random.normal(3, 3)));
      problem.add_congruence(demand, identity(3), X);
      if (staged && i > 0) problem.add_congruence(demand, L, total);
      for (int k = 0; k < i && !staged; ++k) problem.add_congruence(demand, L, before[k], k + 1);
      before.push_back(X);
    }
    const sdp::Report report = sdp::Solver().solve(problem);
    REQUIRE(report);
    return report.cost;
  };
  CHECK(cost(true) == Approx(cost(false)).epsilon(3e-7));
}

TEST_CASE("every way to end has its own status") {
  sdp::Problem problem;
  const sdp::Variable y = problem.add_variable(1);
  CHECK(sdp::Solver().solve(problem).status == Status::wrong_size);
  problem.add_multiple(problem.add_constraint(scalar(-3)), y, scalar(1));
  sdp::Solver solver;
  CHECK(solver.solve(problem).status == Status::ok);
  CHECK(solver.value(y)(0, 0) > 3);
  CHECK(solver.solve(problem, {.tolerance = 0}).status == Status::invalid_option);
  problem.add_cost(scalar(-1), y);
  CHECK(solver.solve(problem).status == Status::unbounded);
  CHECK(solver.solve(problem, {.max_iterations = 1}).status == Status::not_converged);
  problem.add_multiple(problem.add_constraint(scalar(2)), y, scalar(-1));
  CHECK(solver.solve(problem).status == Status::infeasible);
}

TEST_CASE("an optimum of zero, and variables that repeat each other, are solved") {
  sdp::Problem problem;
  const sdp::Constraint positive = problem.add_constraint(scalar(0));
  for (int copy = 0; copy < 2; ++copy) {
    const sdp::Variable y = problem.add_variable(1);
    problem.add_multiple(positive, y, scalar(1));
    problem.add_cost(scalar(1), y);
  }
  const sdp::Report report = sdp::Solver().solve(problem);
  CHECK(report.status == Status::ok);
  CHECK(std::abs(report.cost) < 1e-9);
}

TEST_CASE("a badly posed problem keeps its first fault and is refused") {
  const auto fault = [](auto pose) {
    sdp::Problem problem;
    const sdp::Variable X = problem.add_variable(2);
    pose(problem, problem.require_semidefinite(X), X);
    CHECK(sdp::Solver().solve(problem).status == problem.outcome().status);
    return problem.outcome().status;
  };
  const double nan = std::numeric_limits<double>::quiet_NaN();
  CHECK(fault([](auto& p, auto c, auto X) { p.add_congruence(c, identity(3), X); }) == Status::wrong_size);
  CHECK(fault([&](auto& p, auto c, auto X) { p.add_congruence(c, identity(2), X, nan); }) ==
        Status::non_finite);
  CHECK(fault([](auto& p, auto c, auto) { p.add_congruence(c, identity(2), {7}); }) ==
        Status::invalid_option);
  CHECK(fault([](auto& p, auto, auto) { p.add_constraint(MatrixXd{{1, 2}, {3, 4}}); }) ==
        Status::not_symmetric);
  CHECK(fault([](auto& p, auto, auto) { p.add_variable(200); }) == Status::too_large);
  CHECK(fault([](auto& p, auto c, auto X) { p.add_congruence(c, identity(2), p.end_stage(X, 1)); }) ==
        Status::invalid_option);
}

TEST_CASE("a second solve of the same shape allocates nothing") {
  NEEDS_ALLOCATION_COUNT();
  Random random(5);
  const sdp::Problem first = covariance_problem(0.2 * random.normal(5, 5), identity(5), identity(5));
  const sdp::Problem second = covariance_problem(0.2 * random.normal(5, 5), identity(5), identity(5));
  sdp::Solver solver;
  REQUIRE(solver.solve(first));
  sdp::Report report;
  CHECK(testing::allocations_in([&] { report = solver.solve(second); }) == 0);
  CHECK(report.cost == sdp::Solver().solve(second).cost);
}

}  // namespace solver_test
