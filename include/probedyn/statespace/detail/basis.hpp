#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "probedyn/statespace/dataset.hpp"
#include "probedyn/statespace/response.hpp"

namespace probedyn::detail {

/// Orthonormal filters of a signal's past (Takenaka and Malmquist). Those with a pole at zero are plain lags.
/// Slower ones follow, so that a few filters reach as far back as an oversampled log needs.
struct Basis {
  std::vector<double> poles;
  Index lags = 0;

  /// `count` filters, whose time constants grow geometrically up to `reach` samples.
  static Basis graded(Index count, double reach) {
    Basis basis{{}, reach > 1 ? (count + 2) / 3 : count};
    for (Index k = 0; k < count; ++k) {
      const double share = static_cast<double>(k + 1 - basis.lags) / static_cast<double>(count - basis.lags);
      basis.poles.push_back(k < basis.lags ? 0 : 1 - std::pow(reach, -share));
    }
    return basis;
  }

  Index size() const { return std::ssize(poles); }

  /// The filters of one signal as φ⁺ = F φ + g s. Returns [F g].
  Eigen::MatrixXd dynamics() const {
    Eigen::MatrixXd both = Eigen::MatrixXd::Zero(size(), size() + 1);
    Eigen::RowVectorXd passed = Eigen::RowVectorXd::Unit(size() + 1, size());
    for (Index k = 0; k < size(); ++k) {
      const double root = std::sqrt(1 - poles[k] * poles[k]);
      both.row(k) = root * passed;
      both(k, k) = poles[k];
      passed *= -poles[k];
      passed(k) = root;
    }
    return both;
  }

  /// A row with each filter's response.
  Response response(const FrequencyGrid& grid) const {
    const Eigen::MatrixXd both = dynamics();
    return frequency_response(both.leftCols(size()).transpose(), identity(size()),
                              both.rightCols(1).transpose(), grid);
  }
};

/// Calls visit(block) with columns [1; φ(t); signals(t)], where φ holds the first filter of each of the
/// leading `filtered` signals, then the second, and so on. The filters start as if the signals had been
/// constant, and the columns that this affects most are left out.
inline void for_each_block(const Basis& basis, const Eigen::MatrixXd& signals, Index filtered,
                           const std::function<void(const Eigen::MatrixXd&)>& visit) {
  constexpr Index block_size = 256;
  const Index width = basis.size() * filtered;
  std::vector<double> roots(basis.size());
  Eigen::VectorXd state(width);
  double memory = 0;
  for (Index k = 0; k < basis.size(); ++k) {
    const double pole = basis.poles[k];
    roots[k] = std::sqrt(1 - pole * pole);
    state.segment(k * filtered, filtered) = roots[k] / (1 - pole) * signals.col(0).head(filtered);
    memory += (1 + pole) / (1 - pole);
  }
  const Index skip = std::max(basis.lags, std::min(static_cast<Index>(memory), signals.cols() / 8));
  Eigen::MatrixXd block;
  for (Index t = 0; t < signals.cols(); ++t) {
    if (const Index place = (t - skip) % block_size; t >= skip) {
      if (place == 0) block.resize(1 + width + signals.rows(), std::min(block_size, signals.cols() - t));
      block(0, place) = 1;
      std::copy_n(state.data(), width, &block(1, place));
      std::copy_n(&signals(0, t), signals.rows(), &block(1 + width, place));
      if (place + 1 == block.cols()) visit(block);
    }
    for (Index c = 0; c < filtered; ++c) {
      double passed = signals(c, t);
      double* value = state.data() + c;
      for (Index k = 0; k < basis.size(); ++k) {
        const double old = value[k * filtered];
        value[k * filtered] = basis.poles[k] * old + roots[k] * passed;
        passed = roots[k] * old - basis.poles[k] * passed;
      }
    }
  }
}

inline Eigen::MatrixXd mirrored(Eigen::MatrixXd lower) {
  for (Index j = 1; j < lower.cols(); ++j) {
    for (Index i = 0; i < j; ++i) lower(i, j) = lower(j, i);
  }
  return lower;
}

/// By rows, since Eigen's copy of a block pays for each column, and signals have few rows and many columns.
PROBEDYN_OUTLINE Eigen::MatrixXd stacked(const Eigen::MatrixXd& top, const Eigen::MatrixXd& bottom) {
  Eigen::MatrixXd both(top.rows() + bottom.rows(), top.cols());
  for (Index i = 0; i < both.rows(); ++i)
    both.row(i) = i < top.rows() ? top.row(i) : bottom.row(i - top.rows());
  return both;
}

/// The mean and covariance of [φ(t); y(t); u(t)], where φ filters [y; u].
struct Moments {
  Index outputs = 0;
  Index channels = 0;
  Index filters = 0;
  double count = 0;
  Eigen::VectorXd mean;
  Eigen::MatrixXd covariance;

