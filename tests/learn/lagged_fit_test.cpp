#include "probedyn/learn/lagged_fit.hpp"

#include <cmath>

#include "probedyn/core/random.hpp"
#include "probedyn/learn/lag_selection.hpp"
#include "probedyn/learn/lagged_set.hpp"
#include "probedyn/learn/validation.hpp"
#include "support/catch.hpp"

namespace lagged_fit_test {

using namespace probedyn;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// x(t+1) = step(x(t), u(t), t) + noise, under white inputs.
template <class Step>
Recording scalar_log(Step step, double noise, Index samples = 1000, std::uint64_t seed = 1) {
  Recording log(1, 1);
  Random random(seed);
  VectorXd x = VectorXd::Zero(1);
  for (Index t = 0; t < samples; ++t) {
    const VectorXd u = random.normal(1, 1);
    static_cast<void>(log.add(x, u));
    x(0) = step(x(0), u(0), t) + noise * random.normal();
  }
  return log;
}

ResidualChecks checks_of(const Recording& log) { return *check_residuals(log, *fit_lagged(log, 1)); }

TEST_CASE("a fit without noise is exact, far from the origin and across seams") {
  Recording log(1, 1);
  Random random(2);
  for (int run = 0; run < 8; ++run) {
    double before = 1e4 + random.normal();
    double now = 1e4 + random.normal();
    double u_before = 0;
    for (int t = 0; t < 10; ++t) {
      const double u = random.normal();
      REQUIRE(log.add(VectorXd::Constant(1, now), VectorXd::Constant(1, u)) == Status::ok);
      before = std::exchange(now, 1.2 * now - 0.5 * before + 0.7 * std::exchange(u_before, u) + 2 * u + 3000);
    }
    REQUIRE(log.add(VectorXd::Constant(1, std::nan("")), VectorXd::Zero(1)) == Status::ok);
  }
  LaggedFit fit = *fit_lagged(log, 2);
  CHECK(fit.segments == 8);
  CHECK(fit.transitions == 64);
  CHECK(fit.model.dynamics().isApprox(MatrixXd{{1.2, -0.5, 0.7, 2}, {1, 0, 0, 0}, {0, 0, 0, 1}}, 1e-10));
  CHECK(fit.model.offset(0) == Approx(3000));
  CHECK(validate(fit.model, log)->free_run_rmse(0) < 1e-8);

  const LaggedFit longer = *fit_lagged(log, 4);
  CHECK(longer.unexcited.empty());
  CHECK(longer.redundant.size() == 2);

  CHECK(fit_lagged(log, 0).status() == Status::invalid_option);
  CHECK(fit_lagged(log, 129).status() == Status::too_large);
  CHECK(log.add(VectorXd::Zero(2), VectorXd::Zero(1)) == Status::wrong_size);
  CHECK(validate(fit.model, Recording(1, 1)).status() == Status::too_few_samples);
}

TEST_CASE("each residual check finds its own fault") {
  CHECK(checks_of(scalar_log([](double x, double u, Index) { return 0.8 * x + u + 5; }, 0.3)).passed());

  Random random(3);
  const auto coloured = [&, w = 0.0](double x, double u, Index) mutable {
    return 0.5 * x + u + (w = 0.6 * w + 0.3 * random.normal());
  };
  CHECK_FALSE(checks_of(scalar_log(coloured, 0)).whiteness.passed());

  const auto echo = [past = std::array<double, 12>{}](double x, double u, Index t) mutable {
    return 0.5 * x + u + 0.2 * std::exchange(past[t % 12], u);
  };
  const ResidualChecks delayed = checks_of(scalar_log(echo, 0.3));
  CHECK_FALSE(delayed.past_inputs.passed());
  CHECK(delayed.past_inputs.strongest == "the inputs at lag 12");

  const auto saturating = [](double x, double u, Index) { return 0.5 * x + std::clamp(u, -1.5, 1.5); };
  const ResidualChecks curved = checks_of(scalar_log(saturating, 0.3));
  CHECK_FALSE(curved.nonlinearity.passed());
  CHECK(curved.nonlinearity.strongest == "a curve in u1");

  const auto weakening = [](double x, double u, Index t) { return 0.5 * x + (t < 500 ? 1 : 0.8) * u; };
  const ResidualChecks drifting = checks_of(scalar_log(weakening, 0.3));
  CHECK_FALSE(drifting.drift.passed());
  CHECK(drifting.drift.strongest == "the effect of u1");
}

TEST_CASE("the lags chosen for a delay are the fewest that hold it") {
  const auto late = [past = std::array<double, 2>{}](double x, double u, Index t) mutable {
    return 0.9 * x + std::exchange(past[t % 2], u);
  };
  const Recording log = scalar_log(late, 0.1);
  const Diagnosis chosen = *choose_lags(log);
  CHECK(chosen.fit.model.layout.lags == 3);
  const ResidualChecks checks = *diagnose(log, 3)->checks;
  for (std::size_t k = 0; k < checks.all().size(); ++k)
    CHECK(chosen.checks->all()[k]->p_value == checks.all()[k]->p_value);
}

TEST_CASE("the constant for estimated noise has its stated coverage") {
  // One noise and two regressors: the exact constant is 2 F(2, freedom), which has a closed form.
  for (const double freedom : {8, 30, 100, 10'000'000}) {
    for (const double delta : {0.05, 1e-3, 1e-6}) {
      const double exact = freedom * std::expm1(-2 * std::log(delta) / freedom);
      CHECK(*estimated_noise_constant(1, 2, static_cast<Index>(freedom), {delta}) ==
            Approx(exact).epsilon(1e-3));
    }
  }
  // Hotelling's T² of two noises and one regressor, and the limit of known noise.
  CHECK(*estimated_noise_constant(2, 1, 30, {1e-6}) ==
        Approx(30 * (std::pow(1e-6, -2.0 / 29) - 1)).epsilon(1e-3));
  CHECK(*estimated_noise_constant(6, 9, 10'000'000) == Approx(*confidence_constant(6, 9)).epsilon(1e-3));
  // The lower 2.5% point of χ² with 30 degrees of freedom is 16.791.
  CHECK(detail::noise_allowance(30, 0.025) == Approx(30 / 16.791).epsilon(1e-4));
  Random random(4);
  const double constant = *estimated_noise_constant(3, 5, 25);
  int inside = 0;
  for (int draw = 0; draw < 2000; ++draw) {
    const MatrixXd residuals = random.normal(3, 25);
    const MatrixXd error =
        solve_lower(*cholesky_factor(residuals * residuals.transpose() / 25), random.normal(3, 5));
    inside += symmetric_eigenvalues(error * error.transpose()).maxCoeff() <= constant ? 1 : 0;
  }
  CHECK(inside >= 1870);
  CHECK(inside <= 1930);
}

}  // namespace lagged_fit_test
