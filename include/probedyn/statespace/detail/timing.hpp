#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "probedyn/numerics/quantiles.hpp"
#include "probedyn/statespace/detail/basis.hpp"

// When each input acts, whether it acts at all, and whether it answers the outputs.

namespace probedyn::detail {

/// The chance, for one test, of taking noise for an effect.
inline constexpr double false_effect_rate = 1e-5;

inline bool significant(double evidence, Index degrees) {
  return chi_square_tail(degrees, evidence) < false_effect_rate;
}

/// Tries one input at each delay, in a regression on the past of the outputs and of the other inputs.
class DelayScan {
 public:
  DelayScan(const Dataset& data, std::vector<Index> delays, Index input) : outputs_(data.y.rows()) {
    delays[input] = 0;
    const Basis basis = Basis::graded(affordable_filters(data, 15, 6), 10);
    const Index channels = outputs_ + data.u.rows();
    const Index width = 1 + basis.size() * channels;
    Eigen::MatrixXd columns(width + outputs_, data.size());
    Index count = 0;
    for (Segment& segment : aligned(data, delays, 0)) {
      segment.u.row(input).setZero();
      const Index before = count;
      for_each_block(basis, stacked(segment.y, segment.u), channels, [&](const Eigen::MatrixXd& block) {
        columns.middleCols(count, block.cols()) = block.topRows(columns.rows());
        count += block.cols();
      });
      spans_.push_back({segment.run.history, segment.run.end - (count - before), segment.run.end});
    }
    columns.conservativeResize(Eigen::NoChange, count);
    // After this the regressors are orthonormal, and the last rows are the whitened residuals.
    const Eigen::MatrixXd gram =
        square_of(columns) + static_cast<double>(count) * floored(0 * identity(columns.rows()));
    whitened_ = times(whitener(gram), columns);

    smoothed_ = Eigen::MatrixXd::Zero(std::ssize(fades), data.u.cols());
    for (const Dataset::Run& span : spans_) {
      for (Index k = 0; k < smoothed_.rows(); ++k) {
        double value = data.u(input, span.history);
        for (Index t = span.history; t < span.end; ++t)
          smoothed_(k, t) = value += (1 - fades[k]) * (data.u(input, t) - value);
      }
    }
  }

  /// Twice the log-likelihood that the input adds at this delay.
  double evidence(Index delay) const {
    Eigen::MatrixXd moved(whitened_.cols(), smoothed_.rows());
    Index row = 0;
    for (const Dataset::Run& span : spans_) {
      for (Index t = span.begin; t < span.end; ++t, ++row) {
        const Index then = std::max(span.history, t - 1 - delay);
        for (Index k = 0; k < moved.cols(); ++k) moved(row, k) = smoothed_(k, then);
      }
    }
    const Eigen::MatrixXd shared = times(whitened_, moved);
    Eigen::MatrixXd own(moved.cols(), moved.cols());
    for (Index k = 0; k < moved.cols(); ++k) {
      for (Index j = 0; j <= k; ++j)
        own(k, j) = own(j, k) = (j == k ? 1 + 1e-9 : 1) * moved.col(k).dot(moved.col(j));
    }
    own -= square_of(shared.topRows(shared.rows() - outputs_).transpose());
    const Eigen::MatrixXd with_errors = shared.bottomRows(outputs_);
    const Eigen::MatrixXd left =
        identity(outputs_) - times(with_errors, ridged_solve(own, with_errors.transpose()));
    return -static_cast<double>(row) * log_determinant(floored(left));
  }

  /// The delay up to `most` that explains most, or 0 if it is not clearly better than that.
  Index best(Index most) const {
    constexpr double clearly_better = 20;
    Index found = 0;
    const double at_zero = evidence(0);
    double largest = at_zero;
    const auto consider = [&](Index delay) {
      const double value = evidence(delay);
      if (!(value > largest)) return;
      largest = value;
      found = delay;
    };
    const auto stride = [](Index delay) { return 1 + delay / 32; };
    for (Index delay = 1; delay <= most; delay += stride(delay)) consider(delay);
    const Index coarse = found;
    for (Index delay = coarse - stride(coarse) + 1; delay < coarse + stride(coarse); ++delay) consider(delay);
    const bool clear =
        largest > at_zero + clearly_better && significant(largest, std::ssize(fades) * outputs_);
    return clear ? std::min(found, most) : 0;
  }

 private:
  static constexpr std::array fades{0.0, 0.7, 0.95};