  Moments(const Batch& batch, const Basis& basis)
      : outputs(batch[0].y.rows()), channels(outputs + batch[0].u.rows()), filters(basis.size()) {
    const Index size = (filters + 1) * channels;
    Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(size + 1, size + 1);
    for (const Segment& segment : batch) {
      for_each_block(basis, stacked(segment.y, segment.u), channels,
                     [&](const Eigen::MatrixXd& block) { add_squares(gram, block); });
    }
    count = std::max(gram(0, 0), 1.0);
    mean = gram.col(0).tail(size) / count;
    covariance = floored(mirrored(gram).bottomRightCorner(size, size) / count - square_of(mean));
  }

  Index now(Index channel) const { return filters * channels + channel; }

  /// The first `depth` filters of each channel for which wanted(channel) holds.
  std::vector<Index> past(Index depth, const std::function<bool(Index)>& wanted = {}) const {
    std::vector<Index> places;
    for (Index k = 0; k < depth * channels; ++k) {
      if (!wanted || wanted(k % channels)) places.push_back(k);
    }
    return places;
  }

  std::vector<Index> outputs_now() const {
    std::vector<Index> places(outputs);
    for (Index i = 0; i < outputs; ++i) places[i] = now(i);
    return places;
  }

  Eigen::MatrixXd part(const std::vector<Index>& rows, const std::vector<Index>& cols) const {
    Eigen::MatrixXd picked(rows.size(), cols.size());
    for (Index j = 0; j < picked.cols(); ++j) {
      for (Index i = 0; i < picked.rows(); ++i) picked(i, j) = covariance(rows[i], cols[j]);
    }
    return picked;
  }

  /// The covariance of what a regression on `given` leaves of `targets`.
  Eigen::MatrixXd unexplained(const std::vector<Index>& targets, std::vector<Index> given) const {
    given.insert(given.end(), targets.begin(), targets.end());
    const Index size = std::ssize(targets);
    return square_of(ridged_factor(part(given, given)).bottomRightCorner(size, size));
  }

  /// Twice the log-likelihood that `more` adds to `given` in explaining `targets`, with Bartlett's factor.
  double evidence(const std::vector<Index>& targets, const std::vector<Index>& given,
                  std::vector<Index> more) const {
    more.insert(more.begin(), given.begin(), given.end());
    const double freedom = std::max(count - static_cast<double>(more.size() + targets.size()), 0.0);
    return freedom *
           (log_determinant(unexplained(targets, given)) - log_determinant(unexplained(targets, more)));
  }
};

/// As many filters as the data afford, up to `most`.
inline Index affordable_filters(const Dataset& data, Index samples_each, Index most) {
  constexpr Index most_regressors = 72;
  const Index channels = data.y.rows() + data.u.rows();
  const Index count = std::min({data.size() / (samples_each * channels), data.usual_length() / 3,
                                std::max<Index>(most_regressors / channels, 2)});
  return std::clamp<Index>(count, 1, most);
}

}  // namespace probedyn::detail
