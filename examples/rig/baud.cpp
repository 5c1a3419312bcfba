// Compiled by itself, because Linux's termios2 cannot be declared beside <termios.h>.

#include "rig/baud.hpp"

#include <sys/ioctl.h>

#ifdef __linux__
#include <asm/ioctls.h>  // musl's <sys/ioctl.h> has no TCGETS2
#include <asm/termbits.h>
#endif

#ifdef TCGETS2

int examples::rig::baud_of(int device) {
  termios2 mode{};
  return ::ioctl(device, TCGETS2, &mode) == 0 ? static_cast<int>(mode.c_ospeed) : 0;
}

bool examples::rig::set_custom_baud(int device, int baud) {
  termios2 mode{};
  if (::ioctl(device, TCGETS2, &mode) != 0) return false;
  mode.c_cflag = (mode.c_cflag & ~static_cast<tcflag_t>(CBAUD | CIBAUD)) | BOTHER;
  mode.c_ispeed = mode.c_ospeed = static_cast<speed_t>(baud);
  return ::ioctl(device, TCSETS2, &mode) == 0;
}

#else
#include <termios.h>

// On macOS and the BSDs a speed_t is the rate itself, and cfsetspeed takes any.
int examples::rig::baud_of(int device) {
  termios mode{};
  return B9600 == 9600 && ::tcgetattr(device, &mode) == 0 ? static_cast<int>(::cfgetospeed(&mode)) : 0;
}

#ifdef __APPLE__
#include <IOKit/serial/ioss.h>

bool examples::rig::set_custom_baud(int device, int baud) {
  auto speed = static_cast<speed_t>(baud);
  return ::ioctl(device, IOSSIOSPEED, &speed) == 0;
}
#else
bool examples::rig::set_custom_baud(int, int) { return false; }
#endif

#endif
