#pragma once

#include <stdexcept>

namespace examples {

enum class Exit { done = 0, other = 1, bad_input = 2, no_answer = 3 };

/// Ends the program with Exit::bad_input. Any other exception ends it with Exit::other.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace examples
