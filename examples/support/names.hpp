#pragma once

#include <string>

namespace examples {

/// The name of an export, such as "controller", under the prefix of --name.
inline std::string exported_name(const std::string& prefix, const std::string& what) {
  return prefix.empty() ? what : prefix + "_" + what;
}

}  // namespace examples
