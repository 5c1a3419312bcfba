#include <chrono>
#include <cstdio>
#include <filesystem>
#include <thread>

#include "probedyn/io/checkpoint.hpp"
#include "probedyn/models/mlp.hpp"
#include "probedyn/numerics/lyapunov.hpp"
#include "rig_harness.hpp"
#include "support/statistics.hpp"

namespace rig_loops_test {

using namespace rig_harness;
using testing::read_file;
using testing::Scratch;

/// The mean of |x|² + |u|² over some rows of a log.
double mean_cost(const std::vector<VectorXd>& rows, std::size_t first, std::size_t end) {
  double sum = 0;
  for (std::size_t k = first; k < end; ++k) sum += rows.at(k).tail(rows[k].size() - 1).squaredNorm();
  return sum / static_cast<double>(end - first);
}

TEST_CASE("rig regulate certifies an unstable plant in any units, inside its limits") {
  const auto [state_unit, input_unit] =
      GENERATE(std::pair{1.0, 1.0}, std::pair{1e4, 1e-3}, std::pair{1e-4, 1e3});
  LinearPlant plant{MatrixXd{{1, 0.02}, {0.2, 1}}, MatrixXd{{0.0}, {0.02 * state_unit / input_unit}},
                    0.001 * state_unit};
  const Scratch scratch;
  const std::string limits = examples::rig::write_numbers(state_unit * Eigen::Vector2d(0.35, 2), ',');
  Terminal terminal(Arguments{"regulate", "--out", scratch / "run", "--lock-step", "--state-limits", limits} +
                    sizes(2, 1, 300, 3 * input_unit));
  for (const VectorXd& u : plant.serve(terminal, 300)) REQUIRE(u.norm() <= 3 * input_unit);
  const Result result = plant.finish(terminal, 0);
  REQUIRE(result.status == 0);
  CHECK(result.report["steps_outside_limits"] == 0);
  CHECK(std::abs(plant.x(0)) < 0.05 * state_unit);
  REQUIRE(result.report["lags"] == 1);
  CHECK(probedyn::spectral_radius(plant.A + plant.B * matrix_of(result.report["K"])) < 1);
}

TEST_CASE("rig regulate applies the reported gain, and keeps it when the plant changes") {
  const Scratch scratch;
  Terminal terminal(
      Arguments{"regulate", "--out", scratch / "run", "--lock-step", "--strategy", "nom", "--lags", "1"} +
      sizes(2, 1, 400, 2));
  LinearPlant plant = stable_plant();
  plant.serve(terminal, 220);
  plant.A(0, 0) = -0.5;
  const Result result = plant.finish(terminal, 180);
  CHECK(result.status == 3);
  CHECK(result.report["verdict"] == "model_inadequate");
  CHECK(!result.report.contains("K"));
  CHECK(result.err.find("keeping the last certified policy") != std::string::npos);
  const json& epochs = result.report["epochs"];
  REQUIRE(epochs.size() == 3);
  CHECK(epochs[2]["kept_last_policy"] == true);

  const json& point = epochs[1]["operating_point"];
  const VectorXd row = rows_of(read_file(scratch / "run/log.csv")).at(390);
  const VectorXd feedback =
      matrix_of(epochs[1]["K"]) * (row.segment(1, 2) - Eigen::Vector2d(point["x"][0], point["x"][1]));
  CHECK(row(3) == Approx(point["u"][0].get<double>() + feedback(0)));
}

TEST_CASE("rig regulate applies no gain to a plant that fails the checks") {
  const Scratch scratch;
  Terminal terminal(Arguments{"regulate", "--out", scratch / "run", "--lock-step", "--lags", "1"} +
                    sizes(2, 1, 300, 1));
  LinearPlant plant = stable_plant();
  for (int k = 0; k < 300; ++k) plant.step(3 * terminal.exchange(plant.x).cwiseAbs2());
  const Result result = plant.finish(terminal, 0);
  CHECK(result.status == 3);
  CHECK(result.report["verdict"] == "model_inadequate");
  CHECK(result.report["epochs"].empty());
}

TEST_CASE("rig explore learns in any units and about any offset, inside its limits") {
  const auto [unit, offset] = GENERATE(std::pair{1e-4, 0.0}, std::pair{1e3, 300.0});
  LinearPlant plant = stable_plant();
  plant.noise = 0.001;
  const Scratch scratch;
  const std::string limits =
      examples::format_number(unit * (offset + 1)) + "," + examples::format_number(unit);
  Terminal terminal(Arguments{"explore", "--out", scratch / "run", "--state-limits", limits} +
                    sizes(2, 1, 300, 2));
  for (int k = 0; k <= 300; ++k) plant.step(terminal.exchange(unit * (plant.x + Eigen::Vector2d(offset, 0))));
  const json report = terminal.finish().report;
  CHECK(report["steps_outside_limits"] < 3);
  for (const int i : {0, 1})
    CHECK(report["one_step_rmse"][i] < 0.15 * report["no_change_rmse"][i].get<double>());
}

Arguments servo_run(const std::string& folder, int steps) {
  return Arguments{"regulate", "--out", folder, "--lock-step"} + sizes(3, 2, steps, 3, 0.02);
}

TEST_CASE("rig regulates the servo through a pseudo-terminal") {
  Background servo({testing::example("servo_plant"), "--pty"});
  std::string device;
  for (int wait = 0; wait < 6000 && !(device = servo.output()).ends_with('\n'); ++wait) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const Scratch scratch;
  const Result result = run_rig(servo_run(scratch / "run", 600) +
                                Arguments{"--epoch", "250", "--device", device.substr(0, device.find('\n'))});
  INFO(result.err);
  REQUIRE(result.status == 0);
  CHECK(servo.finish().status == 0);
  CHECK(result.report["lags"] >= 2);  // the delay and the unmeasured speed
  const std::vector<VectorXd> rows = rows_of(read_file(scratch / "run/log.csv"));
  CHECK(mean_cost(rows, 450, 600) < 0.2 * mean_cost(rows, 0, 150));

  const auto identified = testing::run({testing::example("identify"), scratch / "run/log.csv", "--states",
                                        "x1,x2,x3", "--inputs", "u1,u2", "--delay", "1,0", "--json"});
  CHECK(json::parse(identified.out)["reason"] == result.report["verdict_reason"]);
}

/// The network's squared error in one step, over that of assuming no change, averaged over the states.
double arm_error(const std::string& policy, int steps, int seed, const std::vector<VectorXd>& test_set) {
  const Scratch scratch;
  const Result result =
      run_rig(Arguments{"explore", "--out", scratch / "run", "--command", plant_command("mujoco_plant"),
                        "--policy", policy, "--seed", std::to_string(seed)} +
              sizes(4, 2, steps, 1));
  REQUIRE(result.status == 0);
  const json& report = result.report;
  // The network can be loaded alone.
  auto network = probedyn::neural_model<double>({.states = 4, .inputs = 2}, {.hidden = {12}});
  REQUIRE(probedyn::load_model(report["network"].get<std::string>(), network));
  const VectorXd centre = examples::rig::to_vector(report["centre"]);
  Eigen::Array4d error = Eigen::Array4d::Zero();
  Eigen::Array4d change = error;
  for (const VectorXd& row : test_set) {
    const VectorXd x = row.head(4);
    const VectorXd u = row.segment(4, 2);
    const VectorXd next = x + 0.05 * network.drift(x - centre, u);
    error += (row.tail(4) - next).array().square();
    change += (row.tail(4) - x).array().square();
  }
  return (error / change).mean();
}

std::vector<VectorXd> arm_test_set() {
  return rows_of(testing::run({testing::example("mujoco_plant"), "--test-set", "2000"}).out);
}

TEST_CASE("rig explores the MuJoCo arm") {
  SKIP_UNLESS(std::filesystem::exists(testing::example("mujoco_plant")), "MuJoCo is not installed");
  CHECK(arm_error("lookahead", 500, 0, arm_test_set()) < 0.1);
}

TEST_CASE("rig figures: the default against held random inputs on the MuJoCo arm", "[.long]") {
  SKIP_UNLESS(std::filesystem::exists(testing::example("mujoco_plant")), "MuJoCo is not installed");
  const std::vector<VectorXd> test_set = arm_test_set();
  for (const int steps : {200, 500, 1000}) {
    for (const char* policy : {"lookahead", "held-random"}) {
      std::vector<double> errors(30);
      for (int seed = 0; seed < 30; ++seed) errors[seed] = arm_error(policy, steps, seed, test_set);
      std::printf("%4d steps, %-12s median %.4f, p90 %.4f\n", steps, policy, examples::median(errors),
                  examples::quantile(errors, 0.9));
    }
  }
}

TEST_CASE("rig figures: rrl against nom on the servo", "[.long]") {
  constexpr int steps = 1500;
  for (const char* strategy : {"rrl", "nom"}) {
    std::vector<double> costs, late_costs, bounds, last_bounds;
    int certified = 0;
    for (int trial = 0; trial < 20; ++trial) {
      const Scratch scratch;
      const std::string seed = std::to_string(trial);
      const Result result =
          run_rig(servo_run(scratch / "run", steps) +
                  Arguments{"--command", plant_command("servo_plant", "--seed " + seed), "--seed", seed,
                            "--strategy", strategy, "--q", "1,1,1", "--epoch", "250"});
      certified += result.status == 0 ? 1 : 0;
      const json& epochs = result.report["epochs"];
      REQUIRE(!epochs.empty());
      double total = 0, bound = 0;
      for (std::size_t i = 0; i < epochs.size(); ++i) {
        bound = epochs[i].value("cost", bound);
        total += bound * ((i + 1 < epochs.size() ? epochs[i + 1]["step"].get<int>() : steps) -
                          epochs[i]["step"].get<int>());
      }
      const int first = epochs[0]["step"];
      const std::vector<VectorXd> rows = rows_of(read_file(scratch / "run/log.csv"));
      costs.push_back(mean_cost(rows, first, steps));
      late_costs.push_back(mean_cost(rows, steps - 500, steps));
      bounds.push_back(total / (steps - first));
      last_bounds.push_back(bound);
    }
    std::printf(
        "%s: %d of 20 certified; median cost %.4f, in the last 500 %.4f; mean bound %.4f, last bound %.4f\n",
        strategy, certified, examples::median(costs), examples::median(late_costs), examples::median(bounds),
        examples::median(last_bounds));
  }
}

}  // namespace rig_loops_test
