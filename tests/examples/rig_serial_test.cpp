#include <algorithm>
#include <chrono>
#include <cmath>
#include <concepts>
#include <optional>
#include <thread>

#include "rig_harness.hpp"

// A test that lacks its stand-in is skipped.
#ifndef PROBEDYN_CABLE
#define PROBEDYN_CABLE ""
#endif
#ifndef PROBEDYN_ARDUINO_BOARD
#define PROBEDYN_ARDUINO_BOARD ""
#endif

namespace rig_serial_test {

using namespace rig_harness;
using namespace std::chrono_literals;
using examples::rig::format_plain;

const std::string cable_library = PROBEDYN_CABLE;
const std::string board_program = PROBEDYN_ARDUINO_BOARD;

bool eventually(std::predicate auto holds) {
  for (int tries = 0; tries < 30'000 && !holds(); ++tries) std::this_thread::sleep_for(2ms);
  return holds();
}

/// A pseudo-terminal whose far end the test plays, byte for byte.
struct Port {
  testing::Scratch scratch;
  Descriptor far{::posix_openpt(O_RDWR | O_NOCTTY)};
  Descriptor near;
  std::string path;
  std::optional<Background> rig;

  /// It starts as another program may have left it.
  Port() {
    REQUIRE((far && ::grantpt(far.get()) == 0 && ::unlockpt(far.get()) == 0));
    path = ::ptsname(far.get());
    near = Descriptor(::open(path.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC));
    termios left = mode();
    ::cfmakeraw(&left);
    left.c_cflag |= CRTSCTS | CSTOPB;
    ::tcsetattr(near.get(), TCSANOW, &left);
  }

  termios mode() const {
    termios now{};
    ::tcgetattr(near.get(), &now);
    return now;
  }

  /// Returns once rig has opened the port.
  void start(const Arguments& flags, bool as_cable = false) {
    ::fcntl(far.get(), F_SETFD, FD_CLOEXEC);
    const Arguments disguise{"/usr/bin/env", "LD_PRELOAD=" + cable_library,
                             "PROBEDYN_QUEUE=" + scratch / "queue",
                             "PROBEDYN_LOW_LATENCY=" + scratch / "low_latency"};
    rig.emplace((as_cable ? disguise : Arguments{}) +
                rig_command(Arguments{"explore", "--device", path, "--out", scratch / "run"} + flags));
    REQUIRE(eventually([&] { return (mode().c_cflag & (CRTSCTS | CSTOPB)) == 0; }));
  }

  void say(const std::string& text) const {
    REQUIRE(::write(far.get(), text.data(), text.size()) == std::ssize(text));
  }

  bool has_reply(int milliseconds = 0) const {
    pollfd request{.fd = far.get(), .events = POLLIN};
    return ::poll(&request, 1, milliseconds) == 1;
  }

  std::string reply() const {
    std::string line;
    for (char byte = 0; byte != '\n'; line += byte) {
      if (!has_reply(60'000) || ::read(far.get(), &byte, 1) != 1) FAIL("rig did not reply");
    }
    return line;
  }

  std::string exchange(const std::string& line) const {
    say(line);
    return reply();
  }

  /// Plays a board that keeps its own time, until rig has replied.
  void repeat(const std::string& line) const {
    for (int tries = 0; tries < 600 && !has_reply(tries == 0 ? 0 : 100); ++tries) say(line);
  }

  Result finish() { return parsed(rig->finish()); }
  std::vector<VectorXd> log() const { return rows_of(testing::read_file(scratch / "run/log.csv")); }
};

TEST_CASE("a plain number has nine digits at most, and stays within its bound") {
  CHECK(format_plain(0.0005) == "0.0005");
  CHECK(format_plain(0.3) == "0.3");
  CHECK(format_plain(-2.0 / 3) == "-0.66666666");
  CHECK(format_plain(100) == "100");
  CHECK(format_plain(100.0000001) == "100");
  CHECK(format_plain(123456789.7) == "123456789");
  CHECK(format_plain(-1e20) == "-999999999");
  CHECK(format_plain(-5e-324) == "0");
}

TEST_CASE("Arduino's parser reads every reply as rig logged it") {
  SKIP_UNLESS(!board_program.empty(), "no Arduino core");
  constexpr int steps = 300;
  Port port;
  port.start(sizes(2, 1, steps, GENERATE(0.01, 255.0)) + Arguments{"--lock-step", "--safe-input", "0.0005"});
  LinearPlant plant = stable_plant();
  std::string replies;
  for (int k = 0; k <= steps; ++k) {
    const std::string reply = port.exchange(examples::rig::write_numbers(plant.x, ' ') + '\n');
    plant.step(rows_of(reply).at(0));
    replies += reply;
  }
  REQUIRE(port.finish().status == 0);
  const std::string others = "5e-04\n0.12345678901234\n";
  const auto read =
      rows_of(testing::run({board_program, "parse", port.scratch.write("replies", replies + others)}).out);
  const auto sent = rows_of(replies);
  const auto log = port.log();
  REQUIRE((read.size() == steps + 3 && log.size() == steps + 1));
  for (int k = 0; k <= steps; ++k) {
    CHECK(log[k](3) == sent[k](0));
    CHECK(read[k](0) == Approx(sent[k](0)).epsilon(1e-6));
  }
  CHECK(sent.back()(0) == 0.0005);
  // The parser does have the faults that the plain form avoids.
  CHECK(read[steps + 1](0) == 5);
  CHECK(std::abs(read[steps + 2](0) - 0.123) > 0.1);
}

TEST_CASE("rig waits through a board's start-up, and logs nothing of it") {
  using Start =
      std::pair<std::string, std::string>;  // what is there at the opening, and what follows a silence
  const auto [waiting, later] = GENERATE(Start{"12 -0.4\n", ""}, Start{"7 7\n8 8\n1", ""},
                                         Start{"\xf0\x80"
                                               "ets Jun  8 2016\r\n",
                                               "rst:0x1\r\nmode:DIO\r\n2 sensors\r\n"});
  Port port;
  port.say(waiting);
  port.start(sizes(2, 1, 1, 1) + Arguments{"--timeout", "2.1", "--state-limits", "1,1"});
  std::this_thread::sleep_for(waiting.starts_with("7") ? 2500ms : 0ms);
  CHECK(!port.has_reply());
  port.say(later);
  port.repeat("0.012 -0.4\n");
  port.reply();
  port.say("0.012 -0.4\n");
  CHECK(port.finish().status == 0);
  REQUIRE(port.log().size() == 2);
  for (const VectorXd& row : port.log()) CHECK(row.segment(1, 2) == Eigen::Vector2d(0.012, -0.4));
}

TEST_CASE("a plant that spoke before the opening and waits is answered") {
  const bool as_cable = GENERATE(false, true);
  SKIP_UNLESS(!as_cable || !cable_library.empty(), "no stand-in for a cable");
  Port port;
  port.say("12 -0.4\n");
  port.start(sizes(2, 1, 1, 1) + Arguments{"--safe-input", "0.25"}, as_cable);
  // On a cable that line may have lost its start, so it only earns the safe input.
  if (as_cable) CHECK(port.reply() == "0.25\n");
  if (as_cable) port.say("0.5 1\n");
  port.reply();
  CHECK(port.exchange("0.6 1\n") == "0.25\n");
  CHECK(port.finish().status == 0);
  CHECK(port.log().at(0)(1) == (as_cable ? 0.5 : 12));
}

TEST_CASE("a board that never sends a state is quoted") {
  Port port;
  port.start(sizes(2, 1, 1, 1) + Arguments{"--timeout", "1"});
  port.say("no sensor found\n");
  const Result result = port.finish();
  CHECK(result.report["status"] == "plant_nonsense");
  CHECK(result.err.find("\"no sensor found\", is not numbers") != std::string::npos);
}

TEST_CASE("what the wire cannot carry is refused before an input is sent") {
  using Case = std::pair<Arguments, std::string>;
  const auto [flags, words] =
      GENERATE(Case{sizes(2, 1, 9, 1, 0.01) + Arguments{"--baud", "9600"}, "to over 16000"},
               Case{sizes(2, 1, 9, 1) + Arguments{"--safe-input", "1e-12"}, "--safe-input is too small"},
               Case{sizes(2, 1, 9, 1e-7), "--max-input is too small"});
  Port port;
  port.start(flags);
  const Result result = port.finish();
  CHECK(result.status == 2);
  CHECK(result.err.find(words) != std::string::npos);
  CHECK(!port.has_reply());
}

TEST_CASE("lines that are too long for the rate are refused at the start, and overrun later") {
  const std::string long_line = "0.1000000000000000001 0.2000000000000000001\n";
  Port port;
  port.start(sizes(2, 1, 2, 1, 0.04) + Arguments{"--baud", "9600"});
  SECTION("at the start") {
    port.repeat(long_line);
    CHECK(port.reply() == "0\n");
    const Result result = port.finish();
    CHECK(result.status == 2);
    CHECK(result.report["status"] == "link_too_slow");
  }
  SECTION("later") {
    port.exchange("0 0\n");
    port.exchange(long_line);
    port.exchange("0 0\n");
    CHECK(port.finish().report["overruns"] == 1);
    CHECK(std::isnan(port.log().at(1)(3)));
  }
}

TEST_CASE("a rate with no constant is set") {
  SKIP_UNLESS(!cable_library.empty(), "not Linux");
  // The refusal quotes the rate that was read back from the device.
  Port port;
  port.start(sizes(2, 1, 9, 1, 1e-4) + Arguments{"--baud", "250000"});
  CHECK(port.finish().err.find("at 250000 baud") != std::string::npos);

  Port fast;
  fast.start(sizes(2, 1, 20, 1) + Arguments{"--baud", "250000", "--lock-step"});
  for (int k = 0; k <= 20; ++k) fast.exchange("0 0\n");
  CHECK(fast.finish().status == 0);
}

TEST_CASE("the driver is asked for low latency") {
  SKIP_UNLESS(!cable_library.empty(), "no stand-in for a cable");
  Port port;
  port.start(sizes(2, 1, 1, 1), true);
  port.repeat("0 0\n");
  CHECK(std::filesystem::exists(port.scratch / "low_latency"));
}

TEST_CASE("no reply queues behind another, so the safe input comes next") {
  SKIP_UNLESS(!cable_library.empty(), "no stand-in for a cable");
  Port port;
  port.start(sizes(2, 1, 1000, 1) + Arguments{"--safe-input", "0.25"}, true);
  port.repeat("0 0\n");
  port.reply();
  port.scratch.write("queue", "stuck");
  const std::size_t rows = port.log().size();
  while (port.has_reply(100)) port.reply();
  for (int k = 0; k < 50; ++k) port.say("0 0\n");
  REQUIRE(eventually([&] { return port.log().size() >= rows + 50; }));
  port.rig->signal(SIGINT);
  CHECK(port.reply() == "0.25\n");
  const Result result = port.finish();
  CHECK(result.report["overruns"] >= 45);
  CHECK(result.err.find("safe input could not be") != std::string::npos);
}

TEST_CASE("the sketch serves a run") {
  SKIP_UNLESS(!board_program.empty(), "no Arduino core");
  constexpr int steps = 150;
  Port port;
  const Background board({board_program, "sketch", std::to_string(port.far.get())});
  port.start(sizes(1, 1, steps, 1, 0.02) + Arguments{"--baud", "115200"}, true);
  REQUIRE(port.finish().status == 0);
  const auto log = port.log();
  REQUIRE(log.size() == steps + 1);
  double largest = 0;
  for (int k = 0; k < steps; ++k) {
    // The board's plant, within the steps of its converter and of its PWM.
    CHECK(std::abs(log[k + 1](1) - 0.8 * log[k](1) - 0.15 * log[k](2)) < 2.2e-3);
    largest = std::max(largest, std::abs(log[k](2)));
  }
  CHECK(largest > 0.01);
}

TEST_CASE("the sketch's watchdog brings the safe input, whatever else arrives") {
  SKIP_UNLESS(!board_program.empty(), "no Arduino core");
  Port port;
  const Background board({board_program, "sketch", std::to_string(port.far.get())});
  const auto send = [&](const std::string& text) {
    return ::write(port.near.get(), text.data(), text.size()) > 0;
  };
  REQUIRE(send("-0.2\n"));
  CHECK(eventually([&] { return board.output() == "0\n-51\n0\n"; }));
  REQUIRE(send("1\n"));
  const std::string bad = "\n0.5 0.5\nnan\n0.3x\n0.11111111111111111111\n-7\n-005\n-01\n";
  CHECK(eventually([&] { return send(bad) && board.output() == "0\n-51\n0\n255\n0\n"; }));
}

TEST_CASE("the sketch's watchdog is not held up by a host that stops reading") {
  SKIP_UNLESS(!board_program.empty(), "no Arduino core");
  const std::string how = GENERATE("pulled", "frozen");
  const int room = GENERATE(0, 1, 5, 16, 64);
  const auto printed = rows_of(testing::run({board_program, how, std::to_string(room)}).out);
  REQUIRE(printed.size() == 4);
  CHECK(printed[1](0) == 128);
  CHECK(printed[3](0) <= 102);  // five periods, and a turn of the loop
}

}  // namespace rig_serial_test
