#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "probedyn/core/result.hpp"

namespace examples {

enum class Exit { done = 0, other = 1, bad_input = 2, no_answer = 3 };

/// Ends the program with Exit::bad_input. Any other exception ends it with Exit::other.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Every failure of the library here comes from the user's files or flags.
template <class T>
T value_of(probedyn::Result<T> result, const std::string& context = "") {
  if (!result) throw BadInput(context + result.message());
  return *std::move(result);
}

}  // namespace examples
