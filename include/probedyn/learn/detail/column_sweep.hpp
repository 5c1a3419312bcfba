#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "probedyn/core/types.hpp"

namespace probedyn::detail {

/// Modified Gram-Schmidt in an order that the caller chooses. What is left of column j is always the original
/// columns times weights.col(j).
struct ColumnSweep {
  explicit ColumnSweep(Eigen::MatrixXd original)
      : columns(std::move(original)),
        weights(Eigen::MatrixXd::Identity(columns.cols(), columns.cols())),
        open(static_cast<std::size_t>(columns.cols()), true) {}

  double left(Index j) const { return columns.col(j).norm(); }

  /// Among `count` columns from `first`, of which one must be open.
  Index largest_open(Index first, Index count) const {
    Index largest = -1;
    for (Index j = first; j < first + count; ++j) {
      if (open[j] && (largest < 0 || left(j) > left(largest))) largest = j;
    }
    return largest;
  }

  /// Normalises column k and takes it out of the columns that are still open. Returns their shares of it.
  Eigen::VectorXd take(Index k) {
    Eigen::VectorXd shares = Eigen::VectorXd::Zero(columns.cols());
    shares(k) = left(k);
    columns.col(k) /= shares(k);
    weights.col(k) /= shares(k);
    open[k] = false;
    for (Index j = 0; j < columns.cols(); ++j) {
      if (!open[j]) continue;
      shares(j) = columns.col(k).dot(columns.col(j));
      columns.col(j) -= shares(j) * columns.col(k);
      weights.col(j) -= shares(j) * weights.col(k);
    }
    return shares;
  }

  Eigen::MatrixXd columns;
  Eigen::MatrixXd weights;
  std::vector<bool> open;
};

}  // namespace probedyn::detail
