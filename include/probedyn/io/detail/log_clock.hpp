#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "probedyn/core/random.hpp"
#include "probedyn/io/detail/log_header.hpp"

namespace probedyn::detail {

/// The column that may hold the time.
struct Clock {
  enum class Trust {
    given,    ///< the user named it
    likely,   ///< its name means time and nothing else
    doubtful  ///< T may be a temperature, and loop_time a duration
  };

  std::size_t column;
  Trust trust;
};

inline bool regular_step(double step, double usual) { return std::abs(step - usual) <= 0.5 * usual; }

/// How a column advances from row to row.
struct Pace {
  double step = 0;         ///< the mean size of the steps near the median
  double regular = 0;      ///< the share of the steps that are within half of it
  double steady = 0;       ///< the share within a fifth
  bool backwards = false;  ///< most steps fall; the other members then describe the falls

  bool is_even(Clock::Trust trust) const {
    constexpr double least_regular = 0.5;
    constexpr double least_steady = 0.9;
    return trust == Clock::Trust::doubtful ? steady >= least_steady : regular >= least_regular;
  }
};

/// A uniform sample of a column's steps, in bounded memory.
class ClockSteps {
 public:
  void add(double step) {
    if (std::isnan(step)) return;
    ++count_;
    if (kept_.size() < most_kept) {
      kept_.push_back(step);
    } else if (const auto k = static_cast<std::size_t>(random_.below(count_)); k < most_kept) {
      kept_[k] = step;
    }
  }

  Index count() const { return count_; }

  Pace pace() const {
    constexpr double steady_deviation = 0.2;
    if (kept_.empty()) return {};
    std::vector<double> steps = kept_;
    std::ranges::sort(steps);
    Pace pace{.backwards = steps[steps.size() * 3 / 4] < 0};
    if (pace.backwards) {
      for (double& step : steps) step = -step;
      std::ranges::reverse(steps);
    }
    const auto forward = std::ranges::upper_bound(steps, 0.0);
    if (forward == steps.end()) return pace;
    const double median = forward[(steps.end() - forward - 1) / 2];
    for (const double step : steps) {
      pace.step += regular_step(step, median) ? step : 0;
      pace.regular += regular_step(step, median) ? 1 : 0;
      pace.steady += std::abs(step - median) <= steady_deviation * median ? 1 : 0;
    }
    pace.step /= pace.regular;
    pace.regular /= static_cast<double>(steps.size());
    pace.steady /= static_cast<double>(steps.size());
    return pace;
  }

 private:
  static constexpr std::size_t most_kept = 1 << 16;

  std::vector<double> kept_;
  Index count_ = 0;
  Random random_;
};

/// How far a name says that its column is a clock. Nothing if it does not.
inline std::optional<Clock::Trust> trust_in_name(std::string_view name) {
  constexpr std::array clocks{"time", "timestamp", "stamp", "datetime", "elapsed", "elapsedtime"};
  constexpr std::array units{"s",      "sec", "secs",   "seconds", "ms",  "msec",
                             "millis", "us",  "micros", "ns",      "min", "h"};
  constexpr std::array units_as_names{"sec", "secs", "seconds", "ms", "millis", "micros"};
  const std::size_t bracket = std::min(name.find_first_of("[("), name.size());
  const std::string_view unit = trimmed(name.substr(bracket), "[]() ");
  std::string bare(name.substr(0, bracket));
  std::erase_if(bare, [](char c) { return std::string_view(" _-./%").find(c) != std::string_view::npos; });

  for (std::size_t end = 1; end <= bare.size(); ++end) {
    const std::string_view word = std::string_view(bare).substr(0, end);
    const std::string_view rest = std::string_view(bare).substr(end);
    if (!rest.empty() && !is_one_of(rest, units)) continue;
    if (bare == "t" || is_one_of(word, clocks)) return Clock::Trust::likely;
    if (equal_ignoring_case(word, "t") && (unit.empty() || is_one_of(unit, units)))
      return Clock::Trust::doubtful;
  }
  std::ranges::transform(bare, bare.begin(), lower_case);
  const auto holds = [&](const char* word) { return bare.find(word) != std::string::npos; };
  if (std::ranges::any_of(clocks, holds) || is_one_of(bare, units_as_names)) return Clock::Trust::doubtful;
  return std::nullopt;
}

/// The unused column that is most likely the clock, by its name and its first rows. Only the whole file shows
/// whether it is one.
inline std::optional<Clock> find_clock(const LogHeader& header, const std::vector<CsvRecord>& rows,
                                       const std::vector<std::size_t>& used) {
  constexpr long double nan = std::numeric_limits<long double>::quiet_NaN();
  std::optional<Clock> best;
  std::pair best_score{false, false};  // even; likely
  for (std::size_t k = 0; k < header.names.size(); ++k) {
    if (std::ranges::count(used, k) > 0) continue;
    auto trust = trust_in_name(header.names[k]);
    if (!trust && !rows.empty() && parse_clock(trimmed(rows[rows.size() / 2][k])))
      trust = Clock::Trust::doubtful;
    if (!trust) continue;
    ClockSteps steps;
    long double previous = nan;
    for (const CsvRecord& row : rows) {
      if (row.text().empty()) continue;
      const long double time = parse_time(trimmed(row[k])).value_or(nan);
      if (std::isfinite(time)) steps.add(static_cast<double>(time - std::exchange(previous, time)));
    }
    if (steps.count() == 0) trust = Clock::Trust::doubtful;  // weekdays, say, or dates in another form
    const std::pair score{steps.pace().is_even(*trust), trust == Clock::Trust::likely};
    if (best && score <= best_score) continue;
    best = Clock{k, *trust};
    best_score = score;
  }
  return best;
}

}  // namespace probedyn::detail
