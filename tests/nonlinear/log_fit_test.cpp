#include <cmath>
#include <fstream>
#include <functional>
#include <string>

#include "probedyn/io/fitted_dynamics.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/nonlinear/fit_model.hpp"
#include "probedyn/nonlinear/fit_network.hpp"
#include "probedyn/nonlinear/next_learner.hpp"
#include "support/furuta_function.hpp"
#include "support/second_order.hpp"
#include "support/shared.hpp"

namespace log_fit_test {
using namespace probedyn;
using Eigen::VectorXd;

const LogFitOptions brief{.effort = 0.02, .threads = 1};

VectorXd one(double value) { return VectorXd::Constant(1, value); }

/// A resonance behind a delay of two samples, read through `sensor` with noise of 0.01, around 300.
Recording resonance(const std::function<double(double)>& sensor, Index rows, std::uint64_t seed) {
  Random random(seed);
  Recording log(1, 1);
  double x = 0, before = 0, u = 0, waiting[2] = {};
  for (Index t = 0; t < rows; ++t) {
    if (t % 3 == 0) u = random.uniform(-1, 1);
    static_cast<void>(log.add(one(300 + sensor(x) + 0.01 * random.normal()), one(50 + 20 * u)));
    before = std::exchange(x, 1.4 * x - 0.6 * before + 0.3 * std::exchange(waiting[t % 2], u));
  }
  return log;
}

double saturating(double x) { return std::tanh(1.5 * x); }

TEST_CASE("a network's free run comes near the noise, on a short log and on a long one") {
  const Index rows = GENERATE(600, max_committee_samples + 500);
  const Recording log = resonance(saturating, rows, 1), other = resonance(saturating, 600, 2);
  const Result<NetworkFit> fit = fit_network(log, brief);
  REQUIRE(fit.message().empty());
  const double error = validate(*fit, other)->free_run_rmse(0);
  CAPTURE(rows);
  CHECK(error < 0.03);
  CHECK(validate(fit_state_space(log)->model, other)->free_run_rmse(0) > 0.15);
  CHECK(fit->held_out_rmse(0) < 0.3 * fit->linear_held_out_rmse(0));

  auto json = nlohmann::ordered_json::parse(dynamics_to_json(*dynamics_file(*fit)).dump());
  const auto loaded = fitted_from<NeuralModel<double>>(*dynamics_from_json(json));
  CHECK(validate(*loaded, other)->free_run_rmse(0) == Approx(error).epsilon(1e-9));
  json["sensor_variance"] = {0};
  CHECK(dynamics_from_json(json).status() == Status::damaged_file);
}

TEST_CASE("a network is no worse than the linear model of a linear plant, whatever the threads") {
  const auto plain = [](double x) { return x; };
  const Recording log = resonance(plain, 300, 1);
  std::vector<double> shares;
  const NetworkFit fit = *fit_network(
      log, {.effort = 0.02, .threads = 3, .progress = [&](double share) { shares.push_back(share); }});
  CHECK(fit.held_out_rmse(0) <= fit.linear_held_out_rmse(0));
  CHECK(validate(fit, resonance(plain, 600, 2))->free_run_rmse(0) < 0.012);
  CHECK(fit.model.parameters() == fit_network(log, brief)->model.parameters());
  CHECK(std::ranges::is_sorted(shares));
  CHECK(shares.back() == 1);
}

TEST_CASE("logs with idle, constant or repeated columns, or in short runs, still get a network") {
  const int flaw = GENERATE(0, 1, 2, 3);
  Recording log(2, 2);
  Random random(1);
  double x = 0;
  for (int t = 0; t < 240; ++t) {
    const double u = flaw == 0 ? 1 : random.normal(), y = x + 0.01 * random.normal();
    if (flaw == 3 && t % 12 == 0) log.end_segment();
    REQUIRE(log.add(Eigen::Vector2d(y, flaw == 1   ? 7
                                       : flaw == 2 ? 2 * y
                                                   : x * x),
                    Eigen::Vector2d(u, 0)) == Status::ok);
    x = 0.9 * x + 0.2 * std::tanh(u);
  }
  const Result<NetworkFit> fit = fit_network(log, {.effort = 0.01, .threads = 1});
  CAPTURE(flaw);
  REQUIRE(fit.message().empty());
  CHECK(validate(*fit, log)->free_run_rmse(0) < 0.08);
}

TEST_CASE("a simulation that overflows does not make a fit's error infinite") {
  const Dataset data = *load_dataset(resonance(saturating, 2000, 1));
  const detail::Batch batch = detail::in_plant_units(detail::aligned(data, {0}, 0), data.scaling);
  const detail::LinearPart explosive{one(3), one(1), one(0), one(1), {0}};
  detail::NetworkShooting fit = detail::network_start(explosive, data.scaling, 1, {}, Random());
  fit.use(detail::windows_of(fit.fitted, batch, 1000, 2000), {});
  CHECK(std::sqrt(fit.fitted_error()(0)) < 10 * data.scaling.spread(0));
}

TEST_CASE("a fit to a log names what is wrong with its arguments") {
  const Recording log = resonance(saturating, 100, 1);
  CHECK(fit_network(resonance(saturating, 49, 1)).status() == Status::too_few_samples);
  CHECK(fit_network(log, {.dt = 0}).status() == Status::invalid_time_step);
  CHECK(fit_network(log, {.effort = 0}).status() == Status::invalid_option);
  CHECK(fit_network(Recording(2, 1), fit_state_space(log)->model).status() == Status::wrong_size);
  CHECK(fit_model(mechanism_model({.joints = 2}), log).status() == Status::wrong_size);
  CHECK(fit_model(mechanism_model({.joints = 1}), log, {.measured = {5}}).status() == Status::invalid_option);
  CHECK(fit_model(mechanism_model({.joints = 1}), resonance([](double) { return 1e30; }, 100, 1)).status() ==
        Status::insufficient_data);
}

Recording furuta_log(std::uint64_t seed) {
  SampledPlant plant(Furuta{}, seed);
  Random random(seed);
  Recording log(2, 1);
  VectorXd reading = plant.read();
  double push = 0;
  for (int t = 0; t < 1500; ++t) {
    if (t % 25 == 0) push = random.uniform(-4, 4);
    const VectorXd u = one(std::clamp(push - 2 * reading(0), -5.0, 5.0));
    static_cast<void>(log.add(reading, u));
    reading = plant.step(u);
  }
  return log;
}

ModelFit<decltype(testing::furuta_function())> fit_furuta(std::uint64_t seed) {
  const auto model = testing::furuta_function();
  const Recording log = furuta_log(seed);
  const auto fit = fit_model(model, log, {.measured = {0, 1}}, {.dt = 0.004});
  REQUIRE(fit.message().empty());
  return *fit;
}

TEST_CASE("a user's differential equation is fitted to a log of encoders, with intervals") {
  const auto fit = fit_furuta(0);
  const ParameterEstimate& estimate = fit.parameters;
  const VectorXd truth = testing::furuta_constants();
  CHECK(fit.discretisation.delays == std::vector<Index>{1});
  CHECK(estimate.value == fit.model.parameters());
  CHECK((estimate.value.cwiseQuotient(truth).head(5).array() - 1).abs().maxCoeff() < 0.01);
  CHECK(((estimate.value - truth).array().abs() < (estimate.upper - estimate.lower).array()).all());
  CHECK(((estimate.upper - estimate.lower).cwiseQuotient(truth).head(5).array() < 0.1).all());
}

TEST_CASE("on logs of a Furuta's encoders, 95% intervals cover nine times in ten", "[.long]") {
  constexpr int runs = 20;
  const Eigen::ArrayXd truth = testing::furuta_constants();
  Index covered = 0;
  for (std::uint64_t seed = 0; seed < runs; ++seed) {
    const ParameterEstimate estimate = fit_furuta(seed).parameters;
    covered += (estimate.lower.array() <= truth && truth <= estimate.upper.array()).count();
  }
  std::printf("covered %d of %d\n", static_cast<int>(covered), static_cast<int>(runs * truth.size()));
  CHECK(10 * covered >= 9 * runs * truth.size());
}

TEST_CASE("half a second ahead on a measured swing-up, a mechanism errs a fifth as much as a linear model") {
  NEEDS_SHARED();
  std::ifstream file(testing::shared("logs/pendulum/data_measured.csv"));
  std::vector<Eigen::Vector4d> rows;  // time, position, velocity, torque
  std::string header;
  std::getline(file, header);
  char comma = 0;
  for (Eigen::Vector4d row; file >> row(0) >> comma >> row(1) >> comma >> row(2) >> comma >> row(3);)
    rows.push_back(row);
  const auto add = [&](Recording& log, Index begin, Index end) {
    for (Index t = begin; t < end; ++t) static_cast<void>(log.add(one(rows[t](1)), one(rows[t](3))));
    log.end_segment();
  };
  // Each run has a warm-up of 18 rows, and then 167 of 3 ms.
  constexpr Index length = 185, ahead = 167;
  const Index split = 7 * std::ssize(rows) / 10;
  Recording fitted(1, 1), held_out(1, 1);
  add(fitted, 0, split);
  for (Index t = split; t + length <= std::ssize(rows); ++t) add(held_out, t, t + length);
  const auto error_ahead = [&](const auto& model) {
    double squares = 0, count = 0;
    Index seen = 0;
    REQUIRE(
        validate(model, held_out, [&](const VectorXd& y, const VectorXd&, const VectorXd& free_run, bool) {
          if (++seen % ahead == 0) squares += (y - free_run).squaredNorm(), ++count;
        }));
    return std::sqrt(squares / count);
  };
  const double mechanism =
      error_ahead(*fit_model(mechanism_model({.joints = 1, .angles = {0}}), fitted, {}, {.dt = 0.003}));
  const double linear = error_ahead(fit_state_space(fitted)->model);
  CHECK(mechanism <= linear / 5);
}

/// How far an explorer soon takes a spring the other way, after a log that pushed it to one `side` only.
template <class Fit>
double reach_after_log(double side, Fit fit_to) {
  SampledPlant plant(testing::SecondOrder{.damping = 4, .gain = 6}, {.dt = 0.05, .noise = 0.002});
  Random random(1);
  Recording log(1, 1);
  VectorXd reading = plant.read(), u(1);
  for (int t = 0; t < 400; ++t) {
    if (t % 8 == 0) u(0) = side * random.uniform();
    static_cast<void>(log.add(reading, u));
    reading = plant.step(u);
  }
  const auto fit = fit_to(log);
  auto learner = learner_after(*fit, log);
  REQUIRE(learner.message().empty());
  Explorer explorer(*std::move(learner), Lookahead(fit->model), {.dt = 0.05, .inputs = {.max_norm = 1}});
  CHECK(explorer.learner().informed());
  const auto doubt = [&](double position) {
    VectorXd x = fit->usual_state;
    x(0) = position;
    return predict(explorer.learner(), x, one(position))->deviation.norm();
  };
  CHECK(doubt(-0.6 * side) > 2 * doubt(0.6 * side));
  double farthest = 0;
  testing::drive(explorer, plant, reading, 40,
                 [&](int, const VectorXd& next) { farthest = std::max(farthest, -side * next(0)); });
  CHECK(std::abs(explorer.state()(0) - plant.state(0)) < 0.01);
  return farthest;
}

TEST_CASE("an explorer that starts from a fitted model goes to the side that the log left out") {
  const double side = GENERATE(-1, 1);
  const auto mechanism = [](const Recording& log) {
    return fit_model(mechanism_model({.joints = 1}), log, {}, {.dt = 0.05});
  };
  const auto network = [](const Recording& log) { return fit_network(log, {.dt = 0.05, .effort = 0.01}); };
  CHECK(reach_after_log(side, mechanism) > 0.5);
  CHECK(reach_after_log(side, network) > 0.5);
}

}  // namespace log_fit_test
