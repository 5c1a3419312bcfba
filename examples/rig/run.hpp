#pragma once

#include <cstdint>

#include "rig/log_file.hpp"
#include "rig/loop.hpp"

namespace examples::rig {

/// Where a run stands: all that a checkpoint holds.
template <Mode M>
struct Run {
  const Settings* settings;
  M mode = stabilised(M(*settings), *settings);
  Row now{};               ///< the latest state, empty at the start, and the reply, empty until it is decided
  std::int64_t rows = 0;   ///< of the log, before `now`
  std::int64_t steps = 0;  ///< transitions
  std::int64_t steps_outside = 0;  ///< wild readings aside
  bool broke_limits = false;       ///< whether a reading has left its limits, once inside them
  bool migrating = false;          ///< whether the checkpoint was too old to hold the loop

  /// The reply to the latest state. Asking again changes nothing.
  const VectorXd& decide(typename M::Planner& planner, const Patience& patience) {
    if (now.u.size() > 0) return now.u;
    mode.plan(planner, steps, patience);
    static_cast<void>(mode.loop.propose(now.x, now.u));  // the input is safe whatever the status
    return now.u;
  }

  /// The plant has moved on to `next` under `applied`, which is NaN if it is not known.
  void advance(const VectorXd& applied, const VectorXd& next, Mark mark) {
    static_cast<void>(mode.loop.observe(now.x, applied, next, mark));  // a sample that fails is left out
    broke_limits = broke_limits || !mode.loop.supervisor().kept_limits();
    steps_outside += mode.loop.supervisor().outside() ? 1 : 0;
    const bool seam = mark == Mark::reset || mark == Mark::dropped;
    now = {now.tick + (seam ? gap : 1), next, {}, mark};
    ++rows;
    ++steps;
  }

  /// Sets a target in radians, and returns why not if it is refused.
  std::string aim_at(const VectorXd& target) {
    switch (mode.set_target(target)) {
      case probedyn::Status::ok: return now.target = target, "";
      case probedyn::Status::invalid_limits: return "it is not inside the state limits";
      default:
        return M::name == std::string("explore") ? "rig explore has no target"
                                                 : "it leaves every reading free";
    }
  }

  /// The plant is in a state that does not follow from the last.
  void restart(const VectorXd& x) {
    if (now.x.size() > 0) {
      static_cast<void>(mode.loop.resume_from(to_vector(settings->safe_input)));
      mode.loop.restart();
      now.tick += gap;
      ++rows;
    }
    now = {now.tick, x};
  }

  std::string stage() const {
    return mode.loop.fault() ? "stopped" : std::string(name_of(mode.loop.stage()));
  }

  /// The time, the stage, who has the plant, the distance to the target, and any doubt.
  std::string progress() const {
    using probedyn::detail::brief;
    const probedyn::Source source = mode.loop.source();
    std::string text = brief(settings->dt * static_cast<double>(steps), 4) + " of " +
                       brief(settings->dt * static_cast<double>(settings->steps), 4) + " s, " + stage() +
                       ", by the " +
                       (source == probedyn::Source::policy     ? mode.controller()
                        : source == probedyn::Source::designer ? "explorer"
                                                               : "guard");
    if (const probedyn::Fault& doubt = mode.loop.supervisor().doubt())
      text += ", in doubt: " + probedyn::ChannelNames().of(doubt.reading, settings->states) + " " +
              std::string(name_of(doubt.status));
    const VectorXd target = mode.target();
    if (target.size() > 0) text += ", off by";
    for (Index i = 0; i < target.size(); ++i) {
      if (!std::isnan(target(i)))
        text += " " + brief(probedyn::Coordinates(settings->angles).offset(i, now.x(i), target(i)), 2);
    }
    return text;
  }

  void serialise(probedyn::Archive auto& archive) {
    archive.section("rig", 4, [&](int version) {
      archive.expect(std::string("rig"));
      settings->serialise(archive);
      archive.expect(std::string(M::name));
      // The log holds every sample, so an older run is migrated by playing all of it through today's loop.
      const bool outdated = version == 1 || (version < 4 && settings->shortcut);
      if (archive.loading) migrating = outdated;
      if (outdated) return archive.skip_rest();
      archive(mode, now.tick, now.x, now.u, now.mark, rows, steps, steps_outside);
      if (bool entered = false; version == 2) archive(entered);
      archive(broke_limits);
      if (version >= 3) archive(now.target);
      archive.require((now.x.size() == 0 || now.x.size() == settings->states) &&
                      (now.u.size() == 0 || now.u.size() == settings->inputs));
    });
  }

 private:
  static constexpr std::int64_t gap = 10;  // in samples; a jump in the time is how identify sees a seam
};

}  // namespace examples::rig
