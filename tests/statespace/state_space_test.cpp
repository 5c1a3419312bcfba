#include <complex>
#include <numbers>

#include "control/scalar_logs.hpp"
#include "probedyn/statespace/robust_fit.hpp"
#include "probedyn/statespace/uncertainty.hpp"
#include "probedyn/statespace/validation.hpp"
#include "support/catch.hpp"

// These share a folder, and so a translation unit, with the tests of identify(), which compiles the same
// code.

namespace state_space_test {

using namespace probedyn;
using namespace testing;

StateSpaceModel random_model(std::vector<Index> delays) {
  Random random(5);
  StateSpaceModel model =
      LinearPlant{0.3 * random.normal(3, 3), random.normal(3, std::ssize(delays)), random.normal(2, 3)}
          .model();
  model.K = 0.05 * random.normal(3, 2);
  model.delays = std::move(delays);
  return model;
}

TEST_CASE("singular values rebuild their matrix and span its null space") {
  const MatrixXd M = Random(1).normal(3, 5);
  const SingularValues found = singular_values(M);
  CHECK(times(M, found.V).isApprox(found.U * found.values.asDiagonal(), 1e-12));
  CHECK(square_of(found.V).isApprox(identity(5), 1e-12));
  CHECK(found.rank(1e-12) == 3);
  CHECK(times(M, found.inverse(3)).isApprox(identity(3), 1e-12));
}

TEST_CASE("a frequency response is the transform of the impulse response, and its factors give it too") {
  const StateSpaceModel model = random_model({2, 0});
  const StandardForm form = standard_form(model);
  const FrequencyGrid grid({0.3, 2.0});
  Response sum(2, 2, 2);
  MatrixXd x = form.B;
  for (Index t = 1; t < 200; ++t, x = times(form.A, x)) {
    Response term(2, times(form.C, x));
    for (Index j = 0; j < 2; ++j) term.scale_column(j, grid.delay(t));
    sum = sum + term;
  }
  CHECK((sum - frequency_response(model, grid)).squared_norm().maxCoeff() < 1e-20);
  const Factors parts = factors(model, grid);
  CHECK((sum - parts.M.inverse().first * parts.N).squared_norm().maxCoeff() < 1e-20);
  const MatrixXd square = Random(2).normal(4, 4);
  CHECK(Response(1, square).gain()(0) == Approx(singular_values(square).values(0)).epsilon(0.02));
  CHECK(Response(1, square.leftCols(2)).gain()(0) == Approx(singular_values(square.leftCols(2)).values(0)));
}

TEST_CASE("validation follows the standard form, through delays and past its buffer") {
  const StateSpaceModel model = random_model({3, -1});
  const StandardForm form = standard_form(model);
  Random random(3);
  MatrixXd rows = MatrixXd::Zero(4, 1100);
  MatrixXd x = MatrixXd::Zero(form.A.rows(), 1);
  for (Index t = 1; t < rows.cols(); ++t) {
    const MatrixXd u = random.normal(2, 1);
    rows.col(t) << times(form.C, x) + times(form.D, u), u;
    x = times(form.A, x) + times(form.B, u);
  }
  const Validation errors = *validate(model, recorded(rows, 2));
  CHECK(errors.transitions == 1100 - max_warm_up_rows);
  CHECK(errors.free_run_rmse.maxCoeff() < 1e-9);
  CHECK(errors.one_step_rmse.maxCoeff() < 1e-9);
  CHECK(validate(model, recorded(rows, 1)).status() == Status::wrong_size);
}

TEST_CASE("Gauss-Newton steps converge on an exact plant from a wrong start") {
  const StateSpaceModel truth = random_model({0});
  const Dataset data =
      *load_dataset(recorded(run({truth.A, truth.B, truth.C}, {.rows = 150, .process = 0}), 2));
  StateSpaceModel model = rescaled(truth, data.scaling.inverse());
  model.input_offset.setZero();
  model.A += 0.03 * Random(1).normal(3, 3);
  model.C *= 1.2;
  CHECK(detail::refine(model, detail::aligned(data, model), detail::Unknowns::dynamics, 12).noise.trace() <
        1e-10);
}

TEST_CASE("the fit finds a resonance behind a noisy sensor, and its band holds the plant") {
  const LinearPlant plant{MatrixXd{{0.9, 0.3}, {-0.3, 0.9}}, MatrixXd{{0}, {2}}, MatrixXd{{50, 0}}, 3};
  const Dataset data = *load_dataset(recorded(run(plant, {.process = 0, .sensor = 20})));
  const StateSpaceFit fit = *fit_state_space(data);
  REQUIRE(fit.model.order() == 2);
  CHECK(std::abs(modes(fit.model)[0].pole - std::complex(0.9, 0.3)) < 0.005);
  CHECK(steady_gain(fit.model)(0, 0) == Approx(300).epsilon(0.05));
  CHECK(std::sqrt(fit.model.noise(0, 0)) == Approx(20).epsilon(0.1));
  const FrequencyGrid grid({0.05, 0.3, 1.0});
  const ResponseBand band = response_band(*plausible_plants(data, fit), grid);
  const Eigen::ArrayXd error = (band.nominal - frequency_response(plant.model(), grid)).gain();
  CHECK((error < band.radius[0]).all());
  CHECK(band.radius[0](1) < 0.1 * band.nominal.gain()(1));
}

TEST_CASE("the fit is unbiased for an unstable plant under feedback, from two runs") {
  Recording log = recorded(run(lag(1.05, 0.1), {.rows = 300, .feedback = -2, .dither = 0.5}));
  log.end_segment();
  const MatrixXd more = run(lag(1.05, 0.1), {.rows = 300, .feedback = -4, .dither = 0.5, .seed = 1});
  for (Index t = 0; t < more.cols(); ++t)
    REQUIRE(log.add(more.block<1, 1>(0, t), more.block<1, 1>(1, t)) == Status::ok);
  const StateSpaceFit fit = *fit_state_space(log);
  REQUIRE(fit.model.order() == 1);
  CHECK(fit.inputs[0].feedback);
  CHECK(fit.model.A(0, 0) == Approx(1.05).margin(0.02));
  CHECK(times(fit.model.C, fit.model.B)(0, 0) == Approx(0.1).epsilon(0.05));
}

TEST_CASE("an output-error fit finds a stable plant, and never runs away") {
  const LinearPlant plant{MatrixXd{{0.9, 0.3}, {-0.3, 0.9}}, MatrixXd{{0}, {2}}, MatrixXd{{50, 0}}, 3};
  const StateSpaceFit fit =
      *fit_state_space(recorded(run(plant, {.process = 0, .sensor = 20})), {.output_error = true});
  CHECK(std::abs(modes(fit.model)[0].pole - std::complex(0.9, 0.3)) < 0.005);
  CHECK(steady_gain(fit.model)(0, 0) == Approx(300).epsilon(0.05));

  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const Recording held = recorded(run(lag(1.05, 0.1), {.feedback = -2, .dither = 0.5, .seed = seed}));
    const double free_run =
        validate(fit_state_space(held, {.output_error = true})->model, held)->free_run_rmse(0);
    CHECK(free_run < 1.5 * load_dataset(held)->scaling.spread(0));
  }

