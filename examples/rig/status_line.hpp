#pragma once

#include <unistd.h>

#include <cstdio>
#include <future>
#include <string>

#include "rig/connection.hpp"

namespace examples::rig {

/// One line on a terminal's standard error, which is written over as the run goes on. A terminal can block,
/// so another thread writes it.
class StatusLine {
 public:
  bool due() const {
    return terminal_ && Seconds(Clock::now() - shown_).count() >= interval &&
           (!writing_.valid() || writing_.wait_for(Seconds(0)) == std::future_status::ready);
  }

  void show(const std::string& text) {
    shown_ = Clock::now();
    writing_ = std::async(std::launch::async, write, text.substr(0, width));
  }

  void clear() {
    if (!writing_.valid()) return;
    writing_.get();
    write("");
  }

 private:
  static constexpr double interval = 0.1;  // s
  static constexpr std::size_t width = 79;

  static void write(const std::string& text) { std::fputs(("\r" + text + "\x1b[K").c_str(), stderr); }

  bool terminal_ = ::isatty(STDERR_FILENO) != 0;
  Clock::time_point shown_{};
  std::future<void> writing_;
};

}  // namespace examples::rig
