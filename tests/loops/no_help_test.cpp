// An explorer of states that is given no scales and no fallback.
#include "probedyn/loops/explorer.hpp"
#include "probedyn/plants/mechanisms.hpp"
#include "support/catch.hpp"
#include "support/pendulum.hpp"
#include "support/second_order.hpp"
#include "support/statistics.hpp"

namespace no_help_test {
using namespace probedyn;
using Eigen::VectorXd;
using testing::SecondOrder;
using testing::vector;

struct Learned {
  double error;    // over that of predicting zero, near the data
  double covered;  // the share of those errors within two deviations
};

/// The plant takes Euler steps, and is read as unit * x + offset.
Learned learn_spring(std::uint64_t seed, double unit, double offset, double first_error) {
  constexpr int steps = 1000;
  Explorer explorer(neural_model<double>({.states = 2, .inputs = 1}, {.seed = seed}),
                    {.dt = 0.03, .inputs = {.max_norm = 1}, .seed = seed});
  const auto read = [&](const VectorXd& x) -> VectorXd { return unit * x + vector({offset, 0}); };
  std::vector<std::pair<VectorXd, VectorXd>> visited;
  VectorXd x = vector({0, 0}), u;
  for (int t = 0; t < steps; ++t) {
    const VectorXd reading = read(x) + vector({t == 0 ? first_error : 0, 0});
    REQUIRE(explorer.propose(reading, u) == Status::ok);
    visited.emplace_back(x, u);
    x += 0.03 * SecondOrder().drift(x, u);
    static_cast<void>(explorer.observe(reading, u, read(x)));
  }
  Random random(seed);
  double error = 0, size = 0, covered = 0;
  for (auto [point, input] : visited) {
    point += 0.03 * random.normal(2, 1);
    const VectorXd truth = unit * SecondOrder().drift(point, input);
    const auto predicted = predict(explorer.learner(), read(point), input);
    error += (predicted->drift - truth).squaredNorm();
    size += truth.squaredNorm();
    covered += static_cast<double>(
        ((predicted->drift - truth).array().abs() <= 2 * predicted->deviation.array()).count());
  }
  return {std::sqrt(error / size), covered / (2 * steps)};
}

TEST_CASE("a network finds its own scales and offsets, and leaves out a wild first sample") {
  const auto median_error = [](double unit, double offset, double first_error) {
    std::vector<double> errors(5);
    for (std::uint64_t seed = 0; seed < 5; ++seed)
      errors[seed] = learn_spring(seed, unit, offset, first_error).error;
    return examples::median(errors);
  };
  const double plain = median_error(1, 0, 0);
  CHECK(plain < 0.015);
  CHECK(median_error(64, 0, 0) == Approx(plain).epsilon(1e-6));
  CHECK(median_error(1, 300, 0) < 0.015);
  CHECK(median_error(1, 0, 100) < 0.015);
}

void check_coverage(std::uint64_t seeds) {
  std::vector<double> covered(seeds);
  for (std::uint64_t seed = 0; seed < seeds; ++seed) covered[seed] = learn_spring(seed, 57.3, 0, 0).covered;
  if (seeds >= 50) std::printf("two deviations cover %.1f%%\n", 100 * examples::mean(covered));
  CAPTURE(examples::mean(covered));
  CHECK((examples::mean(covered) >= 0.9 && examples::mean(covered) <= 0.99));
}

TEST_CASE("two deviations of a network cover 90% to 99% near its data") { check_coverage(4); }
TEST_CASE("two deviations of a network cover 90% to 99% over 50 seeds", "[.long]") { check_coverage(50); }

TEST_CASE("an explorer says when its model predicts no better than no change") {
  Explorer explorer(testing::pendulum_network(), {.dt = 0.05, .inputs = {.max_norm = 1}});
  Random random(3);
  VectorXd x = vector({0, 0}), u;
  Status status = Status::ok;
  for (int t = 0; t < 300; ++t) {
    status = explorer.propose(x, u);
    REQUIRE((status == Status::ok || t >= 200));
    const VectorXd next = x + 0.01 * random.normal(2, 1);  // the motor is unplugged
    static_cast<void>(explorer.observe(x, u, next));
    x = next;
  }
  CHECK(status == Status::no_skill);
}

struct Confined {
  double outside = 0;  // the share of the steps
  std::vector<double> reaches;
  int stopped = 0;
};

/// Limits the first state.
template <class P>
Confined confine(const P& physics, Sampling sampling, double limit, std::uint64_t seeds, int steps,
                 int hold = 1) {
  constexpr Index states = P::State::SizeAtCompileTime;
  std::vector<double> limits(states, unlimited);
  limits[0] = limit;
  for (Index i = 0; i < states; ++i) sampling.measured.push_back(i);
  Confined found;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    Explorer explorer(
        neural_model<double>({.states = states, .inputs = 1, .angles = sampling.angles}, {.seed = seed}),
        {.dt = sampling.dt,
         .inputs = {.max_norm = sampling.max_input, .hold = hold},
         .state_limits = Box::symmetric(limits),
         .seed = seed});
    SampledPlant plant(physics, sampling, seed);
    VectorXd reading = plant.read();
    double& reach = found.reaches.emplace_back(0);
    testing::drive(explorer, plant, reading, steps, [&](int, const VectorXd&) {
      reach = std::max(reach, std::abs(plant.state(0)) / limit);
      found.outside += std::abs(plant.state(0)) > limit ? 1 / static_cast<double>(seeds * steps) : 0;
    });
    found.stopped += explorer.fault() ? 1 : 0;
  }
  return found;
}

