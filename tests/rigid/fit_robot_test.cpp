#include "probedyn/rigid/fit_robot.hpp"

#include <numbers>

#include "rigid/logged_arm.hpp"
#include "support/catch.hpp"

namespace fit_robot_test {
using namespace probedyn;
using Eigen::VectorXd;
using testing::LoggedArm;

constexpr Index n = LoggedArm::joints;
constexpr double dt = LoggedArm::dt;

JointMotion motion_of(const LoggedArm& arm, const Eigen::MatrixXd& rows, std::vector<double> steps = {}) {
  Recording log(n, n);
  for (Index t = 0; t < rows.cols(); ++t) {
    if (!steps.empty() && std::abs(steps[t] - dt) > dt / 2) log.end_segment();
    REQUIRE(log.add(rows.col(t).head(n), rows.col(t).tail(n)) == Status::ok);
  }
  const Result<JointMotion> motion = joint_motion(arm.drawing, log, {.dt = dt, .steps = std::move(steps)});
  REQUIRE(motion);
  return *motion;
}

/// The largest error of an input on another motion, as a share of its spread.
double error_elsewhere(const LoggedArm& arm, const JointMotion& motion) {
  const Result<RobotFit> fit = fit_robot(arm.drawing, motion);
  REQUIRE(fit);
  CHECK(fit->doubt.empty());
  const InputComparison compared = compare_inputs(fit->robot, motion_of(arm, arm.rows(2, 0)));
  return compared.rmse.cwiseQuotient(compared.spread).maxCoeff();
}

TEST_CASE("a rotor that outweighs its wrist a thousandfold is found, whatever the gains' signs") {
  LoggedArm arm;
  if (GENERATE(false, true)) {
    for (Index j = 0; j < n; ++j) arm.truth.joints[j].gain = j % 2 == 0 ? 8 : -11;
  }
  const Result<RobotFit> fit = fit_robot(arm.drawing, motion_of(arm, arm.rows()));
  REQUIRE(fit);
  const Joint &found = fit->robot.joints.back(), &truth = arm.truth.joints.back();
  REQUIRE(truth.rotor > 1000 * truth.inertia.rotational(2, 2));
  CHECK(found.rotor / found.gain == Approx(truth.rotor / truth.gain).epsilon(0.05));
  for (Index j = 0; j < n; ++j) CHECK(fit->robot.joints[j].gain * arm.truth.joints[j].gain > 0);
}

TEST_CASE("a few bad rows, a frozen logger or a contact leave an arm's fit as it was") {
  const LoggedArm arm;
  Eigen::MatrixXd rows = arm.rows();
  SECTION("none") {}
  SECTION("rows of zeros") { rows.col(500).setZero(), rows.col(1700).setZero(); }
  SECTION("an error code for a position") { rows(1, 900) = 1e30; }
  SECTION("an error code for an input") { rows(n + 2, 900) = 9999; }
  SECTION("rows of garbage") { rows.middleCols(2, 2).topRows(n).setConstant(-1e282), rows(n, 3) = 1e98; }
  SECTION("a frozen logger") { rows.middleCols(2000, 60).colwise() = VectorXd(rows.col(1999)); }
  SECTION("a contact") { rows.block(n + 1, 1500, 2, 200).array() += 10; }
  CHECK(error_elsewhere(arm, motion_of(arm, rows)) < 0.03);
}

TEST_CASE("a logger that is out of step with its arm loses none of the motion") {
  const LoggedArm arm;
  const Eigen::MatrixXd even = arm.rows();
  Random random(1);
  Eigen::MatrixXd rows(2 * n, even.cols() * 3 / 4);
  std::vector<double> steps;
  for (double time = 0; std::ssize(steps) < rows.cols();) {  // it takes the latest sample, and is often slow
    const double slowness = 1 + 0.2 * std::sin(time);
    time += steps.emplace_back(dt * (random.below(30) == 0 ? 4 : slowness * random.uniform(0.7, 1.3)));
    rows.col(std::ssize(steps) - 1) = even.col(static_cast<Index>(time / dt));
  }
  const JointMotion motion = motion_of(arm, rows, steps);
  CHECK(static_cast<double>(motion.size()) * motion.spacing > 14);
  CHECK(error_elsewhere(arm, motion) < 0.04);
}

TEST_CASE("inputs that are logged 16 samples late give that lag") {
  const LoggedArm arm;
  Eigen::MatrixXd rows = arm.rows();
  rows.topRows(n).leftCols(rows.cols() - 16) = rows.topRows(n).rightCols(rows.cols() - 16).eval();
  CHECK(fit_robot(arm.drawing, motion_of(arm, rows.leftCols(rows.cols() - 16)))->lag ==
        Approx(-16 * dt).epsilon(0.15));
}

TEST_CASE("a log with another sign, zero or mounting than the drawing's is refused by its name") {
  LoggedArm arm;
  Eigen::MatrixXd rows = arm.rows();
  std::string expected;
  SECTION("a sign") {  // the arm's mirror image has that of the shoulder instead
    rows.row(2) *= -1, rows.row(n + 2) *= -1, expected = " negated";
  }
  SECTION("a zero") {
    rows.row(1).array() += std::numbers::pi / 2, expected = "has -90 degrees added to shoulder";
  }
  SECTION("a wall") {
    arm.truth.gravity = {0, 9.81, 0};
    rows = arm.rows(), expected = "has gravity along the base's +y";
  }
  SECTION("drives that hold the arm up") {
    arm.truth.gravity.setZero();
    rows = arm.rows(), expected = "has no gravity";
  }
  SECTION("two zeros that cancel") {
    rows.row(1).array() -= std::numbers::pi / 2, rows.row(2).array() += std::numbers::pi / 2;
    expected = "has 90 degrees added to shoulder and -90 degrees added to elbow";
  }
  const Result<RobotFit> fit = fit_robot(arm.drawing, motion_of(arm, rows));
  REQUIRE(!fit);
  CAPTURE(fit.message());
  CHECK(fit.message().ends_with(expected));
}

TEST_CASE("skill is judged by the joints that move, and one that is far wrong denies it") {
  const LoggedArm arm;
  Eigen::MatrixXd rows = arm.rows();
  Random random(1);
  SECTION("a joint that is stuck has any friction") {
    rows.row(3).setConstant(0.3), rows.row(n + 3).setConstant(0.2);
    const InputComparison compared = compare_inputs(arm.truth, motion_of(arm, rows));
    CHECK(compared.rmse(3) > 2 * compared.spread(3));
    CHECK((compared.skilled() && compared.unexplained.empty()));
  }
  SECTION("an input that is mostly noise is named") {
    rows.row(n + 3) += 10 * random.normal(1, rows.cols());
    const InputComparison compared = compare_inputs(arm.truth, motion_of(arm, rows));
    CHECK((compared.skilled() && compared.unexplained == std::vector<Index>{3}));
  }
  SECTION("an error of twice the spread") {
    rows.row(n + 3) *= -0.5;
    CHECK(!compare_inputs(arm.truth, motion_of(arm, rows)).skilled());
  }
}

}  // namespace fit_robot_test