  Recording brief_runs(1, 1);
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const MatrixXd rows = run(lag(1.05, 0.1), {.rows = 30, .seed = seed});
    for (Index t = 0; t < rows.cols(); ++t)
      REQUIRE(brief_runs.add(rows.block<1, 1>(0, t), rows.block<1, 1>(1, t)) == Status::ok);
    brief_runs.end_segment();
  }
  CHECK(spectral_radius(fit_state_space(brief_runs)->model.A) == Approx(1.05).margin(0.005));
  CHECK(spectral_radius(fit_state_space(brief_runs, {.output_error = true})->model.A) < 1.0001);
}

TEST_CASE("the fit refuses bad options and too few samples") {
  const Recording log = recorded(run(lag(0.9, 1), {.rows = 20}));
  CHECK(fit_state_space(log).status() == Status::too_few_samples);
  CHECK(fit_state_space(log, {.order = 12}).status() == Status::invalid_option);
  CHECK(fit_state_space(log, {.delays = std::vector<Index>{0, 0}}).status() == Status::wrong_size);
  CHECK(fit_state_space(log, {.delays = std::vector<Index>{max_delay + 1}}).status() ==
        Status::invalid_option);
}

TEST_CASE("screening names each kind of bad stretch, wherever it lies") {
  using Kind = BadStretch::Kind;
  MatrixXd rows = run(lag(0.9, 0.5), {.rows = 21'000});
  rows.row(0).array() += 300;
  CHECK(screen(recorded(rows))->stretches.empty());
  rows(0, 0) = 0;
  rows(0, 100) += 8;
  rows.row(0).segment(9'990, 30).setConstant(-9999);
  rows.row(0).segment(12'000, 40).setConstant(rows(0, 12'000));
  rows(1, 15'000) = 1e30;
  rows(0, 20'999) = 65535;
  const Recording log = recorded(rows);
  const Screening found = *screen(log);
  for (const BadStretch& expected : std::vector<BadStretch>{{0, 1, 0},
                                                            {100, 101, 0},
                                                            {9'990, 10'020, 0},
                                                            {12'000, 12'040, 0, Kind::stuck},
                                                            {15'000, 15'001, 1},
                                                            {20'999, 21'000, 0}}) {
    CHECK(std::ranges::count(found.stretches, expected) == 1);
  }
  CHECK(found.stretches.size() == 6);
  CHECK(found.samples_left_out() == 74);
  CHECK(load_dataset(log, found)->scaling.spread(1) == Approx(1 / std::sqrt(3)).epsilon(0.02));
}

TEST_CASE("screening leaves alone a pulse that the plant answers, and a coarse sensor at rest") {
  MatrixXd rows = run(lag(0.8, 0.2),
                      {.process = 0.001, .input = [](Index t) { return t >= 200 && t < 220 ? 10.0 : 0.0; }});
  CHECK(screen(recorded(rows))->stretches.empty());
  rows.row(0) = (4 * rows.row(0)).array().round() / 4;
  CHECK(screen(recorded(rows))->stretches.empty());
}

TEST_CASE("angles are unwrapped in radians and degrees") {
  const double period = GENERATE(2 * std::numbers::pi, 360.0);
  const MatrixXd truth =
      run(lag(1, 0.02 * period),
          {.process = 0, .input = [](Index t) { return std::cos(0.02 * static_cast<double>(t)); }});
  MatrixXd rows = truth;
  for (double& angle : rows.row(0)) angle = std::remainder(angle, period);
  const Recording log = recorded(rows);
  const Screening found = *screen(log);
  CHECK(found.periods(0) == period);
  Index t = 0;
  double worst = 0;
  REQUIRE(Screened(log, found).replay([&](const VectorXd& sample, bool) {
    worst = std::max(worst, std::abs(sample(0) - truth(0, t++)));
  }));
  CHECK(worst < 1e-9);
  CHECK(screen(recorded(truth))->periods(0) == 0);
  CHECK(screen(recorded(0.1 * truth), {0})->periods(0) == 0);  // it did not wrap, so its unit is not guessed
  CHECK(screen(recorded(0.1 * truth), {0}, period)->periods(0) == period);
}

TEST_CASE("a frozen input and a glitch are found from the model's errors") {
  MatrixXd rows = run(lag(0.9, 0.5));
  rows.row(1).segment(100, 30).setConstant(rows(1, 100));
  rows(1, 300) += 2;
  Screening screening = *screen(recorded(rows));
  Dataset data = *load_dataset(recorded(rows), screening);
  const StateSpaceFit fit = *fit_without_outliers(data, screening);
  REQUIRE(screening.stretches.size() == 2);
  CHECK(screening.stretches[0] == BadStretch{100, 130, 1, BadStretch::Kind::stuck});
  CHECK(screening.stretches[1].begin == 301);
  CHECK(std::sqrt(fit.model.noise(0, 0)) == Approx(0.01).epsilon(0.15));
}

}  // namespace state_space_test
