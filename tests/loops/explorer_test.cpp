#include "probedyn/loops/explore.hpp"

#include "cases/cases.hpp"
#include "cases/trial.hpp"
#include "probedyn/io/checkpoint.hpp"
#include "support/loop_contract.hpp"
#include "support/pendulum.hpp"
#include "support/process.hpp"

namespace explorer_test {
using namespace probedyn;
using Eigen::VectorXd;
using testing::vector;

const ExplorerOptions usual{.dt = 0.05, .inputs = {.max_norm = 1}};

TEST_CASE("the explorer keeps the loop contract") {
  testing::check_loop_contract(2, [](const InputLimits& limits, bool sound) {
    return Explorer(testing::pendulum_network(), {.dt = sound ? 0.05 : -1, .inputs = limits});
  });
}

TEST_CASE("every learner works with every designer, keeps its input limits and allocates nothing") {
  NEEDS_ALLOCATION_COUNT();
  const examples::Case task = examples::quadrotor_case();
  ExplorerOptions options = examples::explorer_options(task, 0);
  options.inputs = {.max_norm = 10, .box = {{-4, -9}, {9, 9}}, .max_change = {3, 5}, .hold = 2};
  options.guard.horizon = 4;
  for (const std::string& learner : learner_names) {
    for (const std::string& policy : designer_names) {
      CAPTURE(learner, policy);
      const bool thorough = learner == "gauss-newton" && policy == "lookahead";
      options.state_limits = policy == "greedy" || policy == "prbs" ? task.region : Box{};
      const auto model = neural_model(task.layout);
      Explorer explorer(NamedLearner(learner, model), NamedDesigner(policy, model, 6, 0), options);
      Simulator plant(task);
      VectorXd x, next, u = VectorXd::Zero(2), last = u;
      std::size_t allocations = 0;
      bool kept = true;
      for (int t = 0; t < (thorough ? 300 : 24); ++t) {
        x = plant.state();
        allocations += testing::allocations_in([&] { kept = kept && explorer.propose(x, u) == Status::ok; });
        kept = kept && plant.step(u, next) == Status::ok;
        allocations +=
            testing::allocations_in([&] { kept = kept && explorer.observe(x, u, next) == Status::ok; });
        kept = kept && u.norm() <= 10 && u(0) >= -4 && u.cwiseAbs().maxCoeff() <= 9;
        kept = kept && std::abs(u(0) - last(0)) <= 3 && std::abs(u(1) - last(1)) <= 5 &&
               (t % 2 == 0 || u == last);
        last = u;
      }
      CHECK(kept);
      CHECK(allocations == 0);
      CHECK(predict(explorer.learner(), x, u)->deviation(1) > 0);
    }
  }
}

TEST_CASE("the defaults learn the pendulum in float with fixed sizes, and allocate nothing") {
  Explorer explorer(
      neural_model<float, 2, 1>({.angles = {0}, .feature_scale = {1, 1, 8, 1}, .output_scale = {5, 10}}),
      usual);
  Simulator plant(Pendulum<float>{});
  Status status = Status::undecided;
  CHECK(testing::allocations_in([&] { status = explore(explorer, plant, 300); }) == 0);
  CHECK(status == Status::ok);
  CHECK(testing::pendulum_error(explorer.model()) < 0.005);
}

TEST_CASE("a float run of a million samples stays finite, accurate and in constant memory", "[.long]") {
  const double forgetting = GENERATE(1.0, 0.99);
  const auto model =
      neural_model<float, 2, 1>({.angles = {0}, .feature_scale = {1, 1, 8, 1}, .output_scale = {5, 10}});
  Explorer explorer(GaussNewton(model, {.forgetting = forgetting}), Lookahead(model), usual);
  Simulator plant(Pendulum<float>{});
  Status status = Status::undecided;
  CHECK(testing::allocations_in([&] { status = explore(explorer, plant, 1'000'000); }) == 0);
  CHECK(status == Status::ok);
  std::printf("float, forgetting %g: error %.3g after a million samples\n", forgetting,
              testing::pendulum_error(explorer.model()));
  CHECK(testing::pendulum_error(explorer.model()) < 0.005);
}

TEST_CASE("bad options are named, and the input stays safe") {
  const auto status_with = [](auto change) {
    ExplorerOptions options = usual;
    change(options);
    Explorer explorer(testing::pendulum_network(), options);
    VectorXd u;
    CHECK(explorer.propose(vector({0, 0}), u) == explorer.check().status);
    CHECK(explorer.observe(vector({0, 0}), u, vector({0, 0})) == explorer.check().status);
    CHECK(u == vector({0}));
    return explorer.check().status;
  };
  CHECK(status_with([](auto& options) { options.dt = 0; }) == Status::invalid_time_step);
  CHECK(status_with([](auto& options) { options.dt = NAN; }) == Status::invalid_time_step);
  CHECK(status_with([](auto& options) { options.inputs.max_norm = -1; }) == Status::invalid_input_bound);
  CHECK(status_with([](auto& options) { options.region = Box::symmetric({1}); }) == Status::wrong_size);
  CHECK(status_with([](auto& options) { options.state_limits = Box::symmetric({1, -1}); }) ==
        Status::invalid_limits);
  CHECK(status_with([](auto& options) { options.guard.margin = -1; }) == Status::invalid_option);
  CHECK(Explorer(neural_model<double>({}), usual).check().status == Status::wrong_size);
  const auto other = testing::pendulum_network(0, {4});
  CHECK(Explorer(GaussNewton(testing::pendulum_network()), Lookahead(other), usual).check().status ==
        Status::wrong_size);
}

TEST_CASE("bad and marked samples leave the learner as it was") {
  Explorer explorer(testing::pendulum_network(), usual);
  const VectorXd before = explorer.model().parameters();
  const VectorXd x = vector({0.1, 0}), u = vector({1});
  CHECK(explorer.observe(x, u, vector({NAN, 0})) == Status::non_finite);
  CHECK(explorer.observe(x, x, x) == Status::wrong_size);
  CHECK(explorer.observe(x, u, Eigen::Vector3d::Zero()) == Status::wrong_size);
  for (const Mark mark : {Mark::reset, Mark::dropped, Mark::saturated})
    CHECK(explorer.observe(x, u, vector({2, 2}), mark) == Status::ok);
  CHECK(explorer.model().parameters() == before);
  CHECK(explorer.samples() == 0);

  VectorXd proposed;
  CHECK(explorer.propose(vector({INFINITY, 0}), proposed) == Status::non_finite);
  CHECK(proposed == vector({0}));
  CHECK(explorer.propose(u, proposed) == Status::wrong_size);
}

TEST_CASE("rate limits count from the input that the caller resumes with") {
  Explorer explorer(testing::pendulum_network(),
                    {.dt = 0.05, .inputs = {.max_norm = 1, .max_change = {0.1}}});
  REQUIRE(explorer.resume_from(vector({0.7})) == Status::ok);
  VectorXd u;
  REQUIRE(explorer.propose(vector({0, 0}), u) == Status::ok);
  CHECK(std::abs(u(0) - 0.7) <= 0.1);
}

TEST_CASE("a resumed run continues bit for bit, and its model loads alone") {
  const int pause = GENERATE(3, 41, 170);
  ExplorerOptions options = usual;
  if (pause == 41) options.state_limits = Box::symmetric({1, 3});
  const testing::Scratch scratch;
  Explorer original(testing::pendulum_network(), options);
  Simulator plant(Pendulum<double>{});
  const auto run = [](auto& explorer, auto& simulator, int steps) {
    VectorXd u;
    Eigen::Vector2d x, next;
    for (int t = 0; t < steps; ++t) {
      x = simulator.state();
      if (explorer.propose(x, u) != Status::ok || simulator.step(u, next) != Status::ok ||
          explorer.observe(x, u, next) != Status::ok)
        FAIL();
    }
  };
  run(original, plant, pause);
  REQUIRE(save(scratch / "run", original).status == Status::ok);

  auto model = testing::pendulum_network(5);
  REQUIRE(load_model(scratch / "run", model).status == Status::ok);
  CHECK(model.parameters() == original.model().parameters());
  auto wider = testing::pendulum_network(0, {9});
  CHECK(load_model(scratch / "run", wider).status == Status::mismatched_file);

  options.seed = 77;
  Explorer resumed(testing::pendulum_network(5), options);
  REQUIRE(load(scratch / "run", resumed).status == Status::ok);
  Simulator twin = plant;
  run(original, plant, 60);
  run(resumed, twin, 60);
  CHECK(resumed.model().parameters() == original.model().parameters());
  CHECK(twin.state() == plant.state());

  options.inputs.max_norm = 0.5;
  Explorer other(testing::pendulum_network(), options);
  CHECK(load(scratch / "run", other).status == Status::mismatched_file);
}

}  // namespace explorer_test
