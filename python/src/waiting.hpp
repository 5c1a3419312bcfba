#pragma once

#include <chrono>
#include <concepts>
#include <functional>
#include <future>
#include <thread>
#include <utility>

#include "values.hpp"

namespace bindings {

/// Runs `work` on a thread of its own, without the GIL, and calls `meanwhile` twenty times a second. Ctrl-C
/// ends the wait at once, and the work then finishes unseen: it must own all that it uses, and no Python
/// object.
template <std::invocable Work>
std::invoke_result_t<Work> patiently(Work work, const std::function<void()>& meanwhile = {}) {
  constexpr std::chrono::milliseconds pause(50);
  std::packaged_task<std::invoke_result_t<Work>()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  const auto ready = [&] {
    const nb::gil_scoped_release release;
    return result.wait_for(pause) == std::future_status::ready;
  };
  while (!ready()) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (meanwhile) meanwhile();
  }
  return result.get();
}

}  // namespace bindings
