#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace probedyn {

/// 0 stands for one on every core.
inline unsigned count_threads(unsigned threads) {
  return threads > 0 ? threads : std::max(std::thread::hardware_concurrency(), 1U);
}

/// Calls `job(k)` for k = 0, ..., count - 1 on at most `threads` threads, this one included. Jobs must not
/// throw.
inline void parallel_for(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& job) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t k = next++; k < count; k = next++) job(k);
  };
  std::vector<std::thread> others(std::clamp<std::size_t>(count, 1, count_threads(threads)) - 1);
  for (std::thread& thread : others) thread = std::thread(work);
  work();
  for (std::thread& thread : others) thread.join();
}

/// Sums the shares of a job that threads have done, and reports to one of them at a time.
class Progress {
 public:
  explicit Progress(std::function<void(double)> report) : report_(std::move(report)) {}

  void add(double share) {
    if (!report_) return;
    const std::lock_guard lock(mutex_);
    report_(done_ = std::min(done_ + share, 1.0));
  }

 private:
  std::function<void(double)> report_;
  std::mutex mutex_;
  double done_ = 0;
};

}  // namespace probedyn
