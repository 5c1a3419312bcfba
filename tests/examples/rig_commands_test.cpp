#include <numbers>

#include "cases/benches.hpp"
#include "probedyn/io/c_header.hpp"
#include "rig_harness.hpp"

namespace rig_commands_test {

using namespace rig_harness;
using testing::Scratch;

Arguments control(const examples::Bench& bench, const std::string& folder) {
  return {"control",     "--positions",
          "1",           "--inputs",
          "1",           "--lock-step",
          "--out",       folder,
          "--max-input", examples::format_number(bench.high),
          "--dt",        examples::format_number(bench.dt),
          "--steps",     std::to_string(bench.steps)};
}

TEST_CASE("rig takes a new target on the plant's line, keeps it past bad ones, and reads labelled lines") {
  const examples::Bench bench = examples::random_bench("slide", 2);
  const Scratch scratch;
  Terminal terminal(control(bench, scratch / "run") + Arguments{"--target", "0.2", "--state-limits", "0.5"});
  examples::BenchPlant plant(bench, 1);
  for (int t = 0; t <= bench.steps; ++t) {
    if (t == 500) CHECK(plant.x(0) == Approx(0.2).margin(0.04));
    if (t == 500) terminal.write("target -0.2\ntarget 0.7\ntarget up\n");
    terminal.write("position: " + examples::format_number(plant.read()(0)) + "\r\n");
    plant.step(terminal.read()(0));
  }
  const Result result = terminal.finish();
  CAPTURE(result.err);
  CHECK(result.status == 0);
  CHECK(plant.x(0) == Approx(-0.2).margin(0.04));
  CHECK(result.err.find("target up") != std::string::npos);
}

TEST_CASE("rig takes angles in degrees, and starts from the model of an earlier run") {
  const examples::Bench bench = examples::random_bench("pendulum", 2);
  const Scratch scratch;
  const auto raise = [&](const std::string& folder, const Arguments& more) {
    Terminal terminal(control(bench, scratch / folder) +
                      Arguments{"--angles", "1", "--turn", "360", "--target", "180"} + more);
    examples::BenchPlant plant(bench, 1);
    for (int t = 0; t <= bench.steps; ++t)
      plant.step(terminal.exchange(plant.read() * 180 / std::numbers::pi)(0));
    const Result result = terminal.finish();
    CAPTURE(result.err);
    REQUIRE((result.status == 0 && plant.at_target()));
    const std::string log = testing::read_file(scratch / (folder + "/log.csv"));
    return rows_of(log.substr(0, log.find("# stage: moving"))).size();
  };
  const std::size_t explored = raise("first", {});
  CHECK(raise("second", {"--model", scratch / "first/dynamics.json"}) < explored);
}

TEST_CASE("rig explores an unstable plant under a stabiliser, given as gains or as an exported controller") {
  examples::Bench bench{.drift = [](const Eigen::Vector4d& x, double force,
                                    double) { return Eigen::Vector4d(x(2), 0, 400 * (x(0) + force), 0); },
                        .start = {0.01, 0, 0, 0},
                        .dt = 0.004,
                        .resolution = 1e-4,
                        .steps = 500,
                        .limits = {0.3}};
  const Scratch scratch;
  const auto hold = [&](const std::string& folder, const std::string& stabiliser) {
    Terminal terminal(control(bench, scratch / folder) +
                      Arguments{"--target", "0", "--state-limits", "0.3", "--stabiliser", stabiliser});
    examples::BenchPlant plant(bench, 1);
    for (int t = 0; t <= bench.steps; ++t) {
      plant.step(terminal.exchange(plant.read())(0));
      REQUIRE(plant.usage() < 1);
    }
    const Result result = terminal.finish();
    CAPTURE(result.err);
    REQUIRE(result.status == 0);
  };
  hold("first", "3,0.12");
  const auto law = probedyn::pd_law(MatrixXd::Constant(1, 1, 3), MatrixXd::Constant(1, 1, 0.12),
                                    {VectorXd::Zero(1), VectorXd::Zero(1)}, bench.dt);
  hold("second", scratch.write("controller.h", *probedyn::c_header(*law)));

  for (const std::string bad : {"3", "1,2,3,4", "missing.h"}) {
    const Result refused = run_rig(control(bench, scratch / "bad") +
                                   Arguments{"--command", "true", "--target", "0", "--stabiliser", bad});
    CHECK(refused.status == 2);
    CHECK(refused.err.find("--stabiliser") != std::string::npos);
  }
}

TEST_CASE("rig explore learns a linear plant of 20 states") {
  constexpr int states = 20, inputs = 6, steps = 500;
  probedyn::Random random(1);
  const MatrixXd mixing = random.normal(states, states), B = 0.06 * random.normal(states, inputs);
  const MatrixXd A = 0.96 * MatrixXd::Identity(states, states) + 0.014 * (mixing - mixing.transpose());
  const Scratch scratch;
  Terminal terminal(Arguments{"explore", "--lock-step", "--out", scratch / "run"} +
                    sizes(states, inputs, steps, 1, 0.02));
  VectorXd x = VectorXd::Zero(states);
  for (int t = 0; t <= steps; ++t) x = A * x + B * terminal.exchange(x);
  const json report = terminal.finish().report;
  for (int i = 0; i < states; ++i)
    CHECK(report["one_step_rmse"][i].get<double>() < 0.1 * report["no_change_rmse"][i].get<double>());
}

TEST_CASE("power_on films two poles and an acrobot through a change of target") {
  const std::string plant = GENERATE("two-poles", "acrobot");
  const Scratch scratch;
  const Result result = parsed(
      testing::run({testing::example("power_on"), "--json", "--film", plant, "--out", scratch / "film"}));
  CHECK(result.report["held_from_s"].size() == 2);
  CHECK(testing::read_file(result.report["picture"].get<std::string>()).ends_with("</svg>\n"));
}

}  // namespace rig_commands_test
