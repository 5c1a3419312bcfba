#pragma once

#include <fast_float/fast_float.h>

#include <optional>
#include <string_view>
#include <system_error>

namespace probedyn::detail {

/// The whole text as a number, whatever the locale. One past the range of a double is infinite or zero.
/// fast_float does the work, since libc++ before 20 has no from_chars for double.
inline std::optional<double> parse_decimal(std::string_view text, char decimal_mark = '.') {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = fast_float::from_chars_advanced(
      text.data(), last, value, fast_float::parse_options(fast_float::chars_format::general, decimal_mark));
  if (error == std::errc::invalid_argument || end != last) return std::nullopt;
  return value;
}

}  // namespace probedyn::detail
