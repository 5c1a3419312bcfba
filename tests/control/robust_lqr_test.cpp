#include "probedyn/control/robust_lqr.hpp"

#include <cmath>
#include <limits>

#include "control/random_problems.hpp"
#include "probedyn/control/lqr.hpp"
#include "probedyn/control/worst_plant.hpp"
#include "support/catch.hpp"

namespace robust_lqr_test {
using namespace probedyn;
using Eigen::MatrixXd;

MatrixXd scalar(double value) { return MatrixXd::Constant(1, 1, value); }

/// x⁺ = a x + u + w with unit noise and weights, and D = d I. The worst pole is |a + k| + √((1 + k²) / d).
struct ScalarProblem {
  double a;
  double d;

  CredibleSet set() const {
    return CredibleSet::from_information(scalar(a), scalar(1), d * MatrixXd::Identity(2, 2), 1);
  }

  double cost(double k) const {
    const double pole = std::abs(a + k) + std::sqrt((1 + k * k) / d);
    return pole < 1 ? (1 + k * k) / (1 - pole * pole) : 1e30 * pole;
  }

  double least_cost() const {
    double low = -a - 1;
    double high = 1;
    for (int step = 0; step < 200; ++step) {
      const double third = (high - low) / 3;
      cost(low + third) < cost(high - third) ? high -= third : low += third;
    }
    return cost(low);
  }
};

const CostWeights unit_weights{scalar(1), scalar(1)};

TEST_CASE("both methods are exact for one state, down to 1e-5 from the edge") {
  const auto method = GENERATE(RobustMethod::sdp, RobustMethod::riccati);
  for (const double a : {0.6, 1.0, 2.0}) {
    const double edge = 1 + a * a;  // the least of (1 + k²) / (1 − |a + k|)², at k = −a, if a ≥ 0.62
    for (const double distance : {1e6, 1.0, 1e-2, 1e-4, 1e-5}) {
      INFO(a << " " << distance);
      const ScalarProblem problem{a, edge * (1 + distance)};
      const auto design = robust_lqr(problem.set(), unit_weights, method);
      REQUIRE(design);
      CHECK(design->cost == Approx(problem.least_cost()).epsilon(1e-6));
      CHECK(design->cost >= problem.cost(design->policy.K(0, 0)) * (1 - 1e-10));
    }
  }
}

TEST_CASE("a refusal says how far the information must grow") {
  const auto method = GENERATE(RobustMethod::sdp, RobustMethod::riccati);
  const CredibleSet poor = ScalarProblem{2, 2}.set();
  const auto design = robust_lqr(poor, unit_weights, method);
  CHECK(design.status() == Status::infeasible);
  CHECK(design.message().ends_with("grow by a factor of 2.5"));
  CHECK(*information_factor(poor) == Approx(2.5).epsilon(1e-8));
  CHECK(*information_factor(poor, scalar(-1.5)) == Approx((1 + 2.25) / 0.25 / 2).epsilon(1e-8));
  CHECK(robust_lqr(ScalarProblem{2, 5 * (1 - 1e-6)}.set(), unit_weights, method).status() ==
        Status::infeasible);

  CredibleSet hopeless = poor;
  hopeless.B.setZero();
  CHECK(std::isinf(*information_factor(hopeless)));
  CHECK(robust_lqr(hopeless, unit_weights, method).message().find("no amount of data") != std::string::npos);
  const auto unstable = worst_case_cost(poor, unit_weights, LinearPolicy::without_dither(scalar(0)), method);
  CHECK(unstable.status() == Status::infeasible);
  CHECK(unstable.message().find("does not stabilise") != std::string::npos);
}

TEST_CASE("with ample data robust LQR becomes nominal LQR") {
  const auto method = GENERATE(RobustMethod::sdp, RobustMethod::riccati);
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    INFO(seed);
    auto problem = random_problems::ordinary(seed, 5);
    random_problems::place(problem, 1e16);
    const auto& [set, weights, surplus] = problem;
    const auto nominal = lqr(set.A, set.B, weights);
    const auto robust = robust_lqr(set, weights, method);
    REQUIRE(robust);
    const double least = inner_product(nominal->X, set.noise_covariance);
    CHECK(robust->cost / least == Approx(1).epsilon(1e-5));
    CHECK(*policy_cost(set.A, set.B, set.noise_covariance, weights, robust->policy) / least ==
          Approx(1).epsilon(1e-6));
  }
}

TEST_CASE("a stable plant whose state costs nothing gets a cost near zero") {
  const auto method = GENERATE(RobustMethod::sdp, RobustMethod::riccati);
  const auto design = robust_lqr(ScalarProblem{0.5, 100}.set(), {scalar(0), scalar(1)}, method);
  REQUIRE(design);
  CHECK(design->cost < 1e-9);
}

