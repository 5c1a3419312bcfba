#pragma once

#include <cmath>
#include <limits>

#include "probedyn/core/input_limits.hpp"
#include "probedyn/io/checkpoint.hpp"
#include "probedyn/loops/loop.hpp"
#include "support/allocations.hpp"
#include "support/process.hpp"

namespace testing {

/// Puts a loop of one input and some readings through the contract of probedyn/loops/loop.hpp. `make(limits,
/// sound)` builds it with those input limits, and with one other option spoilt unless `sound`.
template <class Make>
void check_loop_contract(Eigen::Index readings, Make make) {
  using namespace probedyn;
  using Eigen::VectorXd;
  // Zero is outside these limits, so a loop that forgets them shows.
  const InputLimits limits{.box = {{2}, {3}}, .max_change = {0.25}, .safe = {2.5}};
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const VectorXd still = VectorXd::Zero(readings), too_long = VectorXd::Zero(readings + 1);
  const auto allowed = [](const VectorXd& u, double before) {
    return u.size() == 1 && u(0) >= 2 && u(0) <= 3 && std::abs(u(0) - before) <= 0.25;
  };
  const auto next_of = [](const VectorXd& y, const VectorXd& u) {
    return VectorXd(0.9 * y.array() + 0.1 * (u(0) - 2.5));
  };
  using L = decltype(make(limits, true));
  static_assert(Loop<L>);
  VectorXd u = VectorXd::Constant(1, nan);

  SECTION("a bad option is named, and leaves the safe input") {
    L loop = make(limits, false);
    const Status status = loop.check().status;
    REQUIRE(status != Status::ok);
    CHECK(!loop.check().message.empty());
    CHECK(loop.propose(still, u) == status);
    CHECK(u(0) == 2.5);
    CHECK(loop.observe(still, u, still, Mark::clean) == status);
  }

  SECTION("bad input limits are named, and leave zero") {
    L loop = make(InputLimits{.max_norm = -1}, true);
    CHECK(loop.check().status == Status::invalid_input_bound);
    CHECK(loop.propose(still, u) == Status::invalid_input_bound);
    CHECK(u(0) == 0);
  }

  SECTION("every input keeps the limits, whatever the readings and the marks, and nothing allocates") {
    L loop = make(limits, true);
    REQUIRE(loop.check().message.empty());
    VectorXd y = still, next = still;
    double before = 2.5;
    std::size_t allocations = 0;
    for (int t = 0; t < 90; ++t) {
      CAPTURE(t);
      allocations += allocations_in([&] { static_cast<void>(loop.propose(y, u)); });
      REQUIRE(allowed(u, std::exchange(before, u(0))));
      next = next_of(y.allFinite() && y.norm() < 10 ? y : still, u);
      if (t == 40 || (t >= 50 && t < 62)) next(0) = t == 40 ? 1e30 : nan;
      const auto mark = t > 20 && t < 36 ? static_cast<Mark>(t % 4) : Mark::clean;
      allocations += allocations_in([&] { static_cast<void>(loop.observe(y, u, next, mark)); });
      y = next;
    }
    CHECK(allocations == 0);
  }

  SECTION("a wrong size is refused, and heads for the safe input from wherever the actuators are") {
    L loop = make(limits, true);
    REQUIRE(loop.resume_from(VectorXd::Constant(1, 3).eval()) == Status::ok);
    CHECK(loop.propose(too_long, u) == Status::wrong_size);
    CHECK(u(0) == Approx(2.75));
    CHECK(loop.observe(still, u, too_long, Mark::clean) == Status::wrong_size);
    CHECK(loop.resume_from(VectorXd::Zero(2).eval()) == Status::wrong_size);
    CHECK(loop.resume_from(VectorXd::Constant(1, nan).eval()) == Status::non_finite);
  }

  SECTION("step() is observe() and then propose(), and neither it nor restart() allocates") {
    L loop = make(limits, true), stepped = loop;
    VectorXd y = still;
    std::size_t allocations = 0;
    for (int t = 0; t < 60; ++t) {
      static_cast<void>(loop.propose(y, u));
      double input = 0;
      allocations += allocations_in([&] { input = stepped.step(y)(0); });
      REQUIRE(input == u(0));
      const VectorXd next = next_of(y, u);
      if (t == 40) {
        loop.restart();
        allocations += allocations_in([&] { stepped.restart(); });
      } else {
        static_cast<void>(loop.observe(y, u, next, Mark::clean));
      }
      y = next;
    }
    CHECK(allocations == 0);
  }

  if constexpr (requires(L& loop) { loop.fault(); }) {
    SECTION("a plant that never answers gets the safe input, until restart()") {
      L loop = make(limits, true);
      const std::size_t allocations = allocations_in([&] {
        for (int t = 0; t < 2000; ++t) loop.step(still);
      });
      CHECK(allocations == 0);
      REQUIRE(loop.fault().status == Status::no_response);
      CHECK(loop.status() == Status::no_response);
      CHECK(loop.propose(still, u) == Status::no_response);
      CHECK(u(0) == 2.5);
      CHECK(loop.observe(still, u, still, Mark::reset) == Status::no_response);

      const Scratch scratch;
      L loaded = make(limits, true);
      REQUIRE((save(scratch / "loop", loop) && load(scratch / "loop", loaded)));
      CHECK(loaded.fault().status == Status::no_response);
      loop.restart();
      double farthest = 0;
      for (int t = 0; t < 30; ++t) farthest = std::max(farthest, std::abs(loop.step(still)(0) - 2.5));
      CHECK(!loop.fault());
      CHECK(farthest > 0);
    }
  }

  SECTION("a copy, and a loop loaded from a checkpoint, go on exactly as the loop does") {
    const auto run = [&](L& loop, VectorXd& y) {
      for (int t = 0; t < 30; ++t) {
        static_cast<void>(loop.propose(y, u));
        const VectorXd next = next_of(y, u);
        static_cast<void>(loop.observe(y, u, next, Mark::clean));
        y = next;
      }
    };
    L loop = make(limits, true), loaded = make(limits, true);
    VectorXd y = still;
    run(loop, y);
    const Scratch scratch;
    REQUIRE(save(scratch / "loop", loop).message.empty());
    REQUIRE(load(scratch / "loop", loaded).message.empty());
    L copy = loop;
    VectorXd y_of_copy = y, y_of_loaded = y;
    run(loop, y);
    run(copy, y_of_copy);
    run(loaded, y_of_loaded);
    CHECK(y_of_copy == y);
    CHECK(y_of_loaded == y);
  }
}

}  // namespace testing
