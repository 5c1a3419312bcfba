#pragma once

#include <cstdint>

#include "rig/log_file.hpp"
#include "rig/loop.hpp"

namespace examples::rig {

/// Where a run stands: all that a checkpoint holds. The samples stay in the log alone.
template <Loop L>
struct Run {
  const Settings* settings;
  L loop{*settings};
  Row now{};               ///< the latest state, empty at the start, and the reply, empty until it is decided
  std::int64_t rows = 0;   ///< of the log, before `now`
  std::int64_t steps = 0;  ///< transitions
  std::int64_t steps_outside = 0;

  /// The reply to the latest state. Asking again changes nothing.
  const VectorXd& decide(const Samples& samples, const Patience& patience) {
    if (now.u.size() == 0) now.u = loop.decide(samples, now.x, patience);
    return now.u;
  }

  /// The plant has moved on to `next` under `applied`, which is NaN if it is not known.
  void advance(Samples& samples, const VectorXd& applied, const VectorXd& next) {
    samples.add(now.x, applied);
    loop.learn(samples, now.x, applied, next);
    now = {now.tick + 1, next};
    ++rows;
    ++steps;
    steps_outside += settings->usage(next) > 1 ? 1 : 0;
  }

  /// The plant is in a state that does not follow from the last, whose row was logged with `last_input`.
  void restart(Samples& samples, const VectorXd& last_input, const VectorXd& x) {
    constexpr std::int64_t gap = 10;  // in samples; a jump in the time is how identify sees a seam
    if (now.x.size() > 0) {
      samples.add(now.x, last_input);
      samples.add_seam();
      loop.interrupt();
      now.tick += gap;
      ++rows;
    }
    now = {now.tick, x};
  }

  void serialise(probedyn::Archive auto& archive) {
    archive.section("rig", 2, [&](int version) {
      archive.expect(std::string("rig"));
      settings->serialise(archive);
      archive.expect(std::string(L::mode));
      // The log holds every sample, so an older run is migrated by playing all of it through today's loop.
      if (version == 1) return archive.skip_rest();
      archive(loop, now.tick, now.x, now.u, rows, steps, steps_outside);
      archive.require((now.x.size() == 0 || now.x.size() == settings->states) &&
                      (now.u.size() == 0 || now.u.size() == settings->inputs));
    });
  }
};

}  // namespace examples::rig
