// A user's own designer and regressor, and the samples of docs/exploration.md and docs/real-plants.md.
#include "probedyn/design/greedy.hpp"
#include "probedyn/io/checkpoint.hpp"
#include "probedyn/loops/explore.hpp"
#include "probedyn/models/function.hpp"
#include "probedyn/plants/sampled.hpp"
#include "support/catch.hpp"
#include "support/pendulum.hpp"
#include "support/process.hpp"

namespace own_parts_test {
using namespace probedyn;

/// The pendulum as an Environment with dynamic sizes.
struct Bench {
  Simulator<Pendulum<double>> plant{Pendulum<double>{}};

  Eigen::VectorXd state() const { return plant.state(); }
  Status step(const Eigen::VectorXd& u, Eigen::VectorXd& next) {
    Eigen::Vector2d reported;
    const Status status = plant.step(u, reported);
    next = reported;
    return status;
  }
};

/// The same in continuous time.
struct SmoothBench {
  SampledPlant<Pendulum<double>> plant{{}, {.dt = 0.05, .measured = {0, 1}}};

  Eigen::VectorXd state() const { return plant.state; }
  Status step(const Eigen::VectorXd& u, Eigen::VectorXd& next) {
    next = plant.step(u);
    return Status::ok;
  }
};

struct PushWithTheMotion {
  template <DynamicsModel M>
  void choose(const Situation<M>& now, typename M::Input& excitation) {
    excitation(0) = now.x(1) > 0 ? now.random.uniform() : -now.random.uniform();
  }
};

/// y = theta_0 sin z_0 + theta_1 z_1 + theta_2 z_2
struct Torques {
  using Scalar = double;
  static constexpr bool linear = true;

  Outcome check() const { return {}; }
  Index inputs() const { return 3; }
  Index outputs() const { return 1; }
  Prior<double> prior() const { return {Eigen::Vector3d::Zero(), Eigen::Vector3d::Constant(100)}; }
  void evaluate(const double* theta, const double* z, double* y) const {
    *y = theta[0] * std::sin(z[0]) + theta[1] * z[1] + theta[2] * z[2];
  }
  void differentiate(const double* theta, const double* z, double* y, double* J, Index) const {
    evaluate(theta, z, y);
    Eigen::Vector3d::Map(J) << std::sin(z[0]), z[1], z[2];
  }
  void slope(const double* theta, const double* z, double* D) const {
    Eigen::Vector3d::Map(D) << theta[0] * std::cos(z[0]), theta[1], theta[2];
  }
};

TEST_CASE("a designer and a regressor of the user's own plug in") {
  const Model<Torques> model({.states = 2, .inputs = 1, .learned_rows = {1}}, Torques());
  Explorer explorer(GaussNewton{model}, PushWithTheMotion{}, {.dt = 0.05, .inputs = {.max_norm = 1}});
  Bench bench;
  REQUIRE(explore(explorer, bench, 200) == Status::ok);
  CHECK((explorer.model().parameters() - Eigen::Vector3d(-15, -1, 3)).norm() < 0.05);
}

TEST_CASE("a user's function is identified in the loop") {
  const auto drift = [](const auto& x, const auto& u, const auto& theta, auto& f) {
    f(0) = x(1);
    f(1) = -theta(0) * sin(x(0)) - theta(1) * x(1) + theta(2) * u(0);
  };
  const auto model = function_model<double>(drift, {.states = 2, .inputs = 1, .start = {10, 0, 1}});
  Explorer explorer(model, {.dt = 0.05, .inputs = {.max_norm = 1}});
  SmoothBench bench;
  REQUIRE(explore(explorer, bench, 100) == Status::ok);
  CHECK((explorer.model().parameters() - Eigen::Vector3d(15, 1, 3)).norm() < 0.05);
}

TEST_CASE("the manual's samples run") {
  const auto model = neural_model<double>(
      {.states = 2, .inputs = 1, .angles = {0}, .feature_scale = {1, 1, 8, 1}, .output_scale = {5, 10}},
      {.hidden = {8}});
  const ExplorerOptions options{.dt = 0.05,
                                .inputs = {.box = {{-0.5}, {1}}, .max_change = {0.4}, .hold = 2},
                                .state_limits = Box::symmetric({0.8, unlimited})};
  const GaussNewton learner(model, {.forgetting = 0.98});
  const Greedy designer(model);
  Explorer explorer(learner, designer, options);
  explorer.set_fallback([](const auto& x, auto& u) { u(0) = -0.5 * x(1); });
  Bench bench;
  REQUIRE(explore(explorer, bench, 100) == Status::ok);

  const testing::Scratch scratch;
  const std::string path = scratch / "run";
  const Outcome saved = save(path, explorer);

  Explorer resumed(learner, designer, options);
  const Outcome loaded = load(path, resumed);

  auto alone = model;
  const Outcome extracted = load_model(path, alone);
  CHECK((saved && loaded && extracted));
  CHECK(resumed.samples() == explorer.samples());
  CHECK(alone.parameters() == explorer.model().parameters());
}

}  // namespace own_parts_test
