#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace examples {

/// Shows the share of a job that is done on standard error: on one line of a terminal, and elsewhere on a new
/// line every half a minute.
class ProgressLine {
 public:
  explicit ProgressLine(std::string_view label);
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void operator()(double share);

 private:
  std::string label_;
  bool terminal_;
  int percent_ = -1;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
};

/// Calls `trial(k)` for k = 0, ..., count - 1 on `threads` threads (0: all cores), showing progress.
/// The first exception stops the rest and is thrown again here.
void run_trials(std::string_view label, std::size_t count, unsigned threads,
                const std::function<void(std::size_t)>& trial);

}  // namespace examples
