#pragma once

#include <unistd.h>

#include <array>
#include <optional>
#include <string>

#include "rig/descriptor.hpp"
#include "rig/text.hpp"

namespace examples::rig {

inline constexpr std::string_view target_word = "target";

inline bool is_command(std::string_view line) {
  return probedyn::detail::equal_ignoring_case(probedyn::detail::trimmed(line).substr(0, target_word.size()),
                                               target_word);
}

/// The values of a line `target a b`, with NaN for `free`. Nothing if it is malformed.
inline std::optional<VectorXd> read_target(std::string_view line) {
  if (!is_command(line)) return std::nullopt;
  std::string values(probedyn::detail::trimmed(line).substr(target_word.size()));
  if (const auto plain = read_numbers(values, " \t\r,"); plain && plain->hasNaN()) return std::nullopt;
  for (std::size_t at = 0; (at = values.find("free")) != std::string::npos;) values.replace(at, 4, "nan");
  return read_numbers(values, " \t\r,");
}

/// Lines that a person types. A job in the background leaves the terminal alone.
class Keyboard {
 public:
  /// Never waits.
  std::optional<std::string> line() const {
    if (!terminal_ || !is_ready(STDIN_FILENO, Access::read) || ::tcgetpgrp(STDIN_FILENO) != ::getpgrp())
      return std::nullopt;
    std::array<char, 4096> text{};
    const ssize_t size = ::read(STDIN_FILENO, text.data(), text.size());
    if (size <= 1) return std::nullopt;
    return std::string(probedyn::detail::trimmed({text.data(), static_cast<std::size_t>(size)}, " \r\n"));
  }

 private:
  bool terminal_ = ::isatty(STDIN_FILENO) != 0;
};

}  // namespace examples::rig
