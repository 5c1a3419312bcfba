#pragma once

#include <array>
#include <charconv>
#include <string>
#include <vector>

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

}  // namespace probedyn::detail
