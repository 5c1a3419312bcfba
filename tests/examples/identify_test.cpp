#include <cmath>
#include <sstream>
#include <utility>

#include "probedyn/core/random.hpp"
#include "support/process.hpp"
#include "support/shared.hpp"

namespace identify_program_test {

using nlohmann::json;
using Arguments = std::vector<std::string>;

testing::Finished identify(Arguments arguments, const Arguments& more = {}) {
  arguments.insert(arguments.begin(), testing::example("identify"));
  arguments.insert(arguments.end(), more.begin(), more.end());
  return testing::run(arguments);
}

json answer(const Arguments& arguments, Arguments more = {}) {
  more.emplace_back("--json");
  const testing::Finished finished = identify(arguments, more);
  INFO(finished.err);
  json result = json::parse(finished.out);
  CHECK(result.contains("controller") ==
        (result["verdict"] == "certified" || result["verdict"] == "validated"));
  CHECK(finished.status == (result.contains("controller") || result["verdict"] == "uncertified" ? 0 : 3));
  CHECK(result.contains("K") == (result["verdict"] == "certified"));
  CHECK(result.contains("cost") == result.contains("K"));
  return result;
}

bool mentions(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

/// x(t+1) = 1.1 x + u(t-1) - 4, which u = 2 holds at 20. The actuator saturates `limit` away from that.
std::string delayed_log(double dither, double limit = 100) {
  probedyn::Random random(1);
  std::ostringstream text;
  text << "t,x,u\n";
  double x = 20;
  double pending = 2;
  for (int t = 0; t < 600; ++t) {
    const double u = 2 - 0.5 * (x - 20) - 0.5 * (pending - 2) + dither * random.normal();
    text << 0.01 * t << ',' << x << ',' << u << '\n';
    x = 1.1 * x + std::clamp(std::exchange(pending, u), 2 - limit, 2 + limit) - 4 + 0.05 * random.normal();
  }
  return text.str();
}

constexpr const char* closed_loop = R"(#include <stdio.h>
#include "out/controller.h"
int main(void) {
  controller_state state;
  double x = 25, pending = 2, u;
  int t;
  controller_reset(&state);
  for (t = 0; t < 600; ++t) {
    controller_step(&state, &x, &u);
    x = 1.1 * x + pending - (t < 50 ? 4 : 4.3);
    pending = u;
  }
  printf("%f", x);
  return 0;
}
)";

TEST_CASE("identify's C header holds an unstable, delayed plant at its set point under a load") {
  const testing::Scratch scratch;
  const Arguments job{
      scratch.write("log.csv", delayed_log(0.5)), "--states", "x", "--inputs", "u", "--out", scratch / "out"};
  const json result = answer(job, {"--setpoint", "20.5"});
  REQUIRE(result["verdict"] == "certified");
  CHECK(result["lags"] == 2);
  CHECK(result["transitions"] == 598);
  CHECK(result["operating_point"]["u"][0].get<double>() == Approx(1.95).margin(0.02));

  REQUIRE(testing::run({PROBEDYN_C_COMPILER, "-std=c89", "-Wall", "-Werror",
                        scratch.write("loop.c", closed_loop), "-o", scratch / "loop"})
              .status == 0);
  CHECK(std::stod(testing::run({scratch / "loop"}).out) == Approx(20.5).margin(1e-3));
  CHECK(result["controller"]["guarantee"] == "tested");
  CHECK(mentions(testing::read_file(scratch / "out/controller.h"), "not proved"));

  const json again =
      json::parse(testing::run({testing::example("robust_lqr"), scratch / "out/model.json", "--json"}).out);
  CHECK(again["cost"].get<double>() == Approx(result["cost"].get<double>()));

  // A refusal takes the earlier controller away.
  const json refused = answer(job, {"--setpoint", "40", "--uncertified-gain"});
  CHECK(refused["verdict"] == "insufficient_data");
  CHECK(refused.contains("uncertified_K"));
  CHECK_FALSE(std::filesystem::exists(scratch / "out/controller.h"));
  CHECK(mentions(testing::read_file(scratch / "out/controller_uncertified.h"), "UNCERTIFIED"));
  CHECK_FALSE(json::parse(testing::read_file(scratch / "out/model.json")).contains("gram"));
}

TEST_CASE("identify says why a free run diverges, and gives an output-error model no controller") {
  const testing::Scratch scratch;
  const std::string log = scratch.write("log.csv", delayed_log(0.5));
  const Arguments job{log, "--states", "x", "--inputs", "u", "--validate", log, "--out", scratch / "out"};
  CHECK(mentions(answer(job)["notes"].dump(), "its free run diverges"));

  const json simulated = answer(job, {"--model", "output_error"});
  CHECK(simulated["free_run_rmse"][0].get<double>() < 10);
  CHECK(mentions(simulated["notes"].dump(), "stable even if the plant is not"));
  CHECK(std::filesystem::exists(scratch / "out/state_space.json"));
  CHECK_FALSE(std::filesystem::exists(scratch / "out/controller.h"));
}

TEST_CASE("an output-error model is an answer only if it explains the log") {
  const testing::Scratch scratch;
  const double gain = GENERATE(0.0, 1.0);
  probedyn::Random random(2);
  std::ostringstream text;
  text << "x,u\n";
  for (double x = 0; text.tellp() < 10'000;) {
    const double u = random.normal();
    text << x + 0.1 * random.normal() << ',' << u << '\n';
    x = 0.5 * x + gain * u;
  }
  const json result = answer(
      {scratch.write("log.csv", text.str()), "--states", "x", "--inputs", "u", "--model", "output_error"});
  CHECK(result["verdict"] == (gain > 0 ? "uncertified" : "model_inadequate"));
  if (gain > 0) CHECK(result["state_space"]["steady_gain"][0][0].get<double>() == Approx(2).epsilon(0.03));
}

TEST_CASE("identify puts the input limits into its C header, and says if they miss the set point") {
  const testing::Scratch scratch;
  const json result = answer({scratch.write("log.csv", delayed_log(0.5)), "--states", "x", "--inputs", "u",
                              "--out", scratch / "out", "--input-min", "-1", "--input-max", "3",
                              "--max-input", "1.5", "--max-change", "0.25", "--safe-input", "0.5"});
  CHECK(mentions(result["notes"].dump(), "limits do not allow"));
  const std::string header = testing::read_file(scratch / "out/controller.h");
  for (const char* line :
       {"_min[1] = {-1e+00}", "_max[1] = {1.5e+00}", "_max_change[1] = {2.5e-01}", "_safe[1] = {5e-01}"})
    CHECK(mentions(header, line));
}

TEST_CASE("identify proposes an experiment for a log without dither") {
  const testing::Scratch scratch;
  const Arguments job{scratch.write("log.csv", delayed_log(0)), "--states", "x", "--inputs", "u"};
  const json result = answer(job, {"--lags", "2", "--out", scratch / "out"});
  CHECK(result["verdict"] == "insufficient_data");
  CHECK_FALSE(result.contains("B"));
  CHECK(std::ranges::count(testing::read_file(scratch / "out/next_input.csv"), '\n') ==
        result["next_experiment"]["length"].get<int>() + 1);
  CHECK(mentions(identify(job, {"--lags", "2"}).out, "Next experiment"));
}

TEST_CASE("identify does not certify a saturating actuator, and a network predicts it better") {
  const testing::Scratch scratch;
  const std::string log = scratch.write("log.csv", delayed_log(0.3, 0.5));
  const Arguments job{log, "--states", "x", "--inputs", "u", "--lags", "2", "--validate", log};
  const json linear = answer(job);
  CHECK(linear["checks"]["nonlinearity"]["passed"] == false);
  const json network = answer(job, {"--model", "mlp", "--effort", "0.1"});
  CHECK(network["linear"]["one_step_rmse"] == linear["one_step_rmse"]);
  CHECK(network["one_step_rmse"][0] < linear["one_step_rmse"][0]);
}

TEST_CASE("identify names a bad flag, and never replaces a log") {
  const testing::Scratch scratch;
  const Arguments job{scratch.write("fit.csv", delayed_log(1)), "--states", "x", "--inputs", "u"};
  const std::vector<std::pair<Arguments, std::string>> cases{
      {{"--q", "1,2"}, "--q"},
      {{"--r", "0"}, "--r"},
      {{"--lags", "0"}, "--lags"},
      {{"--input-min", "1,2"}, "--input-min"},
      {{"--input-min", "0", "--input-max", "-1"}, "--input-max"},
      {{"--input-min", "1"}, "--safe-input"},
      {{"--max-input", "0"}, "--max-input"},
      {{"--max-input", "1", "--safe-input", "2"}, "--safe-input"},
      {{"--max-change", "-1"}, "--max-change"},
      {{"--angles", "u"}, "--angles"},
      {{"--disturbances", "u"}, "commanded"},
      {{"--delay", "1,2"}, "--delay"},
      {{"--order", "40"}, "order"},
      {{"--delta", "2"}, "delta"},
      {{"--time", "clock"}, "\"t\", \"x\", \"u\""},
      {{"--setpoint", "high"}, "high"},
      {{"--out", scratch / "."}, "would replace"},
      {{"--validate", scratch.write("slow.csv", "t,x,u\n0,1,1\n1,2,2\n")}, "sample time"}};
  for (const auto& [flags, cause] : cases) {
    const testing::Finished finished = identify(job, flags);
    INFO(finished.err);
    CHECK(finished.status == 2);
    CHECK(mentions(finished.err, cause));
  }
}

void check_errors(const Arguments& job, const std::string& lags, const std::vector<double>& one_step,
                  const std::vector<double>& free_run) {
  const json result = answer(job, {"--lags", lags});
  CHECK(result["verdict"] != "certified");
  for (std::size_t k = 0; k < one_step.size(); ++k) {
    CHECK(result["lagged"]["one_step_rmse"][k].get<double>() == Approx(one_step[k]).epsilon(0.02));
    CHECK(result["lagged"]["free_run_rmse"][k].get<double>() == Approx(free_run[k]).epsilon(0.02));
  }
}

TEST_CASE("identify on measured logs of a heater and a converter") {
  NEEDS_SHARED();
  const std::string step = testing::shared("logs/tclab/tclab_step_test.csv");
  const Arguments heater{testing::shared("logs/tclab/tclab_sine_test_5min_period.csv"),
                         "--states",
                         "T1,T2",
                         "--inputs",
                         "Q1",
                         "--time",
                         "Time",
                         "--validate",
                         step};
  check_errors(heater, "1", {0.132, 0.114}, {3.82, 1.19});
  check_errors(heater, "10", {0.113, 0.098}, {1.41, 0.70});
  const Arguments converter{
      testing::shared("logs/buck/buck_id.csv"),   "--states", "y", "--inputs", "input", "--validate",
      testing::shared("logs/buck/buck_valid.csv")};
  // Each limit is 1.1 times the free run of Octave's moen4 at its best order.
  const json buck = answer(converter);
  CHECK(buck["verdict"] == "validated");
  CHECK(buck["free_run_rmse"][0] < 0.613);
  const json sine = answer(heater);
  CHECK(sine["free_run_rmse"][0] < 2.66);
  CHECK(sine["free_run_rmse"][1] < 1.40);
  CHECK(answer({testing::shared("logs/generator/train.csv"), "--states", "y", "--inputs", "u", "--validate",
                testing::shared("logs/generator/test.csv")})["free_run_rmse"][0] < 467);
  for (const char* states : {"T1", "T1,T2"}) {
    CHECK(answer({heater[0], step, "--states", states, "--inputs", "Q1,Q2"})["verdict"] == "validated");
  }

  const json alone = answer({step, "--states", "T1,T2", "--inputs", "Q1"});
  CHECK(alone["verdict"] == "insufficient_data");
  CHECK(mentions(alone["reason"], "Q1"));
  CHECK(alone.contains("A"));
  CHECK_FALSE(alone.contains("offset"));
}

TEST_CASE("identify refuses a measured pendulum's swing-up") {
  NEEDS_SHARED();
  const Arguments job{testing::shared("logs/pendulum/data_measured.csv"), "--states", "position,velocity",
                      "--inputs", "torque"};
  CHECK(answer(job)["verdict"] == "model_inadequate");
  for (const char* lags : {"1", "10", "20"}) {
    CHECK(answer(job, {"--lags", lags})["checks"]["nonlinearity"]["passed"] == false);
  }
}

}  // namespace identify_program_test
