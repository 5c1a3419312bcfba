#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <limits>
#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include "probedyn/core/wording.hpp"
#include "probedyn/io/detail/log_samples.hpp"

namespace probedyn::detail {

/// One value of one signal. A run ends where the signal's time goes back.
struct SignalReading {
  double run;
  double time;
  double value;
};

/// Walks forward through one signal's readings.
class ReadingWalk {
 public:
  explicit ReadingWalk(const RowStore& readings) : cursor_(readings) { advance(); }

  std::optional<SignalReading> before;  ///< the last reading passed
  std::optional<SignalReading> after;   ///< the one that follows it

  /// Passes one reading. False at the end.
  bool advance() {
    before = after;
    const double* row = cursor_.next();
    after = row ? std::optional(SignalReading{row[0], row[1], row[2]}) : std::nullopt;
    return before.has_value();
  }

  /// Passes every reading up to this time, and returns how long it is from then to the next one of the run.
  double seek(double run, double time) {
    while (after && (after->run < run || (after->run == run && after->time <= time))) advance();
    if (before && before->run != run) before.reset();
    return next_time(run) - time;
  }

  /// Infinite at the end of the run.
  double next_time(double run) const {
    return after && after->run == run ? after->time : std::numeric_limits<double>::infinity();
  }

  std::optional<SignalReading> nearest(double run, double time, double reach) {
    const double ahead = seek(run, time);
    if (before && time - before->time <= std::min(ahead, reach)) return before;
    return ahead <= reach ? after : std::nullopt;
  }

  const Outcome& outcome() const { return cursor_.outcome(); }

 private:
  RowStore::Cursor cursor_;
};

/// Makes samples of signals that each have their own time stamps, in bounded memory. The slowest state's
/// stamps are the instants. Another state gives its nearest reading, and an input the value in force until
/// the next instant. Nothing is interpolated, since that would let a state show an input before it acts.
class SignalJoin {
 public:
  SignalJoin(const std::vector<std::string>& names, std::size_t states)
      : signals_(names.size()), states_(states) {
    for (std::size_t k = 0; k < names.size(); ++k) signals_[k].name = names[k];
  }

  /// A value of NaN is a reading that was lost.
  Outcome add(std::size_t index, long double time, double value) {
    if (!origin_) origin_ = time;
    Signal& signal = signals_[index];
    const auto since = static_cast<double>(time - *origin_);
    signal.steps.add(since - signal.last_time);
    if (since < signal.last_time) ++signal.resets;
    signal.last_time = since;
    const double row[] = {static_cast<double>(signal.resets), since, value};
    return signal.readings.push_back(row);
  }

  /// A signal that has no reading, if there is one.
  std::optional<std::size_t> silent_signal() const {
    for (std::size_t k = 0; k < signals_.size(); ++k) {
      if (signals_[k].readings.size() == 0) return k;
    }
    return std::nullopt;
  }

  Outcome write(SampleWriter& samples, std::vector<std::string>& notes) {
    if (Outcome chosen = choose_instants(); !chosen) return chosen;
    notes.push_back("the signals were joined at the time stamps of " + shown(signals_[leader_].name));
    std::vector<ReadingWalk> walks;
    walks.reserve(signals_.size());
    for (std::size_t k = 0; k < signals_.size(); ++k) {
      if (k != leader_ && !is_fast(signals_[k])) signals_[k].offset = usual_offset(signals_[k]);
      if (const std::string how = treatment(k); !how.empty())
        notes.back() += "; " + shown(signals_[k].name) + how;
      walks.emplace_back(signals_[k].readings);
    }
    std::vector<double> values(signals_.size());
    for (ReadingWalk& leader = walks[leader_]; leader.advance();) {
      const SignalReading now = *leader.before;
      const double next = leader.next_time(now.run);
      const double end = next - now.time <= longest_step * step_ ? next : now.time + step_;
      for (std::size_t k = 0; k < signals_.size(); ++k) {
        values[k] = k == leader_  ? now.value
                    : k < states_ ? state_at(signals_[k], walks[k], now)
                                  : input_from(signals_[k], walks[k], now, end);
      }
      if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) {
        samples.skip();
      } else if (Outcome written = samples.write(now.time, values); !written) {
        return written;
      }
    }
    for (const ReadingWalk& walk : walks) {
      if (!walk.outcome()) return walk.outcome();
    }
    if (samples.linked_rows() > 0) return {};
    return {Status::parse_error, "the signals lie on rows of their own, and their times do not overlap"};
  }

 private:
  static constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  static constexpr std::size_t block_values = 1 << 13;
  /// In usual steps; a longer one is a gap.
  static constexpr double longest_step = 1.5;
  /// A signal whose step is below this share of the instants' has several readings to an instant.
  static constexpr double fast_step = 0.75;
  /// An input with this many steps, and this share of them regular, is logged at a fixed rate, so that its
  /// silence is a gap. Any other is logged when it changes, and holds.
  static constexpr Index fewest_periodic_steps = 20;
  static constexpr double least_periodic_share = 0.75;

