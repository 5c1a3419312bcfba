// Limits, stabilisers, imperfect samples and drift.
#include "cases/cases.hpp"
#include "probedyn/loops/explorer.hpp"
#include "support/catch.hpp"
#include "support/pendulum.hpp"
#include "support/statistics.hpp"

namespace real_plants_test {
using namespace probedyn;
using Eigen::VectorXd;
using testing::vector;

/// One step of the pendulum. `sense` turns a state into its measurement.
template <class E, class Sense>
Status step(E& explorer, Simulator<Pendulum<double>>& plant, VectorXd& measured, Sense sense) {
  VectorXd u;
  Eigen::Vector2d next;
  if (explorer.propose(measured, u) != Status::ok || plant.step(u, next) != Status::ok)
    FAIL("the loop failed");
  const VectorXd before = std::exchange(measured, sense(next));
  return explorer.observe(before, u, measured);
}

template <class E>
void run(E& explorer, Simulator<Pendulum<double>>& plant, int steps) {
  for (int t = 0; t < steps; ++t) {
    VectorXd measured = plant.state();
    static_cast<void>(step(explorer, plant, measured, std::identity()));
  }
}

struct Upright {
  double largest_angle = 0;
  double largest_error = 0;  // relative, of the gravity and input coefficients
};

Upright explore_upright(std::uint64_t seed) {
  const auto model = linear_model<double>(
      {.states = 2,
       .inputs = 1,
       .features = [](const auto& x, const auto& u, auto& z) { z << std::sin(x(0)), x(1), u(0); },
       .feature_count = 3,
       .rates = {{0, 1}},
       .integration = Integration::euler});
  Explorer explorer(model, {.dt = 0.05,
                            .inputs = {.max_norm = 5},
                            .state_limits = Box::symmetric({0.35, unlimited}),
                            .seed = seed});
  explorer.set_stabiliser([](const auto& x, auto& u) { u(0) = -10 * x(0) - 2 * x(1); });
  Simulator plant(Pendulum<double>{.gravity = -15}, {.dt = 0.05, .sigma = 0.001, .gamma = 5, .start = {0, 0}},
                  seed);
  Upright result;
  for (int t = 0; t < 1000; ++t) {
    run(explorer, plant, 1);
    result.largest_angle = std::max(result.largest_angle, std::abs(plant.state()(0)));
  }
  const VectorXd& theta = explorer.model().parameters();
  result.largest_error = std::max(std::abs(theta(0) / 15 - 1), std::abs(theta(2) / 3 - 1));
  return result;
}

void check_upright(std::uint64_t seeds) {
  Upright worst;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const Upright result = explore_upright(seed);
    worst = {std::max(worst.largest_angle, result.largest_angle),
             std::max(worst.largest_error, result.largest_error)};
  }
  std::printf("upright: largest angle %.3f rad, largest coefficient error %.3f%%\n", worst.largest_angle,
              100 * worst.largest_error);
  CHECK(worst.largest_angle <= 0.35);
  CHECK(worst.largest_error <= 0.05);
}

TEST_CASE("an upright pendulum is identified on top of its stabiliser, inside its limit") {
  check_upright(1);
}
TEST_CASE("an upright pendulum is identified inside its limit on 100 seeds", "[.long]") {
  check_upright(100);
}

TEST_CASE("the fallback takes over outside the limits, and exploration resumes inside") {
  Explorer explorer(
      testing::pendulum_network(),
      {.dt = 0.05, .inputs = {.max_norm = 1, .safe = {0.25}}, .state_limits = Box::symmetric({1, 3})});
  VectorXd u;
  REQUIRE(explorer.propose(vector({1.5, 0}), u) == Status::ok);
  CHECK(explorer.source() == Source::fallback);
  CHECK(u(0) == 0.25);
  explorer.set_fallback([](const auto& x, auto& input) { input(0) = -x(1); });
  REQUIRE(explorer.propose(vector({0, 4}), u) == Status::ok);
  CHECK(u(0) == -1);
  REQUIRE(explorer.propose(vector({0, 0}), u) == Status::ok);
  CHECK(explorer.source() == Source::designer);
  CHECK(std::abs(u(0) - 0.25) < 0.05);  // a gentle start
}

TEST_CASE("the guard keeps the pendulum inside its limits while it is learned") {
  Explorer explorer(testing::pendulum_network(),
                    {.dt = 0.05, .inputs = {.max_norm = 1}, .state_limits = Box::symmetric({0.6, 3})});
  Simulator plant(Pendulum<double>{});
  double largest = 0;
  for (int t = 0; t < 200; ++t) {
    run(explorer, plant, 1);
    largest = std::max(largest, std::abs(plant.state()(0)));
  }
  CHECK(largest <= 0.6);
  CHECK(largest > 0.4);
  CHECK(testing::pendulum_error(explorer.model(), 0.5) < 0.01);
}

