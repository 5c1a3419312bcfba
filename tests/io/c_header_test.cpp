#include "probedyn/io/c_header.hpp"

#include <sstream>

#include "probedyn/core/random.hpp"
#include "probedyn/io/read_c_header.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

namespace c_header_test {

using namespace probedyn;

constexpr const char* caller = R"(#include <stdio.h>
#include "arm.h"
int main(void) {
  arm_state state;
  double x[ARM_STATES], u[ARM_INPUTS];
  int t;
  for (t = 0; t < 12; ++t) {
    if (t % 8 == 0) arm_reset(&state);
    x[0] = t;
    x[1] = 5 - t * t;
    arm_step(&state, x, u);
    printf("%.17g %.17g\n", u[0], u[1]);
    if (t % 3 == 0) arm_applied(&state, x);
  }
  return 0;
}
)";

TEST_CASE("the C header computes what the controller does, whatever the columns are called") {
  Random random(1);
  const LagLayout layout{2, 2, 3};
  const Eigen::MatrixXd K = random.normal(2, layout.order());
  const OperatingPoint point{random.normal(2, 1), random.normal(2, 1)};
  const ChannelNames names{{"a */ b /* c", "@K@ \n#error"}, {"why?\?/", "back\\"}};
  const testing::Scratch scratch;
  scratch.write("arm.h", *c_header(layout, K, point, {.prefix = "arm", .names = names, .note = "*/"}));
  const testing::Finished built =
      testing::run({PROBEDYN_C_COMPILER, "-std=c89", "-Wall", "-Wextra", "-pedantic", "-Werror",
                    scratch.write("main.c", caller), "-o", scratch / "main"});
  INFO(built.err);
  REQUIRE(built.status == 0);

  std::istringstream printed(testing::run({scratch / "main"}).out);
  Eigen::VectorXd s(layout.order());  // three readings and two inputs, less the operating point
  for (int t = 0; t < 12; ++t) {
    const Eigen::Vector2d x(t, 5 - t * t);
    if (t % 8 == 0) s << (x - point.x).replicate(3, 1), Eigen::Vector4d::Zero();
    s.head(6) = (Eigen::VectorXd(6) << x - point.x, s.head(4)).finished();
    Eigen::Vector2d u;
    REQUIRE(printed >> u(0) >> u(1));
    CHECK(u.isApprox(point.u + K * s, 1e-12));
    s.tail(4) = (Eigen::Vector4d() << (t % 3 == 0 ? x : u) - point.u, s.segment(6, 2)).finished();
  }

  CHECK(c_header(layout, K, point, {.prefix = "2 arms"}).status() == Status::invalid_option);
  CHECK(c_header({2, 2, 2}, K, point).status() == Status::wrong_size);
}

TEST_CASE("a controller.h is read back exactly, from this release and from 0.2.0") {
  Random random(2);
  const FeedbackLaw law =
      *pd_law(random.normal(2, 3), random.normal(2, 3), {random.normal(3, 1), random.normal(2, 1)}, 0.1);
  const testing::Scratch scratch;
  const std::string text =
      *c_header(law, {.prefix = "my_A", .names = {{"x_A[1] = {7};", "b", "c"}, {"u", "v"}}});
  const Result<FeedbackLaw> read = read_c_header(scratch.write("law.h", text));
  REQUIRE(read);
  CHECK((read->gain == law.gain && read->A == law.A && read->L == law.L && read->start == law.start &&
         read->delays == law.delays && read->point.u == law.point.u));
  CHECK(read_c_header(PROBEDYN_SOURCE_DIR "/tests/stored/0.2.0/rig_regulate/controller.h")->order() == 8);
  CHECK(!read_c_header(scratch.write("cut.h", text.substr(0, text.find("my_A_gain[")))));
  CHECK(read_c_header(scratch.write("other.h", "int main;")).status() == Status::parse_error);
}

