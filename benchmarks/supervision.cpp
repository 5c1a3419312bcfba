// Times the supervisor's share of a step, a step under a checked controller, a cartpole at 1 kHz, and arms.
#include <cstdio>
#include <string>

#include "cases/bench_run.hpp"
#include "cases/benches.hpp"
#include "probedyn/loops/arm_loop.hpp"
#include "rigid/robots.hpp"
#include "timing.hpp"

namespace {

using namespace probedyn;
using benchmarks::Json;
using benchmarks::Laps;
using Eigen::VectorXd;

void report(Json& json, const std::string& name, const std::vector<double>& times) {
  const double mean = examples::mean(times), p99 = examples::quantile(times, 0.99),
               p999 = examples::quantile(times, 0.999), longest = examples::quantile(times, 1);
  std::printf("%-40s mean %8.2f us, 99%% %8.1f, 99.9%% %8.1f, longest %8.1f\n", name.c_str(), mean, p99, p999,
              longest);
  json["supervision"].push_back(
      {{"case", name}, {"mean_us", mean}, {"p99_us", p99}, {"p999_us", p999}, {"longest_us", longest}});
}

/// A second supervisor sees what the loop's own does, so that it can be timed alone.
void time_task(const std::string& name, const examples::Bench& bench, Json& json) {
  std::vector<int> kinds;
  const std::vector<double> times = benchmarks::least_times([&](Laps& laps) {
    CheckedTask loop(examples::bench_model(bench), examples::task_options(bench, 1));
    Supervisor twin = loop.supervisor();
    examples::BenchPlant plant(bench, 1);
    VectorXd u = VectorXd::Zero(1);
    kinds.clear();
    for (int t = 0; t < bench.steps; ++t) {
      if (loop.plan_due()) static_cast<void>(loop.replan());
      const VectorXd y = plant.read(), applied = u;
      laps.step([&] { return u(0) = loop.step(y)(0); });
      kinds.push_back(loop.regulated() ? 2 : loop.stage() == Stage::exploring ? 0 : 1);
      const Intent intent = kinds.back() == 0 ? Intent() : Intent{&loop.target(), loop.reached()};
      laps.step([&] { return twin.watch(loop.learner(), applied, y, Mark::clean, intent), twin.trusts(); });
      plant.step(u(0));
    }
  });
  const auto those = [&](std::size_t offset, int kind) {
    std::vector<double> found;
    for (std::size_t t = 0; t < kinds.size(); ++t) {
      if (kind < 0 || kinds[t] == kind) found.push_back(times[2 * t + offset]);
    }
    return found;
  };
  report(json, name + ", every step", those(0, -1));
  report(json, name + ", planning", those(0, 1));
  if (!those(0, 2).empty()) report(json, name + ", checked controller", those(0, 2));
  report(json, name + ", supervisor alone", those(1, -1));
}

void time_arm(Index joints, Json& json) {
  constexpr double dt = 0.001;
  Random random(1);
  const Robot robot = testing::random_chain(joints, random);
  RigidDynamics dynamics(robot);
  VectorXd q, v, a(joints), gains(joints);
  for (Index j = 0; j < joints; ++j) gains(j) = robot.joints[j].gain;
  const std::string name = "arm of " + std::to_string(joints) + " joints";
  report(json, name + ", every step", benchmarks::least_times([&](Laps& laps) {
           ArmLoop loop(robot, {.dt = dt});
           q = v = VectorXd::Zero(joints);
           for (int t = 0; t < 4000 && !loop.fault(); ++t) {
             const VectorXd* u = nullptr;
             laps.step([&] { return u = &loop.step(q); });
             dynamics.accelerations(q, v, gains.cwiseProduct(*u), a);
             v += dt * a, q += dt * v;
           }
           if (loop.fault()) std::printf("stopped: %s\n", describe(loop.fault()).c_str());
         }));
  Eigen::MatrixXd by_q(joints, joints), by_v = by_q, by_torque = by_q;
  report(json, name + ", dynamics with slopes", benchmarks::least_times([&](Laps& laps) {
           for (int k = 0; k < 1000; ++k)
             laps.step(
                 [&] { return dynamics.acceleration_slopes(q, v, gains, a, by_q, by_v, by_torque), a(0); });
         }));
}

}  // namespace

int main(int argc, char** argv) {
  Json json;
  examples::Bench cartpole = examples::random_bench("cartpole", 1);
  cartpole.steps = 2000;
  time_task("cartpole", cartpole, json);
  time_task("slide", examples::random_bench("slide", 1), json);
  cartpole.dt = 0.001, cartpole.steps = 12'000;
  time_task("cartpole at 1 kHz", cartpole, json);
  for (const Index joints : {2, 7, 16}) time_arm(joints, json);
  return benchmarks::finish(argc, argv, json);
}
