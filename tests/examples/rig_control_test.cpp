#include <filesystem>
#include <numbers>

#include "probedyn/io/checkpoint.hpp"
#include "probedyn/io/dynamics_json.hpp"
#include "probedyn/models/any_model.hpp"
#include "probedyn/models/mechanism.hpp"
#include "rig_harness.hpp"

namespace rig_control_test {

using namespace rig_harness;
using testing::read_file;
using testing::Scratch;

Arguments furuta(const std::string& mode, const std::string& folder, int steps,
                 const std::string& flags = "") {
  return {mode,
          "--command",
          plant_command("mechanism_plant", flags),
          "--positions",
          "2",
          "--inputs",
          "1",
          "--dt",
          "0.004",
          "--steps",
          std::to_string(steps),
          "--max-input",
          "5",
          "--angles",
          "2",
          "--state-limits",
          "1.57,inf",
          "--out",
          folder};
}

const Arguments upright{"--target", "0,3.14159"};

double tilt(double angle) { return std::abs(probedyn::wrapped(angle - std::numbers::pi)); }

TEST_CASE("rig control balances a Furuta pendulum from its encoders") {
  const Scratch scratch;
  const Result result = run_rig(furuta("control", scratch / "run", 1500) + upright);
  INFO(result.err);
  REQUIRE(result.status == 0);
  CHECK(result.report["reached"] == true);
  CHECK(result.report["steps_outside_limits"] == 0);
  CHECK(result.report["delay"] == 1);
  CHECK(result.report["verdict"] == "validated");
  for (const char* file : {"controller.h", "dynamics.json", "dynamics.c", "dynamics.h"})
    CHECK(std::filesystem::exists(scratch / (std::string("run/") + file)));
  const std::vector<VectorXd> rows = rows_of(read_file(scratch / "run/log.csv"));
  for (std::size_t k = result.report["reached_at"].get<std::size_t>() + 1; k < rows.size(); ++k)
    REQUIRE(tilt(rows[k](2)) < 0.175);
  const std::string log = read_file(scratch / "run/log.csv"),
                    controller = read_file(scratch / "run/controller.h");
  CHECK(log.find("# stage: exploring") < log.find("# stage: moving"));
  CHECK(log.find("# stage: holding") != std::string::npos);

  // Resuming loses nothing, whether the run is over or its plant has been put back.
  const Result again = run_rig(furuta("control", scratch / "run", 1500) + upright + Arguments{"--resume"});
  CHECK((again.status == 0 && read_file(scratch / "run/log.csv") == log));
  const Result longer = run_rig(furuta("control", scratch / "run", 1510) + upright + Arguments{"--resume"});
  CHECK((longer.status == 3 && longer.report["reached"] == false));
  CHECK(longer.report["verdict"] == "validated");
  CHECK(read_file(scratch / "run/controller.h") == controller);
}

TEST_CASE("rig control exits with 3 short of its target, and refuses a bad one before anything moves") {
  const Scratch scratch;
  const Result early = run_rig(furuta("control", scratch / "run", 30) + upright);
  CHECK(early.status == 3);
  CHECK(early.report["reached"] == false);
  CHECK(early.report["reason"].get<std::string>().find("Run for longer") != std::string::npos);
  for (const Arguments& flags :
       {Arguments{"--target", "2,0"}, Arguments{"--target", "0"}, Arguments{},
        upright + Arguments{"--actuated", "3"}, upright + Arguments{"--delay", "-1"}}) {
    CHECK(run_rig(furuta("control", scratch / "none", 30) + flags).status == 2);
    CHECK(!std::filesystem::exists(scratch / "none/log.csv"));
  }
}

TEST_CASE("rig explore learns a mechanism from its positions") {
  const Scratch scratch;
  const Result result = run_rig(furuta("explore", scratch / "run", 500));
  REQUIRE(result.status == 0);
  CHECK(result.report["steps_outside_limits"] == 0);
  auto model = probedyn::mechanism_model({.joints = 2, .angles = {1}, .actuated = {0}});
  REQUIRE(probedyn::load_model(result.report["mechanism"].get<std::string>(), model));
  // With the pole level, gravity alone turns it: 3 g / (2 length).
  CHECK(model.drift(Eigen::Vector4d(0, std::numbers::pi / 2, 0, 0), VectorXd::Zero(1))(3) ==
        Approx(-114.07).epsilon(0.02));
}

TEST_CASE("rig keeps bounds on each input, rate limits, and state limits on one side") {
  const std::string mode = GENERATE("explore", "control", "regulate");
  const Scratch scratch;
  Terminal terminal(Arguments{mode,          "--out", scratch / "run", "--lock-step", "--states",     "1",
                              "--inputs",    "1",     "--dt",          "1",           "--steps",      "300",
                              "--input-min", "0",     "--input-max",   "100",         "--max-change", "40",
                              "--state-max", "60"} +
                    (mode == "control"    ? Arguments{"--target", "50"}
                     : mode == "regulate" ? Arguments{"--setpoint", "50"}
                                          : Arguments{}));
  probedyn::Random random(1);
  double temperature = 20, last = 0, hottest = 0;
  for (int t = 0; t < 300; ++t) {
    const double u = terminal.exchange(VectorXd::Constant(1, temperature))(0);
    CAPTURE(mode, t, last, u);
    REQUIRE((u >= 0 && u <= 100 && std::abs(u - last) <= 40 + 1e-6));  // a device is sent nine digits
    last = u;
    temperature += 0.05 * (20 - temperature) + 0.04 * u + 0.02 * random.normal();
    hottest = std::max(hottest, temperature);
  }
  terminal.exchange(VectorXd::Constant(1, temperature));
  CAPTURE(mode, hottest);
  CHECK(terminal.finish().status == 0);
  CHECK((hottest > 40 && hottest < 61));
  if (mode != "explore") CHECK(temperature == Approx(50).margin(1));
}

TEST_CASE("rig control raises a MuJoCo arm with two weak motors from its encoders") {
  SKIP_UNLESS(std::filesystem::exists(testing::example("mujoco_plant")), "MuJoCo is not installed");
  const Scratch scratch;
  const Result result = run_rig(
      {"control", "--command", plant_command("mujoco_plant", "--positions --gears 3,1 --milliseconds 20"),
       "--positions", "2", "--inputs", "2", "--dt", "0.02", "--steps", "700", "--max-input", "1", "--angles",
       "1,2", "--target", "3.14159,0", "--out", scratch / "run"});
  REQUIRE(result.status == 0);
  const VectorXd last = rows_of(read_file(scratch / "run/log.csv")).back();
  CHECK((tilt(last(1)) < 0.1 && std::abs(last(2)) < 0.1));
}

TEST_CASE("folders that rig 0.1.0 wrote are resumed with every sample") {
  const auto [name, flags, steps] = GENERATE(table<std::string, Arguments, int>(
      {{"rig_explore", {"explore", "--hidden", "3", "--state-limits", "5,inf,inf"}, 120},
       {"rig_regulate", {"regulate", "--epoch", "250"}, 600},
       {"rig_probing", {"regulate"}, 20}}));
  const Scratch scratch;
  std::filesystem::copy(PROBEDYN_SOURCE_DIR "/tests/stored/0.1.0/" + name, scratch / "run");
  const std::string log = read_file(scratch / "run/log.csv");
  if (name == "rig_explore") {
    auto network = probedyn::neural_model<double>({.states = 3, .inputs = 2}, {.hidden = {3}});
    CHECK(probedyn::load_model(scratch / "run/network.bin", network).message.empty());
  }
  const Arguments resume{"--command",    plant_command("servo_plant"), "--lock-step", "--resume", "--out",
                         scratch / "run"};
  CHECK(run_rig(flags + resume + sizes(3, 2, steps + 30, 2, 0.02)).status == 2);
  const Result result = run_rig(flags + resume + sizes(3, 2, steps + 30, 3, 0.02));
  CAPTURE(name, result.err);
  CHECK(result.report["steps"] == steps + 30);
  CHECK(read_file(scratch / "run/log.csv").starts_with(log));
  if (name == "rig_explore") CHECK(result.report["samples_learned"] >= steps + 25);
  if (name == "rig_regulate") CHECK(result.status == 0);
}

TEST_CASE("folders that rig 0.2.0 wrote are resumed with every sample, and their models and controllers") {
  const Arguments servo = Arguments{"--command", plant_command("servo_plant")};
  const Arguments cartpole{"--command",   plant_command("mechanism_plant", "--plant cartpole"),
                           "--positions", "2",
                           "--inputs",    "1",
                           "--angles",    "2",
                           "--dt",        "0.033333333",
                           "--max-input", "10",
                           "--steps"};
  const auto [name, flags, steps] = GENERATE_COPY(table<std::string, Arguments, int>(
      {{"rig_control", Arguments{"control", "--target", "0,3.14159"} + cartpole + Arguments{"1200"}, 1200},
       {"rig_mechanism", Arguments{"explore", "--state-limits", "2,inf"} + cartpole + Arguments{"110"}, 110},
       {"rig_explore",
        Arguments{"explore", "--hidden", "3", "--state-limits", "5,inf,inf"} + servo +
            sizes(3, 2, 150, 3, 0.02),
        150},
       {"rig_network",
        Arguments{"control", "--hidden", "3", "--target", "0,0,0"} + servo + sizes(3, 2, 90, 3, 0.02), 90},
       {"rig_regulate", Arguments{"regulate", "--epoch", "250"} + servo + sizes(3, 2, 700, 3, 0.02), 700}}));
  const Scratch scratch;
  std::filesystem::copy(PROBEDYN_SOURCE_DIR "/tests/stored/0.2.0/" + name, scratch / "run");
  const std::string log = read_file(scratch / "run/log.csv");
  if (name == "rig_control" || name == "rig_explore") {
    CHECK(probedyn::read_dynamics(scratch / "run/dynamics.json").message().empty());
    probedyn::AnyModel model =
        name == "rig_control"
            ? probedyn::AnyModel(probedyn::mechanism_model({.joints = 2, .angles = {1}, .actuated = {0}}))
            : probedyn::AnyModel(probedyn::neural_model<double>({.states = 3, .inputs = 2}, {.hidden = {3}}));
    CHECK(probedyn::load_model(scratch / (name == "rig_control" ? "run/mechanism.bin" : "run/network.bin"),
                               model)
              .message.empty());
  }
  const Result result = run_rig(flags + Arguments{"--lock-step", "--resume", "--out", scratch / "run"});
  CAPTURE(name, result.err);
  CHECK(result.report["steps"] == steps);
  CHECK(read_file(scratch / "run/log.csv").starts_with(log));
  if (name != "rig_regulate") CHECK(result.report["samples_learned"] >= 0.75 * steps);
  if (name != "rig_network") CHECK(result.status == 0);
  if (name == "rig_control" || name == "rig_regulate") CHECK(result.report["verdict"] == "validated");
}

TEST_CASE("power_on holds mechanisms of random build, sensors and delay inside their limits") {
  const json report = json::parse(testing::run({testing::example("power_on"), "--plant", "random", "--trials",
                                                "6", "--seed", "900", "--seconds", "15", "--json"})
                                      .out);
  CHECK(report["held"] == 6);
  CHECK(report["claimed"] == 6);
  CHECK(report["median_s"] < 5.6);
  for (const double usage : report["usage"]) CHECK(usage < 1.1);
}

}  // namespace rig_control_test
