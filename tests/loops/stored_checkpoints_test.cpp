// Files saved by released versions must keep loading. Never regenerate one: add a file for each new format.
#include <nlohmann/json.hpp>

#include "loops/stored_loops.hpp"
#include "loops/stored_objects.hpp"
#include "probedyn/io/checkpoint.hpp"
#include "probedyn/loops/receding_horizon.hpp"
#include "receding_horizon/experiment.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

namespace stored_checkpoints_test {
using namespace probedyn;

TEST_CASE("an explorer saved in format 1 loads, with what it had learned") {
  const std::string path = PROBEDYN_SOURCE_DIR "/tests/loops/explorer_format_1.bin";
  auto model = testing::pendulum_network(0, {2});
  Explorer explorer(model, {.dt = 0.05, .inputs = {.max_norm = 1}});
  CHECK(load(path, explorer).message.empty());
  CHECK(explorer.samples() == 80);
  CHECK(testing::pendulum_error(explorer.model()) < 0.1);
  CHECK(load_model(path, model).message.empty());
  CHECK(model.parameters() == explorer.model().parameters());
}

const std::string stored = PROBEDYN_SOURCE_DIR "/tests/stored/0.1.0/";

TEST_CASE("every kind of explorer saved by 0.1.0 loads whole, keeps its Euler steps, and goes on learning") {
  const auto learned = nlohmann::json::parse(testing::read_file(stored + "learned.json"));
  const Eigen::VectorXd x = testing::vector({0.3, -0.5}), input = testing::vector({0.4});
  testing::for_each_stored_explorer([&](const std::string& name, auto explorer) {
    CAPTURE(name);
    const auto blank = explorer;
    REQUIRE(load(stored + name + ".bin", explorer).message.empty());
    CHECK(explorer.samples() == learned[name]["samples"]);
    CHECK(explorer.model().integration() == Integration::euler);
    CHECK(explorer.model().drift(x, input)(1) ==
          Approx(learned[name]["drift"].template get<double>()).epsilon(1e-12));
    if (name != "limited_network" && name != "function")
      CHECK(predict(explorer.learner(), x, input)->deviation(1) ==
            Approx(learned[name]["deviation"].template get<double>()));

    // The migrated run saves in today's format, and is then as good as any.
    const testing::Scratch scratch;
    REQUIRE(save(scratch / "again", explorer));
    auto again = blank;
    REQUIRE(load(scratch / "again", again).message.empty());
    Simulator plant(Pendulum<double>{});
    Eigen::VectorXd u;
    Eigen::Vector2d state, next;
    for (int t = 0; t < 30; ++t) {
      state = plant.state();
      REQUIRE((again.propose(state, u) == Status::ok && plant.step(u, next) == Status::ok));
      static_cast<void>(again.observe(state, u, next));
    }
    CHECK(again.samples() > explorer.samples() + 25);

    if (name != "limited_network") return;
    auto learner = blank.learner();
    auto model = blank.model();
    CHECK(load(stored + "learner.bin", learner).message.empty());
    CHECK(load(stored + "model.bin", model).message.empty());
    CHECK(learner.model().parameters() == explorer.model().parameters());
    CHECK(model.parameters() == explorer.model().parameters());
  });
}

TEST_CASE("a receding-horizon loop saved by 0.1.0 loads with its data and its policy") {
  const auto learned = nlohmann::json::parse(testing::read_file(stored + "learned.json"))["receding_horizon"];
  const examples::horizon::Plant plant;
  auto loop = RecedingHorizon(
      LeastSquares::for_plant(3, 2),
      {plant.weights, plant.noise_covariance, {40, 60, 2000}, EpochStrategy::rrl, {.delta = 1e-6}});
  REQUIRE(load(stored + "receding_horizon.bin", loop).message.empty());
  CHECK(loop.data().samples() == learned["samples"]);
  CHECK(loop.policy().cost == learned["cost"]);
}

TEST_CASE("every kind of loop saved by 0.2.0 loads whole, and goes on from where it was") {
  const std::string folder = PROBEDYN_SOURCE_DIR "/tests/stored/0.2.0/";
  const auto learned = nlohmann::json::parse(testing::read_file(folder + "learned.json"));
  testing::for_each_stored_loop([&](const std::string& name, auto blank, auto plant, int) {
    CAPTURE(name);
    const auto& was = learned[name];
    auto first = blank, loop = blank;
    REQUIRE(load(folder + name + ".bin", first).message.empty());
    // The migrated run saves in today's format, and is then as good as any.
    const testing::Scratch scratch;
    REQUIRE(save(scratch / "again", first));
    REQUIRE(load(scratch / "again", loop).message.empty());
    if constexpr (requires { loop.model(); })
      CHECK(loop.model().parameters().norm() == Approx(was["parameter_norm"].template get<double>()));
    if constexpr (requires { loop.policy_epoch(); }) CHECK(loop.policy_epoch() == was["policy_epoch"]);
    if constexpr (requires { loop.regulated(); })
      CHECK((loop.regulated() && loop.regulator().data().size() == was["regulator_samples"]));

    const std::vector<double> state = was["state"], reading = was["reading"];
    std::ranges::copy(state, plant.state.begin());
    Eigen::VectorXd u = loop.step(Eigen::VectorXd::Map(reading.data(), std::ssize(reading)));
    CHECK(u(0) == Approx(was["next_input"].template get<double>()).margin(1e-3));
    for (int t = 0; t < 100; ++t) u = loop.step(plant.step(u));
    CHECK(!loop.fault());
    if constexpr (requires { loop.reached(); }) CHECK(loop.reached());
  });

  SensorLearner learner(mechanism_model({.joints = 1, .angles = {0}}), 0.05, {},
                        {.refit_effort = 150, .buffer = 256});
  CHECK(load(folder + "sensor_learner.bin", learner).message.empty());
  CHECK(learner.informed());
}

}  // namespace stored_checkpoints_test
