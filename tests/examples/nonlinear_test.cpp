#include <cstdlib>
#include <filesystem>
#include <numbers>
#include <sstream>

#include "support/process.hpp"
#include "support/second_order.hpp"
#include "support/shared.hpp"

namespace nonlinear_program_test {

using nlohmann::json;
using Arguments = std::vector<std::string>;

/// Its motor can lift it to a third of a right angle.
const testing::SecondOrder pendulum{.spring = 0, .cubic = 0, .damping = 0.2, .gain = 5, .gravity = 10};
const probedyn::Sampling sampling{.dt = 0.05, .angles = {0}, .noise = 0.001};

std::string pendulum_log(std::uint64_t seed) {
  probedyn::SampledPlant plant(pendulum, sampling, seed);
  probedyn::Random random(seed);
  std::ostringstream text;
  text << "t,angle */,torque\n";
  Eigen::VectorXd reading = plant.read(), u(1);
  for (int t = 0; t < 600; ++t) {
    if (t % 12 == 0) u(0) = random.uniform(-1.5, 1.5);
    text << t * sampling.dt << ',' << reading(0) << ',' << u(0) << '\n';
    reading = plant.step(u);
  }
  return text.str();
}

testing::Finished identify(const std::string& log, const Arguments& flags) {
  Arguments arguments{
      testing::example("identify"), log, "--states", "angle */", "--inputs", "torque", "--json"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  return testing::run(arguments);
}

json fit_mechanism(const testing::Scratch& scratch) {
  const testing::Finished finished =
      identify(scratch.write("log.csv", pendulum_log(1)),
               {"--model", "mechanism", "--angles", "angle */", "--out", scratch / "out"});
  INFO(finished.err);
  REQUIRE(finished.status == 0);
  return json::parse(finished.out);
}

TEST_CASE("identify exports a mechanism, and a linear run clears it away") {
  const testing::Scratch scratch;
  const json answer = fit_mechanism(scratch);
  CHECK(answer["verdict"] == "uncertified");
  CHECK(answer["delays"] == json{0});
  const json saved = json::parse(testing::read_file(scratch / "out/dynamics.json"));
  CHECK(saved["kind"] == "mechanism");
  CHECK(saved["dt"].get<double>() == Approx(sampling.dt));
  CHECK(saved["output_names"] == json{"angle */"});
  CHECK(testing::run({PROBEDYN_C_COMPILER, "-std=c99", "-pedantic-errors", "-fsyntax-only",
                      scratch / "out/dynamics.c"})
            .status == 0);
  identify(scratch / "log.csv", {"--out", scratch / "out"});
  CHECK(!std::filesystem::exists(scratch / "out/dynamics.c"));
}

TEST_CASE("identify gives a network for a log that it calls unexcited") {
  const testing::Scratch scratch;
  std::string step = "angle */,torque\n";
  probedyn::Random random;
  for (int t = 0; t < 100; ++t)
    step += std::to_string(std::tanh(t / 30.0) + 0.002 * random.normal()) + ",1\n";
  const std::string log = scratch.write("step.csv", step);
  CHECK(json::parse(identify(log, {}).out)["verdict"] == "insufficient_data");
  const testing::Finished finished =
      identify(log, {"--model", "mlp", "--effort", "0.05", "--validate", log, "--out", scratch / "out"});
  INFO(finished.err);
  REQUIRE(finished.status == 0);
  CHECK(json::parse(finished.out)["free_run_rmse"][0] < 0.02);
  CHECK(json::parse(testing::read_file(scratch / "out/dynamics.json"))["kind"] == "network");
}

TEST_CASE("identify names a bad flag of a nonlinear model") {
  const testing::Scratch scratch;
  const std::string log = scratch.write("log.csv", pendulum_log(1));
  for (const Arguments& flags : std::vector<Arguments>{{"--actuated", "1"},
                                                       {"--actuated", "2", "--model", "mechanism"},
                                                       {"--actuated", "1,1", "--model", "mechanism"},
                                                       {"--delay", "65", "--model", "mechanism"},
                                                       {"--effort", "0", "--model", "mlp"}}) {
    const testing::Finished finished = identify(log, flags);
    CHECK(finished.status == 2);
    CHECK(finished.err.find(flags[0]) != std::string::npos);
  }
}

TEST_CASE("CasADi plans on the exported model, and its inputs swing the true pendulum up") {
  const char* const given = std::getenv("PROBEDYN_CASADI_PYTHON");
  const std::string python = given != nullptr ? given : "python3";
  SKIP_UNLESS(testing::run({"env", python, "-c", "import casadi"}).status == 0, "no CasADi");
  const testing::Scratch scratch;
  fit_mechanism(scratch);
  const testing::Finished planned =
      testing::run({"env", std::string("CC=") + PROBEDYN_C_COMPILER, python,
                    std::string(PROBEDYN_SOURCE_DIR) + "/examples/casadi/swing_up.py", scratch / "out",
                    "--max-input", "1"});
  INFO(planned.err);
  REQUIRE(planned.status == 0);
  probedyn::SampledPlant plant(pendulum, sampling);
  const json plan = json::parse(planned.out);
  for (const double u : plan["inputs"]) {
    CHECK(std::abs(u) <= 1 + 1e-6);
    plant.step(probedyn::Vector<double, 1>(u));
  }
  CHECK(std::abs(plant.state(0) - std::numbers::pi) < 0.1);
  CHECK(std::abs(plant.state(1)) < 0.3);
}

TEST_CASE("compare_your_own writes the curves of a user's plant and designer") {
  const testing::Scratch scratch;
  REQUIRE(testing::run({testing::example("compare_your_own"), scratch / "out"}).status == 0);
  const std::string errors = testing::read_file(scratch / "out/errors.csv");
  const auto error_after = [&](const std::string& row) {
    return std::stod(errors.substr(errors.find(row) + row.size()));
  };
  CHECK(error_after("pump,0,300,") < 0.1 * error_after("pump,0,10,"));
  CHECK(error_after("lookahead,0,300,") < error_after("random,0,300,"));
  CHECK(std::filesystem::exists(scratch / "out/error.gp"));
}

}  // namespace nonlinear_program_test
