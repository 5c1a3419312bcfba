#pragma once

#include <cstdint>

#include "rig/log_file.hpp"
#include "rig/loop.hpp"

namespace examples::rig {

/// Where a run stands: all that a checkpoint holds.
template <Mode M>
struct Run {
  const Settings* settings;
  M mode{*settings};
  Row now{};               ///< the latest state, empty at the start, and the reply, empty until it is decided
  std::int64_t rows = 0;   ///< of the log, before `now`
  std::int64_t steps = 0;  ///< transitions
  std::int64_t steps_outside = 0;  ///< wild readings aside
  bool entered = false;  ///< whether the state has been inside its limits since the plant was put in place
  bool broke_limits = false;  ///< whether it has left them after that
  bool migrating = false;     ///< whether the checkpoint was too old to hold the loop

  /// The reply to the latest state. Asking again changes nothing.
  const VectorXd& decide(const Patience& patience) {
    if (now.u.size() > 0) return now.u;
    mode.plan(steps, patience);
    static_cast<void>(mode.loop.propose(now.x, now.u));  // the input is safe whatever the status
    return now.u;
  }

  /// The plant has moved on to `next` under `applied`, which is NaN if it is not known.
  void advance(const VectorXd& applied, const VectorXd& next, Mark mark) {
    const bool wild = mode.loop.observe(now.x, applied, next, mark) == probedyn::Status::outlier;
    const bool outside = !wild && settings->usage(next) > 1;
    entered = mark != Mark::reset && (entered || settings->usage(now.x) <= 1);
    broke_limits = broke_limits || (entered && outside);
    steps_outside += outside ? 1 : 0;
    const bool seam = mark == Mark::reset || mark == Mark::dropped;
    now = {now.tick + (seam ? gap : 1), next, {}, mark};
    ++rows;
    ++steps;
  }

  /// The plant is in a state that does not follow from the last.
  void restart(const VectorXd& x) {
    if (now.x.size() > 0) {
      static_cast<void>(mode.loop.resume_from(to_vector(settings->safe_input)));
      now.tick += gap;
      ++rows;
    }
    entered = false;
    now = {now.tick, x};
  }

  void serialise(probedyn::Archive auto& archive) {
    archive.section("rig", 2, [&](int version) {
      archive.expect(std::string("rig"));
      settings->serialise(archive);
      archive.expect(std::string(M::name));
      // The log holds every sample, so an older run is migrated by playing all of it through today's loop.
      if (archive.loading) migrating = version == 1;
      if (version == 1) return archive.skip_rest();
      archive(mode, now.tick, now.x, now.u, now.mark, rows, steps, steps_outside, entered, broke_limits);
      archive.require((now.x.size() == 0 || now.x.size() == settings->states) &&
                      (now.u.size() == 0 || now.u.size() == settings->inputs));
    });
  }

 private:
  static constexpr std::int64_t gap = 10;  // in samples; a jump in the time is how identify sees a seam
};

}  // namespace examples::rig
