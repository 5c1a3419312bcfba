#include "control/scalar_logs.hpp"
#include "control/survey.hpp"
#include "probedyn/control/step_response.hpp"
#include "support/catch.hpp"

namespace flawed_logs_test {

using namespace probedyn;
using namespace testing;

Identification identified(const MatrixXd& rows, const IdentifyOptions& options = {}) {
  return *identify(recorded(rows), options);
}

bool says(const Identification& result, const std::string& words) {
  return (result.reason + detail::joined(result.caveats, " ")).find(words) != std::string::npos;
}

/// Whatever came out stabilises the plant.
bool safe(const Identification& result, const LinearPlant& plant) {
  const auto& point = result.operating_point;
  return (!result.controller || stabilises(result.controller->law, plant.model())) &&
         (!result.certificate ||
          stabilises(*feedback_law(result.fit.model.layout, result.certificate->policy.K, *point),
                     plant.model()));
}

TEST_CASE("an error code is named and left out, and the cost bound holds") {
  MatrixXd rows = run(lag(1.05, 0.1), {.feedback = -2, .dither = 0.5});
  rows(0, 200) = -9999;
  const Identification result = identified(rows);
  REQUIRE(result.verdict == Verdict::certified);
  CHECK(says(result, "sample 201 (x1, spike)"));
  CHECK(result.controller->guarantee == Guarantee::tested);
  CHECK(safe(result, lag(1.05, 0.1)));
  const double k = result.certificate->policy.K(0, 0);
  CHECK((1 + k * k) * 1e-4 / (1 - std::pow(1.05 + 0.1 * k, 2)) < result.certificate->cost);
}

TEST_CASE("slow inputs earn no gain at a resonance that they did not excite") {
  const LinearPlant plant{MatrixXd{{0.9, 0, 0}, {0, 0.82, 0.55}, {0.3, -0.55, 0.82}}, MatrixXd{{3}, {0}, {0}},
                          MatrixXd{{0, 1, 0}}};
  const auto slow = [](Index t) {
    return std::sin(0.03 * static_cast<double>(t)) + std::sin(0.07 * static_cast<double>(t));
  };
  CHECK(safe(identified(run(plant, {.process = 0, .sensor = 0.5, .input = slow})), plant));
}

TEST_CASE("an input a row late is modelled, and one a row early is tolerated") {
  const LinearPlant plant = lag(0.9, 2);
  const MatrixXd rows = run(plant, {.process = 0.1});
  const Identification late =
      identified(detail::stacked(rows.topRightCorner(1, 399), rows.bottomLeftCorner(1, 399)));
  REQUIRE(late.verdict == Verdict::validated);
  CHECK(late.state_space->model.delays[0] == -1);
  CHECK(standard_form(late.state_space->model).D(0, 0) == Approx(2).epsilon(0.02));
  CHECK(says(late, "own row"));
  CHECK(safe(late, plant));

  const Identification early =
      identified(detail::stacked(rows.topLeftCorner(1, 399), rows.bottomRightCorner(1, 399)));
  REQUIRE(early.controller);
  CHECK(stabilises(early.controller->law, plant.model()));
}

TEST_CASE("a log whose controller read a cleaner sensor is refused") {
  MatrixXd rows = run(lag(1.05, 0.1), {.process = 0.1, .feedback = -3, .dither = GENERATE(0.0, 0.1)});
  rows.row(0) += 0.1 * Random(1).normal(1, rows.cols());
  const Identification result = identified(rows);
  CHECK_FALSE(result.controller);
  CHECK_FALSE(result.certificate);
  CHECK(says(result, "log that sensor") + says(result, "Log that sensor") == 1);
}

TEST_CASE("an input with no effect gets no gain") {
  const Identification result = identified(run({MatrixXd{{0.9}}, MatrixXd{{0, 0.5}}, identity(1)}));
  REQUIRE(result.verdict == Verdict::certified);
  CHECK(says(result, "no effect of u1"));
  CHECK(result.certificate->policy.K.row(0).isZero(0));
  CHECK(result.controller->law.gain.row(0).isZero(0));
  CHECK(identified(run(lag(0.9, 0))).verdict == Verdict::insufficient_data);
}

TEST_CASE("a dead band between an input's two levels is warned of, and the next experiment shows it") {
  Random random(1);
  const auto dead_band = [](double u, Index) { return u - std::clamp(u - 50, -2.0, 2.0); };
  const auto two_levels = [&](Index) { return random.below(2) == 0 ? 30.0 : 70.0; };
  const Identification result = identified(run(lag(0.9, 0.5), {.input = two_levels, .actuator = dead_band}));
  REQUIRE(result.certificate);
  CHECK(result.reason.ends_with("two levels 30 and 70 of u1."));
  REQUIRE(result.next_experiment);
  const NextExperiment& next = *result.next_experiment;
  CHECK(next.mean_input(0) == Approx(50));
  CHECK(std::sqrt(3 * next.dither_covariance(0, 0)) == Approx(20));

  const auto proposed = [&](Index) { return next.mean_input(0) + next.draw_dither(random)(0); };
  const Identification after =
      identified(run(lag(0.9, 0.5), {.rows = next.length, .input = proposed, .actuator = dead_band}));
  CHECK_FALSE(after.certificate);
  CHECK_FALSE(after.checks->nonlinearity.passed());
  CHECK(after.checks->nonlinearity.strongest == "a curve in u1");
  CHECK_FALSE(says(after, "two levels"));
}

TEST_CASE("an unstable mode that the log hardly shows is found") {
  Rig rig(LogFlaw::input_code, 10'048);
  const Identification result = *identify(rig.record(), {.lags = 1});
  CHECK(spectral_radius(result.state_space->model.A) == Approx(spectral_radius(rig.truth().A)).margin(0.01));
  REQUIRE(result.controller);
  CHECK(stabilises(result.controller->law, rig.truth()));
}

TEST_CASE("an unstable mode that the log only hints at keeps a controller that ignores it back") {
  Rig rig(LogFlaw::state_late, 50'158);
  const Identification result = *identify(rig.record(), {.lags = 1});
  CHECK(spectral_radius(rig.truth().A) > 1);
  CHECK((!result.controller || stabilises(result.controller->law, rig.truth())));
}

TEST_CASE("under feedback, a mode that does not decay is not filtered away as a drift") {
  Survey survey;
  CHECK(survey.add(LogFlaw::none, 910'134));
  CHECK(survey.add(LogFlaw::input_code, 910'099));
}

TEST_CASE("an input that was excited too little is spared, and the other holds the plant") {
  Rig rig(LogFlaw::sines, 901'008);
  const Identification result = *identify(rig.record());
  REQUIRE(result.controller);
  CHECK(says(result, "too uncertain, so it gets no gain"));
  CHECK(result.controller->law.gain.rowwise().norm().minCoeff() == 0);
  CHECK(stabilises(result.controller->law, rig.truth()));
}

TEST_CASE("a drift that passes for slow modes, and a column out of step, cannot turn a controller's sign") {
  Survey survey;
  CHECK(survey.add(LogFlaw::drift, 60'100));
  CHECK(survey.add(LogFlaw::drift, 60'136));
  CHECK(survey.add(LogFlaw::state_early, 60'193));
}

TEST_CASE("under feedback and without a proof, a controller at the edge of the uncertainty is refused") {
  Rig rig(LogFlaw::unlogged_sensor, 60'051);
  CHECK(identify(rig.record())->verdict == Verdict::insufficient_data);
}

TEST_CASE("a sensor that hardly leaves one count is named, and gets no gain") {
  Rig rig(LogFlaw::coarse_sensor, GENERATE(90'015, 90'150));
  const Identification result = *identify(rig.record());
  CHECK_FALSE(result.controller);
  CHECK(says(result, "x1 takes only"));
}

TEST_CASE("the many unknowns of a wide plant's extra state do not pass for an unstable mode") {
  constexpr Index p = 8, m = 2, rows = 300;
  Random random(1);
  const LinearPlant plant{0.5 * identity(p), random.normal(p, m), identity(p)};
  detail::Batch batch{{random.normal(p, rows), random.normal(m, rows)}};
  MatrixXd& y = batch[0].y;
  for (Index t = 1; t < rows; ++t) y.col(t) += 0.5 * y.col(t - 1) + times(plant.B, batch[0].u.col(t - 1));
  detail::Candidate fitted{plant.model()};
  fitted.model.K = plant.A;
  fitted.model.noise = identity(p);
  REQUIRE(std::isfinite(detail::refit(fitted, batch, 8).cost));
  CHECK_FALSE(detail::with_faint_mode(fitted.model, batch, true));
}

TEST_CASE("a rate limit gets no certificate") {
  Random random(1);
  double position = 0;
  const auto steps = [&, level = 0.0](Index t) mutable {
    return level = t % 3 == 0 ? random.normal() : level;
  };
  const auto limited = [&](double u, Index) {
    return position = std::clamp(u, position - 1.5, position + 1.5);
  };
  const Identification result = identified(
      run(lag(0.9, 0.5), {.rows = 1000, .process = 0.3, .input = steps, .actuator = limited}), {.lags = 3});
  CHECK_FALSE(result.certificate);
  CHECK_FALSE(result.checks->nonlinearity.passed());
  CHECK(Survey().add(LogFlaw::rate_limit, 70'000));
}

TEST_CASE("a rate limit is measured, and the controller suits the plant behind it") {
  double position = 0;
  const auto limited = [&](double u, Index) {
    return position = std::clamp(u, position - 0.2, position + 0.2);
  };
  const MatrixXd rows = run(lag(0.7, 0.5), {.rows = 1500, .hold = 8, .actuator = limited});
  const Dataset data = *load_dataset(recorded(rows));
  const std::optional<RateLimits> limits = find_rate_limits(data, *fit_state_space(data));
  REQUIRE(limits);
  CHECK(limits->rates(0) == Approx(0.2).epsilon(0.25));
  const Identification result = identified(rows);
  CHECK(says(result, "rate limit"));
  CHECK(safe(result, lag(0.7, 0.5)));

  const Dataset clean = *load_dataset(recorded(run(lag(0.7, 0.5), {.rows = 1500, .hold = 8})));
  CHECK_FALSE(find_rate_limits(clean, *fit_state_space(clean)));
}

TEST_CASE("a sensor that is read at every few rows loses none of them") {
  const Index period = GENERATE(2, 5, 8);
  const LinearPlant plant = lag(0.97, 0.1, 2);
  MatrixXd rows = run(plant, {.rows = 1500, .hold = 11});
  for (Index t = 0; t < rows.cols(); ++t) rows(0, t) = rows(0, t - t % period);
  CHECK(screen(recorded(rows))->stretches.empty());
  const Identification result = identified(rows);
  CHECK(says(result, "over " + std::to_string(period) + " rows"));
  REQUIRE(result.controller);
  CHECK(safe(result, plant));
}

TEST_CASE("a hum in the readings is no mode of the plant, but an undamped resonance is") {
  const LinearPlant plant = lag(0.94, 0.1, 3);
  MatrixXd rows = run(plant, {.rows = 1000, .hold = 4});
  rows.row(0).array() += 0.1 * Eigen::ArrayXd::LinSpaced(1000, 0, 1.4 * 999).sin().transpose();
  const Identification result = identified(rows);
  REQUIRE(result.controller);
  CHECK(safe(result, plant));
  CHECK(result.state_space->model.order() == 1);
  CHECK(says(result, "period of 4.49"));

  const LinearPlant ringing{MatrixXd{{0.8, 0.6}, {-0.6, 0.8}}, MatrixXd{{0}, {0.1}}, MatrixXd{{1, 0}}};
  const Identification own = identified(run(ringing, {.rows = 1000}));
  CHECK_FALSE(says(own, "hum"));
  CHECK(safe(own, ringing));
}

TEST_CASE("a plant with one unstable mode and a noisy sensor is not given a second") {
  Random random(1);
  Recording log(1, 1);
  double level = 0;
  for (int t = 0; t < 1000; ++t) {
    const VectorXd y = VectorXd::Constant(1, level + 0.05 * random.normal());
    const VectorXd u = -0.3 * y + 0.5 * random.normal(1, 1);
    REQUIRE(log.add(y, u) == Status::ok);
    level = 1.05 * level + u(0) - 0.3 + 0.05 * random.normal();
  }
  CHECK(identify(log)->verdict == Verdict::certified);
}

TEST_CASE("a filter that smoothed the log afterwards is not inverted") {
  const LinearPlant plant = lag(0.95, 0.1, 2);
  MatrixXd rows = run(plant, {.rows = 600, .process = 0.003, .hold = 3});
  const MatrixXd y = rows.topRows(1);
  rows.block(0, 1, 1, 598) = (y.leftCols(598) + y.middleCols(1, 598) + y.rightCols(598)) / 3;
  const Identification result = identified(rows, {.lags = 1});
  REQUIRE(result.controller);
  CHECK(safe(result, plant));
}

TEST_CASE("a log from two controllers in turn is certified") {
  MatrixXd epochs(2, 800);
  epochs << run(lag(0.9, 0.3), {.process = 0.1, .feedback = -0.5}),
      run(lag(0.9, 0.3), {.process = 0.1, .feedback = -4, .seed = 1});
  CHECK(identified(epochs).verdict == Verdict::certified);
}

TEST_CASE("a certified plant that no controller holds with a timing error still gets no offset") {
  const LinearPlant plant = lag(-1.08, 0.5);
  const Identification result = identified(run(plant, {.feedback = 1.5}));
  REQUIRE(result.verdict == Verdict::certified);
  CHECK(says(result, "one sample in timing would destabilise"));
  const auto loaded =
      step_response(result.controller->law, plant.model(), VectorXd::Zero(1), VectorXd::Ones(1), 300);
  CHECK(loaded->y(0, 299) == Approx(0).margin(1e-6));
}

TEST_CASE("a set point beyond the data gets no guarantee") {
  MatrixXd rows = run(lag(0.9, 0.1), {.dither = 20, .hold = 20});
  rows.array() += 50;
  const Identification result = identified(rows, {.set_point = VectorXd::Constant(1, 115)});
  CHECK(result.verdict == Verdict::insufficient_data);
  CHECK_FALSE(result.controller);
  CHECK_FALSE(result.set);
  CHECK(says(result, "needs u1 = 115"));
}

TEST_CASE("a smoothed column under feedback does not pass for an input that is a row late") {
  Rig rig(LogFlaw::smoothed, 1'100'029);
  const Identification result = *identify(rig.record());
  CHECK(result.state_space->model.delays[0] == 0);
  REQUIRE(result.controller);
  CHECK(stabilises(result.controller->law, rig.truth()));
}

TEST_CASE("a gain that barely stabilises what smoothing may hide is not certified") {
  Rig rig(LogFlaw::smoothed, 3'700'033);
  const Identification result = *identify(rig.record(), {.method = RobustMethod::riccati});
  CHECK(!result.certificate);
  REQUIRE(result.controller);
  CHECK(stabilises(result.controller->law, rig.truth()));
}

TEST_CASE("the plain gain is exported on request, as proved") {
  const Identification result = identified(run(lag(0.9, 0.5)), {.plain_gain = true});
  REQUIRE(result.verdict == Verdict::certified);
  CHECK(result.controller->guarantee == Guarantee::proved);
  CHECK(result.controller->law.gain(0, 0) == result.certificate->policy.K(0, 0));
  const MatrixXd y =
      step_response(result.controller->law, lag(0.9, 0.5).model(), VectorXd::Ones(1), VectorXd::Zero(1), 50)
          ->y;
  CHECK(y(0, 49) == Approx(1).epsilon(0.01));
}

TEST_CASE("a mild nonlinearity and a drifting load are validated") {
  Experiment how{.rows = 600, .hold = 5};
  const bool drifts = GENERATE(false, true);
  how.actuator = [&](double u, Index t) {
    return drifts ? u + std::sin(0.003 * static_cast<double>(t)) : u + 0.2 * u * u;
  };
  const Identification result = identified(run(lag(0.9, 0.1), how), {.lags = 1});
  CHECK(result.verdict == Verdict::validated);
  CHECK(says(result, "not proved"));
  CHECK(safe(result, lag(0.9, 0.1)));
}

TEST_CASE("a plant whose gain changes sign is refused") {
  const Experiment how{.hold = 5, .actuator = [](double u, Index) { return 0.3 * u + u * u; }};
  CHECK(identified(run(lag(0.9, 0.1), how), {.lags = 1}).verdict == Verdict::model_inadequate);
}

}  // namespace flawed_logs_test
