// A model with only the members that the concept lists, in every learner and loop.
#include "support/own_model.hpp"

#include <numbers>

#include "probedyn/control/planner.hpp"
#include "probedyn/design/baselines.hpp"
#include "probedyn/design/greedy.hpp"
#include "probedyn/learn/adam.hpp"
#include "probedyn/learn/sgd.hpp"
#include "probedyn/loops/checked_task.hpp"
#include "probedyn/models/any_model.hpp"
#include "probedyn/plants/pendulum.hpp"
#include "probedyn/plants/sampled.hpp"
#include "support/allocations.hpp"

namespace own_model_test {
using namespace probedyn;
using std::numbers::pi;
using testing::OwnPendulum;
using Plant = SampledPlant<Pendulum<double>>;

static_assert(FilteredModel<OwnPendulum> && !FeatureModel<OwnPendulum>);

const Eigen::Vector3d truth(15, 0.1, 3);
const ExplorerOptions exploring{.dt = 0.05, .inputs = {.max_norm = 1}};

Plant pendulum(std::vector<Index> measured) {
  return {{truth(0), truth(1), truth(2)}, {.dt = 0.05, .measured = std::move(measured), .noise = 1e-4}};
}

/// Returns the allocations of the loop's calls.
template <class L>
std::size_t drive(L& loop, Plant& plant, int steps) {
  REQUIRE(loop.check());
  typename L::Reading reading = plant.read();
  typename L::Input u = L::Input::Zero(1);
  std::size_t allocations = 0;
  for (int t = 0; t < steps; ++t) {
    allocations += testing::allocations_in([&] { static_cast<void>(loop.propose(reading, u)); });
    const typename L::Reading next = plant.step(u);
    allocations += testing::allocations_in([&] { static_cast<void>(loop.observe(reading, u, next)); });
    reading = next;
  }
  return allocations;
}

double error(const DynamicsModel auto& model) { return (model.parameters() - truth).norm(); }
bool upright(const Plant& plant) { return std::abs(wrapped(plant.state(0) - pi)) < 0.1; }

TEST_CASE("a user's model is learned from states, also behind AnyModel") {
  Explorer own(OwnPendulum{}, exploring);
  Explorer any(AnyModel(OwnPendulum{}), exploring);
  Plant first = pendulum({0, 1}), second = first;
  CHECK(drive(own, first, 100) == 0);
  CHECK(drive(any, second, 100) == 0);
  CHECK(error(own.model()) < 0.05);
  CHECK(error(any.model()) < 0.05);
}

TEST_CASE("a user's model is learned from readings") {
  Explorer explorer(OwnPendulum{}, Sensors{}, exploring);
  Plant plant = pendulum({0});
  CHECK(drive(explorer, plant, 100) == 0);
  CHECK(error(explorer.model()) < 0.05);
}

TEST_CASE("the gradient learners and the other designers take a user's model") {
  const OwnPendulum model;
  Explorer sgd(Sgd(model, {.rate = 0.002}), Greedy(model), exploring);
  Explorer adam(Adam{model}, HeldRandom{model}, exploring);
  Plant first = pendulum({0, 1}), second = first;
  CHECK(drive(sgd, first, 300) + drive(adam, second, 300) == 0);
  CHECK(error(sgd.model()) < 0.9 * error(model));
  CHECK(error(adam.model()) < error(model) / 2);
}

TEST_CASE("a planner holds the top on a user's model") {
  OwnPendulum model;
  model.parameters() = truth;
  const auto cost = [](const auto& x, const auto& u) {
    return 10 * std::pow(x(0) - pi, 2) + 0.1 * x(1) * x(1) + 0.01 * u(0) * u(0);
  };
  Planner planner(model, {.dt = 0.05, .horizon = 20, .inputs = {.max_norm = 2}, .cost = cost});
  Plant plant = pendulum({0, 1});
  plant.state(0) = pi - 0.2;
  drive(planner, plant, 60);
  CHECK(upright(plant));
}

const TaskOptions<OwnPendulum> raising{.dt = 0.05, .inputs = {.max_norm = 2}, .target = {pi}};

TEST_CASE("a task loop raises a pendulum on a user's model") {
  TaskLoop loop(OwnPendulum{}, raising);
  Plant plant = pendulum({0});
  CHECK(drive(loop, plant, 250) == 0);
  CHECK((loop.reached() && upright(plant)));
}

TEST_CASE("a checked task hands over to a controller on a user's model") {
  CheckedTask loop(OwnPendulum{}, raising);
  Plant plant = pendulum({0});
  Eigen::VectorXd reading = plant.read();
  OwnPendulum::Input u;
  for (int t = 0; t < 3000 && !loop.regulated(); ++t) {
    REQUIRE(loop.propose(reading, u) == Status::ok);
    const Eigen::VectorXd next = plant.step(u);
    static_cast<void>(loop.observe(reading, u, next));
    if (loop.plan_due()) static_cast<void>(loop.replan());
    reading = next;
  }
  CHECK((loop.regulated() && upright(plant)));
}

TEST_CASE("a user's model whose members disagree is refused") {
  OwnPendulum model;
  model.parameters().setZero(4);
  CHECK(GaussNewton(model).check().status == Status::wrong_size);
  CHECK(Sgd(model).check().status == Status::wrong_size);
  CHECK(AnyModel(model).check().status == Status::wrong_size);
}

}  // namespace own_model_test
