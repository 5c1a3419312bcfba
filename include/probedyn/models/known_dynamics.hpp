#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "probedyn/models/dynamics.hpp"

namespace probedyn {

namespace detail {

/// Calls `evaluate(true)` and `evaluate(false)` with `entry` a little above and below its value, and returns
/// the distance between the two.
template <Real Scalar, std::invocable<bool> Evaluate>
Scalar straddle(Scalar& entry, Evaluate evaluate) {
  const Scalar centre = entry;
  const Scalar step =
      std::cbrt(std::numeric_limits<Scalar>::epsilon()) * std::max<Scalar>(1, std::abs(centre));
  entry = centre + step;
  evaluate(true);
  entry = centre - step;
  evaluate(false);
  entry = centre;
  return 2 * step;
}

}  // namespace detail

/// Dynamics with nothing to learn, such as a simulated plant's, for the planner. The drift is differenced.
template <Real S, int States = Dynamic, int Inputs = Dynamic>
class KnownDynamics {
 public:
  using Scalar = S;
  using State = Vector<Scalar, States>;
  using Input = Vector<Scalar, Inputs>;
  static constexpr int fixed_states = States;
  static constexpr int fixed_inputs = Inputs;

  struct Options {
    Index states = States;  ///< needed with dynamic sizes only
    Index inputs = Inputs;
    std::vector<Index> angles{};
    std::function<void(const State& x, const Input& u, State& f)> drift{};
    Integration integration = Integration::runge_kutta;
  };

  explicit KnownDynamics(Options options) : options_(std::move(options)), coordinates_(options_.angles) {
    const auto is_state = [&](Index i) { return i >= 0 && i < states(); };
    if (states() < 1 || inputs() < 1 || (States != Dynamic && states() != States) ||
        (Inputs != Dynamic && inputs() != Inputs)) {
      outcome_ = {Status::wrong_size, "states and inputs must be positive, and equal to any fixed size"};
      options_ = {std::max(States, 1), std::max(Inputs, 1)};
    } else if (!options_.drift || !std::ranges::all_of(options_.angles, is_state)) {
      outcome_ = {Status::invalid_option, "give a drift, and angles that name states, counted from 0"};
    }
    x_ = above_ = below_ = State::Zero(states());
    u_ = Input::Zero(inputs());
  }

  const Outcome& check() const { return outcome_; }
  Index states() const { return options_.states; }
  Index inputs() const { return options_.inputs; }
  const Coordinates& coordinates() const { return coordinates_; }
  Integration integration() const { return options_.integration; }
  void drift(const State& x, const Input& u, State& f) const { options_.drift(x, u, f); }

  void linearise(const State& x, const Input& u, Matrix<Scalar, States, States>& A,
                 Matrix<Scalar, States, Inputs>& B) const {
    A.resize(states(), states());
    B.resize(states(), inputs());
    x_ = x;
    u_ = u;
    const auto slope = [&](Scalar& entry) -> const State& {
      const Scalar span =
          detail::straddle(entry, [&](bool above) { drift(x_, u_, above ? above_ : below_); });
      return above_ = (above_ - below_) / span;
    };
    for (Index i = 0; i < states(); ++i) A.col(i) = slope(x_(i));
    for (Index i = 0; i < inputs(); ++i) B.col(i) = slope(u_(i));
  }

 private:
  Options options_;
  Coordinates coordinates_;
  Outcome outcome_;
  mutable State x_, above_, below_;
  mutable Input u_;
};

}  // namespace probedyn