TEST_CASE("an unstable state that no noise reaches is still stabilised") {
  const auto method = GENERATE(RobustMethod::sdp, RobustMethod::riccati);
  const CredibleSet set{MatrixXd{{0.5, 0}, {0, 1.5}}, MatrixXd::Identity(2, 2),
                        100 * MatrixXd::Identity(4, 4), 1, MatrixXd{{1, 0}, {0, 0}}};
  const auto design = robust_lqr(set, {MatrixXd::Identity(2, 2), MatrixXd::Identity(2, 2)}, method);
  REQUIRE(design);
  CHECK(spectral_radius(set.A + design->policy.K) < 1);
}

TEST_CASE("the worst plant is in the set, and its cost lies between the nominal cost and both bounds") {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    INFO(seed);
    auto problem = random_problems::ordinary(seed, 4);
    random_problems::place(problem, 3);
    const auto& [set, weights, surplus] = problem;
    Random random(seed);
    LinearPolicy policy = robust_lqr(set, weights)->policy;
    policy.Sigma = set.noise_covariance(0, 0) * random_problems::of_rank(random, set.inputs(), 1);
    const auto worst = worst_plant(set, weights, policy);
    CHECK(contains(set, worst->A, worst->B));
    CHECK(*policy_cost(worst->A, worst->B, set.noise_covariance, weights, policy) / worst->cost == Approx(1));
    CHECK(worst->cost > *policy_cost(set.A, set.B, set.noise_covariance, weights, policy));
    for (const auto method : {RobustMethod::sdp, RobustMethod::riccati})
      CHECK(worst->cost <= worst_case_cost(set, weights, policy, method)->cost);
  }
  const ScalarProblem problem{2, 20};
  CHECK(worst_plant(problem.set(), unit_weights, LinearPolicy::without_dither(scalar(-1.8)))->cost ==
        Approx(problem.cost(-1.8)));
  CHECK(
      std::isinf(worst_plant(problem.set(), unit_weights, LinearPolicy::without_dither(scalar(-1.1)))->cost));
}

TEST_CASE("the checks reject certificates that are slightly wrong") {
  // With a = 2, k = −2 and d = 20, the worst pole is 1/2, and the tight covariance is 4/3 at μ = 1/3.
  const auto frame = detail::Frame::whitened(ScalarProblem{2, 20}.set(), unit_weights);
  const LinearPolicy policy = frame.from_user(LinearPolicy::without_dither(scalar(-2)));
  const double unit = 1 / 20.0;
  CHECK(*detail::check_covariance(frame, policy, scalar(1.3335 * unit), 0.3334) == Approx(5 * 1.3335));
  CHECK_FALSE(detail::check_covariance(frame, policy, scalar(1.333 * unit), 0.3333));
  CHECK(detail::check_value(frame, policy, scalar(0.26 / unit), 0));
  CHECK_FALSE(detail::check_value(frame, policy, scalar(0.24 / unit), 0));
  CHECK_FALSE(detail::check_value(frame, policy, scalar(1.01 / unit), 0));
}

TEST_CASE("a dither that is negative only by rounding is accepted") {
  const ScalarProblem problem{2, 20};
  CHECK(worst_case_cost(problem.set(), unit_weights, {scalar(-2), scalar(-1e-10)})->cost ==
        Approx(problem.cost(-2)).epsilon(1e-6));
}

TEST_CASE("robust LQR names each kind of bad input") {
  const auto status = [](auto spoil) {
    CredibleSet set = ScalarProblem{2, 20}.set();
    CostWeights weights = unit_weights;
    spoil(set, weights);
    return robust_lqr(set, weights).status();
  };
  CHECK(status([](auto& set, auto&) { set.gram = scalar(1); }) == Status::wrong_size);
  CHECK(status([](auto& set, auto&) { set.A(0, 0) = std::numeric_limits<double>::quiet_NaN(); }) ==
        Status::non_finite);
  CHECK(status([](auto& set, auto&) { set.gram(0, 1) = 1; }) == Status::not_symmetric);
  CHECK(status([](auto& set, auto&) { set.gram.setOnes(); }) == Status::rank_deficient);
  CHECK(status([](auto& set, auto&) { set.c_delta = 0; }) == Status::invalid_option);
  CHECK(status([](auto& set, auto&) { set.B.setOnes(1, 64); }) == Status::too_large);
  CHECK(status([](auto&, auto& weights) { weights.Q = scalar(-1); }) == Status::not_semidefinite);
  CHECK(status([](auto&, auto& weights) { weights.R = scalar(0); }) == Status::not_definite);
  CHECK(worst_case_cost(ScalarProblem{2, 20}.set(), unit_weights, {scalar(-2), scalar(-1)}).status() ==
        Status::not_semidefinite);
}

}  // namespace robust_lqr_test
