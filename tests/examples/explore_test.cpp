#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/process.hpp"

namespace explore_test {
using nlohmann::json;
using testing::example;
using testing::run;

json report(const std::string& program, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {example(program), "--json"});
  const testing::Finished finished = run(arguments);
  INFO(finished.err);
  REQUIRE(finished.status == 0);
  return json::parse(finished.out);
}

double last_median(const json& result, const std::string& policy) {
  return result["policies"][policy]["median"].back();
}

TEST_CASE(
    "explore stays within twice its documented errors, with scales or without, and beats held random "
    "inputs") {
  const auto [plant, documented] = GENERATE(table<std::string, double>({{"pendulum-linear", 0.0028},
                                                                        {"pendulum", 0.0029},
                                                                        {"cartpole", 5.2},
                                                                        {"quadrotor", 0.000025},
                                                                        {"arm", 0.28}}));
  const std::string trials = plant == "pendulum-linear" ? "200" : plant == "quadrotor" ? "100" : "20";
  const json result =
      report("explore", {"--plant", plant, "--policy", "lookahead,held-random", "--trials", trials});
  CAPTURE(plant);
  CHECK(result["checkpoints"].back() == 500);
  CHECK(last_median(result, "lookahead") <= 2 * documented);
  CHECK(last_median(result, "lookahead") < last_median(result, "held-random"));
  CHECK(last_median(report("explore", {"--plant", plant, "--no-scales", "--trials", trials}), "lookahead") <=
        2 * documented);
}

TEST_CASE("a trial depends on its seed alone, whatever the threads") {
  const auto error = [](const char* seed, const char* trials, const char* threads) {
    return last_median(
        report("explore", {"--steps", "60", "--seed", seed, "--trials", trials, "--threads", threads}),
        "lookahead");
  };
  CHECK(error("7", "2", "2") == Approx((error("7", "1", "1") + error("8", "1", "1")) / 2).epsilon(1e-14));
}

TEST_CASE("explore keeps the state limits that it is given") {
  const json result =
      report("explore", {"--plant", "arm", "--state-limits", "0.38,1.5,0.38,1.5", "--trials", "4"});
  CHECK(result["policies"]["lookahead"]["share_outside"] < 0.01);
  CHECK(result["policies"]["lookahead"]["largest_usage"] < 1.2);
  CHECK(result["policies"]["lookahead"]["largest_usage"] > 0.7);
}

TEST_CASE("explore writes its tables and scripts, with gnuplot or without") {
  const testing::Scratch scratch;
  const testing::Finished without = run({"env", "PATH=" + scratch / "empty", example("explore"), "--trials",
                                         "2", "--steps", "30", "--out", scratch / "out"});
  CHECK(without.status == 0);
  CHECK(without.err.find("gnuplot was not found") == 0);
  CHECK(testing::read_file(scratch / "out/errors.csv")
            .starts_with("plant,learner,policy,seed,samples,error\npendulum,gauss-newton,lookahead,0,10,"));
  CHECK(std::filesystem::exists(scratch / "out/phase.gp"));

  const testing::Finished with =
      run({example("explore"), "--trials", "2", "--steps", "30", "--out", scratch / "out"});
  SKIP_UNLESS(with.err.find("gnuplot was not found") != 0, "no gnuplot");
  CHECK(with.err.empty());
  CHECK(testing::read_file(scratch / "out/error.svg").find("lookahead") != std::string::npos);
  CHECK(testing::read_file(scratch / "out/phase.svg").ends_with("</svg>\n\n"));
}

TEST_CASE("explore and swing_up name a bad flag and exit with 2") {
  const auto [program, flag, value] =
      GENERATE(table<std::string, std::string, std::string>({{"explore", "--plant", "boat"},
                                                             {"explore", "--policy", "greedy,best"},
                                                             {"explore", "--steps", "0"},
                                                             {"explore", "--trials", "-1"},
                                                             {"explore", "--noise", "nan"},
                                                             {"explore", "--input-scale", "0"},
                                                             {"explore", "--seed", "-1"},
                                                             {"explore", "--state-limits", "1"},
                                                             {"swing_up", "--plant", "arm"},
                                                             {"swing_up", "--samples", "-5"}}));
  const testing::Finished finished = run({example(program), "--json", flag, value});
  CHECK(finished.status == 2);
  CHECK(finished.out.empty());
  CHECK(finished.err.find(flag) != std::string::npos);
}

TEST_CASE("swing_up takes the pendulum through all three phases") {
  const testing::Scratch scratch;
  const json result = report("swing_up", {"--trials", "9", "--out", scratch / "out"});
  CHECK(result["samples"] == 100);
  CHECK(result["true_model_success_rate"] == 1);
  CHECK(result["success_rate"] == 1);
  CHECK(result["median_cost_ratio"] < 1.15);
  CHECK(result["held_rate"] == 1);
  CHECK(testing::read_file(scratch / "out/run.csv").find("certified hold") != std::string::npos);
}

TEST_CASE("swing_up lifts the cartpole with a learned model") {
  CHECK(report("swing_up", {"--plant", "cartpole", "--trials", "4"})["success_rate"] >= 0.75);
}

TEST_CASE("the poster's algorithm halves its loss") {
  const std::string losses = run({example("poster_algorithm")}).out;
  CHECK(std::stod(losses.substr(losses.rfind(' '))) < std::stod(losses.substr(losses.find("loss") + 4)) / 2);
}

}  // namespace explore_test
