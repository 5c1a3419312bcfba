#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

namespace examples {

/// Calls `trial(k)` for k = 0, ..., count - 1 on `threads` threads (0: all cores), showing progress when
/// standard error is a terminal. The first exception stops the rest and is thrown again here.
void run_trials(std::string_view label, std::size_t count, unsigned threads,
                const std::function<void(std::size_t)>& trial);

}  // namespace examples