TEST_CASE("a Furuta pendulum that a small network fits badly is not taken for a changed plant") {
  CHECK(confine(Furuta{}, {.dt = 0.004, .max_input = 5, .angles = {1}}, 1.57, 20, 1000).stopped == 0);
}

void check_limits(std::uint64_t seeds, int steps) {
  const std::vector<std::pair<std::string, Confined>> cases{
      {"motor",
       confine(SecondOrder{0, 0, 2, 6}, {.dt = 0.03, .max_input = 1, .noise = 0.003}, 1, seeds, steps)},
      {"cart", confine(SecondOrder{0, 0, 0.2, 2}, {.dt = 0.03, .max_input = 1}, 1, seeds, steps)},
      {"spring", confine(SecondOrder{4, 0, 0.08, 2}, {.dt = 0.005, .max_input = 1}, 0.5, seeds, 2 * steps)},
      {"furuta", confine(Furuta{}, {.dt = 0.004, .max_input = 5, .angles = {1}}, 1.57, seeds, steps)},
      {"hold", confine(SecondOrder{}, {.dt = 0.03, .max_input = 1}, 0.5, seeds, steps, 10)},
      {"upright",
       confine(SecondOrder{-10, 0, 0, 1}, {.dt = 0.02, .max_input = 6, .noise = 0.001}, 0.35, seeds, steps)},
      {"two wells", confine(SecondOrder{-4, 4, 0.5, 2}, {.dt = 0.03, .max_input = 1}, 2, seeds, 3 * steps)}};
  for (const auto& [name, found] : cases) {
    if (seeds > 1) {
      std::printf("%-10s %.2f%% outside; reach: median %.2f, largest %.2f\n", name.c_str(),
                  100 * found.outside, examples::median(found.reaches), examples::quantile(found.reaches, 1));
    }
    CAPTURE(name);
    CHECK(found.outside < 0.01);
    CHECK(examples::quantile(found.reaches, 1) <= 1.1);
    CHECK(examples::median(found.reaches) >= 0.6);
  }
}

TEST_CASE("the guard keeps and uses the limits with no fallback") { check_limits(1, 500); }
TEST_CASE("the guard keeps and uses the limits with no fallback, over 50 seeds", "[.long]") {
  check_limits(50, 1000);
}

TEST_CASE("the guard's ramp counts samples, whatever the hold") {
  Explorer explorer(
      testing::pendulum_network(),
      {.dt = 0.05, .inputs = {.max_norm = 1, .hold = 10}, .state_limits = Box::symmetric({50, 50})});
  SampledPlant plant(SecondOrder{}, {.dt = 0.05, .measured = {0, 1}});
  testing::drive(explorer, plant, 70);
  CHECK(explorer.setting().amplitude == Approx(1));
}

TEST_CASE("inputs that come a share of a sample late are found out from the states") {
  constexpr int parts = 10;
  constexpr double dt = 0.02;
  const int late = GENERATE(0, 3, 8, 10);
  Explorer explorer(neural_model<double>({.states = 2, .inputs = 1}), {.dt = dt, .inputs = {.max_norm = 1}});
  SampledPlant plant(SecondOrder(), {.dt = dt / parts, .measured = {0, 1}, .delay = late, .substeps = 1});
  for (int t = 0; t < 1000; ++t) {
    const VectorXd u = explorer.step(plant.state);
    for (int part = 0; part < parts; ++part) plant.step(u);
  }
  const auto& observer = explorer.observer();
  CHECK(observer.lag() == Approx(static_cast<double>(late) / parts).margin(0.03));
  CHECK(std::sqrt(observer.recent_error()(1) / observer.recent_change()(1)) < 0.02);
}

}  // namespace no_help_test
