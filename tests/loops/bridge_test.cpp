#include "probedyn/loops/bridge.hpp"

#include "probedyn/plants/pendulum.hpp"
#include "support/catch.hpp"

namespace bridge_test {
using namespace probedyn;
using Eigen::MatrixXd;
using Eigen::VectorXd;

const MatrixXd true_A{{1, 0.05}, {0.75, 1}};
const MatrixXd true_B{{0}, {0.15}};
const BridgeOptions options{.weights = {MatrixXd::Identity(2, 2), MatrixXd::Identity(1, 1)},
                            .inputs = {.max_norm = 2},
                            .radius = {0.2, 1},
                            .epoch_lengths = {40, 40}};

/// A learned model that is off by 20%, and whose equilibrium is off too.
Equilibrium rough_equilibrium() {
  return {Eigen::Vector2d(-std::numbers::pi + 0.01, 0),
          VectorXd::Zero(1),
          MatrixXd{{1, 0.05}, {0.9, 1}},
          0.85 * true_B,
          {0}};
}

/// Runs the upright pendulum, whose angle is read with the given noise. Returns the outcome of the last
/// planning.
Outcome run(Bridge& bridge, double sensor_noise) {
  Simulator plant(Pendulum<double>{.friction = 0},
                  {.dt = 0.05, .sigma = 0.001, .gamma = 2, .start = {std::numbers::pi, 0}});
  Random random(1);
  Outcome outcome;
  Eigen::Vector2d next;
  Vector<double, 1> u;
  for (int t = 0; t < 450 && !bridge.finished(); ++t) {
    if (bridge.plan_due()) outcome = bridge.replan();
    const Eigen::Vector2d x = plant.state() + Eigen::Vector2d(sensor_noise * random.normal(), 0);
    if (bridge.propose(x, u) != Status::ok || bridge.observe(x, u) != Status::ok ||
        plant.step(u, next) != Status::ok)
      FAIL();
  }
  CHECK(bridge.near(plant.state()));
  return outcome;
}

TEST_CASE("the bridge ends with a certified gain whose bound holds on the true plant") {
  auto bridge = Bridge::create(rough_equilibrium(), options);
  REQUIRE(bridge.status() == Status::ok);
  CHECK_FALSE(bridge->certified());
  static_cast<void>(run(*bridge, 0));
  REQUIRE(bridge->certified());
  CHECK(bridge->finished());
  const auto cost =
      policy_cost(true_A, true_B, 1e-6 * MatrixXd::Identity(2, 2), options.weights, bridge->policy().policy);
  CHECK(*cost <= bridge->policy().cost);
  CHECK(bridge->covered().lower[0] < -std::numbers::pi);
  CHECK(bridge->covered().upper[0] == Approx(-std::numbers::pi).margin(0.1));
  CHECK_FALSE(bridge->near(Eigen::Vector2d(0, 0)));
}

TEST_CASE("the bridge certifies nothing on data that break the assumptions") {
  auto bridge = Bridge::create(rough_equilibrium(), options);
  CHECK(run(*bridge, 0.005).status == Status::model_inadequate);
  CHECK_FALSE(bridge->certified());
}

TEST_CASE("bad bridge options are named") {
  BridgeOptions bad = options;
  bad.radius = {1};
  CHECK(Bridge::create(rough_equilibrium(), bad).status() == Status::wrong_size);
  Equilibrium stuck = rough_equilibrium();
  stuck.B.setZero();
  CHECK(Bridge::create(stuck, options).status() == Status::not_stabilisable);
}

}  // namespace bridge_test
