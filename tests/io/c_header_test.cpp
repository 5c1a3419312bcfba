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
  LaggedController controller(layout);
  REQUIRE(controller.set_policy(K, point) == Status::ok);
  for (int t = 0; t < 12; ++t) {
    if (t % 8 == 0) controller.reset();
    const Eigen::Vector2d x(t, 5 - t * t);
    Eigen::Vector2d u;
    REQUIRE(printed >> u(0) >> u(1));
    REQUIRE(controller.step(x) == Status::ok);
    CHECK(u.isApprox(controller.input(), 1e-12));
    if (t % 3 == 0) REQUIRE(controller.report_applied(x) == Status::ok);
  }

  CHECK(c_header(layout, K, point, {.prefix = "2 arms"}).status() == Status::invalid_option);
  CHECK(c_header({2, 2, 2}, K, point).status() == Status::wrong_size);
}

}  // namespace c_header_test
