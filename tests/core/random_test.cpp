#include "probedyn/core/random.hpp"

#include "support/catch.hpp"

namespace random_test {
using namespace probedyn;

TEST_CASE("a seed and a stream fix the random numbers") {
  CHECK(Random(7).bits() == Random(7).bits());
  CHECK(Random(7).bits() != Random(8).bits());
  CHECK(Random(7, 0).bits() != Random(7, 1).bits());
  CHECK(Random(1, 2).bits() != Random(2, 1).bits());
}

TEST_CASE("normal draws have the moments of the normal law") {
  const Eigen::ArrayXd draws = Random(1).normal(200000, 1);
  CHECK(draws.mean() == Approx(0).margin(0.01));
  CHECK(draws.square().mean() == Approx(1).margin(0.015));
  CHECK(draws.square().square().mean() == Approx(3).margin(0.1));
}

TEST_CASE("directions are isotropic and have unit length") {
  Random random(2);
  Eigen::Matrix3d second_moment = Eigen::Matrix3d::Zero();
  Eigen::Vector3d direction;
  for (int i = 0; i < 20000; ++i) {
    random.fill_direction(direction);
    second_moment += direction * direction.transpose() / 20000;
  }
  CHECK(second_moment.trace() == Approx(1));
  CHECK((second_moment - Eigen::Matrix3d::Identity() / 3).norm() < 0.02);
}

}  // namespace random_test
