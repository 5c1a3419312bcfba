#include "probedyn/numerics/linear_flow.hpp"

#include "support/catch.hpp"

namespace linear_flow_test {

TEST_CASE("the flow of a damped mass is its closed form, however stiff") {
  const double rate = GENERATE(0.1, 30.0, 1e5), h = 0.02, settled = -std::expm1(-rate * h) / rate;
  const Eigen::MatrixXd truth{{h, (h - settled) / rate}, {0, settled}};
  probedyn::LinearFlow<double> flow(2);
  const Eigen::MatrixXd found = flow.over(Eigen::MatrixXd{{0, 1}, {0, -rate}}, h);
  CHECK(((found - truth).array().abs() <= 1e-4 * truth.array().abs()).all());
}

}  // namespace linear_flow_test
