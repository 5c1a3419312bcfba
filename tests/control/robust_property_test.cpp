#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "control/random_problems.hpp"
#include "probedyn/control/lqr.hpp"
#include "probedyn/control/worst_plant.hpp"
#include "support/catch.hpp"

namespace robust_property_test {
using namespace random_problems;

struct Tally {
  int problems = 0;
  int certified = 0;
  int undecided = 0;
  int short_of_optimal = 0;
  int gains_moved = 0;  ///< by more than 1e-3, when σ and the weights were scaled
  double gain_change = 0;
  double cost_change = 0;

  void print(const char* name) const {
    std::printf("%s: %d designs, %d certified, %d undecided, %d short of optimal\n", name, problems,
                certified, undecided, short_of_optimal);
    if (cost_change == 0) return;
    std::printf("  scaling moved the cost by up to %.1e, and K by up to %.1e (%d above 1e-3)\n", cost_change,
                gain_change, gains_moved);
  }
};

/// No plant drawn from the set's boundary, nor the worst found, is unstable or costs more than the bound.
void check_boundary(const Problem& problem, const CertifiedPolicy& design, Random& random) {
  const auto& [set, weights, surplus] = problem;
  const MatrixXd left = std::sqrt(set.c_delta) * semidefinite_factor(set.noise_covariance);
  const MatrixXd right = invert_lower(*cholesky_factor(set.gram));
  for (int draw = 0; draw < 4; ++draw) {
    const MatrixXd error = left * MatrixXd(orthogonal(random, right.rows()).topRows(left.cols()) * right);
    const auto cost = policy_cost(set.A + error.leftCols(set.states()), set.B + error.rightCols(set.inputs()),
                                  set.noise_covariance, weights, design.policy);
    REQUIRE(cost.status() == Status::ok);
    CHECK(*cost <= design.cost * (1 + 1e-6));
  }
  CHECK(worst_plant(set, weights, design.policy)->cost <= design.cost * (1 + 1e-6));
}

/// With D fixed, scaling σ by a and the weights by b keeps the verdict and K, and scales the cost by a² b.
void check_scaling(Problem problem, const Result<CertifiedPolicy>& design, RobustMethod method,
                   Random& random, Tally& tally) {
  const double variance = std::pow(log_uniform(random, 1e-3, 1e3), 2);
  const double b = log_uniform(random, 1e-6, 1e6);
  problem.set.gram *= variance;
  problem.set.noise_covariance *= variance;
  const auto scaled = robust_lqr(problem.set, {b * problem.weights.Q, b * problem.weights.R}, method);
  REQUIRE(scaled.status() == design.status());
  if (!design) return;
  const double gain_change = (scaled->policy.K - design->policy.K).norm() / design->policy.K.norm();
  const double cost_change = std::abs(scaled->cost / (variance * b * design->cost) - 1);
  tally.gains_moved += gain_change > 1e-3;
  CHECK(cost_change < 1e-6);
  tally.gain_change = std::max(tally.gain_change, gain_change);
  tally.cost_change = std::max(tally.cost_change, cost_change);
}

Result<CertifiedPolicy> check_design(const Problem& problem, RobustMethod method, Random& random,
                                     Tally& tally) {
  auto design = robust_lqr(problem.set, problem.weights, method);
  ++tally.problems;
  tally.undecided += design.status() == Status::undecided;
  if (design.status() != Status::undecided)
    CHECK(design.status() == (problem.surplus > 1 ? Status::ok : Status::infeasible));
  if (!design) return design;
  ++tally.certified;
  tally.short_of_optimal += !design->optimal;
  check_boundary(problem, *design, random);
  return design;
}

Tally check_ordinary(int count, RobustMethod method) {
  Tally tally;
  for (int seed = 0; seed < count; ++seed) {
    INFO(seed);
    Random random(seed, 2);
    const Problem problem = ordinary(seed);
    check_scaling(problem, check_design(problem, method, random, tally), method, random, tally);
  }
  CHECK(tally.undecided <= count / 1000);
  CHECK(tally.gains_moved <= count / 2000);  // near the edge the cost can be flat in K to within rounding
  return tally;
}

/// The tallies of problems that are 1% or more from the edge, and of those nearer.
std::array<Tally, 2> check_hard(int count, Index max_states, RobustMethod method) {
  std::array<Tally, 2> tallies;
  for (int seed = 0; seed < count; ++seed) {
    INFO(seed);
    Random random(seed, 2);
    const Problem problem = hard(seed, max_states);
    (void)check_design(problem, method, random, tallies[std::abs(problem.surplus - 1) < 0.01]);
  }
  CHECK(tallies[0].undecided <= count / 1000);
  return tallies;
}

TEST_CASE("random problems get the right verdict, a bound that holds, and an answer that scales") {
  CHECK(check_ordinary(30, GENERATE(RobustMethod::sdp, RobustMethod::riccati)).certified > 10);
}

TEST_CASE("slow, lagged and ill-conditioned problems in wild units get the right verdict") {
  CHECK(check_hard(40, 6, GENERATE(RobustMethod::sdp, RobustMethod::riccati))[0].certified > 10);
}

TEST_CASE("the worst plant's cost is right where the first frame defeats the policy's own equation") {
  const Problem problem = hard(7500, 12);  // eleven states that one input barely reaches
  const auto design = robust_lqr(problem.set, problem.weights, RobustMethod::riccati);
  REQUIRE(design.status() == Status::ok);
  // The cost of that plant, worked out with 80 digits.
  CHECK(worst_plant(problem.set, problem.weights, design->policy)->cost == Approx(7.41913e12).epsilon(1e-3));
}

TEST_CASE("the solver alone finds the edge where the game does") {
  for (int seed = 0; seed < 10; ++seed) {
    INFO(seed);
    Problem problem = ordinary(seed, 4);
    place(problem, 1.02);
    auto sized = *detail::ProgramFrame::find({problem.set, problem.weights});
    CHECK(sdp::Solver().solve(detail::EpochProgram(sized).problem).status == Status::ok);
    sized.frame.spread *= 1.02;  // the information falls by the square
    CHECK(sdp::Solver().solve(detail::EpochProgram(sized).problem).status == Status::infeasible);
  }
}

TEST_CASE("ten thousand random robust problems", "[.long]") {
  for (const auto method : {RobustMethod::sdp, RobustMethod::riccati}) {
    std::printf("%s\n", method == RobustMethod::sdp ? "sdp" : "riccati");
    check_ordinary(10'000, method).print("ordinary");
    const auto [far, near] = check_hard(10'000, 12, method);
    far.print("hard, 1% or more from the edge");
    near.print("hard, 0.01% to 1% from the edge");
  }
}

}  // namespace robust_property_test
