#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <functional>
#include <numbers>
#include <string>

#include "probedyn/loops/regulator.hpp"
#include "probedyn/plants/processes.hpp"

namespace examples {

/// A plant to regulate from nothing, and the test of the controller that comes of it.
template <probedyn::ContinuousPlant P>
struct RegulationTask {
  std::string name;
  probedyn::RegulatorOptions options;  ///< with the set point and the steps
  double load = 0;                     ///< on the first input
  double tolerance = 0;                ///< on the mean error at the end of the test
  int test_steps = 0;
  P truth{};
  probedyn::Sampling sampling{};
  std::optional<typename P::State> start{};
  /// A controller that holds the plant meanwhile, given each reading and the one before.
  std::function<double(const Eigen::VectorXd& y, const Eigen::VectorXd& before)> nominal{};

  probedyn::SampledPlant<P> plant(std::uint64_t seed) const {
    probedyn::SampledPlant<P> made(truth, sampling, seed);
    made.state = start.value_or(made.state);
    return made;
  }

  probedyn::Regulator regulator(std::uint64_t seed) const {
    probedyn::RegulatorOptions seeded = options;
    seeded.seed = seed;
    return {probedyn::Recording(std::ssize(options.set_point), P::Input::RowsAtCompileTime), seeded};
  }

  /// The sum of the distances from the set point.
  double error(const probedyn::SampledPlant<P>& plant) const {
    double sum = 0;
    for (std::size_t s = 0; s < options.set_point.size(); ++s) {
      if (!std::isnan(options.set_point[s]))
        sum += std::abs(plant.state(plant.sampling().measured[s]) - options.set_point[s]);
    }
    return sum;
  }

  /// Runs a regulator for some steps. `visit(t, u, next)` comes after each, and may spoil the reading or
  /// plan.
  template <std::invocable<int, const Eigen::VectorXd&, Eigen::VectorXd&> Visit>
  void drive(probedyn::Regulator& loop, probedyn::SampledPlant<P>& plant, int steps, Visit visit) const {
    Eigen::VectorXd y = plant.read(), before = y, u;
    for (int t = 0; t < steps; ++t) {
      if (loop.plan_due()) static_cast<void>(loop.replan());  // a refusal leaves things as they were
      static_cast<void>(nominal ? loop.propose(y, u, Eigen::VectorXd::Constant(1, nominal(y, before)))
                                : loop.propose(y, u));
      Eigen::VectorXd next = plant.step(u);
      visit(t, u, next);
      static_cast<void>(loop.observe(y, u, next));
      before = std::exchange(y, next);
    }
  }

  struct Score {
    double error = 0;   ///< the mean, over the half of the test that has the load
    bool holds = true;  ///< also with an actuator that is a fifth weaker or stronger
  };

  /// From the plant's start to the set point, and from halfway on under the load.
  Score test(const probedyn::FeedbackLaw& law) const {
    constexpr std::uint64_t seed = 1'000'003;
    const probedyn::InputSet<double> inputs(options.inputs, law.inputs());
    Score score;
    for (const double strength : {0.8, 1.2, 1.0}) {
      auto fresh = plant(seed);
      probedyn::OutputFeedback controller(law);
      Eigen::VectorXd y = fresh.read(), u;
      double at_end = score.error = 0;
      for (int t = 0; t < test_steps; ++t) {
        static_cast<void>(controller.step(y));
        inputs.project(u = controller.input());
        static_cast<void>(controller.report_applied(u));
        u = law.point.u + strength * (u - law.point.u);
        u(0) += 2 * t >= test_steps ? load : 0;
        y = fresh.step(u);
        score.error += 2 * t >= test_steps ? 2 * error(fresh) / test_steps : 0;
        at_end += 10 * t >= 9 * test_steps ? 10 * error(fresh) / test_steps : 0;
      }
      score.holds = score.holds && at_end <= tolerance;
    }
    return score;
  }
};

inline RegulationTask<probedyn::Heater> heater_task() {
  return {"heater",
          {.inputs = {.box = {{0}, {100}}}, .set_point = {55}, .steps = 720},
          -8,
          0.3,
          800,
          {},
          probedyn::Heater::sampling()};
}

/// The warm heater under a constant input, with so little dither at first that the data are poor.
inline RegulationTask<probedyn::Heater> timid_heater_task() {
  RegulationTask<probedyn::Heater> task = heater_task();
  task.name += ", timid start";
  task.start = probedyn::Heater::State(53, 26, 53);
  task.nominal = [](const Eigen::VectorXd&, const Eigen::VectorXd&) { return 53.0; };
  task.options.initial = 150;
  task.options.dither = 0.1;
  task.options.nominal_from_readings = true;
  return task;
}

inline RegulationTask<probedyn::QuadrupleTank> tanks_task() {
  return {"tanks",
          {.inputs = {.box = {{0, 0}, {10, 10}}}, .set_point = {14, 12.8}, .steps = 1200},
          -0.6,
          0.1,
          600,
          {},
          probedyn::QuadrupleTank::sampling()};
}

inline RegulationTask<probedyn::Servo> servo_task() {
  return {"servo",
          {.inputs = {.max_norm = 10}, .set_point = {0.5}, .steps = 3000},
          0.6,
          0.01,
          1200,
          {},
          probedyn::Servo::sampling()};
}

/// The upright Furuta pendulum, under a PD law on its encoders.
inline RegulationTask<probedyn::Furuta> upright_task() {
  using std::numbers::pi;
  const probedyn::Sampling sampling = probedyn::Furuta::sampling();
  return {"upright Furuta",
          {.inputs = {.max_norm = 5},
           .set_point = {0, pi},
           .radius = {0.5, 0.15},
           .angles = {1},
           .steps = 1500,
           .nominal_from_readings = true},
          0.3,
          0.1,
          3000,
          {},
          sampling,
          probedyn::Furuta::State(0, pi, 0, 0),
          [dt = sampling.dt](const Eigen::VectorXd& y, const Eigen::VectorXd& before) {
            return 2 * y(0) + (y(0) - before(0)) / dt - 30 * probedyn::wrapped(y(1) - pi) -
                   2.4 * probedyn::wrapped(y(1) - before(1)) / dt;
          }};
}

}  // namespace examples
