#include "probedyn/estimate/sensor_learner.hpp"

#include "probedyn/learn/parameters.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/models/mlp.hpp"
#include "support/catch.hpp"
#include "support/furuta_function.hpp"
#include "support/second_order.hpp"

namespace sensor_learner_test {
using namespace probedyn;
using Eigen::VectorXd;

ExplorerOptions furuta_options(double dt, std::uint64_t seed) {
  return {.dt = dt,
          .inputs = {.max_norm = 5},
          .state_limits = Box::symmetric({1.57, unlimited, unlimited, unlimited}),
          .seed = seed};
}

TEST_CASE("a user's differential equation is fitted to exact states with no bias from the step") {
  const double dt = GENERATE(0.004, 0.01);
  Explorer explorer(testing::furuta_function(), furuta_options(dt, 0));
  SampledPlant plant(Furuta{}, {.dt = dt, .measured = {0, 1, 2, 3}, .substeps = 40});
  testing::drive(explorer, plant, 400);
  const VectorXd ratio = explorer.model().parameters().cwiseQuotient(testing::furuta_constants());
  CAPTURE(dt, ratio);
  CHECK((ratio.array() - 1).abs().maxCoeff() < 1e-3);
}

ParameterEstimate from_encoders(std::uint64_t seed, int steps) {
  SampledPlant plant(Furuta{}, seed);
  const auto model = testing::furuta_function();
  const ExplorerOptions options = furuta_options(0.004, seed);
  Explorer explorer(model, Sensors{.measured = {0, 1}}, options);
  testing::drive(explorer, plant, steps);
  const auto estimate = estimate_parameters(explorer.learner());

  CHECK(explorer.learner().delay() == 1);
  CHECK(std::sqrt(explorer.learner().imperfections().sensor(1)) ==
        Approx(encoder_step / std::sqrt(12)).epsilon(0.2));
  VectorXd error = explorer.state() - plant.state;
  error(1) = wrapped(error(1));
  CHECK((error.array().abs() < 4 * explorer.learner().covariance().diagonal().array().sqrt()).all());
  CHECK(error.tail(2).norm() < 0.2);  // differencing the encoders errs by 0.77 rad/s a count
  return *estimate;
}

TEST_CASE("from a Furuta's encoders, its inertias, gravity and motor gain are found within 1%") {
  const ParameterEstimate estimate = from_encoders(0, 400);
  const VectorXd truth = testing::furuta_constants();
  CHECK((estimate.value.cwiseQuotient(truth).head(5).array() - 1).abs().maxCoeff() < 0.01);
  CHECK(((estimate.value - truth).array().abs() < (estimate.upper - estimate.lower).array()).all());
  CHECK(estimate.lower(8) > 0);  // the pole's damping
}

TEST_CASE("from a Furuta's encoders, 95% intervals cover in at least 90 runs of 100", "[.long]") {
  const Eigen::ArrayXd truth = testing::furuta_constants();
  Eigen::ArrayXd covered = Eigen::ArrayXd::Zero(truth.size()), worst = covered, width = covered;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const ParameterEstimate estimate = from_encoders(seed, 1000);
    covered += (estimate.lower.array() <= truth && truth <= estimate.upper.array()).cast<double>();
    worst = worst.max((estimate.value.array() / truth - 1).abs());
    width += (estimate.upper - estimate.lower).array() / truth / 200;
  }
  for (Index i = 0; i < truth.size(); ++i)
    std::printf("parameter %d: covered %.0f, worst error %.2f%%, half width %.2f%%\n", static_cast<int>(i),
                covered(i), 100 * worst(i), 100 * width(i));
  CHECK(covered.minCoeff() >= 90);
  CHECK(worst.head(5).maxCoeff() < 0.01);
}

double network_error(std::uint64_t seed) {
  const auto model =
      neural_model<double>({.states = 2, .inputs = 1, .rates = {{0, 1}}}, {.hidden = {6}, .seed = seed});
  Explorer explorer(SensorLearner(model, 0.02, {}, {.refit_effort = 200}), Lookahead(model),
                    {.dt = 0.02, .inputs = {.max_norm = 1}, .seed = seed});
  SampledPlant plant(testing::SecondOrder{}, {.dt = 0.02, .resolution = encoder_step});
  std::vector<VectorXd> visited;
  VectorXd reading = plant.read();
  testing::drive(explorer, plant, reading, 600,
                 [&](int, const VectorXd&) { visited.emplace_back(plant.state); });
  explorer.settle();
  double error = 0, size = 0;
  for (const VectorXd& x : visited) {
    const VectorXd u = VectorXd::Constant(1, x(1) > 0 ? 1 : -1), truth = testing::SecondOrder().drift(x, u);
    error += (explorer.model().drift(x, u) - truth).squaredNorm();
    size += truth.squaredNorm();
  }
  return std::sqrt(error / size);
}

TEST_CASE("a network learns a plant from its encoder alone") {
  int learned = 0;
  for (std::uint64_t seed = 0; seed < 5; ++seed) learned += network_error(seed) < 0.02 ? 1 : 0;
  CHECK(learned >= 4);  // about one start in twenty ends in a local minimum
}

TEST_CASE("bad sensors are named") {
  const auto status = [](const Sensors& sensors, const SensorLearnerOptions& options = {}, double dt = 0.01) {
    SensorLearner learner(testing::furuta_function(), dt, sensors, options);
    CHECK(learner.observe(VectorXd::Zero(2), VectorXd::Zero(1), VectorXd::Zero(2)) != Status::ok);
    return learner.check().status;
  };
  CHECK(status({.measured = {0, 4}}) == Status::invalid_option);
  CHECK(status({.measured = {0, 0}}) == Status::invalid_option);
  CHECK(status({.measured = {0, 1}, .noise = {1}}) == Status::wrong_size);
  CHECK(status({.measured = {0, 1}, .resolution = {1, -1}}) == Status::invalid_option);
  CHECK(status({.measured = {0, 1}, .delay = 1e9}) == Status::invalid_option);
  CHECK(status({.measured = {0, 1}}, {.buffer = 1}) == Status::invalid_option);
  CHECK(status({.measured = {0, 1}}, {}, 0) == Status::invalid_time_step);
  CHECK(
      SensorLearner(neural_model<double>({.states = 33, .inputs = 1}, {.hidden = {1}}), 0.1).check().status ==
      Status::too_large);
}

}  // namespace sensor_learner_test