  struct Signal {
    std::string name;
    RowStore readings{3, block_values};
    ClockSteps steps;
    double last_time = nan;
    std::size_t resets = 0;
    Pace pace;
    double offset = 0;  ///< how long after an instant its stamp usually is

    bool is_periodic() const {
      return steps.count() >= fewest_periodic_steps && pace.regular >= least_periodic_share;
    }
  };

  bool is_fast(const Signal& signal) const {
    return signal.pace.step > 0 && signal.pace.step < fast_step * step_;
  }

  Outcome choose_instants() {
    constexpr double slower = 1.1;
    for (std::size_t k = 0; k < signals_.size(); ++k) {
      Signal& signal = signals_[k];
      signal.pace = signal.steps.pace();
      if (signal.pace.backwards)
        return {Status::parse_error,
                "the time of " + shown(signal.name) + " runs backwards; put the oldest row first"};
      if (signal.resets != signals_[0].resets) {
        return {Status::parse_error,
                "the times of " + shown(signals_[0].name) + " and " + shown(signal.name) +
                    " do not go back equally often; sort the rows by time, with one run to a file"};
      }
      if (k < states_ && !signal.pace.is_even(Clock::Trust::given)) {
        return {Status::parse_error, "the signals lie on rows of their own, and the time of " +
                                         shown(signal.name) +
                                         " does not advance in even steps; resample the log"};
      }
      if (k < states_ && signal.pace.step > slower * signals_[leader_].pace.step) leader_ = k;
    }
    step_ = signals_[leader_].pace.step;
    return {};
  }

  /// The circular mean of the signal's stamps within a step, or 0 if they keep no place in it. Without it,
  /// jitter would pair a stamp that lies midway now with one instant and now with the next.
  double usual_offset(const Signal& signal) const {
    constexpr double turn = 2 * std::numbers::pi;
    constexpr double least_coherence = 0.5;
    constexpr double earliest = -0.45;  // in steps: a stamp that lies midway belongs to the instant before
    std::complex<double> sum = 0;
    double count = 0;
    ReadingWalk walk(signal.readings);
    for (ReadingWalk leader(signals_[leader_].readings); leader.advance();) {
      const auto reading = walk.nearest(leader.before->run, leader.before->time, step_);
      if (!reading) continue;
      sum += std::polar(1.0, turn * (reading->time - leader.before->time) / step_);
      ++count;
    }
    if (std::abs(sum) <= least_coherence * count) return 0;
    const double share = std::arg(sum) / turn;
    return step_ * (share < earliest ? share + 1 : share);
  }

  /// What the user should know of how a signal was brought to the instants.
  std::string treatment(std::size_t index) const {
    constexpr double notable_offset = 0.1;
    const Signal& signal = signals_[index];
    if (is_fast(signal)) return index < states_ ? " is thinned out" : " is averaged over each step";
    if (index >= states_ && (!signal.is_periodic() || signal.pace.step > longest_step * step_))
      return " is held between its readings";
    if (std::abs(signal.offset) < notable_offset * step_) return "";
    return " is stamped " + brief(std::abs(signal.offset) / step_, 2) + " of a step " +
           (signal.offset > 0 ? "later" : "earlier");
  }

  double state_at(const Signal& signal, ReadingWalk& walk, const SignalReading& now) const {
    const auto reading =
        walk.nearest(now.run, now.time + signal.offset, std::min(step_ / 2, signal.pace.step));
    return reading ? reading->value : nan;
  }

  /// The value of the last reading passed, if it is still in force at this time.
  static double held(const Signal& signal, const ReadingWalk& walk, double time) {
    if (!walk.before) return nan;
    const SignalReading& last = *walk.before;
    const bool in_gap = time - last.time > signal.pace.step &&
                        walk.next_time(last.run) - last.time > longest_step * signal.pace.step;
    return signal.is_periodic() && in_gap ? nan : last.value;
  }

  double input_from(const Signal& signal, ReadingWalk& walk, const SignalReading& now, double end) const {
    if (!is_fast(signal)) {
      const double middle = now.time + signal.offset + step_ / 2;
      walk.seek(now.run, middle);
      return held(signal, walk, middle);
    }
    double area = 0;
    for (double from = now.time; from < end;) {
      walk.seek(now.run, from);
      const double to = std::min(end, walk.next_time(now.run));
      area += held(signal, walk, (from + to) / 2) * (to - from);
      from = to;
    }
    return end > now.time ? area / (end - now.time) : nan;
  }

  std::vector<Signal> signals_;
  std::size_t states_;
  std::optional<long double> origin_;
  std::size_t leader_ = 0;  ///< the state whose stamps are the instants
  double step_ = 0;
};

}  // namespace probedyn::detail
