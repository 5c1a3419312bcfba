#include "probedyn/io/c_header.hpp"

#include <sstream>

#include "probedyn/core/random.hpp"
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

}  // namespace c_header_test
