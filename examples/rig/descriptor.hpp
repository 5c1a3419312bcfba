#pragma once

#include <sys/select.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <string>
#include <system_error>
#include <utility>

namespace examples::rig {

/// Owns a POSIX file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

enum class Access { read, write };

/// Waits for less than a second. It uses select(), since on macOS poll() does not serve devices.
inline bool is_ready(int file, Access access, std::chrono::microseconds wait = {}) {
  fd_set files;
  FD_ZERO(&files);
  const bool fits = file >= 0 && file < FD_SETSIZE;
  if (fits) FD_SET(file, &files);
  timeval left{0, fits ? static_cast<suseconds_t>(wait.count()) : 100};
  return ::select(fits ? file + 1 : 0, access == Access::read ? &files : nullptr,
                  access == Access::write ? &files : nullptr, nullptr, &left) == 1;
}

inline std::string system_reason(int error = errno) { return std::generic_category().message(error); }

}  // namespace examples::rig
