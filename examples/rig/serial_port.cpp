#include "rig/serial_port.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <termios.h>

#if __has_include(<linux/serial.h>)
#include <linux/serial.h>
#endif

#include <cstdlib>
#include <string_view>
#include <utility>

#include "rig/baud.hpp"
#include "support/errors.hpp"

namespace examples::rig {
namespace {

/// The two ends of a cable still understand each other when their rates differ by this share.
constexpr double baud_tolerance = 0.03;

#ifdef __linux__
constexpr std::string_view pseudo_terminals = "/dev/pts/";
constexpr int pseudo_terminal_baud = 38400;  // until it is set
#else
constexpr std::string_view pseudo_terminals = "/dev/ttys";
constexpr int pseudo_terminal_baud = 9600;
#endif

/// A driver that cannot make a rate takes another without an error, so the rate is read back.
void set_baud(int port, termios mode, int baud) {
#ifdef CIBAUD
  mode.c_cflag &= ~static_cast<tcflag_t>(CIBAUD);  // a rate of its own for input
#endif
  const bool standard = ::cfsetspeed(&mode, static_cast<speed_t>(baud)) == 0;
  const bool set = (standard && ::tcsetattr(port, TCSANOW, &mode) == 0) || set_custom_baud(port, baud);
  const int taken = baud_of(port);
  if (set && (taken == 0 || std::abs(taken - baud) <= baud_tolerance * baud)) return;
  throw BadInput("--baud: the device cannot run at " + std::to_string(baud) + "; it is at " +
                 std::to_string(taken));
}

/// An FTDI adapter holds a short line back for 16 ms, and Linux's driver makes that 1 ms on this request,
/// which needs no privilege. Many other drivers refuse or ignore it.
void ask_for_low_latency([[maybe_unused]] int port) {
#ifdef ASYNC_LOW_LATENCY
  serial_struct driver{};
  if (::ioctl(port, TIOCGSERIAL, &driver) != 0) return;
  driver.flags |= static_cast<int>(ASYNC_LOW_LATENCY);
  ::ioctl(port, TIOCSSERIAL, &driver);
#endif
}

}  // namespace

/// The device is left raw afterwards: with echo back on, the plant would read its own states as inputs.
SerialPort open_serial_port(const std::string& device, int baud) {
  Descriptor file(::open(device.c_str(), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  if (!file) throw BadInput("--device: cannot open " + device + ": " + system_reason());
  termios mode{};
  if (::tcgetattr(file.get(), &mode) != 0) throw BadInput("--device: " + device + " is no serial device");
  if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) throw BadInput("--device: " + device + " is in use");
  ::cfmakeraw(&mode);
  mode.c_cflag = (mode.c_cflag | CLOCAL | CREAD) & ~static_cast<tcflag_t>(CRTSCTS | CSTOPB);
  mode.c_iflag &= ~static_cast<tcflag_t>(IXOFF | IXANY | INPCK);
  // Inputs that another program left queued must not reach the plant once the flow is free.
  ::tcflush(file.get(), TCOFLUSH);
  if (::tcsetattr(file.get(), TCSANOW, &mode) != 0)
    throw BadInput("--device: cannot set up " + device + ": " + system_reason());
  ::tcflow(file.get(), TCOON);
  ask_for_low_latency(file.get());
  if (baud > 0) set_baud(file.get(), mode, baud);

  const char* name = ::ttyname(file.get());
  const bool pseudo = name != nullptr && std::string_view(name).starts_with(pseudo_terminals);
  Wire wire{pseudo ? Wire::Kind::pseudo_terminal : Wire::Kind::cable, baud_of(file.get())};
  if (pseudo && baud == 0 && wire.baud == pseudo_terminal_baud) wire.baud = 0;
  return {std::move(file), wire};
}

std::size_t bytes_queued(const Descriptor& device) {
  int count = 0;
  return ::ioctl(device.get(), TIOCOUTQ, &count) == 0 ? static_cast<std::size_t>(count) : 0;
}

}  // namespace examples::rig
