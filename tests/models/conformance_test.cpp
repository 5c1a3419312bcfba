// One suite for every model: each derivative is compared with central differences of the drift.
#include "probedyn/models/description.hpp"
#include "probedyn/models/function.hpp"
#include "probedyn/models/linear.hpp"
#include "probedyn/models/mlp.hpp"
#include "probedyn/models/stepper.hpp"
#include "support/allocations.hpp"

namespace conformance_test {
using namespace probedyn;

template <DynamicsModel M>
void check_conformance(M model, double spread = 0.5) {
  using Scalar = typename M::Scalar;
  constexpr bool single = std::same_as<Scalar, float>;
  const Scalar step = single ? 1e-2F : 1e-5F;
  const double tolerance = single ? 2e-2 : 1e-6;
  REQUIRE(model.check().message.empty());

  Random random(1);
  random.fill_normal(model.parameters());
  model.parameters() *= static_cast<Scalar>(spread);
  typename M::State x = M::State::Zero(model.states()), f = x;
  typename M::Input u = M::Input::Zero(model.inputs());
  random.fill_normal(x);
  random.fill_normal(u);

  Matrix<Scalar> J(model.parameters().size(), model.outputs());
  Matrix<Scalar, M::fixed_states, M::fixed_states> A;
  Matrix<Scalar, M::fixed_states, M::fixed_inputs> B;
  model.linearise(x, u, A, B, &f);
  CHECK((f - model.drift(x, u)).norm() <= tolerance * f.norm());
  CHECK(testing::allocations_in([&] {
          model.drift(x, u, f);
          model.jacobian(x, u, J);
          model.linearise(x, u, A, B);
        }) == 0);

  double worst = 0;
  const auto compare = [&](Scalar& entry, auto derivative_of_row) {
    const Scalar centre = entry;
    entry = centre + step;
    const typename M::State above = model.drift(x, u);
    entry = centre - step;
    const typename M::State below = model.drift(x, u);
    entry = centre;
    for (Index row = 0; row < model.states(); ++row) {
      const double error = std::abs((above(row) - below(row)) / (2 * step) - derivative_of_row(row));
      if (!(error <= worst)) worst = error;
    }
  };
  for (Index i = 0; i < x.size(); ++i) compare(x(i), [&](Index row) { return A(row, i); });
  for (Index i = 0; i < u.size(); ++i) compare(u(i), [&](Index row) { return B(row, i); });
  for (Index i = 0; i < J.rows(); ++i) {
    compare(model.parameters()(i), [&](Index row) {
      const auto& rows = model.learned_rows();
      const Index k = std::find(rows.begin(), rows.end(), row) - rows.begin();
      return k < model.outputs() ? model.output_scale()(k) * J(i, k) : 0;
    });
  }
  CHECK(worst < tolerance);
}

template <Real Scalar, int States, int Inputs>
void check_every_model() {
  const Layout<Scalar, States, Inputs> plain{.states = 3,
                                             .inputs = 2,
                                             .angles = {1},
                                             .feature_scale = {2, 1, 1, 3, 1, 0.5},
                                             .output_scale = {2, 1, 3}};
  const Layout<Scalar, States, Inputs> physics{
      .states = 3,
      .inputs = 2,
      .features = [](const auto& x, const auto& u, auto& z) { z << x(0) * x(1), std::sin(x(2)) * u(1), 1; },
      .feature_count = 3,
      .known = [](const auto& x, const auto& u, auto& f) { f << x(1), std::cos(x(0)) * u(0), -x(2); },
      .learned_rows = {2, 1}};
  const Layout<Scalar, States, Inputs> moving{.states = 3,
                                              .inputs = 2,
                                              .angles = {0},
                                              .feature_scale = {1, 1, 2, 3, 1, 1},
                                              .feature_centre = {0.5, 0, 1, -2, 0, 3},
                                              .rates = {{0, 2}}};
  for (const auto& layout : {plain, physics, moving}) {
    check_conformance(linear_model(layout));
    for (const std::vector<Index>& hidden : {std::vector<Index>{}, {8}, {1}, {11, 5, 3}})
      check_conformance(neural_model(layout, {.hidden = hidden, .shortcut = hidden.size() == 1}));
  }
  const auto drift = [](const auto& x, const auto& u, const auto& theta, auto& f) {
    f(0) = x(1) * theta(4);
    f(1) = -theta(0) * sin(x(0)) + theta(1) * u(0) * exp(-theta(2) * x(2) * x(2));
    f(2) = tanh(theta(3) * u(1)) - theta(5) * theta(0) * x(2);
  };
  check_conformance(function_model<Scalar, States, Inputs>(
      drift, {.states = 3, .inputs = 2, .start = {1, 1, 1, 1, 1, 1}, .output_scale = {1, 4, 2}}));
}

TEST_CASE("every model's derivatives are right in double with dynamic sizes") {
  check_every_model<double, Dynamic, Dynamic>();
}
TEST_CASE("every model's derivatives are right in float with fixed sizes") {
  check_every_model<float, 3, 2>();
}

TEST_CASE("a mechanism's derivatives are right, whatever its joints") {
  for (const MechanismOptions& options : std::vector<MechanismOptions>{{1, {0}},
                                                                       {1},
                                                                       {2, {1}, {0}},
                                                                       {2, {0, 1}, {1}},
                                                                       {2, {0}, {1, 1}, {3}},
                                                                       {3, {1, 2}, {0}},
                                                                       {4, {0, 1, 2, 3}},
                                                                       {6, {2, 5}}}) {
    CAPTURE(options.joints, options.angles);
    check_conformance(mechanism_model(options), 0.03);
  }
}

TEST_CASE("a mechanism's mass matrix is symmetric and definite, whatever its parameters") {
  auto model = mechanism_model({.joints = 3, .angles = {1, 2}});
  Random random(4);
  for (int trial = 0; trial < 50; ++trial) {
    random.fill_normal(model.parameters());
    model.parameters() *= 3;
    const Eigen::Matrix3d inverse = model.regressor().mobility(model.parameters(), random.normal(3, 1));
    CHECK((inverse - inverse.transpose()).norm() <= 1e-12 * inverse.norm());
    const Eigen::Vector3d force = random.normal(3, 1);
    CHECK(force.dot(inverse * force) > 0);
  }
}

TEST_CASE("a bad mechanism is named") {
  CHECK(mechanism_model({}).check().status == Status::wrong_size);
  CHECK(mechanism_model({.joints = 7}).check().status == Status::too_large);
  CHECK(mechanism_model({.joints = 2, .angles = {2}}).check().status == Status::invalid_option);
  CHECK(mechanism_model({.joints = 2, .actuated = {-1}}).check().status == Status::invalid_option);
  CHECK(mechanism_model({.joints = 2, .hidden = {0}}).check().status == Status::invalid_option);
}

TEST_CASE("Runge-Kutta steps follow an oscillator's closed form, with exact derivatives") {
  auto model = linear_model<double>({.states = 2, .inputs = 1, .rates = {{0, 1}}});
  model.parameters() << -9, 0, 2;
  const auto stepped = [&](Eigen::VectorXd x, double input) {
    Stepper stepper(model);
    stepper.tune(3, 0.1);
    stepper.advance(model, 0.1, x, Eigen::VectorXd::Constant(1, input), 2);
    return x;
  };
  CHECK((stepped(Eigen::Vector2d(1, 0), 0) - Eigen::Vector2d(std::cos(0.6), -3 * std::sin(0.6))).norm() <
        1e-5);

  Stepper stepper(model, 3);
  stepper.tune(3, 0.1);
  Eigen::VectorXd x = Eigen::Vector2d(1, 2);
  stepper.linearise(model, 0.1, x, Eigen::VectorXd::Ones(1), 2);
  CHECK((stepper.tangent().row(0).transpose() - stepped(Eigen::Vector2d(1, 0), 0)).norm() < 1e-12);
  CHECK((stepper.tangent().row(2).transpose() - stepped(Eigen::Vector2d(0, 0), 1)).norm() < 1e-12);
  model.parameters()(0) += 1e-6;
  CHECK((stepper.tangent().row(3).transpose() - (stepped(Eigen::Vector2d(1, 2), 1) - x) / 1e-6).norm() <
        1e-6);
}

TEST_CASE("a user's function may call abs, atan and sqrt, also at zero") {
  const auto drift = [](const auto& x, const auto& u, const auto& theta, auto& f) {
    f(0) = -theta(0) * x(0) * abs(x(0));
    f(1) = theta(1) * atan(x(0)) - theta(0) * sqrt(x(1)) + pow(x(1), 2) + max(u(0), 0.0);
  };
  const auto model = function_model<double>(drift, {.states = 2, .inputs = 1, .start = {2, 3}});
  const Eigen::VectorXd x = Eigen::Vector2d(0.9, 0), u = Eigen::VectorXd::Ones(1);
  CHECK(model.drift(x, u)(0) == Approx(-1.62));
  Eigen::MatrixXd J(2, 2), A, B;
  model.jacobian(x, u, J);
  model.linearise(x, u, A, B);
  CHECK((J - Eigen::MatrixXd{{-0.81, 0}, {0, std::atan(0.9)}}).norm() < 1e-12);
  CHECK((A - Eigen::MatrixXd{{-3.6, 0}, {3 / 1.81, 0}}).norm() < 1e-12);
}

TEST_CASE("new scales leave a network the same function") {
  for (const std::vector<Index>& hidden : {std::vector<Index>{}, {5, 3}}) {
    auto model = neural_model<double>({.states = 2, .inputs = 1, .angles = {0}},
                                      {.hidden = hidden, .shortcut = !hidden.empty()});
    const Eigen::VectorXd x = Eigen::Vector2d(0.3, 40), u = Eigen::VectorXd::Ones(1),
                          before = model.drift(x, u);
    Scales<double> scales(4, 2);
    scales.centre << 0, 0, 38, 1;
    scales.reach << 1, 1, 5, 0.2;
    scales.output << 7, 0.01;
    model.calibrate(scales, true);
    CHECK(model.feature_centre()(2) == 38);
    CHECK((model.drift(x, u) - before).norm() < 1e-10);
  }
}

template <DescribedModel M>
void check_round_trip(M model) {
  Random random(2);
  Scales<double> scales(model.features(), model.outputs());
  for (const bool keep : {false, true}) {
    random.fill_normal(scales.centre);
    scales.reach *= 2;
    model.calibrate(scales, keep);
  }
  model.parameters() += 0.05 * random.normal(model.parameters().size(), 1);
  auto description = description_of(model);
  REQUIRE(description.message().empty());
  const auto rebuilt = model_from<M>(*description);
  REQUIRE(rebuilt.message().empty());
  const Eigen::VectorXd x = random.normal(model.states(), 1), u = random.normal(model.inputs(), 1);
  CHECK((rebuilt->drift(x, u) - model.drift(x, u)).norm() < 1e-12);
  CHECK(rebuilt->integration() == model.integration());
  description->parameters.pop_back();
  CHECK(model_from<M>(*description).status() == Status::wrong_size);
}

TEST_CASE("a model is rebuilt from its description, unless it holds code") {
  check_round_trip(linear_model<double>({.states = 2, .inputs = 1, .ignored_states = {0}}));
  check_round_trip(neural_model<double>({.states = 2, .inputs = 1, .angles = {0}, .rates = {{0, 1}}}));
  check_round_trip(mechanism_model({.joints = 2, .angles = {1}, .actuated = {0}, .hidden = {3}}));
  const auto known =
      neural_model<double>({.states = 1, .inputs = 1, .known = [](const auto&, const auto&, auto&) {}});
  CHECK(description_of(known).message().find("`known`") != std::string::npos);
}

TEST_CASE("a network computes tanh layers in its documented parameter order") {
  auto model = neural_model<double>({.states = 1, .inputs = 1, .feature_scale = {2, 1}, .output_scale = {10}},
                                    {.hidden = {2}});
  model.parameters() << 1, 2, 3, 4, 0.5, -0.5, 7, 8, 9;
  const double z0 = 0.3, z1 = -0.2;
  const double expected = 10 * (7 * std::tanh(z0 + 3 * z1 + 0.5) + 8 * std::tanh(2 * z0 + 4 * z1 - 0.5) + 9);
  CHECK(model.drift(Eigen::VectorXd::Constant(1, 2 * z0), Eigen::VectorXd::Constant(1, z1))(0) ==
        Approx(expected).epsilon(1e-14));
}

TEST_CASE("a bad model is named") {
  const auto status = [](const Layout<double>& layout, const MlpOptions& options = {}) {
    return neural_model(layout, options).check().status;
  };
  CHECK(status({}) == Status::wrong_size);
  CHECK(status({.states = 2, .inputs = 0}) == Status::wrong_size);
  CHECK(status({.states = 2, .inputs = 1, .feature_scale = {1, 1}}) == Status::wrong_size);
  CHECK(status({.states = 2, .inputs = 1, .output_scale = {1, 0}}) == Status::invalid_option);
  CHECK(status({.states = 2, .inputs = 1, .angles = {2}}) == Status::invalid_option);
  CHECK(status({.states = 2, .inputs = 1, .learned_rows = {1, 1}}) == Status::invalid_option);
  CHECK(status({.states = 1 << 30, .inputs = 1}) == Status::too_large);
  CHECK(status({.states = 2, .inputs = 1}, {.hidden = {8, 0}}) == Status::invalid_option);
  CHECK(status({.states = 2, .inputs = 1}, {.hidden = {1 << 20, 1 << 20}}) == Status::too_large);
  CHECK(std::isnan(
      linear_model<double>({.states = 2, .inputs = 1}).drift(Eigen::VectorXd(3), Eigen::VectorXd(1))(0)));
}

}  // namespace conformance_test
