// Preloaded into rig, this gives a pseudo-terminal what only a cable has: another name, an output queue and a
// driver's flags. The queue is as long as the file that PROBEDYN_QUEUE names. A request for low latency that
// keeps the other flags creates the file that PROBEDYN_LOW_LATENCY names.

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/serial.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>

extern "C" char* ttyname(int) noexcept {
  static char name[] = "/dev/ttyUSB0";
  return name;
}

extern "C" int ioctl(int file, unsigned long request, ...) noexcept {
  std::va_list rest;
  va_start(rest, request);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  if (request == TIOCGSERIAL) {
    serial_struct driver{};
    driver.flags = ASYNC_SKIP_TEST;
    *static_cast<serial_struct*>(argument) = driver;
    return 0;
  }
  if (request == TIOCSSERIAL) {
    const char* const mark = std::getenv("PROBEDYN_LOW_LATENCY");
    const bool asked = static_cast<serial_struct*>(argument)->flags == (ASYNC_SKIP_TEST | ASYNC_LOW_LATENCY);
    return asked && mark != nullptr ? ::close(::creat(mark, 0600)) : -1;
  }
  if (request != TIOCOUTQ)
    return reinterpret_cast<decltype(&ioctl)>(::dlsym(RTLD_NEXT, "ioctl"))(file, request, argument);
  struct stat queue{};
  const char* const path = std::getenv("PROBEDYN_QUEUE");
  *static_cast<int*>(argument) =
      path != nullptr && ::stat(path, &queue) == 0 ? static_cast<int>(queue.st_size) : 0;
  return 0;
}
