#include "probedyn/numerics/quantiles.hpp"

#include <cmath>
#include <limits>

#include "probedyn/core/random.hpp"
#include "support/shared.hpp"

namespace quantiles_test {
using namespace probedyn;

TEST_CASE("chi-square quantiles match closed forms") {
  CHECK(*chi_square_quantile(2, 0.05) == Approx(-2 * std::log(0.05)).epsilon(1e-12));
  CHECK(*chi_square_quantile(2, 1e-200) == Approx(-2 * std::log(1e-200)).epsilon(1e-12));
  CHECK(*chi_square_quantile(1, std::erfc(3 / std::sqrt(2.0))) == Approx(9).epsilon(1e-12));
  CHECK(*chi_square_quantile(15, 0.05) == Approx(24.995790139728616).epsilon(1e-12));
  CHECK(*chi_square_quantile(4096, 0.5) == Approx(4096 - 2.0 / 3).epsilon(1e-7));
}

TEST_CASE("Wishart quantiles match the reference") {
  CHECK(*wishart_quantile(3, 5, 0.05) == Approx(17.21596).epsilon(1e-5));
  const auto reference = testing::reference("confidence_quantiles.json");
  for (const auto& row : reference["quantiles"]) {
    const Index n = row["n_x"];
    const Index p = row["regressors"];
    for (const std::string delta : {"0.1", "0.05", "0.01"})
      CHECK(*wishart_quantile(n, p, std::stod(delta)) ==
            Approx(row["delta_" + delta].get<double>()).epsilon(0.005));
    CHECK(*chi_square_quantile(n * p, 0.05) ==
          Approx(row["chi_square_delta_0.05"].get<double>()).epsilon(1e-3));
  }
}

TEST_CASE("the Wishart quantile matches the closed form for 2 x 3 far into the tail") {
  // With x = r²: P(largest eigenvalue > x) = x exp(−x/2) + exp(−x).
  for (const double x : {3.0, 12.0, 40.0, 150.0})
    CHECK(*wishart_quantile(2, 3, x * std::exp(-x / 2) + std::exp(-x)) == Approx(x).epsilon(1e-4));
}

TEST_CASE("the Wishart quantile is passed as often as it says") {
  Random random(3);
  const double quantile = *wishart_quantile(7, 4, 0.2);
  int above = 0;
  for (int draw = 0; draw < 2000; ++draw)
    above += symmetric_eigenvalues(square_of(random.normal(4, 7)))(3) > quantile;
  CHECK(above == Approx(400).margin(3 * std::sqrt(2000 * 0.2 * 0.8)));
}

TEST_CASE("large Wishart quantiles follow the Tracy-Widom law") {
  for (const auto& [rows, cols] : {std::pair{60, 64}, {20, 256}}) {
    const double a = std::sqrt(rows - 0.5);
    const double b = std::sqrt(cols - 0.5);
    const double limit = (a + b) * (a + b + 0.9793 * std::cbrt(1 / a + 1 / b));  // 0.9793 is its 95% point
    CHECK(*wishart_quantile(rows, cols, 0.05) == Approx(limit).epsilon(1e-3));
  }
}

TEST_CASE("quantiles refuse bad levels and sizes") {
  for (const double delta : {0.0, 1.0, -0.1, std::numeric_limits<double>::quiet_NaN()}) {
    CHECK(wishart_quantile(2, 3, delta).status() == Status::invalid_confidence);
    CHECK(chi_square_quantile(2, delta).status() == Status::invalid_confidence);
  }
  CHECK(wishart_quantile(0, 3, 0.05).status() == Status::wrong_size);
  CHECK(wishart_quantile(2, 257, 0.05).status() == Status::too_large);
}

}  // namespace quantiles_test
