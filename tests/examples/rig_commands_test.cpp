#include <numbers>

#include "cases/benches.hpp"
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

}  // namespace rig_commands_test
