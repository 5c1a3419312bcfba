#pragma once

#include <cmath>
#include <cstddef>
#include <numeric>
#include <optional>
#include <vector>

#include "probedyn/io/detail/log_clock.hpp"

namespace probedyn::detail {

/// Among coarse stamps only a pause shows.
inline bool coarse_step(double step, double usual) { return step >= 0 && step <= 4 * usual; }

/// Finds out from a file's first rows whether they are even, and only their stamps are coarse or late, as
/// when a computer stamps what a cable brings in batches.
class CoarseStamps {
 public:
  /// `move` is the change of a state in that step.
  void add(double step, double move) {
    if (rows_.size() < most_kept) rows_.push_back({step, std::abs(move)});
  }

  /// The mean step, if so. Then many steps are irregular, but the state moves no farther in the long ones.
  /// And the stamps' lag behind an even clock stays small, where lost rows would make it a random walk.
  std::optional<double> mean(double usual) const {
    constexpr double least_irregular = 0.1;
    constexpr double least_walk = 0.01;  // Watson's U², which about 1 walk in 40,000 stays under
    Eigen::ArrayXd steps(rows_.size()), moves(rows_.size());
    Index count = 0, irregular = 0;
    for (const auto& [step, move] : rows_) {
      if (!coarse_step(step, usual)) continue;
      steps(count) = step, moves(count++) = move;
      irregular += regular_step(step, usual) ? 0 : 1;
    }
    if (static_cast<double>(irregular) <= least_irregular * static_cast<double>(count)) return std::nullopt;
    auto lags = steps.head(count);
    const double mean = lags.mean(), squares = (lags -= mean).square().sum();
    const bool in_step = (lags * moves.head(count)).sum() * mean > squares * moves.head(count).mean() / 2;
    std::partial_sum(lags.begin(), lags.end(), lags.begin());
    const bool wanders = (lags - lags.mean()).square().mean() >= least_walk * squares;
    return in_step || wanders ? std::nullopt : std::optional(mean);
  }

 private:
  static constexpr std::size_t most_kept = 1 << 16;

  struct Row {
    double step, move;
  };
  std::vector<Row> rows_;
};

}  // namespace probedyn::detail
