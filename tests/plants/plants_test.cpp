#include "cases/cases.hpp"
#include "support/shared.hpp"

namespace plants_test {
using namespace probedyn;

template <template <Real> class P>
void check_vectors(const nlohmann::json& entry) {
  const auto& spec = entry["spec"];
  const PlantSettings settings = P<double>::settings();
  CHECK(settings.dt == spec["dt"].get<double>());
  CHECK(settings.sigma == spec["sigma"].get<double>());
  CHECK(settings.gamma == spec["gamma"].get<double>());
  CHECK(settings.start == spec["x0"].get<std::vector<double>>());
  for (std::size_t i = 0; i < settings.start.size(); ++i) {
    const auto& limit = spec["abs_state_limits"][i];
    CHECK(settings.saturation.upper[i] == (limit.is_null() ? unlimited : limit.get<double>()));
  }
  for (const auto& vector : entry["test_vectors"]) {
    const Eigen::VectorXd x = testing::matrix(vector["x"]), u = testing::matrix(vector["u"]),
                          f = testing::matrix(vector["f"]);
    CHECK((P<double>().drift(x, u) - f).norm() < 1e-9);
    CHECK((P<float>().drift(x.cast<float>(), u.cast<float>()).template cast<double>() - f).norm() < 1e-4);
  }
}

TEST_CASE("the plants match the reference settings and test vectors") {
  const auto plants = testing::reference("plants.json")["plants"];
  check_vectors<Pendulum>(plants["pendulum-linear"]);
  check_vectors<Pendulum>(plants["pendulum"]);
  check_vectors<Cartpole>(plants["cartpole"]);
  check_vectors<Quadrotor>(plants["quadrotor"]);
  check_vectors<Arm>(plants["arm"]);
}

TEST_CASE("without friction the chain conserves its energy") {
  const Chain<double> chain{.friction = 0};
  const auto energy = [&](const Chain<double>::State& x) {
    double sum = 0;
    for (Index i = 0; i < 8; i += 2) {
      sum += x(i + 1) * x(i + 1) / 2 - chain.gravity * std::cos(x(i));
      if (i > 0) sum += chain.spring * std::pow(x(i) - x(i - 2), 2) / 2;
    }
    return sum;
  };
  const Chain<double>::State x = Random(1).normal(8, 1);
  const Chain<double>::State step = 1e-6 * chain.drift(x, Eigen::Vector3d::Zero());
  CHECK((energy(x + step) - energy(x - step)) / 2e-6 == Approx(0).margin(1e-6));
}

TEST_CASE("the Van der Pol oscillator settles on its cycle of amplitude 2") {
  Simulator plant(VanDerPol<double>{.nonlinearity = 0.3}, {.dt = 0.002, .gamma = 1, .start = {1, 0}});
  Eigen::Vector2d next;
  double amplitude = 0;
  for (int t = 0; t < 15000 && plant.step(Vector<double, 1>(0.0), next) == Status::ok; ++t)
    amplitude = std::max(amplitude, next(0));
  CHECK(amplitude == Approx(2).margin(0.02));
}

TEST_CASE("a simulator bounds the input, reports the next state, and then clamps it") {
  PlantSettings settings = Pendulum<double>::settings();
  settings.sigma = 0;
  settings.start = {0, 7.9};
  Simulator plant(Pendulum<double>{.friction = 0}, settings);
  Eigen::Vector2d next;
  REQUIRE(plant.step(Vector<double, 1>(100.0), next) == Status::ok);
  CHECK(next(1) == Approx(7.9 + 0.05 * 3));
  CHECK(plant.state()(1) == 8);
  CHECK(plant.step(Vector<double, 1>(double(NAN)), next) == Status::non_finite);
  settings.dt = 0;
  CHECK(Simulator(Pendulum<double>{}, settings).step(Vector<double, 1>(0.0), next) ==
        Status::invalid_time_step);
}

TEST_CASE("what a benchmark's model is told leaves a learned part that only its features move") {
  Random random(2);
  for (const examples::Case& task : examples::all_cases()) {
    if (!task.layout.known) continue;
    CAPTURE(task.name);
    const auto unknown = [&](const Eigen::VectorXd& x, const Eigen::VectorXd& u) -> Eigen::VectorXd {
      Eigen::VectorXd known = Eigen::VectorXd::Zero(x.size());
      task.layout.known(x, u, known);
      return task.drift(x, u) - known;
    };
    Eigen::VectorXd x = random.normal(task.layout.states, 1), u = random.normal(task.layout.inputs, 1);
    Eigen::VectorXd rest = unknown(x, u);
    for (const Index i : task.layout.ignored_states) x(i) += 1;
    if (task.layout.ignore_inputs) u.array() += 1;
    CHECK((unknown(x, u) - rest).norm() < 1e-12);
    for (const Index i : task.layout.learned_rows) rest(i) = 0;
    CHECK(rest.norm() < 1e-12);
  }
}

}  // namespace plants_test
