#include "rig/connection.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <wordexp.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <stdexcept>
#include <thread>
#include <utility>

#include "support/errors.hpp"

extern char** environ;

namespace examples::rig {
namespace {

std::atomic<int> caught_signal = 0;

/// A signal that lands just before a wait, or on another thread, is noticed within this time.
constexpr std::chrono::milliseconds longest_wait{10};
constexpr std::chrono::microseconds drain_interval{200};

void wait_for(const Descriptor& file, Access access, Clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  is_ready(file.get(), access, std::clamp(left, {}, longest_wait));
}

bool would_block() { return errno == EAGAIN || errno == EINTR; }

/// The reading end, then the writing end.
std::array<Descriptor, 2> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) throw std::runtime_error("cannot make a pipe: " + system_reason());
  for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

/// The child gets a process group of its own, so that Ctrl-C leaves it alive to take the safe input.
int spawn(pid_t& child, char** words, const Descriptor& input, const Descriptor& output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  sigset_t restored;
  sigemptyset(&restored);
  sigaddset(&restored, SIGPIPE);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const int error = posix_spawnp(&child, words[0], &actions, &attributes, words, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = [](int number) { caught_signal = number; };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM, SIGQUIT, SIGTSTP}) ::sigaction(number, &action, nullptr);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) ::sigaction(SIGHUP, &action, nullptr);  // respects nohup
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);  // the write fails instead
}

int stop_signal() { return caught_signal; }

Connection::Connection(const Endpoint& endpoint) {
  if (endpoint.device.empty()) {
    start(endpoint.command);
    return;
  }
  SerialPort port = open_serial_port(endpoint.device, endpoint.baud);
  wire_ = port.wire;
  from_plant_ = std::move(port.file);
  to_plant_ = Descriptor(::fcntl(from_plant_.get(), F_DUPFD_CLOEXEC, 0));
}

void Connection::start(const std::string& command) {
  auto [child_input, to_child] = make_pipe();
  auto [from_child, child_output] = make_pipe();
  wordexp_t words{};
  if (::wordexp(command.c_str(), &words, WRDE_NOCMD) != 0) {
    throw BadInput(
        "--command takes a program and its arguments, with balanced quotes; for a pipe or a redirection give "
        "sh -c '...'");
  }
  const int error = words.we_wordc == 0 ? ENOENT : spawn(child_, words.we_wordv, child_input, child_output);
  ::wordfree(&words);
  if (error != 0) throw BadInput("--command: cannot run \"" + command + "\": " + system_reason(error));
  from_plant_ = std::move(from_child);
  to_plant_ = std::move(to_child);
  for (const int end : {from_plant_.get(), to_plant_.get()}) ::fcntl(end, F_SETFL, O_NONBLOCK);
}

Connection::Event Connection::read(std::string& received, Clock::time_point deadline) {
  std::array<char, 4096> bytes;
  for (;;) {
    const ssize_t count = ::read(from_plant_.get(), bytes.data(), bytes.size());
    if (count > 0) {
      received.append(bytes.data(), static_cast<std::size_t>(count));
      return Event::done;
    }
    if (count == 0 || !would_block()) return Event::closed;
    if (stop_signal() != 0) return Event::stop_requested;
    if (Clock::now() >= deadline) return Event::timed_out;
    wait_for(from_plant_, Access::read, deadline);
  }
}

Connection::Event Connection::write(const std::string& line, Clock::time_point deadline) {
  for (unsent_ += line; !unsent_.empty();) {
    const ssize_t count = ::write(to_plant_.get(), unsent_.data(), unsent_.size());
    if (count > 0) {
      unsent_.erase(0, static_cast<std::size_t>(count));
      continue;
    }
    if (!would_block()) return Event::closed;
    if (Clock::now() >= deadline) {
      if (unsent_.size() >= line.size()) unsent_.resize(unsent_.size() - line.size());
      return Event::timed_out;
    }
    wait_for(to_plant_, Access::write, deadline);
  }
  return Event::done;
}

/// tcdrain has no deadline.
bool Connection::drain(Clock::time_point deadline) const {
  while (wire_.kind != Wire::Kind::pipe && bytes_queued(to_plant_) > 0) {
    if (Clock::now() >= deadline) return false;
    std::this_thread::sleep_for(drain_interval);
  }
  return true;
}

/// Keeps reading meanwhile, so that the child is not stuck in a write.
bool Connection::reap(int& status, Seconds patience) {
  for (const Clock::time_point start = Clock::now(); Clock::now() - start < patience;) {
    if (::waitpid(child_, &status, WNOHANG) != 0) return true;
    std::string ignored;
    if (read(ignored, {}) != Event::done) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

std::string Connection::close() {
  to_plant_ = Descriptor();
  int status = 0;
  if (child_ > 0 && !reap(status, Seconds(2))) {
    ::kill(-child_, SIGTERM);
    if (!reap(status, Seconds(1))) {
      ::kill(-child_, SIGKILL);
      ::waitpid(child_, &status, 0);
    }
    status = 0;
  }
  child_ = 0;
  from_plant_ = Descriptor();
  if (WIFSIGNALED(status)) return "was ended by signal " + std::to_string(WTERMSIG(status));
  return status == 0 ? "" : "exited with status " + std::to_string(WEXITSTATUS(status));
}

}  // namespace examples::rig