  Index outputs_;
  std::vector<Dataset::Run> spans_;
  Eigen::MatrixXd whitened_;
  Eigen::MatrixXd smoothed_;
};

/// Whether the past of an input explains the outputs beyond what their own past and the other inputs do.
inline bool has_effect(const Moments& moments, Index input, Index depth) {
  const auto own = [&](Index channel) { return channel == moments.outputs + input; };
  const std::vector<Index> rest = moments.past(depth, [&](Index channel) { return !own(channel); });
  for (const Index filters : {Index{1}, std::min<Index>(depth, 3), depth}) {
    const double evidence = moments.evidence(moments.outputs_now(), rest, moments.past(filters, own));
    if (significant(evidence, filters * moments.outputs)) return true;
  }
  return false;
}

/// Whether the outputs, past or present, tell an input better than the past of the inputs does.
inline bool answers_outputs(const Moments& moments, Index input) {
  constexpr double least_share = 0.01;
  constexpr double false_alarm_rate = 1e-3;
  std::vector<Index> outputs =
      moments.past(std::min<Index>(moments.filters, 3), [&](Index c) { return c < moments.outputs; });
  for (const Index place : moments.outputs_now()) outputs.push_back(place);
  const double evidence =
      moments.evidence({moments.now(moments.outputs + input)},
                       moments.past(moments.filters, [&](Index c) { return c >= moments.outputs; }), outputs);
  return chi_square_tail(std::ssize(outputs), evidence) < false_alarm_rate &&
         evidence > least_share * moments.count;
}

/// Whether an input is coloured, though it is neither held nor predictable from its own past.
inline bool wanders(const Dataset& data, const Moments& moments, Index input) {
  constexpr double least_news = 1e-3;  // shares of its variance
  constexpr double most_news = 0.7;
  const Index channel = moments.outputs + input;
  const std::vector<Index> own = moments.past(moments.filters, [&](Index c) { return c == channel; });
  const double news = moments.unexplained({moments.now(channel)}, own)(0, 0);
  Index repeats = 0;
  for (Index t = 1; t < data.u.cols(); ++t) repeats += data.u(input, t) == data.u(input, t - 1) ? 1 : 0;
  return news > least_news && news < most_news && 4 * repeats < data.u.cols();
}

/// Schwarz's criterion for the best sparse regression of `target` on some of `offered`, by stepwise search
/// from the full one.
inline double sparse_criterion(const Moments& moments, Index target, std::vector<Index> offered) {
  const double price = std::log(moments.count);
  double variance = moments.unexplained({target}, offered)(0, 0);
  const Eigen::MatrixXd cross = moments.part(offered, {target});
  Eigen::MatrixXd inverse = ridged_solve(moments.part(offered, offered), identity(std::ssize(offered)));
  Eigen::VectorXd weights = ridged_solve(moments.part(offered, offered), cross);
  std::vector<bool> kept(offered.size(), true);
  for (Index count = std::ssize(offered);; --count) {
    Index weakest = -1;
    double loss = variance * std::expm1(price / moments.count);
    for (Index k = 0; k < weights.size(); ++k) {
      if (!kept[k] || weights(k) * weights(k) >= loss * inverse(k, k)) continue;
      loss = weights(k) * weights(k) / inverse(k, k);
      weakest = k;
    }
    if (weakest < 0) return moments.count * std::log(variance) + price * static_cast<double>(count);
    const Eigen::VectorXd column = inverse.col(weakest);
    weights -= weights(weakest) / column(weakest) * column;
    inverse -= square_of(column) / column(weakest);
    variance += loss;
    kept[weakest] = false;
  }
}

/// What ties an input to the outputs of its own row.
struct SameRow {
  double share = 0;  ///< of the input's news that the outputs' news shares; 0 unless significant
  /// How much simpler it is that the input moved the outputs than that it answered them, in coefficients.
  /// Both fit any data equally well, so only their economy can tell them apart.
  double preference = 0;
};

inline SameRow same_row(const Moments& moments, Index input) {
  const Index u = moments.now(moments.outputs + input);
  const std::vector<Index> past = moments.past(moments.filters);
  const std::vector<Index> outputs = moments.outputs_now();
  const double evidence = moments.evidence({u}, past, outputs);
  if (!significant(evidence, moments.outputs)) return {};
  const auto criterion = [&](bool input_first) {
    std::vector<Index> order = outputs;
    order.insert(input_first ? order.begin() : order.end(), u);
    std::vector<Index> known = past;
    double sum = 0;
    for (const Index target : order) {
      sum += sparse_criterion(moments, target, known);
      known.push_back(target);
    }
    return sum;
  };
  return {-std::expm1(-evidence / moments.count),
          (criterion(false) - criterion(true)) / std::log(moments.count)};
}

}  // namespace probedyn::detail
