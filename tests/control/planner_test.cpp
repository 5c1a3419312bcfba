#include "probedyn/control/planner.hpp"

#include "cases/swing_up.hpp"
#include "probedyn/control/equilibrium.hpp"
#include "probedyn/control/lqr.hpp"
#include "support/loop_contract.hpp"
#include "support/pendulum.hpp"

namespace planner_test {
using namespace probedyn;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using testing::Network;
using testing::vector;

/// A network with no hidden layer is affine: x' = A x + B u when dt = 1.
struct LinearProblem {
  MatrixXd A, B, Q, R;
  Network model = neural_model<double>({.states = 3, .inputs = 2}, {.hidden = {}});

  explicit LinearProblem(Random& random)
      : A(0.7 * random.normal(3, 3)), B(random.normal(3, 2)), Q(random.normal(3, 3)), R(random.normal(2, 2)) {
    Q = Q * Q.transpose();
    R = R * R.transpose() + 0.1 * MatrixXd::Identity(2, 2);
    MatrixXd rows(3, 6);
    rows << A - MatrixXd::Identity(3, 3), B, VectorXd::Zero(3);
    model.parameters() = rows.transpose().reshaped();
  }

  Task<Network> task(Index horizon, const InputLimits& limits) const {
    return {
        .dt = 1, .horizon = horizon, .inputs = limits, .cost = [this](const VectorXd& x, const VectorXd& u) {
          return x.dot(Q.lazyProduct(x)) + u.dot(R.lazyProduct(u));
        }};
  }
};

TEST_CASE("the planner keeps the loop contract") {
  testing::check_loop_contract(2, [](const InputLimits& limits, bool sound) {
    const auto cost = [](const VectorXd& x, const VectorXd& u) { return x.squaredNorm() + u.squaredNorm(); };
    return Planner(testing::pendulum_network(),
                   {.dt = sound ? 0.05 : -1, .horizon = 5, .inputs = limits, .cost = cost},
                   {.starts = 1, .first_iterations = 2});
  });
}

TEST_CASE("on a linear plant iLQR reproduces LQR") {
  Random random(GENERATE(1, 2, 3));
  const LinearProblem problem(random);
  const auto expected = lqr(problem.A, problem.B, {problem.Q, problem.R});
  const VectorXd x = random.normal(3, 1);

  Task<Network> task = problem.task(8, {.max_norm = 1e3});
  task.final_cost = [&](const VectorXd& last) { return last.dot(expected->X.lazyProduct(last)); };
  Ilqr ilqr(problem.model, task);
  auto plan = ilqr.blank();
  CHECK(ilqr.improve(x, VectorXd::Zero(2), plan, 5) == Status::ok);
  CHECK(plan.cost == Approx(x.dot(expected->X * x)).epsilon(1e-7));
  CHECK((plan.K.front() - expected->K).norm() < 1e-5 * expected->K.norm());

  Planner planner(problem.model, problem.task(25, {.max_norm = 1e3}), {.starts = 1});
  VectorXd u;
  REQUIRE(planner.propose(x, u) == Status::ok);
  CHECK((u - expected->K * x).norm() < 1e-3 * u.norm());
}

TEST_CASE("with input limits no feasible change improves iLQR's plan") {
  Random random(4);
  const LinearProblem problem(random);
  const InputLimits limits =
      GENERATE(InputLimits{.max_norm = 0.3}, InputLimits{.box = {{-0.1, -0.4}, {0.3, 0.05}}});
  const Task<Network> task = problem.task(6, limits);
  Ilqr ilqr(problem.model, task);
  auto plan = ilqr.blank();
  const VectorXd start = vector({2, -1, 1});
  CHECK(ilqr.improve(start, VectorXd::Zero(2), plan, 100) == Status::ok);
  CHECK(plan.u.front().norm() > 0.1);
  for (int trial = 0; trial < 100; ++trial) {
    VectorXd x = start;
    double cost = 0;
    for (VectorXd u : plan.u) {
      u += 0.002 * random.normal(2, 1);
      ilqr.limits().project(u);
      cost += task.cost(x, u);
      x = problem.A * x + problem.B * u;
    }
    CHECK(cost >= plan.cost * (1 - 1e-6));
  }
}

TEST_CASE("a differenced cost keeps its cross terms, also where they cancel along the diagonal") {
  const double cross = GENERATE(0.0, 1.0);
  const Network model = neural_model<double>({.states = 2, .inputs = 1}, {.hidden = {}});
  const MatrixXd H{{4, cross, -cross}, {cross, 2, 0}, {-cross, 0, 2}};
  const auto cost = [&](const VectorXd& x, const VectorXd& u) {
    const VectorXd z = vector({x(0), x(1), u(0)});
    return z.dot(H.lazyProduct(z)) / 2;
  };
  detail::QuadraticCost<Network> expansion(model);
  expansion.expand(cost, vector({0.5, -0.5}), vector({0.25}));
  CHECK((expansion.hessian - H).norm() < 1e-6);
  CHECK((expansion.gradient - H.lazyProduct(vector({0.5, -0.5, 0.25}))).norm() < 1e-9);
}

TEST_CASE("the planner escapes the hanging equilibrium and allocates nothing") {
  const examples::SwingUp problem = examples::pendulum_swing_up();
  const examples::Truth truth({.states = 2,
                               .inputs = 1,
                               .angles = {0},
                               .drift = [](const auto& x, const auto& u,
                                           auto& f) { f = Pendulum<double>{.friction = 0}.drift(x, u); },
                               .integration = Integration::euler});
  Planner planner(truth, problem.task(truth), {.starts = 3, .first_iterations = 10, .rival_iterations = 1});
  Simulator plant(problem.plant);
  VectorXd u(1), next;
  std::size_t allocations = 0;
  bool kept = true;
  for (int t = 0; t < 70; ++t) {
    allocations +=
        testing::allocations_in([&] { kept = kept && planner.propose(plant.state(), u) == Status::ok; });
    kept = kept && std::abs(u(0)) <= 2 && plant.step(u, next) == Status::ok;
  }
  CHECK(kept);
  CHECK(allocations == 0);
  CHECK(std::abs(problem.tilt(plant.state())) < 0.1);
}

TEST_CASE("a bad task or state is named, and the planner's input stays safe") {
  const examples::SwingUp problem = examples::pendulum_swing_up();
  VectorXd u;
  Planner planner(problem.true_model(), problem.task(problem.true_model()));
  CHECK(planner.propose(vector({NAN, 0}), u) == Status::non_finite);
  CHECK(u == vector({0}));
  CHECK(planner.propose(vector({0}), u) == Status::wrong_size);
  CHECK(Planner(problem.true_model(), {.dt = 0.1, .horizon = 5, .inputs = {.max_norm = 1}})
            .propose(vector({0, 0}), u) == Status::invalid_option);
  CHECK(Planner(problem.true_model(), {.dt = -1, .inputs = {.box = {{2}, {3}}, .safe = {2.5}}})
            .propose(vector({0, 0}), u) == Status::invalid_time_step);
  CHECK(u == vector({2.5}));
  CHECK(Planner(problem.true_model(), {.dt = 0.1, .horizon = 1 << 30}).check().status == Status::too_large);
}

TEST_CASE("equilibria and their linearisations have their closed forms") {
  const examples::SwingUp problem = examples::pendulum_swing_up();
  const examples::Truth pendulum = problem.true_model();
  const auto top = find_equilibrium(pendulum, 0.05, vector({2.8, 0.5}), vector({0}), {.fixed_inputs = true});
  REQUIRE(top.status() == Status::ok);
  CHECK((top->x - vector({std::numbers::pi, 0})).norm() < 1e-8);
  CHECK((top->A - MatrixXd{{1, 0.05}, {0.75, 1}}).norm() < 1e-8);
  CHECK((top->B - vector({0, 0.15})).norm() < 1e-8);

  const auto leaning = find_equilibrium(pendulum, 0.05, vector({0.3, 0}), vector({0}), {.fixed_states = {0}});
  CHECK(leaning->u(0) == Approx(5 * std::sin(0.3)));
  CHECK(find_equilibrium(pendulum, 0.05, vector({0, 0}), vector({6}), {.fixed_inputs = true}).status() ==
        Status::not_converged);
}

}  // namespace planner_test
