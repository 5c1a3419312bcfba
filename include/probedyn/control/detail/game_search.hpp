#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "probedyn/control/detail/game.hpp"

namespace probedyn::detail {

/// From the saddle at price 0, the price at which the pressure would reach 1 if it grew like the value.
inline double first_price(const Saddle& free) {
  return free.cost > 0 ? std::max(1 / free.pressure() - 1, 1e-12) * free.value / free.cost : 1;
}

/// The admissible saddle whose bound is least, to the relative `tolerance`; nothing if there is none.
/// The bound is convex in the price, so a secant search for pressure = 1 within a bracket finds it.
inline std::optional<Saddle> best_saddle(Game& game, const Saddle& free, double tolerance) {
  // Just below 1, since a saddle whose radius is 1 proves nothing.
  const double target = 1 - std::max(1e-8 * (1 - free.pressure()), 1e-15);
  double price = first_price(free);
  double low = 0;
  double high = std::numeric_limits<double>::infinity();
  double last_price = 0;
  double last_pressure = free.pressure();
  std::optional<Saddle> best;
  for (int trial = 0; trial < 80 && high - low > 1e-3 * tolerance * low; ++trial) {
    auto saddle = game.at(price);
    double next = -1;
    (saddle && saddle->pressure() < target ? low : high) = price;
    if (saddle) {
      const double pressure = saddle->pressure();
      next = price + (target - pressure) * (price - last_price) / (pressure - last_pressure);
      last_price = price;
      last_pressure = pressure;
    }
    if (saddle && saddle->admissible()) {
      const double slope = (saddle->spent - saddle->granted) / saddle->value;  // d log bound / d log price
      const bool done = std::abs(slope * (next / price - 1)) < tolerance && std::abs(1 - last_pressure) < 0.1;
      if (!best || saddle->bound() < best->bound()) best = std::move(saddle);
      if (done || best->bound() < 1e-14 * free.cost) break;
    }
    if (std::isinf(high)) {
      price = next > low ? std::min(next, 1e3 * low) : 10 * low;
    } else if (next > low && next < high && trial % 8 != 7) {
      price = next;
    } else {
      price = low > 0 ? std::sqrt(low * high) : high / 4;
    }
  }
  return best;
}

/// The least factor on the information with which a certificate exists, to 1e-9; infinite past 1e30.
inline double critical_growth(Game& game) {
  double low = 1;
  double high = 1;
  for (; !game.feasible(high); high *= 16) {
    if (high > 1e30) return std::numeric_limits<double>::infinity();
    low = high;
  }
  for (; low == high && low > 1e-200; high = game.feasible(low) ? low : high) low /= 16;
  while (high - low > 1e-9 * high) {
    const double middle = std::sqrt(low) * std::sqrt(high);
    (game.feasible(middle) ? high : low) = middle;
  }
  return high;
}

}  // namespace probedyn::detail
