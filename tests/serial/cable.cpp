// Preloaded into rig, this gives a pseudo-terminal what only a cable has: another name, and an output queue.
// The queue is as long as the file that PROBEDYN_QUEUE names.

#include <dlfcn.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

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
  if (request != TIOCOUTQ)
    return reinterpret_cast<decltype(&ioctl)>(::dlsym(RTLD_NEXT, "ioctl"))(file, request, argument);
  struct stat queue{};
  const char* const path = std::getenv("PROBEDYN_QUEUE");
  *static_cast<int*>(argument) =
      path != nullptr && ::stat(path, &queue) == 0 ? static_cast<int>(queue.st_size) : 0;
  return 0;
}
