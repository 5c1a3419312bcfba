#pragma once

#include <filesystem>
#include <future>
#include <iostream>
#include <optional>

#include "probedyn/io/checkpoint.hpp"
#include "rig/commands.hpp"
#include "rig/link.hpp"
#include "rig/run.hpp"
#include "rig/status_line.hpp"

namespace examples::rig {

/// One sitting of a run: it exchanges lines with the plant, and keeps the log and the checkpoint in `folder`.
///
/// The log is never behind the checkpoint. Resuming loads the checkpoint and then plays the later rows
/// through the loop, so a kill loses no sample that was logged.
template <Mode M>
class Session {
 public:
  /// `save_interval` is in seconds.
  Session(const Settings& settings, const std::filesystem::path& folder, double save_interval)
      : settings_(&settings),
        checkpoint_(folder / checkpoint_name),
        save_interval_(save_interval),
        log_(folder / log_name, settings),
        run_{&settings} {}

  const Run<M>& run() const { return run_; }
  LogFile& log() { return log_; }

  void start() {
    log_.start();
    save(run_);
  }

  /// Throws BadInput, and changes no file, unless the checkpoint and the log are this run's.
  void resume() {
    if (const auto loaded = probedyn::load(checkpoint_, run_); !loaded)
      throw BadInput("--resume: " + loaded.message);
    const std::int64_t saved_rows = run_.rows;
    std::int64_t rows = 0;
    const auto take = [&](const Row& row) {
      if (rows > saved_rows) replay(row);
      if (rows++ == 0 && run_.now.x.size() == 0) run_.now.x = row.x;
      if (rows > saved_rows && row.target.size() > 0 && run_.now.target.size() == 0) run_.aim_at(row.target);
      logged_ = row;
    };
    log_.read(take);
    // A kill can fall between removing the last row and writing it anew. The checkpoint holds that row too.
    if (rows == saved_rows && run_.now.x.size() > 0) {
      const Row last = latest_row(to_vector(settings_->safe_input));
      take(last);
      log_.append(last);
    }
    if (rows <= saved_rows && saved_rows > 0)
      throw BadInput("--resume: the log has fewer rows than the checkpoint");
    if (rows > 0 && (logged_.x != run_.now.x || logged_.tick != run_.now.tick)) {
      throw BadInput("--resume: the log and the checkpoint are of different runs");
    }
    if (std::exchange(run_.migrating, false)) run_.mode.plan(planner_, run_.steps, [] { return true; });
  }

  /// How a run ended whose steps are all done.
  Ending last_ending() const {
    if (run_.mode.loop.fault()) return stop();
    if (!run_.broke_limits) return {"completed", "all steps are done", Exit::done};
    return {"limits_broken",
            "all steps are done, but " + describe_breach(run_.mode.loop.supervisor().breach())};
  }

  /// Runs until the steps are done or something stops it. Then it releases the plant and saves.
  Ending drive(Link& link) {
    std::optional<Ending> early;
    try {
      exchange(link);
    } catch (const Ending& thrown) {
      // A plant that counts its own steps may leave once it has had the last input.
      const bool all_sent = run_.steps + 1 == settings_->steps && sent_.size() > 0;
      if (thrown.status != "plant_exited" || !all_sent) early = thrown;
    }
    Ending ending = early.value_or(last_ending());
    const std::string exit = link.release();
    status_line_.clear();
    if (ending.status == "plant_exited" && !exit.empty()) ending.reason = "the plant " + exit;
    if (connected_) log_.append(latest_row(sent_.size() > 0 ? sent_ : to_vector(settings_->safe_input)));
    if (saving_.valid()) saving_.get();
    save(run_);
    return ending;
  }

 private:
  Ending stop() const {
    return {std::string(name_of(run_.mode.loop.fault().status)), describe(run_.mode.loop.fault())};
  }

  Row latest_row(const VectorXd& u) const {
    return {run_.now.tick, run_.now.x, u, run_.now.mark, run_.stage(), run_.now.target};
  }

  /// A regulator must not try its controllers on the inputs of an older release.
  void replay(const Row& row) {
    if (row.tick != logged_.tick + 1 && row.mark == Mark::clean) return run_.restart(row.x);
    if (run_.mode.loop.fault()) run_.mode.loop.restart();  // an older release went on
    if (!run_.migrating || !probedyn::PlanningLoop<decltype(M::loop)>)
      run_.decide(planner_, [] { return true; });
    run_.advance(logged_.u, row.x, row.mark);
  }

  /// A plant that starts exactly where the log ends has only been paused, and the run goes on with no seam.
  void connect(const VectorXd& x) {
    if (run_.now.x.size() > 0 && x == run_.now.x && !run_.mode.loop.fault()) {
      log_.reopen_last_row();
    } else {
      run_.restart(x);
    }
    connected_ = true;
  }

  void exchange(Link& link) {
    const Patience patience = [&] {
      stop_if_requested();
      if (link.can_wait()) link.excuse_pause();
      return link.can_wait();
    };
    const Reading first = link.receive();
    connect(first.x);
    obey(first.commands);
    while (run_.steps < settings_->steps) {
      sent_ = link.send(run_.decide(planner_, patience));
      if (status_line_.due()) status_line_.show(run_.progress());
      std::optional<Run<M>> snapshot = save_due() ? std::optional(run_) : std::nullopt;
      const Reading reading = link.receive();
      log_.append(latest_row(reading.applied));
      if (snapshot) save_in_background(*std::move(snapshot));
      sent_.resize(0);
      run_.advance(reading.applied, reading.x, reading.mark);
      if (run_.mode.loop.fault()) throw stop();
      obey(reading.commands);
    }
  }

  /// Takes the plant's commands, and any that was typed. One that is refused leaves the target as it was.
  void obey(std::vector<std::string> commands) {
    if (std::optional<std::string> typed = keyboard_.line()) commands.push_back(*std::move(typed));
    for (const std::string& command : commands) {
      const std::optional<VectorXd> target = read_target(command);
      const std::string refusal = target && target->size() == settings_->states
                                      ? run_.aim_at(target->cwiseProduct(settings_->units()))
                                      : "write target, and then " +
                                            probedyn::detail::counted(settings_->states, "value") +
                                            ", each a number or free";
      if (!refusal.empty())
        std::cerr << "rig: " << probedyn::detail::shown(command) << " is refused: " << refusal << ".\n";
    }
  }

  bool save_due() {
    if (Seconds(Clock::now() - last_save_).count() < save_interval_) return false;
    if (saving_.valid() && saving_.wait_for(Seconds(0)) != std::future_status::ready) return false;
    if (saving_.valid()) saving_.get();
    return true;
  }

  void save_in_background(Run<M> snapshot) {
    last_save_ = Clock::now();
    saving_ = std::async(std::launch::async, [this, run = std::move(snapshot)] { save(run); });
  }

  void save(const Run<M>& run) const {
    log_.sync();
    if (const auto saved = probedyn::save(checkpoint_, run); !saved) throw std::runtime_error(saved.message);
  }

  const Settings* settings_;
  std::filesystem::path checkpoint_;
  double save_interval_;
  LogFile log_;
  Run<M> run_;
  typename M::Planner planner_;
  StatusLine status_line_;
  Keyboard keyboard_;
  Row logged_;     // the last row that resuming read
  VectorXd sent_;  // the reply to the latest state, if it has gone out
  bool connected_ = false;
  Clock::time_point last_save_ = Clock::now();
  std::future<void> saving_;  // last, so that it finishes before the rest is destroyed
};

}  // namespace examples::rig
