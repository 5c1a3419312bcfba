#pragma once

#include <algorithm>
#include <cmath>
#include <compare>
#include <string_view>
#include <utility>
#include <vector>

#include "probedyn/core/types.hpp"

namespace probedyn {

/// Samples [begin, end) of a source, counted from 0, in which one entry of [x; u] cannot be believed.
struct BadStretch {
  enum class Kind {
    spike,       ///< it leaves its course and comes back, as with an error code or a dropout
    stuck,       ///< it repeats one value while the plant moves
    unexplained  ///< the model misses it by far; the fault may lie in an input
  };

  Index begin = 0;
  Index end = 0;
  Index channel = 0;
  Kind kind = Kind::spike;

  auto operator<=>(const BadStretch&) const = default;
};

constexpr std::string_view name_of(BadStretch::Kind kind) {
  if (kind == BadStretch::Kind::spike) return "spike";
  return kind == BadStretch::Kind::stuck ? "stuck" : "unexplained";
}

namespace detail {

/// Reorders the values. Zero if there are none.
inline double quantile_of(std::vector<double>& values, double share) {
  if (values.empty()) return 0;
  const auto place = values.begin() + static_cast<Index>(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

/// One column over a window of samples, with statistics that bad values hardly move.
class ColumnScreen {
 public:
  ColumnScreen(const std::vector<double>& values, const std::vector<bool>& seams)
      : values_(&values), seams_(&seams), size_(std::ssize(values)), bad_(values.size(), false) {
    std::vector<double> sorted = values;
    low_ = quantile_of(sorted, 0.1);
    high_ = quantile_of(sorted, 0.9);
    least_ = std::ranges::min(values);
    most_ = std::ranges::max(values);
    sorted.clear();
    std::vector<double> changes;  // a coarse or slow sensor repeats most of its values
    for (Index t = 1; t < size_; ++t) {
      if (seams[t]) continue;
      sorted.push_back(std::abs(step(t)));
      if (sorted.back() > 0) changes.push_back(sorted.back());
    }
    const double change = changes.empty() ? HUGE_VAL : quantile_of(changes, 0.5);
    jump_ = jump_in_steps * std::max(quantile_of(sorted, 0.75), 0.7 * change);
  }

  /// The change from sample t − 1; zero at a seam and past the ends.
  double step(Index t) const { return is_edge(t) ? 0 : at(t) - at(t - 1); }

  /// Whether it lies this many spans of the middle 80% outside them.
  bool beyond(Index t, double spans) const {
    return at(t) < low_ - spans * (high_ - low_) || at(t) > high_ + spans * (high_ - low_);
  }

  /// Whether a sound sample in [begin, end) stands out by its level or its step.
  bool stirs(Index begin, Index end) const {
    for (Index t = std::max<Index>(begin, 1); t < std::min(end, size_); ++t) {
      if (!bad_[t] && (beyond(t, 1.5) || (!bad_[t - 1] && std::abs(step(t)) > jump_))) return true;
    }
    return false;
  }

  /// Whether the middle 80% are one value, or one value and noise.
  bool is_flat() const { return high_ == low_; }
  bool is_level() const { return high_ - low_ <= jump_; }

  /// Whether it has been at rest up to sample t, and then moves away: `for_good`, or for a while.
  bool sets_off(Index t, bool for_good) const {
    const auto away = [&](Index k, double jumps) {
      return !bad_[k] && std::abs(at(k) - at(t)) > jumps * jump_;
    };
    for (Index k = t; !is_edge(k); --k) {
      if (away(k - 1, 0.5)) return false;
    }
    Index k = t + 1;
    while (!is_edge(k) && !away(k, 1)) ++k;
    if (is_edge(k)) return false;
    while (for_good && !is_edge(k) && (bad_[k] || away(k, 0.25))) ++k;
    return !for_good || is_edge(k);
  }

  Index end_of_repeats(Index t) const {
    do ++t;
    while (!is_edge(t) && step(t) == 0);
    return t;
  }

  /// Calls found(begin, end) for each run of values that lie far from all the others.
  void wild_runs(const auto& found) const {
    for (Index begin = 0, end = 1; begin < size_; begin = end++) {
      if (!beyond(begin, wild_spans)) continue;
      while (!is_edge(end) && beyond(end, wild_spans)) ++end;
      found(begin, end);
    }
  }

  /// For an output. `moved(begin, end)` tells whether an input changed there.
  std::vector<BadStretch> output_faults(const auto& moved) {
    std::vector<BadStretch> faults;
    const auto mark = [&](Index begin, Index end, BadStretch::Kind kind) {
      if (std::all_of(bad_.begin() + begin, bad_.begin() + end, [](bool bad) { return bad; })) return;
      std::fill(bad_.begin() + begin, bad_.begin() + end, true);
      faults.push_back({begin, end, 0, kind});
    };
    wild_runs([&](Index begin, Index end) {
      const bool plain = end - begin <= longest_spike || end_of_repeats(begin) >= end;
      const bool at_edge = is_edge(begin) || is_edge(end);
      if (abrupt(begin, -1) && abrupt(end, 1) && (plain || !at_edge))
        mark(begin, end, BadStretch::Kind::spike);
    });
    for (Index t = 0; t < size_; ++t) {
      if (const Index end = bad_[t] ? t : end_of_spike(t); end > t) mark(t, end, BadStretch::Kind::spike);
    }
    const bool restless = seldom_repeats();
    for (Index t = 0, end = 0; t < size_; t = end) {
      end = end_of_repeats(t);
      if (end - t <= longest_spike || 2 * (end - t) > size_) continue;
      const bool catches_up = !is_edge(end) && abrupt(end, 1);
      // A sensor at its stop does follow the plant, and so does one that friction holds and lets go gently.
      const bool gentle = !is_edge(end) && jump_in_steps * std::abs(step(end)) < 0.5 * jump_;
      const bool frozen = restless && end - t >= shortest_stuck && !gentle && at(t) > least_ && at(t) < most_;
      if ((catches_up || frozen) && moved(t, end)) mark(t, end, BadStretch::Kind::stuck);
    }
    return faults;
  }

 private:
  static constexpr double jump_in_steps = 9;  ///< of the upper quartile: ten deviations of normal steps
  static constexpr double wild_spans = 3;
  static constexpr Index longest_spike = 3;
  static constexpr Index shortest_stuck = 5;

  double at(Index t) const { return (*values_)[t]; }
  bool is_edge(Index t) const { return t <= 0 || t >= size_ || (*seams_)[t]; }

  /// Whether the step to t is a jump, with no like one beside it on the `side` of the sound samples.
  bool abrupt(Index t, Index side) const {
    if (is_edge(t)) return true;
    const double beside = step(t + side);
    return std::abs(step(t)) > jump_ && (beside * step(t) < 0 || std::abs(beside) < 0.2 * std::abs(step(t)));
  }

  /// Where a brief or constant excursion that starts at t is back on course; t if none starts there.
  Index end_of_spike(Index t) const {
    if (is_edge(t))
      return !is_edge(t + 2) && !is_edge(t + 1) && abrupt(t + 1, 1) && std::abs(step(t + 2)) < jump_ ? t + 1
                                                                                                     : t;
    if (bad_[t - 1] || !abrupt(t, -1)) return t;
    const Index held = end_of_repeats(t);
    for (Index end = t + 1; end <= std::max(t + longest_spike, held); end = std::max(end + 1, held)) {
      if (is_edge(end)) return end == held ? end : t;
      if (abrupt(end, 1) && std::abs(at(end) - at(t - 1)) < 0.4 * std::abs(step(t))) return end;
    }
    return t;
  }

  /// Whether, but for long runs, a value is hardly ever repeated: the sensor is noisy or fine.
  bool seldom_repeats() const {
    Index samples = 0;
    Index repeats = 0;
    for (Index t = 0, end = 0; t < size_; t = end) {
      end = end_of_repeats(t);
      if (end - t >= shortest_stuck) continue;
      samples += end - t;
      repeats += end - t - 1;
    }
    return 2 * samples > size_ && 30 * repeats < samples;
  }

  const std::vector<double>* values_;
  const std::vector<bool>* seams_;
  Index size_;
  std::vector<bool> bad_;
  double least_ = 0, most_ = 0, low_ = 0, high_ = 0, jump_ = 0;
};

/// The latest samples of a source.
class ScreenWindow {
 public:
  ScreenWindow(Index outputs, Index inputs, Index capacity)
      : outputs_(outputs), columns_(outputs + inputs), named_(outputs + inputs) {
    for (std::vector<double>& column : columns_) column.reserve(capacity);
  }

  Index size() const { return std::ssize(seams_); }

  void add(const Eigen::VectorXd& sample, bool starts_segment) {
    for (Index k = 0; k < sample.size(); ++k) columns_[k].push_back(sample(k));
    seams_.push_back(starts_segment);
  }

  /// Appends the bad stretches that begin in the first `count` samples, and forgets those samples.
  void examine(Index count, std::vector<BadStretch>& stretches) {
    constexpr Index longest_reaction = 1000;
    std::vector<ColumnScreen> screens;
    screens.reserve(columns_.size());
    for (const std::vector<double>& column : columns_) screens.emplace_back(column, seams_);
    const auto first_input = screens.begin() + outputs_;
    const std::vector<Index> named_before = named_;
    const auto keep = [&](BadStretch fault, Index channel) {
      if (fault.begin >= count || first_ + fault.end <= named_before[channel]) return;
      stretches.push_back({first_ + fault.begin, first_ + fault.end, channel, fault.kind});
      named_[channel] = std::max(named_[channel], stretches.back().end);
    };
    const auto moved = [&](Index begin, Index end) {
      return std::any_of(first_input, screens.end(),
                         [&](const ColumnScreen& input) { return input.end_of_repeats(begin) < end; });
    };
    for (Index i = 0; i < outputs_; ++i) {
      for (const BadStretch& fault : screens[i].output_faults(moved)) keep(fault, i);
    }
    // An input may be anything, but the plant would have answered a wild one. In a test with one step or
    // pulse most of the output is that answer, so it does not stand out, but it starts from rest.
    for (Index k = outputs_; k < std::ssize(screens); ++k) {
      screens[k].wild_runs([&](Index begin, Index end) {
        const auto stirs = [&](const ColumnScreen& output) {
          return output.stirs(begin, end + longest_reaction) ||
                 (screens[k].is_level() && output.sets_off(begin, !screens[k].is_flat()));
        };
        if (std::none_of(screens.begin(), first_input, stirs)) keep({begin, end}, k);
      });
    }
    for (std::vector<double>& column : columns_) column.erase(column.begin(), column.begin() + count);
    seams_.erase(seams_.begin(), seams_.begin() + count);
    first_ += count;
  }

 private:
  Index outputs_;
  std::vector<std::vector<double>> columns_;
  std::vector<Index> named_;  ///< for each column, the end of its latest bad stretch
  std::vector<bool> seams_;
  Index first_ = 0;
};

}  // namespace detail
}  // namespace probedyn
