#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "probedyn/core/types.hpp"
#include "probedyn/numerics/quantiles.hpp"
#include "probedyn/numerics/symmetric.hpp"

namespace probedyn::detail {

/// Consecutive features that stand for one suspicion, such as the inputs of three samples ago.
struct FeatureGroup {
  std::string label;
  Index size = 0;
  bool trend = false;  ///< the features are orthogonal functions of time alone
};

struct Evidence {
  double p_value = 1;
  std::string strongest;  ///< the label of the group that explains most; empty if none could be tested
};

/// Asks whether extra features would explain the residuals, beyond what the regressors do. Each feature is
/// known before the noise that it is tested against, so the test is valid under feedback.
class ScoreTest {
 public:
  /// Keeps the leading groups that fit in `most_features`. A sample is [regressors; features; residuals].
  ScoreTest(Index regressors, std::vector<FeatureGroup> groups, Index most_features, Index residuals)
      : regressors_(regressors), residuals_(residuals) {
    for (FeatureGroup& group : groups) {
      group.size = std::min(group.size, most_features - features_);
      if (group.size == 0) continue;
      features_ += group.size;
      groups_.push_back(group);
    }
    const Index size = regressors_ + features_ + residuals_;
    gram_.setZero(size, size);
  }

  Index features() const { return features_; }

  /// Each argument holds one sample a row. Features past features() are ignored.
  void add(const Eigen::MatrixXd& regressors, const Eigen::MatrixXd& features,
           const Eigen::MatrixXd& residuals) {
    block_.resize(gram_.cols(), regressors.rows());
    block_.topRows(regressors_) = regressors.transpose();
    block_.middleRows(regressors_, features_) = features.leftCols(features_).transpose();
    block_.bottomRows(residuals_) = residuals.transpose();
    add_squares(gram_, block_);
    samples_ += regressors.rows();
  }

  /// Tests the first `residuals` residuals against each group, which finds a single effect such as a delay,
  /// and against the first 2, 4, 8, ... groups together, which finds a diffuse one. Bonferroni's bound joins
  /// them.
  Evidence evidence(Index residuals) const {
    const std::vector<ChiSquare> parts = statistics(residuals);
    double harmonic = 0;
    for (std::size_t k = 1; k <= parts.size(); ++k) harmonic += 1 / static_cast<double>(k);
    const double sums = std::max(1.0, std::ceil(std::log2(static_cast<double>(parts.size()))));

    Evidence found;
    ChiSquare total;
    double largest = -std::numeric_limits<double>::infinity();
    for (std::size_t k = 1; k <= parts.size(); ++k) {
      const ChiSquare& part = parts[k - 1];
      total = {total.value + part.value, total.degrees + part.degrees};
      found.p_value = std::min(found.p_value, 2 * harmonic * static_cast<double>(k) * part.tail());
      if ((k & (k - 1)) == 0 || k == parts.size())
        found.p_value = std::min(found.p_value, 2 * sums * total.tail());
      if (part.degrees > 0 && part.surprise() > largest) {
        largest = part.surprise();
        found.strongest = groups_[k - 1].label;
      }
    }
    return found;
  }

 private:
  /// An integrator driven by noise mimics a trend, and then inflates the statistic (Dickey and Fuller). This
  /// much is forgiven for each trend feature's worth that the regressors explain; it was set on random walks.
  static constexpr double unit_root_allowance = 15;

  struct ChiSquare {
    double value = 0;
    Index degrees = 0;

    double tail() const { return degrees == 0 ? 1 : chi_square_tail(degrees, value); }
    /// Fisher's normal approximation, which still ranks those whose tails round to zero.
    double surprise() const { return std::sqrt(2 * value) - std::sqrt(2 * static_cast<double>(degrees) - 1); }
  };

  /// Eliminates one column after another. The drop in the log-determinant of the residuals' Gram matrix that
  /// a feature brings, with Bartlett's factor, is chi-square, and independent of the drops before it.
  std::vector<ChiSquare> statistics(Index residuals) const {
    const Index size = regressors_ + features_ + residuals;
    Eigen::MatrixXd gram = gram_.topLeftCorner(size, size);
    auto freedom = static_cast<double>(samples_);
    const auto eliminate = [&](Index k) {
      if (gram(k, k) <= 1e-7 * gram_(k, k)) return false;  // the columns before it already span it
      for (Index j = k + 1; j < size; ++j) {
        gram.col(j).tail(size - j) -= gram(j, k) / gram(k, k) * gram.col(k).tail(size - j);
      }
      --freedom;
      return true;
    };
    const auto log_determinant = [&] {
      const auto L = cholesky_factor(gram.bottomRightCorner(residuals, residuals));
      return L ? 2 * L->diagonal().array().log().sum() : -std::numeric_limits<double>::infinity();
    };

    Index column = 0;
    while (column < regressors_) eliminate(column++);
    std::vector<ChiSquare> parts(groups_.size());
    const Eigen::ArrayXd explained = 1 - gram.diagonal().array() / gram_.diagonal().head(size).array();
    double before = log_determinant();
    for (std::size_t g = 0; g < groups_.size(); ++g) {
      for (Index k = 0; k < groups_[g].size && std::isfinite(before); ++k) {
        if (!eliminate(column++)) continue;
        const double after = log_determinant();
        parts[g].value += (freedom - 0.5 * static_cast<double>(residuals)) * std::max(before - after, 0.0);
        parts[g].degrees += residuals;
        before = after;
      }
      if (!groups_[g].trend) continue;
      const double mimicry = explained.segment(column - groups_[g].size, groups_[g].size).sum();
      parts[g].value = std::max(0.0, parts[g].value - unit_root_allowance * mimicry);
    }
    return parts;
  }

  Index regressors_;
  Index residuals_;
  Index features_ = 0;
  Index samples_ = 0;
  std::vector<FeatureGroup> groups_;
  Eigen::MatrixXd gram_;  ///< lower triangle
  Eigen::MatrixXd block_;
};

}  // namespace probedyn::detail
