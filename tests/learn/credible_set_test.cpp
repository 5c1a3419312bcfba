#include "probedyn/learn/credible_set.hpp"

#include <cmath>
#include <cstdio>

#include "probedyn/core/random.hpp"
#include "support/catch.hpp"

namespace credible_set_test {
using namespace probedyn;
using Eigen::MatrixXd;
using Eigen::VectorXd;

const MatrixXd A{{0.8, 0.3, 0}, {-0.2, 0.7, 0.1}, {1, 0, 0}};
const MatrixXd B{{0, 1}, {0.5, 0}, {0, 0}};

void simulate(LeastSquares& fit, const MatrixXd& noise_root, int samples, Random& random) {
  VectorXd x = VectorXd::Zero(3);
  for (int t = 0; t < samples; ++t) {
    const VectorXd u = random.normal(2, 1);
    const VectorXd next = A * x + B * u + noise_root * random.normal(noise_root.cols(), 1);
    (void)fit.add(x, u, next);
    x = next;
  }
}

struct Coverage {
  double set = 0;
  double ellipsoid = 0;
  double whole_run = 0;  ///< of five sets in a row, at the level for five designs
};

Coverage measure(const MatrixXd& noise_root, int runs) {
  const MatrixXd S = square_of(noise_root);
  const double single = *confidence_constant(noise_root.cols(), 5);
  const double whole = *confidence_constant(noise_root.cols(), 5, {.designs = 5});
  Coverage share;
  for (int run = 0; run < runs; ++run) {
    Random random(run);
    auto fit = LeastSquares::for_plant(3, 2);
    bool always = true;
    for (int epoch = 0; epoch < 5; ++epoch) {
      simulate(fit, noise_root, 30, random);
      always = always && contains(*credible_set_with_constant(fit, S, whole), A, B);
    }
    share.whole_run += always ? 1.0 / runs : 0;
    share.set += contains(*credible_set_with_constant(fit, S, single), A, B) ? 1.0 / runs : 0;
    share.ellipsoid += contains(*credible_ellipsoid(fit, S), A, B) ? 1.0 / runs : 0;
  }
  return share;
}

void check_coverage(int runs, bool print) {
  const MatrixXd full{{0.5, 0, 0}, {0.02, 0.01, 0}, {0, 0.1, 0.3}};
  const MatrixXd singular{{0.5, 0}, {0.2, 0.1}, {0, 0}};
  for (const MatrixXd& root : {full, singular}) {
    const Coverage share = measure(root, runs);
    const double error = 3 * std::sqrt(0.05 * 0.95 / runs);
    CHECK(share.set == Approx(0.95).margin(error));
    CHECK(share.ellipsoid == Approx(0.95).margin(error));
    CHECK(share.whole_run > 0.95 - error);
    if (print) {
      std::printf("noise rank %d, %d runs: set %.4f, ellipsoid %.4f, whole run %.4f\n",
                  static_cast<int>(root.cols()), runs, share.set, share.ellipsoid, share.whole_run);
    }
  }
}

TEST_CASE("both regions hold the truth as often as they say") { check_coverage(400, false); }
TEST_CASE("coverage of the regions, measured closely", "[.long]") { check_coverage(20'000, true); }

TEST_CASE("membership follows the spectral norm for the set, and the Frobenius norm for the ellipsoid") {
  const CredibleSet set = CredibleSet::from_information(A, B, 4 * MatrixXd::Identity(5, 5), 0.1, 7);
  const MatrixXd I = MatrixXd::Identity(3, 3);
  CHECK(contains(set, A + 0.499 * I, B));
  CHECK_FALSE(contains(set, A + 0.501 * I, B));
  CHECK_FALSE(contains(set, B, B));
  CHECK(*information(set) == Approx(4));
  const CredibleEllipsoid ellipsoid{A, B, set.gram, set.c_delta, set.noise_covariance};
  CHECK(contains(ellipsoid, A + 0.499 / std::sqrt(3.0) * I, B));
  CHECK_FALSE(contains(ellipsoid, A + 0.501 / std::sqrt(3.0) * I, B));
}

TEST_CASE("a credible set takes its constant from the options, and refuses bad input") {
  Random random(1);
  const MatrixXd I = MatrixXd::Identity(3, 3);
  auto fit = LeastSquares::for_plant(3, 2);
  CHECK(credible_set(fit, I).status() == Status::too_few_samples);
  simulate(fit, I, 50, random);
  CHECK(credible_set(fit, I)->c_delta == Approx(17.216).epsilon(1e-4));
  CHECK(credible_set(fit, I, {.constant = ConfidenceConstant::chi_square})->c_delta == Approx(24.99579));
  CHECK(credible_ellipsoid(fit, I)->c_delta == Approx(24.99579));
  CHECK(credible_set(fit, I, {.delta = 1}).status() == Status::invalid_confidence);
  CHECK(credible_set(fit, I, {.designs = 0}).status() == Status::invalid_option);
  CHECK(credible_set(fit, -I).status() == Status::not_semidefinite);
  CHECK(credible_set(fit, 0 * I).status() == Status::not_definite);
  CHECK(credible_set(fit, B).status() == Status::wrong_size);
}

}  // namespace credible_set_test
