#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/learn/detail/column_screen.hpp"
#include "probedyn/learn/samples.hpp"

namespace probedyn {

/// Where a sample stands in a file. Lines count from 1, as in an editor.
struct SamplePlace {
  std::string file;
  Index line = 0;
};

/// By sample. One that was put together from several lines has no entry.
using SamplePlaces = std::map<Index, SamplePlace>;

/// What is to be mended in a source before a model is fitted to it.
struct Screening {
  std::vector<BadStretch> stretches{};  ///< in the order of their beginnings
  Eigen::VectorXd periods{};            ///< for each state that is unwrapped, its turn; otherwise 0
  Index samples = 0;                    ///< in the source

  Index samples_left_out() const {
    Index count = 0;
    Index covered = 0;
    for (const BadStretch& stretch : stretches) {
      count += std::max<Index>(stretch.end - std::max(stretch.begin, covered), 0);
      covered = std::max(covered, stretch.end);
    }
    return count;
  }

  /// The first and the last sample of each of the leading stretches.
  std::set<Index> ends(std::size_t most_stretches) const {
    std::set<Index> samples;
    for (std::size_t k = 0; k < std::min(most_stretches, stretches.size()); ++k)
      samples.insert({stretches[k].begin, stretches[k].end - 1});
    return samples;
  }
};

/// A source with more bad stretches than this is refused.
inline constexpr Index max_bad_stretches = 200'000;

/// A source with its angles unwrapped and its bad stretches left out. It refers to both arguments.
template <SampleSource Source>
class Screened {
 public:
  /// With `keep_places` no sample is dropped: a bad value is replaced by the last good one of its column.
  Screened(const Source& source, const Screening& screening, bool keep_places = false)
      : source_(&source), screening_(&screening), keep_places_(keep_places) {}

  Index states() const { return source_->states(); }
  Index inputs() const { return source_->inputs(); }

  Outcome replay(const SampleVisitor& visit) const {
    const Eigen::VectorXd& periods = screening_->periods;
    if (screening_->stretches.empty() && periods.isZero(0)) return source_->replay(visit);
    auto next = screening_->stretches.begin();
    std::vector<Index> bad_until(states() + inputs(), 0);
    Eigen::VectorXd good = Eigen::VectorXd::Zero(states() + inputs());
    Eigen::VectorXd mended = good;
    Index place = 0;
    bool seam = false;
    return source_->replay([&](const Eigen::VectorXd& sample, bool starts_segment) {
      for (; next != screening_->stretches.end() && next->begin <= place; ++next) {
        bad_until[next->channel] = std::max(bad_until[next->channel], next->end);
      }
      bool bad = false;
      for (Index k = 0; k < good.size(); ++k) {
        const double period = k < periods.size() && place > 0 ? periods(k) : 0;
        const double turns = period > 0 ? std::round((good(k) - sample(k)) / period) : 0;
        mended(k) = place < bad_until[k] ? good(k) : sample(k) + period * turns;
        // An error code in an angle's column says nothing about the turn that the angle is in.
        if (period > 0 && place >= bad_until[k] && std::abs(sample(k)) > 2 * period) {
          mended(k) = sample(k);
        } else {
          good(k) = mended(k);
        }
        bad = bad || place < bad_until[k];
      }
      ++place;
      if (keep_places_ || !bad) visit(mended, starts_segment || seam);
      seam = bad && !keep_places_;
    });
  }

 private:
  const Source* source_;
  const Screening* screening_;
  bool keep_places_;
};

namespace detail {

/// Counts the steps of a column by their size in turns, to tell whether it wraps at one period.
struct WrapCount {
  double period;
  Index steps = 0;
  Index wraps = 0;    ///< of nearly a whole turn
  Index close = 0;    ///< within a tenth of a whole turn
  Index between = 0;  ///< too large for motion, and too small for a wrap
  Index outside = 0;  ///< values beyond one turn

  void add(double value, double previous) {
    const double turns = std::abs(value - previous) / period;
    ++steps;
    if (value < -0.501 * period || value > 1.001 * period || turns > 1.001) {
      ++outside;
    } else if (turns > 0.25) {
      ++(turns > 0.75 ? wraps : between);
    }
    if (std::abs(turns - 1) < 0.1) ++close;
  }
  bool wraps_if_angle() const { return wraps > between && 10 * outside < steps; }
  bool wraps_unasked() const {
    return 2 * close > wraps && wraps > 4 * between && 100 * outside < steps && 5 * wraps < steps;
  }
};

template <SampleSource Source>
Outcome find_periods(const Source& source, const std::vector<Index>& angles, std::optional<double> turn,
                     Screening& found) {
  const Index p = source.states();
  std::vector<WrapCount> counts;
  for (Index i = 0; i < p; ++i) counts.insert(counts.end(), {{2 * std::numbers::pi}, {360}});
  Eigen::VectorXd previous;
  const Outcome outcome = source.replay([&](const Eigen::VectorXd& sample, bool starts_segment) {
    for (Index k = 0; k < 2 * p && !starts_segment && found.samples > 0; ++k)
      counts[k].add(sample(k / 2), previous(k / 2));
    previous = sample;
    ++found.samples;
  });
  found.periods = Eigen::VectorXd::Zero(p);
  for (Index i = 0; i < p; ++i) {
    const bool named = std::ranges::count(angles, i) > 0;
    for (const WrapCount& count : {counts[2 * i], counts[2 * i + 1]}) {
      if (count.wraps_unasked() || (named && count.wraps_if_angle())) found.periods(i) = count.period;
    }
    if (named && turn) found.periods(i) = *turn;
  }
  return outcome;
}

}  // namespace detail

/// Finds, without a model and in bounded memory, what no plant does: spikes, error codes, dropouts and stuck
/// sensors. A state is unwrapped if it jumps by whole turns of 2π or 360, for which less evidence does if it
/// is among `angles`. With `turn`, those are unwrapped at that.
template <SampleSource Source>
Result<Screening> screen(const Source& source, const std::vector<Index>& angles = {},
                         std::optional<double> turn = {}) {
  constexpr Index stretch = 10'000;  // each is judged by its own statistics
  Screening found;
  if (Outcome outcome = detail::find_periods(source, angles, turn, found); !outcome) return outcome;
  const Screening unwrapping = found;
  detail::ScreenWindow window(source.states(), source.inputs(), std::min(found.samples, 2 * stretch));
  const Outcome outcome =
      Screened(source, unwrapping).replay([&](const Eigen::VectorXd& sample, bool starts_segment) {
        if (std::ssize(found.stretches) > max_bad_stretches) return;
        if (window.size() == 2 * stretch) window.examine(stretch, found.stretches);
        window.add(sample, starts_segment);
      });
  if (!outcome) return outcome;
  if (window.size() > 0) window.examine(window.size(), found.stretches);
  if (std::ssize(found.stretches) > max_bad_stretches) {
    return {Status::too_large,
            "the data have more than " + std::to_string(max_bad_stretches) + " spikes and dropouts"};
  }
  std::ranges::sort(found.stretches);
  return found;
}

}  // namespace probedyn
