#include <array>
#include <cmath>
#include <sstream>

#include "control/scalar_logs.hpp"
#include "probedyn/io/c_header.hpp"
#include "support/process.hpp"
#include "support/shared.hpp"

// Logs that are long, or measured, and so go through the optimised program.

namespace identify_plants_test {

using Eigen::MatrixXd;
using nlohmann::json;
using probedyn::Index;
using probedyn::detail::times;

json answer(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {testing::example("identify"), "--json"});
  const testing::Finished finished = testing::run(arguments);
  INFO(finished.err);
  return json::parse(finished.out);
}

double number(const json& value) { return value.get<double>(); }

std::string as_csv(const MatrixXd& rows) {
  std::ostringstream text;
  text.precision(9);
  for (Index t = 0; t < rows.cols(); ++t)
    text << rows.col(t).transpose().format({Eigen::StreamPrecision, Eigen::DontAlignCols}) << '\n';
  return text.str();
}

constexpr const char* stepper = R"(#include <stdio.h>
#include "controller.h"
int main(void) {
  controller_state state;
  double x[CONTROLLER_STATES], next[@N@], s[@N@] = {0}, u[1];
  static const double A[@N@][@N@] = @A@, B[@N@][1] = @B@, C[CONTROLLER_STATES][@N@] = @C@;
  int t, i, j;
  controller_reset(&state);
  for (t = 0; t < 20000; ++t) {
    for (i = 0; i < CONTROLLER_STATES; ++i) {
      for (x[i] = 0, j = 0; j < @N@; ++j) x[i] += C[i][j] * s[j];
    }
    controller_step(&state, x, u);
    for (i = 0; i < @N@; ++i) {
      for (next[i] = B[i][0] * (u[0] + 0.3), j = 0; j < @N@; ++j) next[i] += A[i][j] * s[j];
    }
    for (i = 0; i < @N@; ++i) s[i] = next[i];
  }
  printf("%.9f", x[0] - controller_x0[0] < 1e9 && x[0] > -1e9 ? x[0] - controller_x0[0] : 1e9);
  return 0;
}
)";

/// The first state's error at the end, when the header in `scratch` holds this plant under a load.
double final_error(const testing::Scratch& scratch, const MatrixXd& A, const MatrixXd& B, const MatrixXd& C) {
  using probedyn::detail::c_matrix;
  const std::string source = probedyn::detail::fill_template(
      stepper, {{"N", std::to_string(A.rows())}, {"A", c_matrix(A)}, {"B", c_matrix(B)}, {"C", c_matrix(C)}});
  REQUIRE(testing::run({PROBEDYN_C_COMPILER, "-O2", scratch.write("loop.c", source), "-o", scratch / "loop"})
              .status == 0);
  return std::abs(std::stod(testing::run({scratch / "loop"}).out));
}

