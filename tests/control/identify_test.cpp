#include "probedyn/control/identify.hpp"

#include "control/simulated_logs.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"

namespace identify_test {

using namespace probedyn;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// A cart whose position is the exact integral of its speed. A steady load needs the force 3 to hold it.
Recording cart_log(double dither, Index samples, std::uint64_t seed = 0,
                   const VectorXd& units = VectorXd::Ones(3)) {
  Recording log(2, 1);
  Random random(seed);
  VectorXd x = VectorXd::Zero(2);
  for (Index t = 0; t < samples; ++t) {
    const VectorXd u = VectorXd::Constant(1, 3 - 2 * x(0) - 2 * x(1) + dither * random.normal());
    static_cast<void>(log.add(VectorXd(x.cwiseProduct(units.head(2))), VectorXd(u * units(2))));
    x = VectorXd{{x(0) + 0.1 * x(1), x(1) + 0.1 * x(0) + 0.1 * (u(0) - 3) + 0.05 * random.normal()}};
  }
  return log;
}

TEST_CASE("singular noise is estimated, and a set point gets its steady input") {
  const VectorXd set_point{{0.5, std::nan("")}};
  const Certification result = *certify(cart_log(2, 2000), {.set_point = set_point});
  REQUIRE(result.verdict == Verdict::certified);
  CHECK(result.fit.noise_factor.cols() == 1);
  CHECK(result.fit.noise_covariance()(1, 1) == Approx(0.0025).epsilon(0.1));
  const OperatingPoint point =
      result.operating_point.value_or(OperatingPoint{VectorXd::Ones(2), VectorXd::Ones(1)});
  CHECK(point.x(0) == Approx(0.5));
  CHECK(point.x(1) == Approx(0).margin(1e-9));
  CHECK(point.u(0) == Approx(2.5).margin(0.05));
}

TEST_CASE("a change of units changes only the units of the answer") {
  const VectorXd units{{1e-4, 3e3, 1e5}};
  const VectorXd weights = units.cwiseAbs2().cwiseInverse();
  const Identification plain = *identify(cart_log(2, 500), {.weights = {MatrixXd::Identity(2, 2), {}}});
  const Identification scaled = *identify(
      cart_log(2, 500, 0, units), {.weights = {weights.head(2).asDiagonal(), weights.tail(1).asDiagonal()}});
  if (!plain.certificate || !scaled.certificate || !plain.checks || !scaled.checks) {
    FAIL(scaled.reason);
    return;
  }
  const MatrixXd converted = scaled.certificate->policy.K * units.head(2).asDiagonal() / units(2);
  CHECK(converted.isApprox(plain.certificate->policy.K, 1e-3));
  CHECK(scaled.certificate->cost == Approx(plain.certificate->cost).epsilon(1e-5));
  REQUIRE((plain.controller && scaled.controller));
  CHECK(scaled.controller->margins->bandwidth == Approx(plain.controller->margins->bandwidth).epsilon(0.05));
  CHECK(scaled.checks->whiteness.p_value == Approx(plain.checks->whiteness.p_value));
}

TEST_CASE("feedback without dither is named, and the experiment proposed mends it") {
  const Identification result = *identify(cart_log(0, 500), {.names = {{"position", "speed"}, {"force"}}});
  CHECK(result.verdict == Verdict::insufficient_data);
  CHECK(result.reason.find("force + 2 position + 2 speed") != std::string::npos);
  CHECK_FALSE(result.fit.determines(2, 1));
  CHECK(uncertified_gain(result).status() == Status::insufficient_data);
  if (!result.next_experiment) {
    FAIL("no experiment");
    return;
  }
  const NextExperiment& next = *result.next_experiment;
  CHECK(certify(cart_log(std::sqrt(next.dither_covariance(0, 0)), next.length))->verdict ==
        Verdict::certified);
}

TEST_CASE("the samples asked for are what the set lacks") {
  const LaggedFit fit = *fit_lagged(cart_log(0.5, 300), 1);
  CredibleSet set = *lagged_set(fit, {.white_noises = 1});
  set.gram *= *information_factor(set) / 4;
  const NextExperiment next = next_experiment(fit, set, 4);
  CHECK(next.samples_needed == 5 * fit.transitions);
  CHECK(next.length < next.samples_needed);
  CHECK(next.unexcited.size() == 1);
}

TEST_CASE("too few samples are a verdict, and bad options an error") {
  for (const Index samples : {0, 1, 3, 20}) {
    const Identification result = *identify(cart_log(1, samples));
    CHECK(result.verdict == Verdict::insufficient_data);
    CHECK(result.reason.starts_with("Too few samples"));
  }
  const Recording log = cart_log(1, 100);
  CHECK(identify(log, {.weights = {MatrixXd::Identity(3, 3), {}}}).status() == Status::wrong_size);
  CHECK(identify(log, {.lags = -1}).status() == Status::invalid_option);
  CHECK(identify(log, {.confidence = {1}}).status() == Status::invalid_confidence);
  CHECK(identify(log, {.set_point = VectorXd::Zero(1)}).status() == Status::wrong_size);
  CHECK(identify(log, {.disturbances = 1}).status() == Status::invalid_option);
  CHECK(identify(log, {.angles = {2}}).status() == Status::invalid_option);
  CHECK(identify(log, {.order = 1}).status() == Status::invalid_option);
  CHECK(identify(Recording(60, 5)).status() == Status::too_large);
}

TEST_CASE("the controller keeps its lags, with the input really applied, and does not allocate") {
  const LagLayout layout{.states = 1, .inputs = 1, .lags = 2};
  const OperatingPoint point{VectorXd::Constant(1, 10), VectorXd::Constant(1, 5)};
  CHECK(feedback_law(layout, MatrixXd::Ones(1, 2), point).status() == Status::wrong_size);
  CHECK(feedback_law(layout, MatrixXd{{1, std::nan(""), 100}}, point).status() == Status::non_finite);
  OutputFeedback controller(*feedback_law(layout, MatrixXd{{1, 10, 100}}, point));
  const auto input_after = [&](double x) {
    return controller.step(Vector<double, 1>(x)) == Status::ok ? controller.input()(0) : -1;
  };
  CHECK(input_after(11) == 5 + 1 + 10);
  CHECK(input_after(std::nan("")) == -1);
  CHECK(input_after(12) == 5 + 2 + 10 + 1100);
  REQUIRE(controller.report_applied(Vector<double, 1>(6)) == Status::ok);
  CHECK(input_after(10) == 5 + 20 + 100);
  controller.reset();
  CHECK(input_after(10) == 5);
  NEEDS_ALLOCATION_COUNT();
  CHECK(testing::allocations_in([&] { input_after(1); }) == 0);
}

}  // namespace identify_test
