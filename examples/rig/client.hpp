#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <concepts>
#include <cstdio>
#include <thread>

#include "rig/text.hpp"
#include "support/errors.hpp"

namespace examples::rig {

/// A simulator that rig can drive.
template <class P>
concept Client = requires(P& plant, const VectorXd& u) {
  { P::inputs } -> std::convertible_to<Index>;
  { P::dt } -> std::convertible_to<double>;
  { plant.measure() } -> std::convertible_to<VectorXd>;
  plant.step(u);
};

/// The plant's side of the protocol, on the standard streams, until rig disconnects. With `real_time` each
/// sample lasts at least dt.
template <Client P>
void serve(P& plant, bool real_time) {
  for (auto due = std::chrono::steady_clock::now();;) {
    std::fputs((write_numbers(plant.measure(), ' ') + '\n').c_str(), stdout);
    std::fflush(stdout);
    std::array<char, 1024> line{};
    if (std::fgets(line.data(), line.size(), stdin) == nullptr) return;
    const VectorXd u = read_numbers(line.data(), " \t\r\n").value_or(VectorXd());
    if (u.size() != P::inputs || !u.allFinite()) {
      throw BadInput("expected " + std::to_string(P::inputs) + " inputs, but read " +
                     probedyn::detail::shown(line.data()));
    }
    plant.step(u);
    due =
        std::max(due + std::chrono::microseconds(std::lround(1e6 * P::dt)), std::chrono::steady_clock::now());
    if (real_time) std::this_thread::sleep_until(due);
  }
}

}  // namespace examples::rig
