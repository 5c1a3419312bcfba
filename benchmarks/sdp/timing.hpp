#pragma once

#include <algorithm>
#include <ctime>
#include <functional>
#include <limits>
#include <vector>

namespace bench {

inline double thread_microseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return 1e6 * static_cast<double>(now.tv_sec) + 1e-3 * static_cast<double>(now.tv_nsec);
}

/// Runs once, and returns the microseconds that count.
using Timed = std::function<double()>;

inline Timed timed(const std::function<void()>& work) {
  return [work] {
    const double start = thread_microseconds();
    work();
    return thread_microseconds() - start;
  };
}

/// The least time of each contender. They take turns, so that a noisy moment hits all alike.
inline std::vector<double> least_times(const std::vector<Timed>& contenders,
                                       double turn_microseconds = 15e3) {
  constexpr int turns = 5;
  std::vector<double> least(contenders.size(), std::numeric_limits<double>::infinity());
  for (int turn = 0; turn < turns; ++turn) {
    for (std::size_t k = 0; k < contenders.size(); ++k) {
      const double start = thread_microseconds();
      do least[k] = std::min(least[k], contenders[k]());
      while (thread_microseconds() - start < turn_microseconds);
    }
  }
  return least;
}

}  // namespace bench
