#pragma once

#include <chrono>
#include <concepts>
#include <future>
#include <optional>
#include <utility>

#include "probedyn/loops/loop.hpp"

namespace probedyn {

/// A loop whose planning may run apart from it.
template <class L>
concept PlanningLoop = requires(L& loop) {
  { loop.plan_due() } -> std::same_as<bool>;
  { loop.adopt(plan_epoch(loop.snapshot())) } -> std::same_as<Status>;
};

/// Plans a loop's epochs on another thread, while the loop goes on with its last controller. It needs a
/// thread library, and allocates when a plan starts. Its destructor waits for a plan in progress.
template <PlanningLoop L>
class BackgroundPlanner {
 public:
  /// Call it once a sample, in place of replan(). It starts a plan that is due, and adopts one that is ready,
  /// for which it waits no longer than `wait`. Returns the outcome of a plan that has just ended.
  std::optional<Outcome> poll(L& loop, std::chrono::milliseconds wait = {}) {
    if (!busy() && loop.plan_due())
      plan_ = std::async(std::launch::async, [snapshot = loop.snapshot()] { return plan_epoch(snapshot); });
    if (!busy() || plan_.wait_for(wait) != std::future_status::ready) return std::nullopt;
    const std::shared_future<Plan> done = std::exchange(plan_, {});
    return detail::outcome_of(done.get(), loop.adopt(done.get()));
  }

  bool busy() const { return plan_.valid(); }

 private:
  using Plan = decltype(plan_epoch(std::declval<L&>().snapshot()));

  std::shared_future<Plan> plan_;
};

}  // namespace probedyn
