#include <sstream>

#include "probedyn/io/robot_c.hpp"
#include "probedyn/models/stepper.hpp"
#include "rigid/robots.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

namespace export_test {
using namespace probedyn;
using Eigen::VectorXd;

constexpr const char* caller = R"(#include <stdio.h>
#include "arm.c"
int main(void) {
  double z[NZ], next[NX], A[NX * NX], B[NX * NU];
  for (int i = 0; i < NZ; ++i) z[i] = sin(3.0 * i + 1);
  arm_jacobians(z, z + NX, next, A, B);
  printf("%d\n", SUBSTEPS);
  for (int i = 0; i < NX; ++i) {
    for (int j = 0; j <= NZ; ++j) printf("%.17g\n", j < NX ? A[i * NX + j] : j < NZ ? B[i * NU + j - NX] : next[i]);
  }
  return 0;
}
)";

TEST_CASE("a robot's exported C steps as its model does, with the same Jacobians") {
  const Index n = GENERATE(1, 7);
  Random random(n);
  const Robot robot = testing::random_tree(n, random);
  const testing::Scratch scratch;
  REQUIRE(export_dynamics(scratch / "", robot, 0.01, "arm"));
  const testing::Finished built =
      testing::run({PROBEDYN_C_COMPILER, "-std=c99", "-Wall", "-Wextra", "-pedantic",
                    scratch.write("main.c", caller), "-lm", "-o", scratch / "main"});
  REQUIRE(built.err == "");
  std::istringstream printed(testing::run({scratch / "main"}).out);
  Index substeps = 0;
  Eigen::MatrixXd found(3 * n + 1, 2 * n);
  printed >> substeps;
  for (double& entry : found.reshaped()) printed >> entry;

  const RobotModel model(robot);
  const VectorXd z = (3 * VectorXd::LinSpaced(3 * n, 0, 3 * static_cast<double>(n) - 1).array() + 1).sin();
  VectorXd x = z.head(2 * n);
  Stepper stepper(model, 0);
  stepper.fix_steps(substeps);
  stepper.linearise(model, 0.01, x, z.tail(n));
  CHECK(testing::gap(found.bottomRows(1).transpose(), x) < 1e-13);
  CHECK(testing::gap(found.topRows(3 * n), stepper.tangent()) < 1e-9);
  CHECK(robot_c(robot, 0).status() == Status::invalid_time_step);
}

}  // namespace export_test
