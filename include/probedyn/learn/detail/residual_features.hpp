#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "probedyn/learn/detail/score_test.hpp"
#include "probedyn/learn/lagged_fit.hpp"

// What each residual check tests against. Matrices hold one sample a row.

namespace probedyn::detail {

/// The past values of some signals, newest first. Those from before the segment's start are zero.
class History {
 public:
  History(Index width, Index depth) : depth_(depth), kept_(Eigen::MatrixXd::Zero(depth, width)) {}

  /// `elapsed` counts each row's predecessors in its segment.
  const Eigen::MatrixXd& features(const Eigen::MatrixXd& signals, const Eigen::ArrayXd& elapsed) {
    const Index rows = signals.rows();
    const Index width = signals.cols();
    joined_.resize(depth_ + rows, width);
    joined_ << kept_, signals;
    kept_ = joined_.bottomRows(depth_);
    features_.resize(rows, depth_ * width);
    const double youngest = elapsed.minCoeff();
    for (Index lag = 1; lag <= depth_; ++lag) {
      auto block = features_.middleCols((lag - 1) * width, width);
      block = joined_.middleRows(depth_ - lag, rows);
      if (youngest >= static_cast<double>(lag)) continue;
      block.array().colwise() *= (elapsed >= static_cast<double>(lag)).cast<double>();
    }
    return features_;
  }

  /// `first_lag` is the age of the newest value that features() gives.
  std::vector<FeatureGroup> groups(const std::string& what, Index first_lag) const {
    std::vector<FeatureGroup> all;
    for (Index lag = first_lag; lag < first_lag + depth_; ++lag) {
      all.push_back({what + " at lag " + std::to_string(lag), kept_.cols()});
    }
    return all;
  }

 private:
  Index depth_;
  Eigen::MatrixXd kept_;
  Eigen::MatrixXd joined_;
  Eigen::MatrixXd features_;
};

/// The signals on which a plant is likely to depend nonlinearly, or with a drifting gain, at unit variance:
/// u(t) and x(t), then, with lags, the rates of change and the delayed inputs.
class Probes {
 public:
  Probes(const LaggedFit& fit, const ChannelNames& names) {
    const LagLayout& layout = fit.model.layout;
    const Index p = layout.regressors();
    const auto unit = [&](Index k) { return Eigen::VectorXd(Eigen::VectorXd::Unit(p, k)); };
    const auto add = [&](const Eigen::VectorXd& weights, const std::string& name) {
      const double variance = weights.dot(fit.gram * weights) / static_cast<double>(fit.transitions);
      if (!(variance > 0)) return;
      weights_.conservativeResize(p, weights_.cols() + 1);
      weights_.rightCols(1) = weights / std::sqrt(variance);
      names_.push_back(name);
    };
    for (Index k = layout.order(); k < p; ++k) add(unit(k), layout.name(k, names));
    for (Index k = 0; k < layout.states; ++k) add(unit(k), layout.name(k, names));
    for (Index k = 0; k < layout.states && layout.lags > 1; ++k) {
      add(unit(k) - unit(layout.position(k, 1)), "the rate of " + layout.name(k, names));
    }
    paired_ = weights_.cols();
    for (Index k = layout.states * layout.lags; k < layout.order(); ++k) add(unit(k), layout.name(k, names));
  }

  Eigen::MatrixXd signals(const Eigen::MatrixXd& centred_regressors) const {
    return centred_regressors * weights_;
  }

  /// A square, a cube and a soft sign of each signal, then the products of pairs.
  std::vector<FeatureGroup> nonlinear_groups() const {
    std::vector<FeatureGroup> groups;
    groups.reserve(names_.size());
    for (const std::string& name : names_) groups.push_back({"a curve in " + name, 3});
    for (Index i = 0; i < paired_; ++i) {
      for (Index j = 0; j < i; ++j) groups.push_back({names_[j] + " times " + names_[i], 1});
    }
    return groups;
  }

  Eigen::MatrixXd nonlinear_features(const Eigen::MatrixXd& signals, Index count) const {
    Eigen::ArrayXXd features(signals.rows(), count + 2);
    Index next = 0;
    for (Index k = 0; k < signals.cols() && next < count; ++k) {
      const auto s = signals.col(k).array();
      features.col(next++) = s.square();
      features.col(next++) = s.cube();
      features.col(next++) = s / (0.2 + s.abs());
    }
    for (Index i = 0; i < paired_; ++i) {
      for (Index j = 0; j < i && next < count; ++j)
        features.col(next++) = signals.col(i).cwiseProduct(signals.col(j));
    }
    return features.leftCols(count);
  }

  /// Four powers of time, then each signal times time and its square.
  std::vector<FeatureGroup> drift_groups() const {
    std::vector<FeatureGroup> groups{{"the offset", 4}};
    for (const std::string& name : names_) groups.push_back({"the effect of " + name, 2});
    return groups;
  }

  /// `time` runs from −1 to 1 over the data.
  static Eigen::MatrixXd drift_features(const Eigen::MatrixXd& signals, const Eigen::ArrayXd& time) {
    Eigen::ArrayXXd features(signals.rows(), 4 + 2 * signals.cols());
    features.col(0) = time;
    for (Index k = 1; k < 4; ++k) features.col(k) = time * features.col(k - 1);
    for (Index k = 0; k < signals.cols(); ++k) {
      features.col(4 + 2 * k) = time * signals.col(k).array();
      features.col(5 + 2 * k) = time * features.col(4 + 2 * k);
    }
    return features;
  }

 private:
  Eigen::MatrixXd weights_;
  std::vector<std::string> names_;
  Index paired_ = 0;
};

}  // namespace probedyn::detail
