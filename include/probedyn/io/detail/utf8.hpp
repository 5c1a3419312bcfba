#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace probedyn::detail {

/// The text, with U+FFFD for each byte that is not UTF-8.
inline std::string as_utf8(std::string_view text) {
  using Json = nlohmann::ordered_json;
  const std::string quoted = Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  return Json::parse(quoted, nullptr, false).get<std::string>();
}

inline bool is_utf8(std::string_view text) { return as_utf8(text) == text; }

}  // namespace probedyn::detail
