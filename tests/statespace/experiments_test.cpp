#include <Eigen/LU>
#include <cmath>
#include <complex>
#include <numbers>

#include "probedyn/core/random.hpp"
#include "probedyn/identify.hpp"
#include "probedyn/statespace/validation.hpp"
#include "support/catch.hpp"

namespace experiments_test {

using namespace probedyn;
using Eigen::Vector2d;
using One = Eigen::Matrix<double, 1, 1>;

/// The input beyond the dead zone = 0.5 + dry sign(v) + 3 v + 0.4 dv/dt, sampled at 50 Hz.
struct Hoist {
  double dry, dead_zone;
  double position = 0, speed = 0;

  void step(double input) {
    const double drive = input - std::clamp(input, -dead_zone, dead_zone) - 0.5;
    for (int part = 0; part < 100; ++part) {
      const double free = speed + 2e-4 * (drive - 3 * speed) / 0.4, grip = 2e-4 * dry / 0.4;
      speed = free - std::clamp(free, -grip, grip);
      position += 2e-4 * speed;
    }
  }
};

/// A ramp and a step each way, from rest.
Recording ramps_and_steps(const Hoist& start) {
  Random random(5);
  Recording log(2, 1);
  for (int run = 0; run < 4; ++run) {
    Hoist hoist = start;
    log.end_segment();
    for (int t = 0; t < (run < 2 ? 300 : 80); ++t) {
      const double input = (run % 2 == 0 ? 1 : -1) * (run < 2 ? 0.012 * t : 4);
      REQUIRE(
          log.add(Vector2d(hoist.position + 1e-4 * random.normal(), hoist.speed + 0.005 * random.normal()),
                  One(input)) == Status::ok);
      hoist.step(input);
    }
  }
  return log;
}

TEST_CASE("a log gives its load, its friction and its dead zone, and none where there is none") {
  const auto [dry, dead_zone] = GENERATE(std::pair(0.4, 0.0), std::pair(0.0, 0.6), std::pair(0.3, 0.7));
  const auto found = find_friction(*load_dataset(ramps_and_steps({dry, dead_zone})));
  REQUIRE(found);
  const double per_second = found->of_position ? 0.02 : 1;
  CHECK(found->load == Approx(0.5).margin(0.02));
  CHECK(found->dry == Approx(dry).margin(0.05));
  CHECK(found->dead_zone == Approx(dead_zone).margin(0.05));
  CHECK(found->viscous * per_second == Approx(3).epsilon(0.03));
  CHECK(found->inertia * per_second * 0.02 == Approx(0.4).epsilon(0.05));
  CHECK(!find_friction(*load_dataset(ramps_and_steps({0, 0}))));
}

TEST_CASE("a hoist with dry friction gets a controller that holds it") {
  const Result<Identification> result =
      identify(ramps_and_steps({0.4, 0}), {.set_point = Vector2d(0.8, std::nan(""))});
  REQUIRE(result);
  REQUIRE(result->controller);
  OutputFeedback controller(result->controller->law);
  Hoist hoist{0.4, 0};
  double worst = 0;
  for (int t = 0; t < 1500; ++t) {
    REQUIRE(controller.step(Vector2d(hoist.position, hoist.speed)) == Status::ok);
    const One input(std::clamp(controller.input()(0), -6.0, 6.0));
    REQUIRE(controller.report_applied(input) == Status::ok);
    hoist.step(input(0));
    if (t > 750) worst = std::max(worst, std::abs(hoist.position - 0.8));
  }
  CHECK(worst < 2e-3);
}

TEST_CASE("the slow start of two lags does not pass for dead time") {
  int right = 0;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    Random random(seed);
    Recording log(1, 1);
    for (int t = -20; t < 900; ++t) {
      const double since = std::max(t - 3, 0);
      const double rise = 1 - (180 * std::exp(-since / 180) - 12 * std::exp(-since / 12)) / 168;
      REQUIRE(log.add(One(150 * rise + 0.05 * random.normal()), One(t < 0 ? 0 : 0.5)) == Status::ok);
    }
    Dataset data = *load_dataset(log);
    extend_rest(data);
    const Index delay = fit_state_space(data)->model.delays[0];
    CHECK(std::abs(delay - 3) <= 1);
    right += delay == 3 ? 1 : 0;
  }
  CHECK(right >= 6);
}

