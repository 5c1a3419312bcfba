#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <vector>

#include "probedyn/core/result.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn::detail {

/// A number for a message, whatever the locale.
inline std::string brief(double value, int digits = 3) {
  std::array<char, 32> text{};
  return {
      text.data(),
      std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::general, digits).ptr};
}

inline std::string joined(const std::vector<std::string>& parts, const std::string& separator) {
  std::string text;
  for (const std::string& part : parts) text.append(text.empty() ? "" : separator).append(part);
  return text;
}

inline Outcome check_name(const std::string& what, const std::string& name,
                          const std::vector<std::string>& known) {
  if (std::ranges::count(known, name) > 0) return {};
  return {Status::invalid_option, "the " + what + " must be one of " + joined(known, ", ")};
}

inline std::string counted(Index count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

}  // namespace probedyn::detail
