#include <cmath>
#include <deque>
#include <nlohmann/json.hpp>
#include <sstream>

#include "probedyn/core/random.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

namespace identify_files_test {

using nlohmann::json;
using testing::Scratch;

/// Lags of 90 and 6 s, a gain of 300 and a dead time of 2 s, at 1 Hz.
struct Heater {
  double element = 0, temperature = 0;
  std::deque<double> waiting{0, 0};

  double step(double power) {
    waiting.push_back(power);
    for (int part = 0; part < 50; ++part) {
      element += 0.02 * (300 * waiting.front() - element) / 6;
      temperature += 0.02 * (element - temperature) / 90;
    }
    waiting.pop_front();
    return 20 + temperature;
  }
};

template <class Power>
std::string heater_log(int rows, Power power) {
  probedyn::Random random(3);
  std::ostringstream text;
  text << "t,temp,power\n";
  Heater heater;
  double temperature = 20;
  for (int t = 0; t < rows; ++t) {
    const double u = power(t, random);
    text << t << ',' << temperature + 0.05 * random.normal() << ',' << u << '\n';
    temperature = heater.step(u);
  }
  return text.str();
}

std::string random_steps() {
  return heater_log(2000, [level = 0.0](int t, probedyn::Random& random) mutable {
    return t % 25 == 0 ? level = random.uniform(0.1, 0.4) : level;
  });
}

testing::Finished identify(const std::string& log, std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(),
               {testing::example("identify"), log, "--states", "temp", "--inputs", "power", "--json"});
  return testing::run(flags);
}

TEST_CASE("a single step gives its gain and its lags, however long the rest before it") {
  const auto [before, after] =
      GENERATE(std::pair(1, 600), std::pair(20, 600), std::pair(300, 600), std::pair(100, 3000));
  const Scratch scratch;
  const std::string log =
      heater_log(before + after, [start = before](int t, auto&) { return t < start ? 0 : 0.2; });
  const json result = json::parse(identify(scratch.write("step.csv", log)).out);
  CAPTURE(before, result["reason"]);
  CHECK((result["bad_rows"] == 0 && result["verdict"] != "model_inadequate"));
  CHECK(result["state_space"]["steady_gain"][0][0].get<double>() == Approx(300).epsilon(0.01));
  CHECK(result["state_space"]["modes"][0]["time_constant"].get<double>() == Approx(90).epsilon(0.03));
}

TEST_CASE("the PID holds the true plant under a load, and the answer says what it relies on") {
  const Scratch scratch;
  const json result = json::parse(identify(scratch.write("log.csv", random_steps())).out);
  REQUIRE(result.contains("pid"));
  CHECK(result["relies_on"][0].get<std::string>().find("has raised temp") != std::string::npos);
  const double gain = result["pid"]["gain"], integral_time = result["pid"]["integral_time"],
               derivative_time = result["pid"]["derivative_time"], strength = GENERATE(0.6, 1.0, 1.5);
  Heater heater;
  double y = 20, last = y, sum = 0, slope = 0;
  for (int t = 0; t < 1500; ++t) {
    sum += 80 - y;
    slope += (y - last - slope) / (1 + derivative_time / 10);
    last = y;
    y = heater.step(strength * gain * (80 - y + sum / integral_time - derivative_time * slope) - 0.05);
  }
  CHECK(y == Approx(80).margin(0.01));
}

TEST_CASE("a stretch of a log, and a log with no clock, give the plant in seconds") {
  const Scratch scratch;
  const std::string log = scratch.write("log.csv", random_steps());
  CHECK(json::parse(identify(log, {"--from", "500", "--to", "1500"}).out)["transitions"].get<double>() ==
        Approx(1000).margin(40));
  CHECK(identify(log, {"--dt", "2"}).status == 2);
  const std::string bare = scratch.write("bare.csv", "row" + random_steps().substr(1));
  CHECK(json::parse(identify(bare, {"--dt", "0.5"}).out)["state_space"]["modes"][0]["time_constant"]
            .get<double>() == Approx(45).epsilon(0.03));
}

TEST_CASE("identify replaces only the files that it wrote, and names its C") {
  const Scratch scratch;
  const std::string log = scratch.write("log.csv", random_steps()),
                    own = scratch.write("controller.h", "mine");
  CHECK(identify(log, {"--out", scratch / ""}).status == 2);
  for (int run = 0; run < 2; ++run)
    CHECK(identify(log, {"--out", scratch / "", "--name", "oven"}).status == 0);
  CHECK(testing::read_file(own) == "mine");

  // Two controllers of one name stop the build, and one that is included twice does not.
  REQUIRE(identify(log, {"--out", scratch / "other", "--name", "oven", "--setpoint", "90"}).status == 0);
  const auto builds = [&](const std::string& second) {
    const std::string source =
        scratch.write("main.c", "#include \"oven_controller.h\"\n#include \"" + second + "\"\n");
    return testing::run({PROBEDYN_C_COMPILER, "-fsyntax-only", source}).status == 0;
  };
  CHECK(builds("oven_controller.h"));
  CHECK(!builds("other/oven_controller.h"));
}

TEST_CASE("a network gives no gain to an input that never moved, and says where it has no data") {
  const Scratch scratch;
  const auto log = [&](const std::string& name, double level, double valve) {
    probedyn::Random random(4);
    std::ostringstream text;
    text << "temp,power,valve\n";
    double x = 0;
    for (int t = 0; t < 600; ++t) {
      const double u = level * random.uniform(-1, 1);
      text << x + 0.002 * random.normal() << ',' << u << ',' << valve << '\n';
      x = 0.8 * x + std::tanh(2 * u);
    }
    return scratch.write(name, text.str());
  };
  const auto fit = [&](const std::string& tested) {
    return json::parse(testing::run({testing::example("identify"), log("fit.csv", 1, 3), "--states", "temp",
                                     "--inputs", "power,valve", "--model", "mlp", "--validate", tested,
                                     "--json", "--out", scratch / "out"})
                           .out);
  };
  const json same = fit(log("same.csv", 1, 3)), opened = fit(log("opened.csv", 1, 9));
  CHECK(same["free_run_rmse"] == opened["free_run_rmse"]);
  CHECK(same["notes"].dump().find("valve never moved") != std::string::npos);
  CHECK(same["notes"].dump().find("learned only") == std::string::npos);
  CHECK(opened["notes"].dump().find("learned only 3 to 3") != std::string::npos);
  CHECK(testing::read_file(scratch / "out/dynamics.h").find("valve from 3 to 3") != std::string::npos);
}

}  // namespace identify_files_test