TEST_CASE("a mode is taken out of a model, and leaves the others' response as it was") {
  using Eigen::MatrixXd;
  const MatrixXd mixing{{1, 2, 0}, {0, 1, -1}, {1, 0, 1}}, modal{{0.5, 0, 0}, {0, 0.6, 0.3}, {0, -0.3, 0.6}};
  StateSpaceModel model{mixing * modal * mixing.inverse(), mixing * MatrixXd::Ones(3, 1),
                        MatrixXd::Ones(1, 3) * mixing.inverse()};
  model.K = model.drift = model.B, model.delays = {0};
  const double real = steady_gain(detail::without_mode(model, {0.6, 0.3}))(0, 0);
  CHECK(real == Approx(2));
  CHECK(real + steady_gain(detail::without_mode(model, 0.5))(0, 0) == Approx(steady_gain(model)(0, 0)));
}

TEST_CASE("a slow chirp shows two resonances, and no long delay in their place") {
  const auto sweep = [](double first, double last, double noise, std::uint64_t seed) {
    constexpr int samples = 900;
    Random random(seed);
    Recording log(1, 1);
    Eigen::Array2d y = Eigen::Array2d::Zero(), v = y;
    const Eigen::Array2d w(0.025, 0.05);  // radians a sample
    double phase = 0;
    for (int t = 0; t < samples; ++t) {
      const double u = std::sin(phase += std::lerp(first, last, static_cast<double>(t) / samples));
      REQUIRE(log.add(One(y(1) + noise * random.normal()), One(u)) == Status::ok);
      v += w * w * (Eigen::Array2d(u, y(0)) - y) - 0.2 * w * v;
      y += v;
    }
    return log;
  };
  const std::uint64_t seed = GENERATE(1, 2, 3);
  const Result<StateSpaceFit> fit = fit_state_space(sweep(0.01, 0.09, 0.05, seed));
  REQUIRE(fit);
  CHECK(fit->model.delays[0] < 10);
  CHECK(validate(fit->model, sweep(0.09, 0.01, 0, seed))->free_run_rmse(0) < 0.2);
}

TEST_CASE("close modes stay apart in an oversampled log of a multisine") {
  constexpr int samples = 4000;
  constexpr double turn = 2 * std::numbers::pi;
  const std::vector<double> hertz{12, 15.5, 21};  // of 1,000
  Random random(2);
  Eigen::ArrayXd u = Eigen::ArrayXd::Zero(samples), y = u;
  const Eigen::ArrayXd time = Eigen::ArrayXd::LinSpaced(samples, 0, (samples - 1) / 1000.0);
  for (int line = 20; line < 140; ++line) {
    const double f = line / 4.0, phase = random.uniform(0, turn);
    std::complex<double> gain = 0;
    for (const double mode : hertz)
      gain += 1.0 / std::complex(1 - f * f / (mode * mode), 2 * 0.03 * f / mode);
    u += (turn * f * time + phase).cos();
    y += std::abs(gain) * (turn * f * time + phase + std::arg(gain)).cos();
  }
  const double noise = GENERATE(0.3, 3.0);  // the latter swamps the change from one sample to the next
  Recording log(1, 1);
  for (int t = 0; t < samples; ++t)
    REQUIRE(log.add(One(y(t) + noise * random.normal()), One(u(t))) == Status::ok);
  const Result<StateSpaceFit> fit = fit_state_space(log);
  REQUIRE(fit);
  for (const double wanted : hertz) {
    CAPTURE(wanted);
    CHECK(std::ranges::any_of(modes(fit->model, 1e-3), [&](const Mode& mode) {
      return std::abs(mode.frequency / turn - wanted) < 0.05 && std::abs(mode.damping - 0.03) < 0.003;
    }));
  }
  CHECK(validate(fit->model, log)->free_run_rmse(0) < 1.1 * noise);
}

}  // namespace experiments_test
