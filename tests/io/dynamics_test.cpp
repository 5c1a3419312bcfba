#include <sstream>

#include "probedyn/io/export_dynamics.hpp"
#include "probedyn/models/stepper.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

namespace dynamics_test {

using namespace probedyn;
using Json = nlohmann::ordered_json;

constexpr int points = 5;

/// Prints next, A, B and y at each point.
constexpr const char* caller = R"(#include <math.h>
#include <stdio.h>
#include "dynamics.h"
enum { N = DYNAMICS_STATES, M = DYNAMICS_INPUTS };
int main(void) {
  double z[N + M], out[N + N * N + N * M + DYNAMICS_OUTPUTS];
  for (int t = 0; t < 5; ++t) {
    for (int i = 0; i < N + M; ++i) z[i] = 2 * sin(1 + 7 * t + 3 * i);
    dynamics_jacobians(z, z + N, NULL, out + N, out + N + N * N);
    dynamics_step(z, z + N, out);
    dynamics_output(out, out + N + N * N + N * M);
    for (size_t i = 0; i < sizeof out / sizeof *out; ++i) printf("%.17g\n", out[i]);
  }
  return 0;
}
)";

/// With scales and parameters that are all different.
template <class M>
M scrambled(M model) {
  Random random(3);
  Scales<double> scales(model.features(), model.outputs());
  for (Eigen::VectorXd* values : {&scales.centre, &scales.reach, &scales.output}) {
    for (double& value : *values) value = random.uniform(0.5, 2);
  }
  model.calibrate(scales, false);
  for (double& value : model.parameters()) value += 0.03 * random.normal();
  return model;
}

template <class M>
void check_export(const M& model, const Discretisation& steps) {
  const testing::Scratch scratch;
  const ChannelNames names{{"a */ b /* c\n#error", "@name@ \xB0"}, {"why?\?/\\"}};
  const std::filesystem::path folder = scratch / "";
  const Outcome written = export_dynamics(folder, model, steps, names);
  REQUIRE(written.message.empty());
  const testing::Finished built =
      testing::run({PROBEDYN_C_COMPILER, "-std=c99", "-pedantic-errors", "-Wall", "-Wextra", "-Wshadow",
                    "-Wmissing-prototypes", "-Werror", scratch / "dynamics.c",
                    scratch.write("main.c", caller), "-lm", "-o", scratch / "main"});
  INFO(built.err);
  REQUIRE(built.status == 0);

  const Result<DynamicsFile> file = read_dynamics(folder / "dynamics.json");
  REQUIRE(file.message().empty());
  CHECK(file->model == *description_of(model));
  const Index n = model.states(), m = model.inputs();
  CHECK(file->discretisation == steps.completed(n, m));
  CHECK(file->names.inputs == names.inputs);

  std::istringstream printed(testing::run({scratch / "main"}).out);
  const auto matches = [&](double expected) {
    double value = 0;
    REQUIRE(printed >> value);
    CHECK(std::abs(value - expected) <= 1e-12 * std::max(1.0, std::abs(expected)));
  };
  Stepper stepper(model, 0);
  stepper.fix_steps(steps.substeps);
  for (Index t = 0; t < points; ++t) {
    Eigen::VectorXd x(n), u(m);
    for (Index i = 0; i < n + m; ++i)
      (i < n ? x(i) : u(i - n)) = 2 * std::sin(static_cast<double>(1 + 7 * t + 3 * i));
    stepper.linearise(model, steps.dt, x, u);
    for (const double entry : x) matches(entry);
    for (Index k = 0; k < n * n; ++k) matches(stepper.tangent()(k % n, k / n));
    for (Index k = 0; k < n * m; ++k) matches(stepper.tangent()(n + k % m, k / m));
    for (const Index i : file->discretisation.measured) matches(x(i));
  }
}

TEST_CASE("exported C is strict C99, and steps each kind of model as the library does") {
  const Layout<double> layout{.states = 3, .inputs = 2, .angles = {0}};
  check_export(scrambled(linear_model(layout)), {.dt = 0.1});
  check_export(scrambled(neural_model(layout, {.hidden = {5}, .shortcut = true})),
               {.dt = 0.5, .measured = {2}, .delays = {-1, 4}});
  check_export(
      scrambled(neural_model<double>(
          {.states = 4, .inputs = 1, .angles = {1}, .ignored_states = {0}, .rates = {{0, 2}, {1, 3}}},
          {.hidden = {6, 3}})),
      {.dt = 0.1, .substeps = 2});
  check_export(scrambled(mechanism_model({.joints = 1, .angles = {0}})), {.dt = 0.05, .measured = {0}});
  check_export(scrambled(mechanism_model({.joints = 3, .angles = {1, 2}, .actuated = {0, 2}, .hidden = {4}})),
               {.dt = 0.05, .substeps = 3, .measured = {0, 1, 2}});
}

TEST_CASE("a model that holds code is not exported, and says why") {
  const testing::Scratch scratch;
  const auto model = neural_model<double>({.states = 1, .inputs = 1, .known = [](auto&, auto&, auto&) {}});
  CHECK(export_dynamics(scratch / "out", model, {.dt = 1}).message.find("`known`") != std::string::npos);
  const auto plain = mechanism_model({.joints = 1});
  CHECK(export_dynamics(scratch / "out", plain, {}).status == Status::invalid_time_step);
  CHECK(export_dynamics(scratch / "out", plain, {.dt = 1}, {}, "../up").status == Status::invalid_option);
  CHECK(!std::filesystem::exists(scratch / "out"));
}

TEST_CASE("a damaged, foreign or newer dynamics file is refused with its cause") {
  const testing::Scratch scratch;
  const auto model = GENERATE(*description_of(mechanism_model({.joints = 2, .angles = {1}})),
                              *description_of(neural_model<double>({.states = 2, .inputs = 1})));
  const Json sound = dynamics_to_json({model, {.dt = 0.1}});
  const auto refuses = [&](const std::string& text, Status status, const std::string& cause) {
    const Result<DynamicsFile> file = read_dynamics(scratch.write("dynamics.json", text));
    INFO(file.message());
    CHECK(file.status() == status);
    CHECK(file.message().find(cause) != std::string::npos);
  };
  const auto with = [&](const std::string& key, const Json& value) {
    Json json = sound;
    json[key] = value;
    return json.dump();
  };
  refuses(sound.dump().substr(0, 200), Status::parse_error, "cut short");
  refuses(R"({"A": [[1]], "B": [[1]]})", Status::foreign_file, "format");
  refuses(with("version", 2), Status::newer_file, "version 2");
  refuses(with("parameters", {1, 2}), Status::damaged_file, "parameters");
  refuses(with("kind", "spline"), Status::damaged_file, "kind");
  refuses(with("measured", {7}), Status::damaged_file, "measured");
  refuses(with("hidden", {999'999'999}), Status::damaged_file, "exceed");
  for (const auto& item : sound.items()) {
    if (item.key() == "format" || item.key() == "version") continue;
    refuses(with(item.key(), nullptr), Status::damaged_file, item.key());
    // Whatever is accepted can be written as C.
    for (const Json& odd :
         {Json(-3), Json(999'999'999), Json(true), Json::array(), Json::array({-1}), Json::array({0})}) {
      const Result<DynamicsFile> file = dynamics_from_json(Json::parse(with(item.key(), odd)));
      CHECK((file ? dynamics_c(*file).status() == Status::ok : file.status() == Status::damaged_file));
    }
  }
}

}  // namespace dynamics_test
