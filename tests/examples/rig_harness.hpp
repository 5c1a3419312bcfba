#pragma once

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <termios.h>

#include <csignal>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "probedyn/core/random.hpp"
#include "rig/descriptor.hpp"
#include "rig/text.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

extern char** environ;

namespace rig_harness {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using examples::rig::Descriptor;
using nlohmann::json;
using Arguments = std::vector<std::string>;

inline Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The flags that every run needs, but for the plant.
inline Arguments sizes(int states, int inputs, int steps, double max_input, double dt = 0.05) {
  return {"--states", std::to_string(states),     "--inputs",    std::to_string(inputs),
          "--steps",  std::to_string(steps),      "--max-input", examples::format_number(max_input),
          "--dt",     examples::format_number(dt)};
}

struct Result {
  int status = 0;
  json report;
  std::string err;
};

inline Result parsed(const testing::Finished& finished) {
  return {finished.status, finished.out.empty() ? json() : json::parse(finished.out), finished.err};
}

/// A long timeout, so that a busy machine is not taken for a silent plant.
inline Arguments rig_command(const Arguments& arguments) {
  const bool timed = std::ranges::count(arguments, "--timeout") > 0;
  return Arguments{testing::example("rig"), "--json"} + arguments +
         (timed ? Arguments{} : Arguments{"--timeout", "60"});
}

inline Result run_rig(const Arguments& arguments) { return parsed(testing::run(rig_command(arguments))); }

/// A built plant as the value of --command.
inline std::string plant_command(const std::string& name, const std::string& flags = "") {
  return "'" + testing::example(name) + "' " + flags;
}

/// The numbers on each line of a text, other lines left out.
inline std::vector<VectorXd> rows_of(const std::string& text) {
  std::vector<VectorXd> rows;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (const auto row = examples::rig::read_numbers(line, ", ")) rows.push_back(*row);
  }
  return rows;
}

/// A program that runs beside the test, and is killed if the test leaves it running.
class Background {
 public:
  explicit Background(Arguments command) {
    std::vector<char*> argv;
    for (std::string& word : command) argv.push_back(word.data());
    argv.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out_.c_str(), O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err_.c_str(), O_WRONLY | O_CREAT, 0600);
    REQUIRE(posix_spawn(&id_, argv[0], &actions, nullptr, argv.data(), environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
  }
  ~Background() {
    signal(SIGKILL);
    if (id_ > 0) ::waitpid(id_, nullptr, 0);
  }
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;

  void signal(int number) const {
    if (id_ > 0) ::kill(id_, number);
  }

  bool ended() const {
    siginfo_t state{};
    return ::waitid(P_PID, static_cast<id_t>(id_), &state, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           state.si_pid != 0;
  }

  std::string output() const { return testing::read_file(out_); }

  testing::Finished finish() {
    int status = 0;
    ::waitpid(std::exchange(id_, 0), &status, 0);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), output(),
            testing::read_file(err_)};
  }

 private:
  testing::Scratch scratch_;
  std::string out_ = scratch_ / "out", err_ = scratch_ / "err";
  pid_t id_ = 0;
};

/// rig on a pseudo-terminal, whose other end the test plays.
class Terminal {
 public:
  /// `waiting` is what the plant wrote before rig started.
  explicit Terminal(const Arguments& arguments, const std::string& waiting = "")
      : master_(::posix_openpt(O_RDWR | O_NOCTTY)) {
    REQUIRE((master_ && ::grantpt(master_.get()) == 0 && ::unlockpt(master_.get()) == 0));
    ::fcntl(master_.get(), F_SETFD, FD_CLOEXEC);
    const std::string path = ::ptsname(master_.get());
    held_ = Descriptor(::open(path.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC));
    termios mode{};
    ::tcgetattr(held_.get(), &mode);
    ::cfmakeraw(&mode);
    ::tcsetattr(held_.get(), TCSANOW, &mode);
    write(waiting);
    rig_ = std::make_unique<Background>(rig_command(arguments + Arguments{"--device", path}));
  }

  void write(const std::string& text) const {
    REQUIRE(::write(master_.get(), text.data(), text.size()) == std::ssize(text));
  }

  VectorXd read() {
    while (received_.find('\n') == std::string::npos) {
      pollfd request{.fd = master_.get(), .events = POLLIN};
      char byte = 0;
      if (::poll(&request, 1, 60'000) != 1 || ::read(master_.get(), &byte, 1) != 1) FAIL("rig did not reply");
      received_ += byte;
    }
    return rows_of(std::exchange(received_, "")).at(0);
  }

  VectorXd exchange(const VectorXd& line) {
    write(examples::rig::write_numbers(line, ' ') + '\n');
    return read();
  }

  /// Nothing once rig has ended.
  std::optional<VectorXd> exchange_unless_ended(const VectorXd& line) {
    write(examples::rig::write_numbers(line, ' ') + '\n');
    for (pollfd request{.fd = master_.get(), .events = POLLIN}; ::poll(&request, 1, 20) != 1;) {
      if (rig_->ended()) return std::nullopt;
    }
    return read();
  }

  void hang_up() { master_ = Descriptor(); }
  void signal(int number) const { rig_->signal(number); }
  Result finish() { return parsed(rig_->finish()); }

 private:
  Descriptor master_, held_;
  std::unique_ptr<Background> rig_;
  std::string received_;
};

/// x⁺ = A x + B u + noise, from rest.
struct LinearPlant {
  MatrixXd A, B;
  double noise = 0;
  probedyn::Random random{1};
  VectorXd x = VectorXd::Zero(A.rows());

  void step(const VectorXd& u) { x = A * x + B * u + noise * random.normal(x.size(), 1); }

  /// Returns the inputs.
  std::vector<VectorXd> serve(Terminal& terminal, int steps) {
    std::vector<VectorXd> inputs;
    for (int k = 0; k < steps; ++k) step(inputs.emplace_back(terminal.exchange(x)));
    return inputs;
  }

  /// Serves the last steps of a run, and checks that the safe input follows.
  Result finish(Terminal& terminal, int steps) {
    serve(terminal, steps);
    CHECK(terminal.exchange(x).isZero(0));
    return terminal.finish();
  }
};

inline LinearPlant stable_plant() {
  return {MatrixXd{{0.9, 0.1}, {-0.1, 0.85}}, MatrixXd{{0.0}, {0.5}}, 0.05};
}

inline MatrixXd matrix_of(const json& rows) {
  MatrixXd matrix(rows.size(), rows.at(0).size());
  for (Eigen::Index i = 0; i < matrix.rows(); ++i)
    matrix.row(i) = examples::rig::to_vector(rows[i].get<std::vector<double>>());
  return matrix;
}

}  // namespace rig_harness
