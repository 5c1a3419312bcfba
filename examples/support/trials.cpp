#include "support/trials.hpp"

#include <unistd.h>

#include <atomic>
#include <exception>
#include <iostream>

#include "probedyn/core/parallel.hpp"

namespace examples {

ProgressLine::ProgressLine(std::string_view label) : label_(label), terminal_(::isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() {
  if (terminal_) std::cerr << "\r\033[K" << std::flush;
}

void ProgressLine::operator()(double share) {
  constexpr std::chrono::seconds pause(30);
  const auto now = std::chrono::steady_clock::now();
  const auto percent = static_cast<int>(100 * share);
  if (percent == percent_ || (!terminal_ && now - shown_ < pause)) return;
  percent_ = percent;
  shown_ = now;
  std::cerr << (terminal_ ? "\r" : "") << label_ << ": " << percent << (terminal_ ? "%" : "%\n")
            << std::flush;
}

void run_trials(std::string_view label, std::size_t count, unsigned threads,
                const std::function<void(std::size_t)>& trial) {
  ProgressLine line(label);
  probedyn::Progress progress(std::ref(line));
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  probedyn::parallel_for(count, threads, [&](std::size_t k) {
    try {
      if (!failed) trial(k);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    progress.add(1 / static_cast<double>(count));
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace examples
