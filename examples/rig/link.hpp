#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "rig/connection.hpp"
#include "rig/settings.hpp"
#include "support/errors.hpp"

namespace examples::rig {

/// Why a run ended. Thrown when it ends early.
struct Ending {
  std::string status;
  std::string reason;
  Exit exit = Exit::no_answer;
};

/// Throws an Ending if a stop signal has come.
void stop_if_requested();

struct LinkOptions {
  Endpoint endpoint;
  double timeout = 0;      ///< of silence, in seconds
  bool lock_step = false;  ///< the plant is known to wait for every reply
};

struct Reading {
  VectorXd x;
  VectorXd applied;  ///< the input since the reading before; NaN if it cannot be known
  Mark mark = Mark::clean;
  std::vector<std::string> commands{};  ///< lines that came before it
};

struct Timing {
  std::int64_t late = 0;      ///< replies that took over dt, or came after the plant's next line
  std::int64_t overruns = 0;  ///< the latter alone
  double longest_reply = 0;   ///< s, with the time that both lines spend on the wire
};

/// The protocol: a line of states in, a line of inputs out. However it ends, the safe input goes out last.
class Link {
 public:
  /// Throws BadInput, having sent nothing, if the plant cannot be reached or the wire cannot carry the
  /// inputs.
  Link(const LinkOptions& options, const Settings& settings);
  ~Link() { release(); }
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  /// Both throw an Ending if the plant fails or a stop is requested.
  Reading receive();
  VectorXd send(const VectorXd& u);  ///< returns u as it went out, in the digits that the wire carries

  /// Writes the safe input and disconnects, once. Returns what Connection::close() does.
  std::string release();

  /// Whether the plant waits for replies and runs faster than real time, so that it loses nothing by a pause.
  bool can_wait() const;

  /// Leaves such a pause out of the timing.
  void excuse_pause() { arrival_ = Clock::now(); }

  bool left_safe() const { return left_safe_; }  ///< whether release() got the safe input out
  const Timing& timing() const { return timing_; }

 private:
  std::optional<std::string> take_line();
  bool line_waiting();
  void read_more(Clock::time_point end);
  Ending silence(double time) const;
  std::string await_line(double timeout);
  std::string latest_state(std::string line);
  std::string first_line_of_device();
  std::string line_for(const VectorXd& u) const;
  std::string why_too_slow(std::size_t state_bytes) const;
  bool await_free_wire();
  bool write_safe_input();
  void check_angles(const VectorXd& x);
  std::string fault_in(const std::string& line) const;
  Clock::time_point deadline(double timeout) const;

  LinkOptions options_;
  const Settings* settings_;
  Connection connection_;
  std::string received_;
  std::vector<std::string> commands_;
  VectorXd last_;  // state, as the sensors read it
  int leaps_ = 0;
  VectorXd in_force_;  // the last input sent; NaN if it came too late
  Clock::time_point arrival_;
  std::size_t line_bytes_ = 0;  // of the latest state
  std::int64_t lines_ = 0, quick_lines_ = 0;
  bool released_ = false, left_safe_ = false;
  Timing timing_;
};

}  // namespace examples::rig
