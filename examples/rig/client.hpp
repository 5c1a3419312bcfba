#pragma once

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <concepts>
#include <cstdio>
#include <optional>
#include <string>
#include <thread>

#include "rig/text.hpp"
#include "support/errors.hpp"

namespace examples::rig {

/// A simulator that rig can drive.
template <class P>
concept Client = requires(P& plant, const VectorXd& u) {
  { plant.inputs } -> std::convertible_to<Index>;
  { plant.dt } -> std::convertible_to<double>;
  { plant.measure() } -> std::convertible_to<VectorXd>;
  plant.step(u);
};

enum class Pace {
  lock_step,     ///< as fast as the replies come
  real_time,     ///< waits for each reply, and then until dt has passed
  free_running,  ///< a sample every dt, under the latest reply that has come
};

/// Lines of inputs on standard input.
class Replies {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Replies(Index inputs) : inputs_(inputs) {}

  bool closed() const { return closed_; }

  /// The next one, unless the deadline or the end of the stream comes first.
  std::optional<VectorXd> next(std::optional<Clock::time_point> deadline = {}) {
    while (text_.find('\n') == std::string::npos) {
      // poll() counts whole milliseconds, so the last of them is slept through.
      const auto left =
          deadline ? std::chrono::floor<std::chrono::milliseconds>(*deadline - Clock::now()).count() : -1;
      if (deadline && left < 1) std::this_thread::sleep_until(*deadline);
      pollfd input{STDIN_FILENO, POLLIN, 0};
      if (::poll(&input, 1, static_cast<int>(deadline ? std::max<std::int64_t>(left, 0) : -1)) <= 0) {
        if (deadline && left < 1) return std::nullopt;
        continue;
      }
      std::array<char, 1024> bytes{};
      const auto count = ::read(STDIN_FILENO, bytes.data(), bytes.size());
      closed_ = count <= 0;
      if (closed_) return std::nullopt;
      text_.append(bytes.data(), static_cast<std::size_t>(count));
    }
    const std::string line = text_.substr(0, text_.find('\n') + 1);
    text_.erase(0, line.size());
    VectorXd u = read_numbers(line, " \t\r\n").value_or(VectorXd());
    if (u.size() != inputs_ || !u.allFinite())
      throw BadInput("expected " + std::to_string(inputs_) + " inputs, but read " +
                     probedyn::detail::shown(line));
    return u;
  }

 private:
  Index inputs_;
  std::string text_;
  bool closed_ = false;
};

/// The plant's side of the protocol, on the standard streams, until rig disconnects.
template <Client P>
void serve(P& plant, Pace pace) {
  const auto dt = std::chrono::microseconds(std::lround(1e6 * plant.dt));
  Replies replies(plant.inputs);
  VectorXd u;
  for (auto due = Replies::Clock::now();;) {
    // The first reply is waited for, since rig is still starting.
    const bool waits = pace != Pace::free_running || u.size() == 0;
    const std::string applied = waits ? "" : ' ' + write_numbers(u, ' ');
    std::fputs((write_numbers(plant.measure(), ' ') + applied + '\n').c_str(), stdout);
    std::fflush(stdout);
    due += dt;
    if (waits) u = replies.next().value_or(u);
    if (waits) due = std::max(due, Replies::Clock::now());
    while (const auto reply = waits ? std::nullopt : replies.next(due)) u = *reply;
    if (replies.closed()) return;
    plant.step(u);
    if (pace != Pace::lock_step) std::this_thread::sleep_until(due);
  }
}

}  // namespace examples::rig
