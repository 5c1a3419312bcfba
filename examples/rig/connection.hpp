#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>

#include "rig/serial_port.hpp"

namespace examples::rig {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Turns the signals that would end or suspend the program into a request to stop.
void catch_stop_signals();
int stop_signal();  ///< 0 until one has come

struct Endpoint {
  std::string command;  ///< a program and its arguments, or else
  std::string device;   ///< a serial device
  int baud = 0;         ///< 0 keeps the device's rate
};

/// Bytes to and from a child process or a serial device. No call waits past its deadline.
class Connection {
 public:
  enum class Event { done, timed_out, closed, stop_requested };

  /// Throws BadInput if the program cannot be started or the device opened.
  explicit Connection(const Endpoint& endpoint);
  ~Connection() { close(); }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// Appends what has arrived, waiting for at least one byte.
  Event read(std::string& received, Clock::time_point deadline);

  /// A line that a timeout cuts is finished before the next one. A line that has not begun is dropped.
  Event write(const std::string& line, Clock::time_point deadline);

  /// Waits until all that was written has left the device. False at the deadline.
  bool drain(Clock::time_point deadline) const;

  const Wire& wire() const { return wire_; }

  /// A child sees the end of its input, and is ended if it does not exit. Returns how it exited by itself, if
  /// that was abnormal.
  std::string close();

 private:
  void start(const std::string& command);
  bool reap(int& status, Seconds patience);

  Descriptor from_plant_, to_plant_;
  Wire wire_;
  pid_t child_ = 0;
  std::string unsent_;
};

}  // namespace examples::rig