constexpr const char* law_caller = R"(#include <stdio.h>
#include "controller.h"
int main(void) {
  controller_state state;
  double x[CONTROLLER_STATES], u[CONTROLLER_INPUTS], d[CONTROLLER_DISTURBANCES];
  int t;
  controller_reset(&state);
  for (t = 0; t < 20; ++t) {
    x[0] = t * t % 7;
    x[1] = d[0] = 5 - t;
    if (t % 6 == 0) controller_set_point(&state, x);
    if (t % 2 == 0) controller_disturbances(&state, d);
    controller_step(&state, x, u);
    printf("%.17g %.17g\n", u[0], u[1]);
    if (t % 3 == 0) controller_applied(&state, x);
  }
  return 0;
}
)";

TEST_CASE("the C header follows set points, disturbances, delays and angles as the controller does") {
  Random random(2);
  const FeedbackLaw law{.point = {random.normal(2, 1), random.normal(3, 1)},
                        .commanded = 2,
                        .A = 0.3 * random.normal(4, 4),
                        .B = 0.3 * random.normal(4, 3),
                        .L = random.normal(4, 2),
                        .gain = 0.3 * random.normal(2, 4 + 5 + 2 + 1),
                        .start = random.normal(7, 3),
                        .delays = {3, 0, 2},
                        .periods = Eigen::Vector2d(6.3, 0)};
  const testing::Scratch scratch;
  scratch.write("controller.h", *c_header(law));
  const testing::Finished built =
      testing::run({PROBEDYN_C_COMPILER, "-std=c89", "-O2", "-Wall", "-Wextra", "-pedantic", "-Werror",
                    scratch.write("main.c", law_caller), "-o", scratch / "main"});
  INFO(built.err);
  REQUIRE(built.status == 0);

  std::istringstream printed(testing::run({scratch / "main"}).out);
  OutputFeedback controller(law);
  for (int t = 0; t < 20; ++t) {
    const Eigen::Vector2d x(t * t % 7, 5 - t);
    if (t % 6 == 0) REQUIRE(controller.set_point(x) == Status::ok);
    if (t % 2 == 0) REQUIRE(controller.set_disturbances(x.tail(1)) == Status::ok);
    REQUIRE(controller.step(x) == Status::ok);
    Eigen::Vector2d u;
    REQUIRE(printed >> u(0) >> u(1));
    CHECK(u.isApprox(controller.input(), 1e-12));
    if (t % 3 == 0) REQUIRE(controller.report_applied(x) == Status::ok);
  }
  CHECK(c_header(FeedbackLaw()).status() == Status::wrong_size);
}

/// Builds `body` as the main of a C89 program on the header, and gives what it prints: a row for each SHOW.
/// OVEN(reading) is one sample of oven_law's plant, at `heat`, under the controller.
Eigen::MatrixXd shown(const FeedbackLaw& law, const InputLimits& limits, const std::string& body,
                      const std::string& flag = "-O2") {
  const testing::Scratch scratch;
  scratch.write("controller.h", *c_header(law, {.inputs = limits}));
  const std::string source = R"(#include <stdio.h>
#include <stdlib.h>
#include "controller.h"
#define SHOW(a, b, c) printf("%.17g %.17g %.17g\n", (double)(a), (double)(b), (double)(c))
#define OVEN(reading) (x[0] = (reading), status = controller_step(&state, x, u), SHOW(status, u[0], heat), \
                       heat += 0.02 * (20 - heat) + 0.04 * u[0] - load)
controller_state state;
double x[2], u[2], heat = 20, load, lost, huge;
int t, status;
int main(void) {
  lost = strtod("nan", 0);
  huge = strtod("inf", 0);
  controller_reset(&state);
)" + body + "\nreturn 0;\n}\n";
  const testing::Finished built =
      testing::run({PROBEDYN_C_COMPILER, "-std=c89", flag, "-Wall", "-Wextra", "-pedantic", "-Werror",
                    scratch.write("main.c", source), "-o", scratch / "main"});
  INFO(built.err);
  REQUIRE(built.status == 0);
  std::istringstream printed(testing::run({scratch / "main"}).out);
  std::vector<double> numbers;
  for (double number = 0; printed >> number;) numbers.push_back(number);
  REQUIRE(printed.eof());  // a NaN or an infinity would stop it short
  return Eigen::MatrixXd::Map(numbers.data(), 3, std::ssize(numbers) / 3).transpose();
}

