#include <chrono>
#include <filesystem>
#include <thread>

#include "probedyn/io/checkpoint.hpp"
#include "probedyn/models/mlp.hpp"
#include "rig_harness.hpp"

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
  CHECK(result.report["controller"]["guarantee"] == "tested");
  CHECK(std::filesystem::exists(scratch / "run/controller.h"));
}

TEST_CASE("rig regulate applies the reported gain, and withdraws its certificate when the plant changes") {
  const Scratch scratch;
  Terminal terminal(Arguments{"regulate", "--out", scratch / "run", "--lock-step", "--strategy", "nom",
                              "--lags", "1", "--plain-gain", "--initial", "100", "--epoch", "100"} +
                    sizes(2, 1, 330, 2));
  LinearPlant plant = stable_plant();
  plant.serve(terminal, 220);
  plant.A(0, 0) = -0.5;
  const Result result = plant.finish(terminal, 110);
  CHECK(result.report["verdict"] != "certified");
  CHECK(!result.report.contains("K"));
  const json& epochs = result.report["epochs"];
  REQUIRE(epochs.size() >= 2);

  const json& point = epochs[1]["operating_point"];
  const VectorXd row = rows_of(read_file(scratch / "run/log.csv")).at(215);
  const VectorXd feedback =
      matrix_of(epochs[1]["K"]) * (row.segment(1, 2) - Eigen::Vector2d(point["x"][0], point["x"][1]));
  CHECK(row(3) == Approx(point["u"][0].get<double>() + feedback(0)));
}

TEST_CASE("a run that breaks its limits or runs away is no success, and a wild reading is neither") {
  const auto [push, glitch, status] = GENERATE(table<double, double, std::string>(
      {{0, 500, "completed"}, {12, 0, "limits_broken"}, {12, 0, "runaway"}}));
  const Scratch scratch;
  Terminal terminal(
      Arguments{"regulate", "--out", scratch / "run", "--lock-step", "--state-limits", "5,inf"} +
      sizes(2, 1, 300, 1));
  LinearPlant plant = stable_plant();
  plant.serve(terminal, 200);
  plant.x(0) += push;
  plant.step(terminal.exchange(plant.x + Eigen::Vector2d(glitch, 0)));
  if (status == "runaway") plant.A(0, 0) = 1.1;  // beyond what the inputs can undo
  std::optional<VectorXd> u;
  for (int t = 0; t < 100 && (u = terminal.exchange_unless_ended(plant.x)); ++t) plant.step(*u);
  const Result result = terminal.finish();
  CHECK(result.report["status"] == status);
  CHECK(result.status == (status == "completed" ? 0 : 3));
  CHECK(std::filesystem::exists(scratch / "run/controller.h") == (status != "runaway"));
  if (status == "runaway") CHECK(result.report["verdict"] == "model_inadequate");
}

TEST_CASE("samples that the plant marks are not learned from, by rig or from its log") {
  const Scratch scratch;
  const Arguments run{"regulate", "--out", scratch / "run", "--lock-step", "--lags", "1", "--initial", "400"};
  Terminal terminal(run + sizes(2, 1, 400, 2));
  LinearPlant plant = stable_plant();
  int marks = 0;
  for (int k = 0; k <= 400; ++k) {
    const std::string mark = k % 100 == 50 ? " reset" : plant.x(0) > 0.8 ? " saturated" : "";
    if (mark == " reset") plant.x << -1, 1;
    marks += mark.empty() ? 0 : 1;
    terminal.write(examples::rig::write_numbers(plant.x.cwiseMin(Eigen::Vector2d(0.8, 1e9)), ' ') + mark +
                   "\n");
    plant.step(terminal.read());
  }
  REQUIRE(marks > 20);
  const Result result = terminal.finish();
  CHECK(result.report["verdict"] == "certified");
  const auto identified = testing::run({testing::example("identify"), scratch / "run/log.csv", "--states",
                                        "x1,x2", "--inputs", "u1", "--lags", "1", "--json"});
  CHECK((matrix_of(json::parse(identified.out)["A"]) - plant.A).norm() < 0.05);

  Terminal resumed(run + Arguments{"--resume"} + sizes(2, 1, 410, 2));
  CHECK(plant.finish(resumed, 10).report["steps"] == 410);
}

TEST_CASE("rig regulate applies no gain to a plant that fails the checks") {
  const Scratch scratch;
  Terminal terminal(Arguments{"regulate", "--out", scratch / "run", "--lock-step", "--lags", "1"} +
                    sizes(2, 1, 300, 1));
  LinearPlant plant = stable_plant();
  for (int k = 0; k < 300; ++k) plant.step(3 * terminal.exchange(plant.x).cwiseAbs2());
  const Result result = plant.finish(terminal, 0);
  CHECK(result.status == 3);
  CHECK(!result.report.contains("controller"));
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
  const std::vector<VectorXd> rows = rows_of(read_file(scratch / "run/log.csv"));
  CHECK(mean_cost(rows, 450, 600) < 0.2 * mean_cost(rows, 0, 150));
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
  Eigen::Array4d error = Eigen::Array4d::Zero();
  Eigen::Array4d change = error;
  for (const VectorXd& row : test_set) {
    const VectorXd x = row.head(4);
    const VectorXd u = row.segment(4, 2);
    const VectorXd next = x + 0.05 * network.drift(x, u);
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

}  // namespace rig_loops_test
