#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "probedyn/statespace/dataset.hpp"

namespace probedyn {

/// How one input drives a speed v, in the data's units and with time in samples. While the plant moves,
/// the input beyond its dead zone = load + dry sign(v) + viscous v + inertia dv/dt.
struct Friction {
  Index output = 0;
  bool of_position = false;  ///< v is that output's change in a sample, and otherwise the output itself
  double load = 0, dry = 0, viscous = 0, inertia = 0;
  double dead_zone = 0;  ///< on each side of zero
  double rest = 0;       ///< a slower v cannot be told from noise

  /// Between two readings of the output.
  double speed(double now, double next) const { return of_position ? next - now : (now + next) / 2; }

  double beyond_dead_zone(double input) const { return input - std::clamp(input, -dead_zone, dead_zone); }

  /// What would move the same plant alike if it had no dry friction and no dead zone.
  double effective(double input, double v) const {
    const double drive = beyond_dead_zone(input), grip = std::abs(dry);
    return drive - (std::abs(v) > rest ? std::copysign(1.0, v) * dry : std::clamp(drive - load, -grip, grip));
  }
};

/// For a plant of one input that moved both ways at several speeds, if dry friction or a dead zone shows.
PROBEDYN_HEAVY std::optional<Friction> find_friction(const Dataset& data);

/// A source with the effective input in place of the logged one. All that a step from rest shows lies in its
/// first rows, so a segment that starts at rest is given `lead` more samples of that rest.
template <SampleSource Source>
struct WithoutFriction {
  const Source& source;
  Friction friction;
  Index lead = 0;

  Index states() const { return source.states(); }
  Index inputs() const { return source.inputs(); }

  Outcome replay(const SampleVisitor& visit) const {
    const Index k = friction.output, input = states();
    Eigen::VectorXd last;
    bool first = true;
    return source.replay([&](const Eigen::VectorXd& sample, bool starts_segment) {
      if (!starts_segment && last.size() > 0) {
        const double v = friction.speed(last(k), sample(k));
        const double effective = friction.effective(last(input), v);
        last(input) = friction.load;
        const bool rests = first && std::abs(friction.of_position ? v : last(k)) <= friction.rest;
        for (Index t = 0; rests && t < lead; ++t) visit(last, std::exchange(first, false));
        last(input) = effective;
        visit(last, std::exchange(first, false));
      }
      first = first || starts_segment;
      last = sample;
    });
  }
};

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/statespace/detail/friction_fit.hpp"
#endif