TEST_CASE("an encoder that wraps is learned as the continuous angle is") {
  Explorer explorer(testing::pendulum_linear(), {.dt = 0.05, .inputs = {.max_norm = 1}});
  Simulator plant(Pendulum<double>{});
  VectorXd measured = plant.state();
  const auto wrapped = [](const VectorXd& x) {
    return vector({x(0) - 2 * std::numbers::pi * std::floor(x(0) / (2 * std::numbers::pi)), x(1)});
  };
  for (int t = 0; t < 150; ++t) REQUIRE(step(explorer, plant, measured, wrapped) == Status::ok);
  CHECK(testing::pendulum_error(explorer.model()) < 1e-4);
}

template <class M>
double error_after_glitch(const M& model, int when, double size) {
  Explorer explorer(model, {.dt = 0.05, .inputs = {.max_norm = 1}});
  Simulator plant(Pendulum<double>{});
  VectorXd measured = plant.state();
  for (int t = 0; t < 200; ++t) {
    static_cast<void>(step(explorer, plant, measured,
                           [&](const VectorXd& x) { return vector({x(0), x(1) + (t == when ? size : 0)}); }));
  }
  return testing::pendulum_error(explorer.model());
}

TEST_CASE("one wild sample does not wreck the model") {
  const auto [when, size] = GENERATE(std::pair(1, 50.0), std::pair(5, 3.0), std::pair(20, 1e4),
                                     std::pair(120, 1.0), std::pair(195, 50.0));
  CAPTURE(when, size);
  CHECK(error_after_glitch(testing::pendulum_linear(), when, size) < 1e-3);
  CHECK(error_after_glitch(testing::pendulum_network(), when, size) < 1e-2);
}

/// The error on the benchmark's grid after 500 samples, and 500 samples after the input gain has halved.
std::pair<double, double> errors_around_change(std::uint64_t seed, double forgetting) {
  examples::Case task = examples::pendulum_case();
  const auto model = testing::pendulum_network(seed);
  Explorer explorer(GaussNewton(model, {.forgetting = forgetting}), Lookahead(model),
                    {.dt = 0.05, .inputs = {.max_norm = 1}, .region = task.region, .seed = seed});
  Simulator plant(Pendulum<double>{}, seed);
  run(explorer, plant, 500);
  const double before = examples::ErrorMeter(task)(explorer.model());

  const Pendulum<double> weaker{.input_gain = 1.5};
  task.plant.start = {plant.state()(0), plant.state()(1)};
  task.drift = [&](const VectorXd& x, const VectorXd& u) -> VectorXd { return weaker.drift(x, u); };
  plant = Simulator(weaker, task.plant, seed + 1000);
  run(explorer, plant, 500);
  return {before, examples::ErrorMeter(task)(explorer.model())};
}

TEST_CASE("forgetting follows a plant whose input gain halves") {
  // A model that kept the old gain would have an error of 0.56.
  CHECK(errors_around_change(0, 0.98).second < 0.1);
}

TEST_CASE("after the input gain halves, the median error is back within twice its level", "[.long]") {
  for (const double forgetting : {0.98, 1.0}) {
    std::vector<double> before, after;
    for (std::uint64_t seed = 0; seed < 100; ++seed) {
      const auto errors = errors_around_change(seed, forgetting);
      before.push_back(errors.first);
      after.push_back(errors.second);
    }
    std::printf("forgetting %g: median error %.3g before the change, %.3g after\n", forgetting,
                examples::median(before), examples::median(after));
    if (forgetting < 1) CHECK(examples::median(after) <= 2 * examples::median(before));
  }
}

void check_idling(int samples, double forgetting) {
  const auto model = testing::pendulum_network();
  Explorer explorer(GaussNewton(model, {.forgetting = forgetting}), Lookahead(model),
                    {.dt = 0.05, .inputs = {.max_norm = 1}});
  Simulator plant(Pendulum<double>{});
  run(explorer, plant, 200);
  const Vector<double, 1> zero(0.0);
  for (int t = 0; t < samples; ++t) {
    const Eigen::Vector2d x = plant.state();
    Eigen::Vector2d next;
    if (plant.step(zero, next) != Status::ok || explorer.observe(x, zero, next) != Status::ok)
      FAIL("a sample was refused");
  }
  std::printf("forgetting %g: error %.3g after %d idle samples\n", forgetting,
              testing::pendulum_error(explorer.model()), samples);
  CHECK(testing::pendulum_error(explorer.model()) < (forgetting < 1 ? 1 : 0.01));  // predicting zero gives 37
  CHECK(predict(explorer.learner(), vector({1, 1}), zero)->deviation(1) < 10);
}

TEST_CASE("idling neither winds up nor erases the model") { check_idling(600, GENERATE(1.0, 0.98)); }
TEST_CASE("a million idle samples neither wind up nor erase the model", "[.long]") {
  check_idling(1'000'000, GENERATE(1.0, 0.98));
}

}  // namespace real_plants_test
