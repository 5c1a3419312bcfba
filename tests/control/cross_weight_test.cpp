#include <Eigen/LU>
#include <algorithm>
#include <cmath>

#include "probedyn/control/exploration_plan.hpp"
#include "probedyn/control/lqr.hpp"
#include "probedyn/control/worst_plant.hpp"
#include "probedyn/io/model_json.hpp"
#include "support/shared.hpp"

namespace cross_weight_test {
using namespace probedyn;
using Eigen::MatrixXd;

MatrixXd scalar(double value) { return MatrixXd::Constant(1, 1, value); }

const MatrixXd A{{1.05, 0.3, 0}, {0, 0.9, 0.2}, {0.1, 0, 0.7}};
const MatrixXd B{{0, 0.1}, {0.5, 0}, {0.2, 1}};
const CostWeights weights{MatrixXd{{2, 0.3, 0}, {0.3, 1, 0}, {0, 0, 3}}, MatrixXd{{1, 0.2}, {0.2, 0.5}},
                          MatrixXd{{0.7, -0.3}, {0.4, 0.1}, {-0.5, 0.6}}};

/// The gain of many steps of dynamic programming, from a terminal cost that sees every mode.
MatrixXd iterated_gain(const CostWeights& cost) {
  MatrixXd X = MatrixXd::Identity(3, 3);
  MatrixXd K;
  for (int step = 0; step < 2000; ++step) {
    const MatrixXd BtX = MatrixXd(B.transpose()) * X;
    const MatrixXd pull = MatrixXd(BtX * A) + cost.N.transpose();
    K = -MatrixXd(MatrixXd(cost.R + MatrixXd(BtX * B)).inverse()) * pull;
    X = symmetric_part(cost.Q + congruence(A.transpose(), X) + MatrixXd(MatrixXd(pull.transpose()) * K));
  }
  return K;
}

TEST_CASE("LQR with a cross weight agrees with dynamic programming") {
  const auto design = lqr(A, B, weights);
  REQUIRE(design);
  CHECK((design->K - iterated_gain(weights)).norm() < 1e-10);
  const auto cost =
      policy_cost(A, B, MatrixXd::Identity(3, 3), weights, LinearPolicy::without_dither(design->K));
  CHECK(*cost == Approx(design->X.trace()).epsilon(1e-10));

  // The cost of two outputs C x + D u, which leaves Q − N R⁻¹ Nᵀ as nothing but rounding.
  const MatrixXd Ct{{1, 0.3}, {0.7, -1}, {0.1, 0.9}};
  const MatrixXd D{{0.3, 0.1}, {-0.2, 0.7}};
  const CostWeights of_outputs{square_of(Ct), square_of(D.transpose()), Ct * D};
  const auto cancelling = lqr(A, B, of_outputs);
  REQUIRE(cancelling);
  CHECK((cancelling->K - iterated_gain(of_outputs)).norm() < 1e-8);
}

TEST_CASE("with a cross weight the bound is still exact for one state") {
  const auto method = GENERATE(RobustMethod::sdp, RobustMethod::riccati);
  const double cross = GENERATE(-0.8, 0.6);
  const double a = 1.2;
  const double d = 30;
  const auto worst_cost = [&](double k) {
    const double pole = std::abs(a + k) + std::sqrt((1 + k * k) / d);
    return pole < 1 ? (1 + 2 * cross * k + k * k) / (1 - pole * pole) : 1e30;
  };
  double least = 1e30;
  for (int k = 0; k < 200'000; ++k) least = std::min(least, worst_cost(-1e-5 * k));

  const auto set = CredibleSet::from_information(scalar(a), scalar(1), d * MatrixXd::Identity(2, 2), 1);
  const CostWeights cost{scalar(1), scalar(1), scalar(cross)};
  const auto design = robust_lqr(set, cost, method);
  REQUIRE(design);
  CHECK(design->cost == Approx(least).epsilon(1e-5));
  const auto given = LinearPolicy::without_dither(scalar(-0.9));
  CHECK(worst_case_cost(set, cost, given, method)->cost == Approx(worst_cost(-0.9)).epsilon(1e-5));
  CHECK(worst_plant(set, cost, given)->cost == Approx(worst_cost(-0.9)).epsilon(1e-5));
}

TEST_CASE("a cross weight gives the designs of the input that removes it") {
  const auto set = CredibleSet::from_information(A, B, 200 * MatrixXd::Identity(5, 5), 0.5, 20);
  const MatrixXd shift = MatrixXd(weights.R.inverse()) * MatrixXd(weights.N.transpose());
  MatrixXd to_shifted = MatrixXd::Identity(5, 5);
  to_shifted.bottomLeftCorner(2, 3) = shift;
  CredibleSet shifted = set;
  shifted.A -= MatrixXd(B * shift);
  shifted.gram = congruence(to_shifted, set.gram);
  const CostWeights plain{weights.Q - MatrixXd(weights.N * shift), weights.R};

  for (const RobustMethod method : {RobustMethod::sdp, RobustMethod::riccati}) {
    const auto design = robust_lqr(set, weights, method);
    const auto expected = robust_lqr(shifted, plain, method);
    REQUIRE((design && expected));
    CHECK(design->cost == Approx(expected->cost).epsilon(1e-5));
    CHECK((design->policy.K + shift - expected->policy.K).norm() < 1e-3);
    CHECK(worst_plant(set, weights, design->policy)->cost <= design->cost);
  }
  const auto plan = plan_exploration(set, weights, {100, 100, 100});
  const auto expected = plan_exploration(shifted, plain, {100, 100, 100});
  REQUIRE((plan && expected));
  CHECK(plan->cost == Approx(expected->cost).epsilon(1e-4));
  CHECK(plan->first.cost == Approx(expected->first.cost).epsilon(1e-3));
}

TEST_CASE("a cross weight of the wrong shape, or one that makes a cost negative, is refused") {
  CHECK(lqr(A, B, {weights.Q, weights.R, weights.N.transpose()}).message() == "N is 2 x 3 but must be 3 x 2");
  CHECK(lqr(A, B, {weights.Q, weights.R, 3 * weights.N}).status() == Status::not_semidefinite);
  const auto set = CredibleSet::from_information(A, B, 200 * MatrixXd::Identity(5, 5), 0.5);
  CHECK(robust_lqr(set, {weights.Q, weights.R, 3 * weights.N}).status() == Status::not_semidefinite);
}

TEST_CASE("the reported model with a cross weight gives dlqr's gain, and is saved whole") {
  NEEDS_SHARED();
  const auto read = read_model(testing::shared("reported/cross_weight.json"));
  REQUIRE(read);
  const auto model = model_from_json(model_to_json(*read));
  REQUIRE(model);
  const auto design = lqr(model->set.A, model->set.B, model->weights);
  REQUIRE(design);
  CHECK((design->K - MatrixXd{{-0.912508, -0.910848}}).norm() < 1e-6);
}

}  // namespace cross_weight_test
