// One suite for every model: each derivative is compared with central differences of the drift.
#include "probedyn/models/function.hpp"
#include "probedyn/models/linear.hpp"
#include "probedyn/models/mlp.hpp"
#include "support/allocations.hpp"

namespace conformance_test {
using namespace probedyn;

template <DynamicsModel M>
void check_conformance(M model) {
  using Scalar = typename M::Scalar;
  constexpr bool single = std::same_as<Scalar, float>;
  const Scalar step = single ? 1e-2F : 1e-5F;
  const double tolerance = single ? 2e-2 : 1e-6;
  REQUIRE(model.check().message.empty());

  Random random(1);
  random.fill_normal(model.parameters());
  model.parameters() *= Scalar(0.5);
  typename M::State x = M::State::Zero(model.states()), f = x;
  typename M::Input u = M::Input::Zero(model.inputs());
  random.fill_normal(x);
  random.fill_normal(u);

  Matrix<Scalar> J(model.parameters().size(), model.outputs());
  Matrix<Scalar, M::fixed_states, M::fixed_states> A;
  Matrix<Scalar, M::fixed_states, M::fixed_inputs> B;
  model.linearise(x, u, A, B);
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
  for (const auto& layout : {plain, physics}) {
    check_conformance(linear_model(layout));
    for (const std::vector<Index>& hidden : {std::vector<Index>{}, {8}, {1}, {11, 5, 3}})
      check_conformance(neural_model(layout, {.hidden = hidden}));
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
