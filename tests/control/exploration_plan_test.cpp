#include "probedyn/control/exploration_plan.hpp"

#include <cstdio>

#include "control/random_problems.hpp"
#include "probedyn/control/greedy_dither.hpp"
#include "support/catch.hpp"

namespace exploration_plan_test {
using namespace random_problems;

/// Little is known of what the first input does, so dither pays.
Problem poorly_known() {
  const MatrixXd D = Eigen::VectorXd{{300, 300, 300, 6, 100}}.asDiagonal();
  return {CredibleSet::from_information(MatrixXd{{1.1, 0.5, 0}, {0, 0.9, 0.1}, {0, -0.2, 0.8}},
                                        MatrixXd{{0, 1}, {0.1, 0}, {0, 2}}, D, 0.5, 17.2),
          {MatrixXd::Identity(3, 3), MatrixXd{{0.1, 0}, {0, 1}}}};
}

TEST_CASE("a plan of one epoch is robust LQR") {
  const auto [set, weights, surplus] = poorly_known();
  const auto plan = plan_exploration(set, weights, {50});
  const auto design = robust_lqr(set, weights);
  CHECK(plan->cost == Approx(50 * design->cost).epsilon(1e-6));
  CHECK((plan->first.policy.K - design->policy.K).norm() < 1e-3 * design->policy.K.norm());
}

TEST_CASE("a long plan explores first, and its chosen multipliers are near the best") {
  const auto [set, weights, surplus] = poorly_known();
  const std::vector<double> lengths = {50, 200, 1000, 3000};
  const auto plan = plan_exploration(set, weights, lengths);
  REQUIRE(plan);
  CHECK(plan->first.policy.Sigma.trace() > 1);
  CHECK(plan->epochs.back().policy.Sigma.trace() < 1e-3);
  CHECK(plan->first.cost > robust_lqr(set, weights)->cost);
  CHECK(plan->first.cost == Approx(worst_case_cost(set, weights, plan->first.policy)->cost).epsilon(1e-6));
  CHECK(plan->cost < plan_exploration(set, weights, lengths, {.refinements = 0})->cost);

  double sum = 0;
  std::vector<double> chosen;
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    sum += lengths[i] * plan->epochs[i].cost;
    if (i > 0) chosen.push_back(plan->epochs[i].multiplier);
  }
  CHECK(sum == Approx(plan->cost));
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    for (const double factor : {0.8, 1.25}) {
      std::vector<double> moved = chosen;
      moved[i] *= factor;
      CHECK(plan_exploration(set, weights, lengths, {.multipliers = moved})->cost > 0.999 * plan->cost);
    }
  }
}

/// Returns how many plans fell short of optimal.
int check_random_plans(int count, Index max_states) {
  int short_of_optimal = 0;
  for (int seed = 0; seed < count; ++seed) {
    INFO(seed);
    Random random(seed, 3);
    Problem problem = seed % 2 == 0 ? ordinary(seed, max_states) : hard(seed, max_states);
    place(problem, 1 + log_uniform(random, 1e-2, 1e2));
    std::vector<double> lengths(2 + random.below(6));
    double total = 0;
    for (double& length : lengths) total += length = log_uniform(random, 1, 1e5);
    const auto plan = plan_exploration(problem.set, problem.weights, lengths);
    CHECK(plan.status() == Status::ok);
    if (!plan) continue;
    short_of_optimal += !plan->optimal;
    CHECK(plan->cost <= 1.02 * total * robust_lqr(problem.set, problem.weights)->cost);
  }
  return short_of_optimal;
}

TEST_CASE("plans exist for epochs of any lengths, and beat learning nothing") { check_random_plans(12, 3); }

TEST_CASE("a thousand random plans", "[.long]") {
  std::printf("%d of 1000 plans were short of optimal\n", check_random_plans(1000, 6));
}

TEST_CASE("a plan names each kind of bad input") {
  const auto [set, weights, surplus] = poorly_known();
  CHECK(plan_exploration(set, weights, {}).status() == Status::wrong_size);
  CHECK(plan_exploration(set, weights, {10, 0}).status() == Status::invalid_option);
  CHECK(plan_exploration(set, weights, std::vector<double>(201, 1)).status() == Status::too_large);
  CHECK(plan_exploration(set, weights, {10, 10}, {.multipliers = {{1, 1}}}).status() == Status::wrong_size);
  CHECK(plan_exploration(set, weights, {10, 10}, {.multipliers = {{-1.0}}}).status() ==
        Status::invalid_option);
  CredibleSet poor = set;
  poor.gram /= 1e3;
  CHECK(plan_exploration(poor, weights, {10, 10}).status() == Status::infeasible);
}

TEST_CASE("greedy dither spends its budget, and no more") {
  const auto [set, weights, surplus] = poorly_known();
  const auto plain = robust_lqr(set, weights);
  CHECK(greedy_dither(set, weights, 0.5 * plain->cost)->policy.Sigma.isZero(0));
  for (const double factor : {1.0001, 1.5, 1e3}) {
    const double budget = factor * plain->cost;
    const auto greedy = greedy_dither(set, weights, budget);
    REQUIRE(greedy);
    CHECK(greedy->policy.K == plain->policy.K);
    CHECK(greedy->cost <= budget * (1 + 1e-12));
    CHECK(worst_case_cost(set, weights, greedy->policy)->cost == Approx(budget).epsilon(1e-5));
    const MatrixXd even = greedy->policy.Sigma.trace() / 2 * MatrixXd::Identity(2, 2);
    CHECK(worst_case_cost(set, weights, {plain->policy.K, even})->cost > budget);
  }
}

}  // namespace exploration_plan_test