/// For heat⁺ = heat + 0.02 (20 − heat) + 0.04 u at 80 degrees. The observer's states are the heat and a load.
FeedbackLaw oven_law() {
  using Eigen::MatrixXd;
  const MatrixXd L{{0.4}, {0.8}};
  return {.point = {Eigen::VectorXd::Constant(1, 80), Eigen::VectorXd::Constant(1, 30)},
          .commanded = 1,
          .A = MatrixXd{{0.98, 0.04}, {0, 1}} - L * MatrixXd{{1, 0}},
          .B = MatrixXd{{0.04}, {0}},
          .L = L,
          .gain = MatrixXd{{-4, -0.84, 4.42}},
          .start = MatrixXd{{1}, {0}, {0.5}},
          .delays = {0},
          .periods = Eigen::VectorXd::Zero(1)};
}

const InputLimits heater{.box = {{0}, {100}}};
enum Returned { ok, coasting, sensor_lost, diverged, left_out };

TEST_CASE("the C header keeps its limits and does not wind up, with no report of what was applied") {
  const Eigen::MatrixXd run =
      shown(oven_law(), {.box = {{0}, {40}}, .max_change = {0.7}}, "for (t = 0; t < 600; ++t) OVEN(heat);");
  CHECK(run.col(0).isZero(0));
  CHECK(run(0, 1) == 0.7);
  CHECK(run.col(1).maxCoeff() == 40);
  CHECK((run.col(1).tail(599) - run.col(1).head(599)).cwiseAbs().maxCoeff() <= 0.7);
  CHECK(run.col(2).maxCoeff() < 82);
  CHECK(run(599, 2) == Approx(80).margin(1e-6));

  const Eigen::MatrixXd taken_over = shown(oven_law(), {.max_change = {1}, .safe = {0}},
                                           "u[0] = 50; controller_applied(&state, u); OVEN(heat);");
  CHECK(taken_over(0, 1) == 51);
}

TEST_CASE("the C header cuts several inputs as the loops do") {
  const InputLimits limits{.max_norm = 2, .box = {{-1, -unlimited}, {3, 1.5}}, .max_change = {0.9, 1.3}};
  const OperatingPoint origin{Eigen::VectorXd::Zero(2), Eigen::VectorXd::Zero(2)};
  const Eigen::MatrixXd run =
      shown(*feedback_law({2, 2, 1}, Eigen::MatrixXd::Identity(2, 2), origin), limits, R"(
    for (t = 0; t < 200; ++t) {
      x[0] = t / 4 * 5 % 11 - 5;
      x[1] = t / 3 * 3 % 7 - 3;
      status = controller_step(&state, x, u);
      SHOW(status, u[0], u[1]);
    })");
  const InputSet<double> allowed(limits, 2);
  Eigen::VectorXd before = allowed.safe();
  for (int t = 0; t < 200; ++t) {
    Eigen::VectorXd nearest = Eigen::Vector2d(t / 4 * 5 % 11 - 5, t / 3 * 3 % 7 - 3);
    allowed.project(before, nearest);
    before = run.row(t).tail(2);
    CHECK(before.norm() <= 2);
    CHECK((before - nearest).norm() < 1e-5);
  }
}

TEST_CASE("the C header goes safe when its readings are lost for good, and says so") {
  const std::string reading = GENERATE("lost", "-huge", "9.9e37");
  const std::string body = "for (t = 0; t < 900; ++t) OVEN(t < 5 ? heat : " + reading + ");";
  const Eigen::MatrixXd run = shown(oven_law(), heater, body);
  CHECK((run.col(0).segment(5, 10).array() == double{coasting}).all());
  CHECK((run.col(0).tail(885).array() == double{sensor_lost}).all());
  CHECK(run.col(1).tail(885).isZero(0));
  CHECK(run.col(2).maxCoeff() < 80);

  const Eigen::MatrixXd unbounded = shown(oven_law(), {}, body);
  CHECK(unbounded(899, 1) == 30);
  CHECK(unbounded.col(2).maxCoeff() < 81);
}

