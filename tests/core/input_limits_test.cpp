#include "probedyn/core/input_limits.hpp"

#include "probedyn/core/random.hpp"
#include "support/catch.hpp"

namespace input_limits_test {
using namespace probedyn;

TEMPLATE_TEST_CASE("a projected input keeps every limit exactly", "", float, double) {
  const InputLimits limits{
      .max_norm = 1.1, .box = {{-0.3, -2, -unlimited}, {0.9, 0.7, 0.1}}, .max_change = {0.1, 0.3, unlimited}};
  REQUIRE(limits.check(3).status == Status::ok);
  const InputSet<TestType> set(limits, 3);
  Random random(1);
  Vector<TestType> previous = set.safe();
  Vector<TestType> u = previous;
  bool kept = true;
  for (int t = 0; t < 2000; ++t) {
    random.fill_normal(u);
    if (t % 50 == 0) u(t % 3) = t % 100 == 0 ? NAN : INFINITY;
    set.project(previous, u);
    kept = kept && u.template cast<double>().norm() <= limits.max_norm;
    for (Index i = 0; i < 3; ++i) {
      kept = kept && u(i) >= limits.box.lower[i] && u(i) <= limits.box.upper[i];
      kept = kept && std::abs(double(u(i)) - double(previous(i))) <= limits.max_change[i];
    }
    previous = u;
  }
  CHECK(kept);
}

TEST_CASE("the projection is the nearest allowed input") {
  const InputSet<double, 2> set({.max_norm = 1, .box = {{-0.5, -2}, {0.8, 0.9}}}, 2);
  Random random(2);
  for (int k = 0; k < 50; ++k) {
    const Eigen::Vector2d wanted = random.normal(2, 1);
    Eigen::Vector2d nearest = wanted;
    set.project(nearest);
    for (int trial = 0; trial < 20; ++trial) {
      const Eigen::Vector2d other(random.uniform(-0.5, 0.8), random.uniform(-1, 0.9));
      if (other.norm() <= 1) CHECK((wanted - nearest).dot(other - nearest) <= 1e-7);
    }
  }
}

TEST_CASE("bad input limits are named") {
  CHECK(InputLimits{.max_norm = 0}.check(1).status == Status::invalid_input_bound);
  CHECK(InputLimits{.max_norm = NAN}.check(1).status == Status::invalid_input_bound);
  CHECK(InputLimits{}.check(1).status == Status::invalid_input_bound);
  CHECK(InputLimits{.box = {{0}, {1}}}.check(2).status == Status::wrong_size);
  CHECK(InputLimits{.box = {{1}, {0}}}.check(1).status == Status::invalid_limits);
  CHECK(InputLimits{.box = {{1}, {2}}}.check(1).status == Status::invalid_limits);
  CHECK(InputLimits{.box = {{1}, {2}}, .safe = {1}}.check(1).status == Status::ok);
  CHECK(InputLimits{.max_norm = 1, .max_change = {0}}.check(1).status == Status::invalid_limits);
  CHECK(InputLimits{.max_norm = 1, .hold = 0}.check(1).status == Status::invalid_option);
}

}  // namespace input_limits_test
