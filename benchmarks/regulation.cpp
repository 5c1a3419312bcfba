// Regulates realistic plants from nothing: times the regulator's step, and compares its dither with none.
#include "cases/regulation.hpp"

#include <chrono>
#include <cstdio>

#include "timing.hpp"

namespace {

using Clock = std::chrono::steady_clock;
using benchmarks::Json;
using Eigen::VectorXd;

constexpr std::uint64_t first_seed = 100, seeds = 10;

enum class Variant { white, none };

struct Run {
  double running_error = 0;                 // the mean, once a controller is in charge
  double load_error = probedyn::unlimited;  // of the last controller, if it holds
  bool dithered = false;
  std::vector<double> steps{}, plans{};  // in microseconds
};

double microseconds(Clock::duration time) { return std::chrono::duration<double, std::micro>(time).count(); }

template <class P>
Run run(examples::RegulationTask<P> task, Variant variant, std::uint64_t seed) {
  if (variant == Variant::none) task.options.strategy = probedyn::EpochStrategy::nom;
  probedyn::Regulator loop = task.regulator(seed);
  auto plant = task.plant(seed);
  Run found;
  double controlled = 0;
  VectorXd y = plant.read(), before = y, u, nominal(1);
  for (Eigen::Index t = 0; t < task.options.steps; ++t) {
    if (const auto start = Clock::now(); loop.plan_due()) {
      const probedyn::RegulatorPlan plan = plan_epoch(loop.snapshot());
      found.dithered = found.dithered || !plan.next.dither.root.isZero(0);
      static_cast<void>(loop.adopt(plan));
      found.plans.push_back(microseconds(Clock::now() - start));
    }
    if (task.nominal) nominal(0) = task.nominal(y, before);
    const auto start = Clock::now();
    static_cast<void>(task.nominal ? loop.propose(y, u, nominal) : loop.propose(y, u));
    const auto paused = Clock::now();
    const VectorXd next = plant.step(u);
    const auto resumed = Clock::now();
    static_cast<void>(loop.observe(y, u, next));
    found.steps.push_back(microseconds(paused - start + (Clock::now() - resumed)));
    before = std::exchange(y, next);
    if (loop.policy_epoch() >= 0)
      found.running_error += (task.error(plant) - found.running_error) / ++controlled;
  }
  const auto& controller = loop.policy().controller;
  if (!loop.conclude() || !controller) return found;
  if (const auto score = task.test(controller->law); score.holds) found.load_error = score.error;
  return found;
}

template <class P>
void compare(const examples::RegulationTask<P>& task, Json& json) {
  std::vector<Run> white;
  for (const auto& [variant, name] : {std::pair(Variant::white, "white"), std::pair(Variant::none, "none")}) {
    std::vector<double> running, loaded, steps, plans;
    int held = 0, dithered = 0;
    for (std::uint64_t k = 0; k < seeds; ++k) {
      if (variant == Variant::white) white.push_back(run(task, variant, first_seed + k));
      // Where no dither was worth its cost, the two are one run.
      const bool same = variant == Variant::white || !white[k].dithered;
      const Run one = same ? white[k] : run(task, variant, first_seed + k);
      running.push_back(one.running_error);
      loaded.push_back(std::min(one.load_error, probedyn::max_magnitude));
      steps.insert(steps.end(), one.steps.begin(), one.steps.end());
      plans.insert(plans.end(), one.plans.begin(), one.plans.end());
      held += std::isfinite(one.load_error) ? 1 : 0;
      dithered += one.dithered ? 1 : 0;
    }
    const Json line = {{"plant", task.name},
                       {"dither", name},
                       {"dithered", dithered},
                       {"held", held},
                       {"running_error", examples::median(running)},
                       {"load_error", examples::median(loaded)},
                       {"median_step_us", examples::median(steps)},
                       {"p999_step_us", examples::quantile(steps, 0.999)},
                       {"median_plan_ms", examples::median(plans) / 1000}};
    std::printf("%s\n", line.dump().c_str());
    std::fflush(stdout);
    json["regulation"].push_back(line);
  }
}

}  // namespace

int main(int argc, char** argv) {
  Json json;
  compare(examples::heater_task(), json);
  compare(examples::tanks_task(), json);
  compare(examples::servo_task(), json);
  compare(examples::upright_task(), json);
  compare(examples::timid_heater_task(), json);
  return benchmarks::finish(argc, argv, json);
}
