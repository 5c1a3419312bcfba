#include "support/trials.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <iostream>
#include <mutex>
#include <thread>
#include <vector>

namespace examples {

void run_trials(std::string_view label, std::size_t count, unsigned threads,
                const std::function<void(std::size_t)>& trial) {
  const bool terminal = ::isatty(STDERR_FILENO) != 0;
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t finished = 0;
  std::exception_ptr failure;

  const auto work = [&] {
    for (std::size_t k = next++; k < count; k = next++) {
      try {
        trial(k);
      } catch (...) {
        const std::lock_guard lock(mutex);
        if (!failure) failure = std::current_exception();
        next = count;
      }
      const std::lock_guard lock(mutex);
      if (terminal) std::cerr << '\r' << label << ": " << ++finished << '/' << count << std::flush;
    }
  };

  if (threads == 0) threads = std::thread::hardware_concurrency();
  std::vector<std::thread> others;
  for (std::size_t i = 1; i < std::min<std::size_t>(threads, count); ++i) others.emplace_back(work);
  work();
  for (auto& thread : others) thread.join();
  if (terminal) std::cerr << "\r\033[K" << std::flush;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace examples
