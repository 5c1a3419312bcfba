#include "probedyn/loops/receding_horizon.hpp"

#include <limits>

#include "probedyn/io/checkpoint.hpp"
#include "receding_horizon/experiment.hpp"
#include "support/loop_contract.hpp"

namespace receding_horizon_test {
using namespace examples::horizon;

const examples::horizon::Plant plant;

RecedingHorizonOptions options() {
  return {plant.weights, plant.noise_covariance, {40, 60, 2000}, EpochStrategy::rrl, {.delta = 1e-6}};
}
RecedingHorizon fresh_loop() { return RecedingHorizon(initial_data(plant, 1), options()); }

/// Runs the loop as a caller would, and returns the inputs.
MatrixXd drive(RecedingHorizon& loop, VectorXd& x, Random& noise, Index samples) {
  MatrixXd inputs(2, samples);
  VectorXd u(2);
  for (Index t = 0; t < samples; ++t) {
    if (loop.plan_due()) REQUIRE(loop.replan());
    REQUIRE(loop.propose(x, u) == Status::ok);
    const VectorXd next = plant.step(x, u, noise);
    REQUIRE(loop.observe(x, u, next) == Status::ok);
    x = next;
    inputs.col(t) = u;
  }
  return inputs;
}

TEST_CASE("the receding-horizon loop keeps the loop contract") {
  testing::check_loop_contract(2, [](const InputLimits& limits, bool sound) {
    return RecedingHorizon(LeastSquares::for_plant(2, 1),
                           {.weights = {MatrixXd::Identity(2, 2), MatrixXd::Ones(1, 1)},
                            .noise_covariance = MatrixXd::Identity(2, 2),
                            .epoch_lengths = {sound ? 1000 : 0},
                            .inputs = limits});
  });
}

TEST_CASE("given input limits, the receding-horizon loop starts from nothing") {
  RecedingHorizonOptions limited = options();
  limited.inputs = {.max_norm = 10};
  limited.epoch_lengths = {300, 100};
  RecedingHorizon loop(LeastSquares::for_plant(3, 2), limited);
  Random noise(2);
  VectorXd x = VectorXd::Zero(3), u;
  while (!loop.finished()) {
    if (loop.plan_due()) CHECK(bool(loop.replan()) == (loop.epoch() == 1));
    REQUIRE((loop.propose(x, u) == Status::ok && u.norm() <= 10));
    const VectorXd next = plant.step(x, u, noise);
    static_cast<void>(loop.observe(std::exchange(x, next), u, next));
  }
  CHECK(spectral_radius(plant.A + plant.B * loop.policy().policy.K) < 1);
}

TEST_CASE("the receding-horizon loop explores first and ends with a lower bound on its cost") {
  RecedingHorizon loop = fresh_loop();
  Random noise(2);
  const auto step = [&](const VectorXd& x, const VectorXd& u) { return plant.step(x, u, noise); };
  const auto records = run_epochs(loop, VectorXd::Zero(3), step);
  REQUIRE(records);
  REQUIRE(records->size() == 3);
  CHECK(records->front().policy.policy.Sigma.trace() > 1);
  CHECK(records->back().policy.policy.Sigma.isZero(0));
  CHECK(records->back().policy.cost < records->front().policy.cost);
  CHECK(loop.finished());
  CHECK_FALSE(loop.plan_due());
  CHECK(loop.data().samples() == 500 + 2100);
}

TEST_CASE("the receding-horizon loop's dither has the planned covariance") {
  RecedingHorizon loop = fresh_loop();
  REQUIRE(loop.replan());
  const VectorXd x{{1, 2, 3}};
  MatrixXd dither(2, 4000);
  for (Index t = 0; t < dither.cols(); ++t) {
    (void)loop.propose(x, dither.col(t));
    dither.col(t) -= loop.policy().policy.K * x;
  }
  const MatrixXd& Sigma = loop.policy().policy.Sigma;
  CHECK((square_of(dither) / 4000 - Sigma).norm() < 0.07 * Sigma.norm());
}

TEST_CASE("the receding-horizon loop resumes bit for bit from any point") {
  const testing::Scratch scratch;
  for (const Index stop : {0, 17, 40}) {
    RecedingHorizon loop = fresh_loop();
    VectorXd x = VectorXd::Zero(3);
    Random noise(2);
    drive(loop, x, noise, stop);
    REQUIRE(save(scratch / "loop", loop));

    RecedingHorizonOptions same = options();
    same.noise_covariance *= 9;  // the saved estimate wins
    RecedingHorizon resumed = RecedingHorizon(LeastSquares::for_plant(3, 2), same);
    REQUIRE(load(scratch / "loop", resumed));
    VectorXd resumed_x = x;
    Random resumed_noise = noise;
    CHECK(drive(resumed, resumed_x, resumed_noise, 110) == drive(loop, x, noise, 110));
    CHECK(resumed.data().factor() == loop.data().factor());

    same.epoch_lengths.push_back(1);
    RecedingHorizon other = RecedingHorizon(LeastSquares::for_plant(3, 2), same);
    CHECK(load(scratch / "loop", other).status == Status::mismatched_file);
  }
}

TEST_CASE("everything in the receding-horizon loop but planning is free of allocation") {
  NEEDS_ALLOCATION_COUNT();
  RecedingHorizon loop = fresh_loop();
  EpochSnapshot snapshot = loop.snapshot();
  const EpochPlan plan = plan_epoch(snapshot);
  const Eigen::Vector3d x(1, 2, 3);
  Eigen::Vector2d u;
  bool ok = true;
  CHECK(testing::allocations_in([&] {
          ok = loop.adopt(plan) == Status::ok;
          for (int t = 0; t < 50; ++t)
            ok = ok && loop.propose(x, u) == Status::ok && loop.observe(x, u, x) == Status::ok;
          loop.snapshot(snapshot);
        }) == 0);
  CHECK(ok);
  CHECK(snapshot.lengths == std::vector<double>{50, 2000});
}

TEST_CASE("a failed or stale plan leaves the last certified policy in place") {
  RecedingHorizon loop = fresh_loop();
  const EpochPlan first = plan_epoch(loop.snapshot());
  REQUIRE(loop.adopt(first) == Status::ok);
  for (int t = 0; t < 40; ++t) loop.skip();
  REQUIRE(loop.plan_due());

  EpochSnapshot doubtful = loop.snapshot();
  doubtful.c_delta *= 100;
  const EpochPlan failed = plan_epoch(doubtful);
  CHECK(failed.outcome().message.find("must grow") != std::string::npos);
  CHECK(loop.adopt(failed) == Status::infeasible);
  CHECK_FALSE(loop.plan_due());
  CHECK(loop.adopt(first) == Status::invalid_option);
  CHECK(loop.adopt({1, CertifiedPolicy{LinearPolicy::without_dither(MatrixXd::Zero(1, 1))}}) ==
        Status::wrong_size);
  CHECK(loop.policy_epoch() == 0);
  CHECK(loop.policy().policy.K == first.certified().policy.K);
}

TEST_CASE("epochs beyond the horizon count into the plan's last") {
  RecedingHorizonOptions short_sighted = options();
  short_sighted.horizon = 2;
  CHECK(RecedingHorizon(initial_data(plant, 1), short_sighted).snapshot().lengths ==
        std::vector<double>{40, 2060});
}

TEST_CASE("the receding-horizon loop proposes nothing that is not certified, and refuses bad input") {
  RecedingHorizon empty = RecedingHorizon(LeastSquares::for_plant(3, 2), options());
  VectorXd x = VectorXd::Zero(3);
  VectorXd u(2);
  CHECK(empty.replan().status == Status::too_few_samples);
  CHECK(empty.propose(x, u) == Status::insufficient_data);
  CHECK(run_epochs(empty, x, [](const VectorXd& state, const VectorXd&) { return state; }).status() ==
        Status::insufficient_data);
  CHECK(empty.propose(u, u) == Status::wrong_size);
  x(0) = std::numeric_limits<double>::infinity();
  CHECK(empty.propose(x, u) == Status::non_finite);
  CHECK(empty.observe(x, VectorXd::Zero(2), x) == Status::non_finite);

  const auto status = [](auto spoil) {
    RecedingHorizonOptions spoilt = options();
    spoil(spoilt);
    return RecedingHorizon(LeastSquares::for_plant(3, 2), spoilt).check().status;
  };
  CHECK(status([](auto& o) { o.epoch_lengths = {10, 0}; }) == Status::invalid_option);
  CHECK(status([](auto& o) { o.confidence.delta = 2; }) == Status::invalid_confidence);
  CHECK(status([](auto& o) { o.horizon = 201; }) == Status::too_large);
  CHECK(status([](auto& o) { o.weights.R = o.weights.Q; }) == Status::wrong_size);
}

}  // namespace receding_horizon_test
