#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <memory>
#include <optional>
#include <thread>
#include <type_traits>
#include <utility>

#include "probedyn/loops/loop.hpp"

namespace probedyn {

/// A loop whose planning may run apart from it.
template <class L>
concept PlanningLoop = requires(L& loop, typename L::Snapshot& snapshot) {
  { loop.plan_due() } -> std::same_as<bool>;
  { (*loop.snapshot_maker())() } -> std::same_as<typename L::Snapshot>;
  { loop.snapshot(snapshot, Index{}) } -> std::same_as<bool>;
  { loop.adopt(plan_epoch(snapshot)) } -> std::same_as<Status>;
  snapshot.clear();
};

/// Plans a loop's epochs on a thread of its own, while the loop goes on with its last controller. The
/// constructor starts that thread, which does all the allocating and freeing, and the destructor waits for a
/// plan in progress.
template <PlanningLoop L>
class BackgroundPlanner {
 public:
  BackgroundPlanner() : thread_([this] { serve(); }) {}
  BackgroundPlanner(const BackgroundPlanner&) = delete;
  BackgroundPlanner& operator=(const BackgroundPlanner&) = delete;

  ~BackgroundPlanner() {
    post(Turn::closing);
    thread_.join();
  }

  /// Call it once a sample, in place of replan(). It copies a slice of the samples for a plan that is due, or
  /// adopts a plan that is ready. Unless it is to `wait` for that, it neither blocks, locks nor allocates.
  /// Returns the outcome of a plan that has just ended, which lasts until the next call.
  const std::optional<Outcome>& poll(L& loop, std::chrono::milliseconds wait = {}) {
    if (advance(loop)) return outcome_;
    if (wait.count() <= 0) return nothing_;
    for (const auto end = std::chrono::steady_clock::now() + wait;
         busy() && std::chrono::steady_clock::now() < end;) {
      if (turn_ != Turn::copying) std::this_thread::sleep_for(glance);
      if (advance(loop)) return outcome_;
    }
    return nothing_;
  }

  bool busy() const { return turn_ != Turn::idle; }

 private:
  using Snapshot = typename L::Snapshot;
  using Plan = decltype(plan_epoch(std::declval<Snapshot&>()));

  /// The planning thread has the members during `preparing` and `planning`, and the caller's otherwise.
  enum class Turn { idle, preparing, copying, planning, planned, closing };

  static constexpr Index slice = 1024;  // samples
  static constexpr std::chrono::microseconds glance{50};
  static constexpr std::size_t longest_status = 128;  // bytes

  /// Returns whether a plan has ended.
  bool advance(L& loop) {
    if (turn_ == Turn::idle && loop.plan_due()) {
      const bool prepared = maker_ == loop.snapshot_maker();
      if (!prepared) retired_ = std::exchange(maker_, loop.snapshot_maker());
      prepared ? void(turn_ = Turn::copying) : post(Turn::preparing);
    }
    if (turn_ == Turn::copying && loop.snapshot(*snapshot_, slice)) post(Turn::planning);
    if (turn_ != Turn::planned) return false;
    const Status adopted = loop.adopt(std::move(*plan_));
    if (*outcome_ && adopted != Status::ok) outcome_->status = adopted, outcome_->message = describe(adopted);
    turn_ = Turn::idle;
    return true;
  }

  void post(Turn turn) {
    turn_ = turn;
    turn_.notify_one();
  }

  void serve() {
    for (Turn turn = turn_; turn != Turn::closing; turn = turn_) {
      if (turn == Turn::preparing) {
        retired_ = nullptr;
        snapshot_ = (*maker_)();
        turn_.compare_exchange_strong(turn, Turn::copying);
      } else if (turn == Turn::planning) {
        plan_ = plan_epoch(*snapshot_);
        snapshot_->clear();
        outcome_ = plan_->outcome();
        outcome_->message.reserve(longest_status);
        turn_.compare_exchange_strong(turn, Turn::planned);
      } else {
        turn_.wait(turn);
      }
    }
  }

  std::remove_cvref_t<decltype(std::declval<L&>().snapshot_maker())> maker_, retired_;
  std::optional<Snapshot> snapshot_;
  std::optional<Plan> plan_;
  std::optional<Outcome> outcome_, nothing_;
  std::atomic<Turn> turn_ = Turn::idle;
  std::thread thread_;  // last, so that it starts on members that are ready
};

}  // namespace probedyn
