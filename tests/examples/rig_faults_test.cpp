#include <filesystem>

#include "cases/benches.hpp"
#include "rig_harness.hpp"

namespace rig_faults_test {

using namespace rig_harness;
using examples::Bench;
using examples::format_number;
using testing::read_file;
using testing::Scratch;

Arguments flags_for(const Bench& bench, const std::string& folder) {
  const bool regulates = bench.mode == Bench::Mode::regulate;
  return {regulates ? "regulate" : "control",
          regulates ? "--states" : "--positions",
          "1",
          "--inputs",
          "1",
          "--lock-step",
          "--out",
          folder,
          regulates ? "--setpoint" : "--target",
          format_number(bench.target[0]),
          "--state-limits",
          format_number(bench.limits[0]),
          "--input-min",
          format_number(bench.low),
          "--input-max",
          format_number(bench.high),
          "--dt",
          format_number(bench.dt),
          "--steps",
          std::to_string(bench.steps)};
}

/// Serves the plant until rig ends.
Result serve(const Bench& bench, const Arguments& flags, double& last_input) {
  Terminal terminal(flags);
  examples::BenchPlant plant(bench, 1);
  for (std::optional<VectorXd> u; (u = terminal.exchange_unless_ended(plant.read()));)
    plant.step(last_input = (*u)(0));
  return terminal.finish();
}

TEST_CASE(
    "rig stops at a fault with the safe input, names the signal, and can be resumed once it is mended") {
  const auto [kind, trouble, status, signal] = GENERATE(
      table<std::string, std::string, std::string, std::string>({{"oven", "zero", "sensor_stuck", "x1"},
                                                                 {"slide", "unplugged", "no_response", "u1"},
                                                                 {"slide", "end stop", "stalled", "x1"}}));
  const Bench healthy = examples::random_bench(kind, 1), broken = examples::with_trouble(healthy, trouble, 1);
  const Scratch scratch;
  const Arguments flags = flags_for(healthy, scratch / "run");
  double last_input = 1;
  const Result result = serve(broken, flags, last_input);
  CAPTURE(broken.name, result.err);
  CHECK((result.status == 3 && last_input == 0));
  CHECK(result.report["status"] == status);
  CHECK(result.report["steps"] < healthy.steps);
  CHECK(result.report["reached"] == false);
  CHECK(result.report["reason"].get<std::string>().find(signal) != std::string::npos);
  CHECK(read_file(scratch / "run/log.csv").find("# stage: stopped") != std::string::npos);
  if (trouble != "end stop") CHECK(serve(healthy, flags + Arguments{"--resume"}, last_input).status == 0);
}

TEST_CASE("rig refuses a set point below room temperature, and says what can be reached") {
  Bench bench = examples::random_bench("oven", 1);
  bench.target = {10};
  const Scratch scratch;
  double last_input = 1;
  const Result result = serve(bench, flags_for(bench, scratch / "run"), last_input);
  CHECK(result.status == 3);
  CHECK(result.report["status"] == "unreachable");
  CHECK(result.report["reason"].get<std::string>().find("no nearer to 10 than") != std::string::npos);
  CHECK(!std::filesystem::exists(scratch / "run/controller.h"));
}

TEST_CASE("on a terminal rig shows the time, the stage, who has the plant and how far off it is") {
  const Descriptor screen(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK));
  REQUIRE((screen && ::grantpt(screen.get()) == 0 && ::unlockpt(screen.get()) == 0));
  const std::string path = ::ptsname(screen.get());
  const Descriptor held(::open(path.c_str(), O_RDWR | O_NOCTTY));
  const Scratch scratch;
  testing::run(Arguments{"sh", "-c", R"(exec "$@" 2>"$0")", path} +
               rig_command(Arguments{"control", "--command", plant_command("servo_plant"), "--target",
                                     "1,0,0", "--out", scratch / "run"} +
                           sizes(3, 2, 10, 1, 0.02)));
  std::string shown(4096, '\0');
  REQUIRE(::read(screen.get(), shown.data(), shown.size()) > 0);
  CHECK(shown.starts_with("\r0 of 0.2 s, exploring, by the explorer, off by -1 "));
}

}  // namespace rig_faults_test