TEST_CASE("identify holds a long dead time, an oversampled motor and a clean upright pendulum") {
  const std::vector<std::pair<testing::LinearPlant, testing::Experiment>> cases{
      {testing::lag(0.98, 0.02, 200), {.rows = 5000, .process = 0, .sensor = 0.01, .hold = 70}},
      {{MatrixXd{{1, 0.001}, {0, 0.998}}, MatrixXd{{0}, {0.05}}, MatrixXd{{1, 0}}},
       {.rows = 20'000, .process = 0, .sensor = 0.002, .hold = 150}},
      {{MatrixXd{{1, 0.02}, {0.3, 0.6}}, MatrixXd{{0}, {0.2}}, MatrixXd{{1, 0}}},
       {.rows = 2000, .process = 0, .sensor = 1e-6, .feedback = -6, .hold = 5}}};
  for (const auto& [plant, how] : cases) {
    const testing::Scratch scratch;
    const json result = answer({scratch.write("log.txt", as_csv(testing::run(plant, how))), "--states", "1",
                                "--inputs", "2", "--out", scratch / "."});
    INFO(result.dump());
    REQUIRE(result.contains("controller"));
    if (plant.A.rows() == 1) CHECK(result["state_space"]["delays"][0] == 200);
    const probedyn::StandardForm form = probedyn::standard_form(plant.model());
    CHECK(final_error(scratch, form.A, form.B, form.C) < 1e-6);
  }
}

TEST_CASE("identify on the reported logs") {
  NEEDS_SHARED();
  const json spikes =
      answer({testing::shared("reported/counter_overflow.csv"), "--states", "y", "--inputs", "u"});
  std::vector<int> rows;
  for (const json& stretch : spikes["bad_stretches"]) rows.push_back(stretch["first_row"].get<int>());
  CHECK(rows == std::vector{309, 1384, 1810, 2278, 2519});
  CHECK(spikes["bad_stretches"][0]["first_line"] == 310);
  CHECK(spikes["notes"].dump().find("line 310 of") != std::string::npos);
  CHECK(number(spikes["A"][0][0]) == Approx(0.9).margin(0.005));
  CHECK(number(spikes["B"][0][0]) == Approx(0.5).margin(0.005));

  std::vector<std::string> angle{testing::shared("reported/wrapped_angle.csv"), "--states", "angle,speed",
                                 "--inputs", "u"};
  const json wrapped = answer(angle);
  REQUIRE(wrapped["verdict"] == "certified");
  CHECK(number(wrapped["K"][0][0]) == Approx(-0.91).margin(0.05));
  CHECK(number(wrapped["K"][0][1]) == Approx(-0.79).margin(0.05));
  angle.insert(angle.end(), {"--angles", "angle"});
  CHECK(answer(angle)["K"] == wrapped["K"]);

  const json load = answer({testing::shared("reported/measured_load.csv"), "--states", "y", "--inputs",
                            "valve,load", "--disturbances", "load"});
  CHECK(number(load["A"][0][0]) == Approx(0.9).margin(0.005));
  CHECK(testing::matrix(load["B"]).isApprox(MatrixXd{{0.2, 0.5}}, 0.01));
  CHECK(load["K"].size() == 1);

  const json numbered = answer({testing::shared("reported/no_header.dat"), "--states", "1", "--inputs", "2"});
  CHECK(numbered["verdict"] == "certified");
  CHECK(number(numbered["A"][0][0]) == Approx(0.95).margin(0.01));
  CHECK(number(numbered["B"][0][0]) == Approx(0.1).margin(0.005));
}

TEST_CASE("each run of a measured upright pendulum gives a controller for the other's model") {
  NEEDS_SHARED();
  std::array<testing::Scratch, 2> folders;
  std::vector<json> models;
  for (const auto& entry : std::filesystem::directory_iterator(testing::shared("logs/qube"))) {
    if (entry.path().extension() != ".csv") continue;
    const testing::Scratch& out = folders.at(models.size());
    CHECK(answer({entry.path(), "--states", "theta,alpha", "--inputs", "plant_input", "--setpoint",
                  "0.3,free", "--out", out / "."})["verdict"] == "validated");
    models.push_back(json::parse(testing::read_file(out / "state_space.json")));
  }
  REQUIRE(models.size() == 2);
  for (std::size_t k = 0; k < 2; ++k) {
    const MatrixXd A = testing::matrix(models[k]["A"]);
    const MatrixXd B = testing::matrix(models[k]["B"]);
    const MatrixXd C = testing::matrix(models[k]["C"]);
    CHECK(probedyn::spectral_radius(A) > 1.01);
    CHECK(final_error(folders[1 - k], A, B, C) < 1e-4);

    // The controller that held the rig: u = (6 + 1.8 D) theta + (30 + 2.5 D) alpha, with D = 50 s / (s + 50).
    const Index n = A.rows();
    const double fade = std::exp(-50 * 0.002);
    const MatrixXd rates = times(MatrixXd{{1.8, 2.5}}, C);
    MatrixXd loop(n + 1, n + 1);
    loop << A + times(B, times(MatrixXd{{6, 30}}, C) + 50 * rates), -50 * B, (1 - fade) * rates, fade;
    CHECK(probedyn::spectral_radius(loop) < 1);
  }
}

}  // namespace identify_plants_test
