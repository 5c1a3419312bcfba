#include <complex>
#include <numbers>

#include "control/scalar_logs.hpp"
#include "probedyn/control/design_controller.hpp"
#include "probedyn/control/step_response.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"

namespace controller_test {

using namespace probedyn;
using namespace testing;

PlausiblePlants plants_of(const LinearPlant& plant, const Experiment& how = {}) {
  const Dataset data = *load_dataset(recorded(run(plant, how), plant.C.rows()));
  const std::vector<Index> delays(plant.B.cols(), plant.delay);
  return *plausible_plants(data, *fit_state_space(data, {plant.A.rows(), delays}));
}

/// The peaks of the sensitivity and its complement, from the simulated response to an impulse at the input.
std::pair<double, double> simulated_peaks(const FeedbackLaw& law, const StateSpaceModel& model) {
  const MatrixXd u = step_response(law, model, VectorXd::Zero(1), VectorXd::Ones(1), 300)->u;
  std::pair<double, double> peaks;
  for (double omega = 0.002; omega < std::numbers::pi; omega *= 1.02) {
    std::complex<double> T;
    for (Index t = 1; t < u.cols(); ++t)
      T -= (u(0, t) - u(0, t - 1)) * std::polar(1.0, -omega * static_cast<double>(t));
    peaks = {std::max(peaks.first, std::abs(1.0 - T)), std::max(peaks.second, std::abs(T))};
  }
  return peaks;
}

TEST_CASE("the margins agree with simulation and with the loop's eigenvalues") {
  const bool unstable = GENERATE(false, true);
  const LinearPlant plant = unstable ? lag(1.05, 0.1, 1) : lag(0.9, 30, 4);
  const PlausiblePlants plants = plants_of(plant, {.sensor = 0.01, .feedback = unstable ? -2.0 : 0.0});
  const ControllerDesign design = *design_controller(plants);
  REQUIRE(design.vouched_for());
  const Margins& found = design.margins;
  const StateSpaceModel nominal = rescaled(plants.nominal, plants.scaling);

  auto [S, T] = simulated_peaks(design.law, nominal);
  CHECK(found.nominal_peak == Approx(std::max(S, T)).epsilon(0.01));
  for (const Rival& rival : plants.rivals) {
    const auto peaks = simulated_peaks(design.law, rescaled(rival.model, plants.scaling));
    S = std::max(S, peaks.first);
    T = std::max(T, peaks.second);
  }
  CHECK(found.sensitivity_peak == Approx(S).epsilon(0.01));
  CHECK(found.complementary_peak == Approx(T).epsilon(0.01));
  CHECK(stabilises(design.law, nominal, found.least_gain() + 1e-3));
  CHECK(stabilises(design.law, nominal, found.most_gain()));
  CHECK(found.most_gain() > 1.8);

  double mistimed = 0;
  for (const Index error : {-1, 1}) {
    StateSpaceModel other = nominal;
    other.delays[0] += error;
    const auto peaks = simulated_peaks(design.law, other);
    mistimed = std::max({mistimed, peaks.first, peaks.second});
  }
  CHECK(found.timing_peak == Approx(mistimed).epsilon(0.02));

  // The frequency test of stability, on either side of the boundary.
  for (const double gain : {0.1, 0.6, 2.0, 3.0, 5.0, 20.0, -1.0}) {
    PlausiblePlants stronger = plants;
    stronger.nominal.B *= gain;
    CHECK(std::isfinite(margins(design.law, stronger)->nominal_peak) ==
          stabilises(design.law, nominal, gain));
  }
}

TEST_CASE("a timing error in one column has the peak of the loop that is closed anew") {
  using namespace detail;
  Random random(GENERATE(1, 2, 3));
  const MatrixXd A{{0.9, 0.1, 0}, {0, 0.6, 0.3}, {0, -0.3, 0.6}};
  const PlausiblePlants plants = plants_of({A, random.normal(3, 2), random.normal(3, 3)});
  const TestBench bench(plants, 2, 1);
  LawFactors law = factors(rescaled(design_controller(plants)->law, plants.scaling.inverse()), bench.grid);
  law.Y = law.Y * MatrixXd(GENERATE(1.0, 2.5) * identity(3));
  const ClosedLoop loop(law, bench.nominal);
  REQUIRE(std::isfinite(loop.peaks.larger()));
  for (Index k = 2; k < bench.timing_errors(); ++k) {
    Response G = bench.nominal.G;
    const Eigen::ArrayXcd shift = bench.grid.delay(k % 2 == 0 ? 1 : -1);
    k < 8 ? G.scale_row(k / 2 - 1, shift) : G.scale_column(k / 2 - 4, shift);
    const double peak = ClosedLoop(law, G, bench.nominal.own_poles).peaks.larger();
    for (const double floor : {0.0, 2.0, 5.0})
      CHECK(1 / bench.mistimed(law, loop, k, floor) == Approx(1 / std::max(peak, floor)));
  }
}

TEST_CASE("with unequal delays the gain is that of LQR on a state for every sample of delay") {
  Random random(2);
  StateSpaceModel model = LinearPlant{0.6 * random.normal(2, 2), random.normal(2, 2), identity(2)}.model();
  model.delays = {1, 3};
  const StandardForm form = standard_form(model);
  const MatrixXd K = solve_riccati(form.A, form.B, square_of(form.C.transpose()), identity(2))->K;
  const MatrixXd gain = *detail::Lqg(model, 2, VectorXd::Ones(2), 2).regulator({identity(2), identity(2)});
  CHECK(times(gain.leftCols(2), model.A).isApprox(K.leftCols(2), 1e-6));
  CHECK(gain.middleCols(4, 4).isApprox(K.rightCols(4), 1e-6));
}

TEST_CASE(
    "the controller has no offset on a plant that is not its model, and a free output does not spoil that") {
  const LinearPlant plant{MatrixXd{{0.9, 0}, {0.1, 0.8}}, MatrixXd{{0.2}, {0}}, identity(2)};
  const ControllerDesign design =
      *design_controller(plants_of(plant), {.set_point = VectorXd{{std::nan(""), 0.1}}});
  REQUIRE(design.vouched_for());
  CHECK(design.law.point.x(1) == Approx(0.1));
  const LinearPlant other{MatrixXd{{0.88, 0}, {0.13, 0.8}}, MatrixXd{{0.25}, {0.02}}, identity(2), 1};
  const MatrixXd y = step_response(design.law, other.model(), VectorXd{{7, 2}}, VectorXd::Ones(1), 1500)->y;
  CHECK(y(1, 1499) == Approx(2).margin(1e-4));
}

TEST_CASE("a measured disturbance is cancelled before it shows") {
  const LinearPlant plant{MatrixXd{{0.9}}, MatrixXd{{0.2, 0.5}}, identity(1), 2};
  const ControllerDesign design = *design_controller(plants_of(plant), {.disturbances = 1});
  REQUIRE(design.vouched_for());
  const auto worst = [&](const VectorXd& load) {
    return step_response(design.law, plant.model(), VectorXd::Zero(1), load, 200)->y.cwiseAbs().maxCoeff();
  };
  CHECK(worst(VectorXd{{0, 1}}) < 0.05 * worst(VectorXd{{2.5, 0}}));
}

TEST_CASE("given weights steer the controller") {
  const PlausiblePlants plants = plants_of(lag(0.9, 0.5));
  const auto first_input = [&](double price) {
    const FeedbackLaw law = design_controller(plants, {.weights = {identity(1), price * identity(1)}})->law;
    return step_response(law, lag(0.9, 0.5).model(), VectorXd::Ones(1), VectorXd::Zero(1), 1)->u(0, 0);
  };
  // From rest the input is the steady 0.2, plus the LQR gain on the error.
  for (const double price : {1.0, 30.0}) {
    const double gain =
        -solve_riccati(MatrixXd{{0.9}}, MatrixXd{{0.5}}, identity(1), price * identity(1))->K(0, 0);
    CHECK(first_input(price) == Approx(0.2 + gain).epsilon(0.02));
  }
  CHECK(design_controller(plants, {.disturbances = 1}).status() == Status::invalid_option);
}

TEST_CASE("the controller starts without a bump, does not wind up, and does not allocate") {
  const ControllerDesign design = *design_controller(plants_of(lag(0.9, 0.1, 2)));
  OutputFeedback controller(design.law);
  using One = Vector<double, 1>;
  REQUIRE(controller.set_point(One(0.5)) == Status::ok);
  REQUIRE(controller.step(One(0.5)) == Status::ok);
  CHECK(controller.input()(0) == Approx(0.5).epsilon(0.05));

  // The input is cut at 1, so 5 is out of reach.
  double y = 0.5;
  std::array<double, 2> waiting{0.5, 0.5};
  const auto follow = [&](double set_point, int samples) {
    static_cast<void>(controller.set_point(One(set_point)));
    for (int t = 0; t < samples; ++t) {
      static_cast<void>(controller.step(One(y)));
      const double u = std::clamp(controller.input()(0), -1.0, 1.0);
      static_cast<void>(controller.report_applied(One(u)));
      y = 0.9 * y + 0.1 * std::exchange(waiting[0], std::exchange(waiting[1], u));
    }
  };
  follow(5, 1000);
  follow(0, 25);
  CHECK(y == Approx(0).margin(0.05));

  const double before = controller.input()(0);
  CHECK(controller.step(One(std::nan(""))) == Status::non_finite);
  CHECK(controller.step(Eigen::Vector2d::Zero()) == Status::wrong_size);
  CHECK(controller.set_point(One(std::nan(""))) == Status::non_finite);
  CHECK(controller.input()(0) == before);
  CHECK(OutputFeedback(FeedbackLaw()).step(One(0)) == Status::wrong_size);
  NEEDS_ALLOCATION_COUNT();
  CHECK(allocations_in([&] {
          controller.reset();
          follow(0.2, 3);
        }) == 0);
}

}  // namespace controller_test
