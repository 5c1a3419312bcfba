#include "probedyn/io/task_c.hpp"

#include <dlfcn.h>

#include <array>
#include <memory>

#include "probedyn/plants/mechanisms.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

namespace task_c_test {
using namespace probedyn;
using std::numbers::pi;

constexpr const char* wrapper = R"(#include "task.c"
static task_state state;
void reset(void) { task_reset(&state); }
int step(const float *y, float *u) { return task_step(&state, y, u); }
)";

template <ContinuousPlant P>
void check_exported_task(const P& truth, const Sampling& sampling, double max_input, double limit) {
  const int steps = static_cast<int>(10 / sampling.dt);
  TaskLoop loop(AnyModel(mechanism_model({.joints = 2, .angles = {1}, .actuated = {0}})),
                {.dt = sampling.dt,
                 .inputs = {.max_norm = max_input},
                 .target = {0, pi},
                 .limits = Box::symmetric({limit, unlimited})});
  CHECK(!task_c(loop));
  SampledPlant plant(truth, sampling);
  for (int t = 0; t < steps; ++t) plant.step(loop.step(plant.read()));
  const Result<DynamicsC> c = task_c(loop);
  REQUIRE(c.message().empty());

  const testing::Scratch scratch;
  scratch.write("task.c", c->source);
  const testing::Finished built =
      testing::run({PROBEDYN_C_COMPILER, "-std=c99", "-O2", "-Wall", "-Wextra", "-pedantic",
                    "-Wdouble-promotion", "-Werror", "-DTASK_FLOAT", "-shared", "-fPIC",
                    scratch.write("main.c", wrapper), "-lm", "-o", scratch / "task.so"});
  REQUIRE(built.err.empty());
  scratch.write("task.h", c->header);
  const std::string source = PROBEDYN_SOURCE_DIR;
  CHECK(testing::run({PROBEDYN_C_COMPILER, "-x", "c++", "-std=c++17", "-fsyntax-only", "-Wall", "-Wextra",
                      "-I", scratch / "", "-include", source + "/tests/serial/Arduino.h",
                      source + "/examples/arduino/task/task.ino"})
            .err.empty());
  const std::unique_ptr<void, int (*)(void*)> library(::dlopen((scratch / "task.so").c_str(), RTLD_NOW),
                                                      ::dlclose);
  REQUIRE(library);
  const auto reset = reinterpret_cast<void (*)()>(::dlsym(library.get(), "reset"));
  const auto step = reinterpret_cast<int (*)(const float*, float*)>(::dlsym(library.get(), "step"));

  SampledPlant fresh(truth, sampling, 1);
  Eigen::Vector2f y;
  float u = 0;
  reset();
  for (int t = 0; t < steps; ++t) {
    y = fresh.read().template cast<float>();
    REQUIRE(step(y.data(), &u) == 0);
    REQUIRE((std::abs(u) <= max_input && std::abs(fresh.state(0)) < limit));
    fresh.step(Eigen::VectorXd::Constant(1, u).eval());
  }
  CHECK(std::abs(wrapped(fresh.state(1) - pi)) < 0.05);

  int status = 0;
  y(1) = NAN;
  for (int t = 0; t < 30; ++t) status = step(y.data(), &u);
  CHECK((status == 1 && u == 0));
}

TEST_CASE("the exported task raises and holds a cartpole in float, and stops when a sensor is lost") {
  check_exported_task(PilcoCartpole{}, {.dt = 0.02, .angles = {1}, .resolution = 4e-4}, 10, 1);
}

TEST_CASE("the exported task does the same for a Furuta pendulum") {
  check_exported_task(Furuta{}, Furuta{}.sampling(), 5, pi / 2);
}

}  // namespace task_c_test
