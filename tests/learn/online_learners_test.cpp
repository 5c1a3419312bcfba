#include <Eigen/Cholesky>

#include "probedyn/learn/adam.hpp"
#include "probedyn/learn/gauss_newton.hpp"
#include "probedyn/learn/sgd.hpp"
#include "probedyn/models/function.hpp"
#include "support/allocations.hpp"
#include "support/pendulum.hpp"
#include "support/shared.hpp"

namespace online_learners_test {
using namespace probedyn;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using testing::vector;

/// Samples of the pendulum at states drawn freely.
template <Learner L>
void teach(L& learner, int samples, double noise, Random& random) {
  for (int t = 0; t < samples; ++t) {
    const VectorXd x = vector({random.uniform(-1, 1), random.uniform(-4, 4)});
    const VectorXd u = vector({random.uniform(-1, 1)});
    if (learner.update(x, u, Pendulum<double>().drift(x, u) + noise * random.normal(2, 1)) != Status::ok)
      FAIL("a sample was refused");
  }
}

TEST_CASE("one SGD step matches the step computed by hand") {
  // f = 2 (a x + b u) at (a, b) = (0.5, -1), x = 3, u = 1 is 1. The observed drift is 5, so the loss is (f -
  // 5)^2 and its gradient is 2 (f - 5) 2 (x, u) = (-48, -16).
  auto model = linear_model<double>({.states = 1, .inputs = 1, .output_scale = {2}});
  model.parameters() << 0.5, -1;
  Sgd learner(model, {.rate = 0.01});
  REQUIRE(learner.update(vector({3}), vector({1}), vector({5})) == Status::ok);
  CHECK((learner.model().parameters() - vector({0.98, -0.84})).norm() < 1e-14);
}

TEST_CASE("Adam's first step has the length of its rate in every parameter") {
  Adam learner(linear_model<double>({.states = 1, .inputs = 1}), {.rate = 0.1});
  REQUIRE(learner.update(vector({3}), vector({-1}), vector({5})) == Status::ok);
  CHECK((learner.model().parameters() - vector({0.1, -0.1})).norm() < 1e-8);
}

TEST_CASE("SGD and Adam converge to known parameters") {
  const VectorXd truth = vector({0, 0, 1, 0, 0, -15, -1, 3});
  Random random(1);
  Sgd sgd(testing::pendulum_linear(), {.rate = 0.03});
  teach(sgd, 1500, 0, random);
  CHECK((sgd.model().parameters() - truth).norm() < 1e-6);
  Adam adam(testing::pendulum_linear(), {.rate = 0.1, .window = 10});
  teach(adam, 1000, 0, random);
  CHECK((adam.model().parameters() - truth).norm() < 1e-2);
}

TEST_CASE("on a linear model the default learner is ridge regression, with its error bars") {
  Random random(2);
  const MatrixXd Z = random.normal(4, 400);
  const VectorXd noise = vector({0.01, 2, 0.3});
  const MatrixXd Y = random.normal(3, 4) * Z + noise.asDiagonal() * random.normal(3, 400);
  GaussNewton learner(linear_model<double>({.states = 3, .inputs = 1}, 1e-5));
  for (Index t = 0; t < Z.cols(); ++t)
    REQUIRE(learner.update(Z.col(t).head(3), Z.col(t).tail(1), Y.col(t)) == Status::ok);

  const MatrixXd gram = Z * Z.transpose() + 1e-5 * MatrixXd::Identity(4, 4);
  const MatrixXd inverse = gram.llt().solve(MatrixXd::Identity(4, 4));
  const MatrixXd theta = inverse * Z * Y.transpose();
  CHECK((learner.model().parameters() - theta.reshaped()).norm() < 1e-10);

  const VectorXd z = vector({1, -2, 0.5, 3});
  const auto prediction = predict(learner, z.head(3), z.tail(1));
  REQUIRE(prediction.status() == Status::ok);
  for (Index k = 0; k < 3; ++k) {
    CHECK(prediction->noise(k) == Approx(noise(k)).epsilon(0.2));
    CHECK(prediction->deviation(k) == Approx(prediction->noise(k) * std::sqrt(z.dot(inverse * z))));
  }
  CHECK(predict(learner, z, z.tail(1)).status() == Status::wrong_size);
}

TEST_CASE("refits make a network accurate, and unsure only far from its data") {
  Random random(3);
  GaussNewton refitted(testing::pendulum_network());
  GaussNewton filtered(testing::pendulum_network(), {.refit_effort = 0});
  teach(refitted, 300, 0.02, random);
  teach(filtered, 300, 0.02, random);
  CHECK(testing::pendulum_error(refitted.model()) < 2e-3);  // the noise of one sample is 4e-4
  CHECK(testing::pendulum_error(refitted.model()) < testing::pendulum_error(filtered.model()) / 3);
  const auto near = predict(refitted, vector({0.2, 1}), vector({0}));
  const auto far = predict(refitted, vector({3, 30}), vector({0}));
  CHECK(near->deviation(1) >
        std::abs(near->drift(1) - Pendulum<double>().drift(vector({0.2, 1}), vector({0}))(1)));
  CHECK(far->deviation(1) > 10 * near->deviation(1));
}

TEST_CASE("a user's function keeps gaining accuracy long after the buffer is full") {
  const auto drift = [](const auto& x, const auto& u, const auto& theta, auto& f) {
    f(0) = x(1);
    f(1) = -theta(0) * theta(0) * sin(x(0)) - theta(1) * x(1) + exp(theta(2)) * u(0);
  };
  GaussNewton learner(function_model<double>(drift, {.states = 2, .inputs = 1, .start = {2, 0, 0}}),
                      {.buffer = 16});
  Random random(4);
  teach(learner, 3000, 0.1, random);
  // Sixteen samples would leave errors near 0.015; three thousand leave about 0.001.
  CHECK((learner.model().parameters() - vector({std::sqrt(15.0), 1, std::log(3.0)})).norm() < 0.004);
}

TEST_CASE("past the size limit the information is kept in blocks, and the network still learns") {
  Random random(5);
  GaussNewton learner(testing::pendulum_network(0, {24}), {.max_full_parameters = 100});
  REQUIRE_FALSE(learner.information().full());
  teach(learner, 300, 0.02, random);
  CHECK(testing::pendulum_error(learner.model()) < 0.1);
}

TEST_CASE("a model that was already trained is where learning resumes") {
  Random random(6);
  GaussNewton first(testing::pendulum_network());
  teach(first, 200, 0.02, random);
  GaussNewton second(first.model());
  teach(second, 8, 0.02, random);
  CHECK(testing::pendulum_error(second.model()) < 0.02);
}

TEST_CASE("forgetting does not wind up on the reference case") {
  const auto faults = testing::reference("known_faults.json")["cases"];
  const auto fault = *std::find_if(faults.begin(), faults.end(),
                                   [](const auto& entry) { return entry["id"] == "rls_windup"; });
  GaussNewton learner(linear_model<double>({.states = 1, .inputs = 1}, 1),
                      {.forgetting = fault["input"]["forgetting"].get<double>()});
  bool finite = true;
  for (const auto& sample : fault["input"]["samples"]) {
    const VectorXd z = testing::matrix(sample["z"]);
    for (int k = 0; k < sample["repeat"].get<int>(); ++k) {
      finite =
          finite && learner.update(z.head(1), z.tail(1), vector({sample["y"].get<double>()})) == Status::ok;
      finite = finite && learner.model().parameters().allFinite();
    }
  }
  CHECK(finite);
  CHECK((learner.model().parameters() - testing::matrix(fault["expected"]["theta"])).norm() < 0.02);
}

template <Learner L>
void check_refusals(L learner) {
  Random random(7);
  teach(learner, 5, 0, random);
  L untouched = learner;
  const VectorXd x = vector({0.1, 0.2}), u = vector({0.3});
  CHECK(learner.update(vector({NAN, 0}), u, x) == Status::non_finite);
  CHECK(learner.update(x, vector({INFINITY}), x) == Status::non_finite);
  CHECK(learner.update(x, u, vector({0, 1e200})) == Status::non_finite);
  CHECK(learner.update(u, u, x) == Status::wrong_size);
  CHECK(learner.update(x, x, x) == Status::wrong_size);
  Random same = random;
  teach(learner, 5, 0, random);
  teach(untouched, 5, 0, same);
  CHECK(learner.model().parameters() == untouched.model().parameters());
}

TEST_CASE("a bad sample is named and leaves every learner as it was") {
  check_refusals(GaussNewton(testing::pendulum_network()));
  check_refusals(Sgd(testing::pendulum_linear()));
  check_refusals(Adam(testing::pendulum_linear()));
}

TEST_CASE("bad learner options are named") {
  const auto model = testing::pendulum_network();
  CHECK(GaussNewton(model, {.forgetting = 1.5}).check().status == Status::invalid_option);
  CHECK(GaussNewton(model, {.buffer = -1}).check().status == Status::invalid_option);
  CHECK(GaussNewton(model, {.refit_effort = 0, .forgetting = 0.9}).check().status == Status::invalid_option);
  CHECK(GaussNewton(neural_model<double>({})).update(vector({0}), vector({0}), vector({0})) ==
        Status::wrong_size);
  CHECK(Sgd(testing::pendulum_linear(), {.rate = -1}).check().status == Status::invalid_option);
  CHECK(Adam(testing::pendulum_linear(), {.window = 0}).check().status == Status::invalid_option);
}

TEST_CASE("one pass for all of a network's outputs gives the Hessian of a pass for each") {
  const Mlp<double> network(3, 5, {.hidden = {6}, .shortcut = GENERATE(false, true)});
  Random random(3);
  const Index q = network.prior().start.size();
  const VectorXd theta = random.normal(q, 1);
  detail::NormalEquations<double> each(q), shared(q);
  MatrixXd J(q, 5);
  VectorXd y(5), gradient(q);
  for (int sample = 0; sample < 40; ++sample) {
    const VectorXd z = random.normal(3, 1);
    network.differentiate(theta.data(), z.data(), y.data(), J.data(), q);
    for (Index k = 0; k < 5; ++k) each.add_curvature(&J(0, k), sample + 1);
    network.shared_gradient(theta.data(), z.data(), gradient.data());
    shared.add_curvature(gradient.data(), sample + 1);
  }
  each.flush();
  shared.flush();
  network.output_factors(theta.data(), J.data(), q);
  shared.modulate(J);
  SquareRoot<double> expected(VectorXd::Ones(q)), found = expected;
  for (Index j = 0; j < q;) each.invert_next(j, VectorXd::Ones(q), 0, expected);
  for (Index j = 0; j < q;) shared.invert_next(j, VectorXd::Ones(q), 0, found);
  CHECK((found.factor() - expected.factor()).norm() < 1e-9);
}

TEST_CASE("a network of 12 states learns every row, at the pace of a slow or a fast sample") {
  const double dt = GENERATE(0.02, 0.001);
  Random random(4);
  const MatrixXd truth = 0.3 * random.normal(12, 14);
  GaussNewton learner(neural_model<double>({.states = 12, .inputs = 2}, {.hidden = {16}}));
  learner.pace(dt);
  double error = 0, size = 0;
  std::size_t allocations = 0;
  for (int t = 0; t < 1000; ++t) {
    const VectorXd z = random.normal(14, 1), x = z.head(12), u = z.tail(2), f = truth.lazyProduct(z);
    if (t >= 900) error += (learner.model().drift(x, u) - f).squaredNorm(), size += f.squaredNorm();
    allocations += testing::allocations_in([&] { static_cast<void>(learner.update(x, u, f)); });
  }
  CHECK(error < 0.01 * size);
  CHECK(allocations == 0);
}

}  // namespace online_learners_test
