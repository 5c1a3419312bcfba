#pragma once

#include "probedyn/core/input_limits.hpp"

namespace probedyn {

/// The last stage of every loop. It remembers the input in force, holds it, keeps the rate limits, and knows
/// the safe input. Nothing allocates after construction.
template <Real Scalar, int Size = Dynamic>
class InputLimiter {
 public:
  using Input = Vector<Scalar, Size>;

  /// Limits that fail their check allow only zero. Good ones are kept whatever else is wrong with a loop.
  InputLimiter(const InputLimits& limits, Index inputs)
      : outcome_(limits.check(inputs)),
        allowed_(outcome_ ? limits : InputLimits{.max_norm = 1}, inputs),
        hold_(outcome_ ? limits.hold : 1),
        input_(allowed_.safe()),
        previous_(input_) {}

  const Outcome& check() const { return outcome_; }
  const InputSet<Scalar, Size>& allowed() const { return allowed_; }
  int hold() const { return hold_; }

  /// The input in force, which is the safe one at first.
  const Input& input() const { return input_; }

  /// Whether the input may change at this sample.
  bool due() const { return held_ == 0; }

  /// One sample's input: the nearest allowed to `wanted` if a change is due, and otherwise the one in force.
  const Input& pass(const Input& wanted) {
    if (due()) {
      previous_ = input_;
      input_ = wanted;
      allowed_.project(previous_, input_);
    }
    held_ = (held_ + 1) % hold_;
    return input_;
  }

  /// The same, heading for the safe input.
  const Input& retreat() { return pass(allowed_.safe()); }

  /// The actuators now hold `input`, and a change is due.
  void resume_from(const Input& input) {
    input_ = input;
    allowed_.project(input_);
    held_ = 0;
  }

  void serialise(Archive auto& archive) {
    archive.section("input", 1, [&](int) {
      archive.sized(input_, held_);
      archive.require(held_ >= 0 && held_ < hold_);
    });
  }

 private:
  Outcome outcome_;
  InputSet<Scalar, Size> allowed_;
  int hold_;
  Input input_, previous_;
  int held_ = 0;  // samples for which input_ has been passed, modulo the hold
};

}  // namespace probedyn
