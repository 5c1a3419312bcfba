// Plans each epoch on another thread while a 1 kHz control loop goes on with the last certified policy.
// The two threads hand one mailbox back and forth, so the control loop never locks, allocates or waits.

#include <atomic>
#include <chrono>
#include <cstdio>
#include <optional>
#include <thread>

#include "probedyn/loops/receding_horizon.hpp"

namespace {

using namespace probedyn;
using namespace std::chrono_literals;

enum class Mail { empty, requested, answered, closed };

struct Mailbox {
  std::atomic<Mail> state = Mail::empty;
  EpochSnapshot snapshot;         // written by the control loop while the box is empty
  std::optional<EpochPlan> plan;  // written by the planner while a plan is requested
};

void serve(Mailbox& box) {
  for (Mail state = box.state; state != Mail::closed; state = box.state) {
    if (state == Mail::requested) {
      box.plan = plan_epoch(box.snapshot);
      box.state.compare_exchange_strong(state, Mail::answered);
    }
    std::this_thread::sleep_for(1ms);
  }
}

/// Called once a sample by the control loop.
void exchange(Mailbox& box, RecedingHorizon& loop, int& failed_plans) {
  if (box.state == Mail::answered) {
    if (loop.adopt(*box.plan) != Status::ok) ++failed_plans;  // the last policy stays
    box.state = Mail::empty;
  }
  if (box.state == Mail::empty && loop.plan_due()) {
    loop.snapshot(box.snapshot);
    box.state = Mail::requested;
  }
}

/// Stands in for the hardware.
struct SimulatedPlant {
  static constexpr double sigma = 0.1;
  Eigen::Matrix2d A{{1.05, 0.3}, {0, 0.9}};
  Eigen::Vector2d B{0, 0.5};
  Random random{1};

  Eigen::Vector2d step(const Eigen::Vector2d& x, double u) {
    Eigen::Vector2d noise;
    random.fill_normal(noise);
    return A * x + B * u + sigma * noise;
  }
};

}  // namespace

int main() {
  SimulatedPlant plant;
  Eigen::Vector2d x = Eigen::Vector2d::Zero();
  Eigen::VectorXd u(1);
  auto initial_data = LeastSquares::for_plant(2, 1);
  for (int t = 0; t < 100; ++t) {
    if (t % 10 == 0) x.setZero();
    u(0) = plant.random.normal();
    const Eigen::Vector2d next = plant.step(x, u(0));
    if (initial_data.add(x, u, next) != Status::ok) return 1;
    x = next;
  }

  const Eigen::MatrixXd identity = Eigen::MatrixXd::Identity(2, 2);
  RecedingHorizon loop(initial_data, {.weights = {identity, Eigen::MatrixXd::Ones(1, 1)},
                                      .noise_covariance = plant.sigma * plant.sigma * identity,
                                      .epoch_lengths = {100, 100, 100, 100, 100}});
  // The first policy is planned before the loop starts, since there is none to go on with.
  if (const Outcome ready = loop.replan(); !ready) {
    std::fprintf(stderr, "%s\n", ready.message.c_str());
    return 3;
  }
  std::printf("first policy: a step costs at most %.4f\n", loop.policy().cost);

  Mailbox box{.snapshot = loop.snapshot()};  // sized now, so that later snapshots do not allocate
  std::thread planner(serve, std::ref(box));
  int failed_plans = 0;
  for (auto tick = std::chrono::steady_clock::now(); !loop.finished();
       std::this_thread::sleep_until(tick += 1ms)) {
    exchange(box, loop, failed_plans);
    if (loop.propose(x, u) != Status::ok) break;
    const Eigen::Vector2d next = plant.step(x, u(0));
    if (loop.observe(x, u, next) != Status::ok) loop.skip();
    x = next;
  }
  box.state = Mail::closed;
  planner.join();

  std::printf("last policy, from epoch %d: a step costs at most %.4f; %d plans failed\n",
              static_cast<int>(loop.policy_epoch() + 1), loop.policy().cost, failed_plans);
  return loop.finished() ? 0 : 3;
}