TEST_CASE("the C header rides over short gaps on its model") {
  const Eigen::MatrixXd whole = shown(oven_law(), heater, "for (t = 0; t < 99; ++t) OVEN(heat);");
  const Eigen::MatrixXd gaps =
      shown(oven_law(), heater, "for (t = 0; t < 99; ++t) OVEN(t % 11 ? lost : heat);");
  CHECK(gaps.col(0).maxCoeff() == double{coasting});
  CHECK(gaps.rightCols(2).isApprox(whole.rightCols(2), 1e-9));

  const Eigen::MatrixXd lagged = detail::expected_reading(*feedback_law(
      {2, 1, 3}, Eigen::MatrixXd::Ones(1, 8), {Eigen::VectorXd::Ones(2), Eigen::VectorXd::Ones(1)}));
  CHECK(lagged.isApprox(Eigen::MatrixXd::Identity(2, 6)));
}

TEST_CASE("the C header comes back once its readings are steady, unless it latches") {
  const std::string body = R"(
    x[0] = 60;
    controller_set_point(&state, x);
    load = 0.1;
    for (t = 0; t < 600; ++t) OVEN(t < 3 || (t >= 100 && t < 200) || t == 205 ? lost : heat);
    controller_reset(&state);
    OVEN(heat);)";
  const Eigen::MatrixXd run = shown(oven_law(), heater, body);
  CHECK(run(2, 0) == double{sensor_lost});
  CHECK(run(3, 0) == double{ok});
  CHECK((run.col(0).segment(110, 106).array() == double{sensor_lost}).all());
  CHECK(run.col(0).tail(385).isZero(0));
  CHECK(run.col(2).maxCoeff() < 61);
  CHECK(run(599, 2) == Approx(60).margin(1e-6));

  const Eigen::MatrixXd latched = shown(oven_law(), heater, body, "-DCONTROLLER_LATCH=1");
  CHECK(latched.col(1).segment(110, 490).isZero(0));
  CHECK(latched(599, 0) == double{sensor_lost});
  CHECK(latched(600, 0) == double{ok});
}

TEST_CASE("the C header leaves out a NaN from its caller") {
  FeedbackLaw law = oven_law();
  law.point.u = Eigen::Vector2d(30, 0);
  law.B = Eigen::MatrixXd{{0.04, 0.01}, {0, 0}};
  law.gain = Eigen::MatrixXd{{-4, -0.84, 4.42, -0.25}};
  law.start = Eigen::MatrixXd{{1, 0}, {0, 0}, {0.5, 0}, {0, 1}};
  law.delays = {0, 0};
  const Eigen::MatrixXd run = shown(law, heater, R"(
    for (t = 0; t < 50; ++t) {
      OVEN(heat);
      if (t == 30) SHOW(controller_applied(&state, &lost), controller_set_point(&state, &lost),
                        controller_disturbances(&state, &huge));
    })");
  CHECK((run.row(31).array() == double{left_out}).all());
  CHECK(run.bottomRows(19) == shown(law, heater, "for (t = 0; t < 50; ++t) OVEN(heat);").bottomRows(19));
}

TEST_CASE("the C header's input stays finite when its law diverges") {
  FeedbackLaw law = oven_law();
  law.A *= 1e40;
  const Eigen::MatrixXd run = shown(law, heater, "for (t = 0; t < 50; ++t) OVEN(heat);");
  CHECK((run.col(0).array() == double{diverged}).all());
  CHECK(run.col(1).isZero(0));
}

TEST_CASE("the C header refuses limits that it cannot keep") {
  const auto status = [](const InputLimits& limits) {
    return c_header(oven_law(), {.inputs = limits}).status();
  };
  CHECK(status({.box = {.lower = {0}}}) == Status::ok);
  CHECK(status({.box = {{1}, {2}}}) == Status::invalid_limits);
  CHECK(status({.safe = {unlimited}}) == Status::invalid_limits);
  CHECK(status({.max_norm = std::nan("")}) == Status::invalid_input_bound);
  CHECK(status({.max_change = {1, 1}}) == Status::wrong_size);
  CHECK(status({.hold = 2}) == Status::invalid_option);
}

}  // namespace c_header_test
