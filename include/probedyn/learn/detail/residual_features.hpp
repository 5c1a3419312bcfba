#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "probedyn/learn/detail/score_test.hpp"
#include "probedyn/learn/lagged_fit.hpp"

// What each residual check tests against. Matrices hold one sample a row.

namespace probedyn::detail {

/// The past of some signals: the newest value, two fading sums, and then the older values one by one. A slow
/// mode under heavy sensor noise leaves too little at any single lag, but shows in the sums. Nothing is
/// remembered across a seam.
class History {
 public:
  /// A sum that remembers too much of a short log acts as a random walk, and biases the test, the more so
  /// with many noises. So the memories, of up to 8 and 50 samples, shrink with `transitions` / (`noises` +
  /// 2)².
  History(Index width, Index depth, Index transitions, Index noises)
      : depth_(depth),
        kept_(Eigen::MatrixXd::Zero(depth, width)),
        sums_(Eigen::MatrixXd::Zero(fades, width)) {
    const double room = static_cast<double>(transitions) / static_cast<double>((noises + 2) * (noises + 2));
    fade_factors_ = {1 - 1 / std::clamp(room / 4, 1.0, 8.0), 1 - 1 / std::clamp(room / 1.5, 1.0, 50.0)};
    // A sum that fades within the single lags adds only rounding error. With 0 it repeats one, and is passed
    // over.
    for (double& fade : fade_factors_) fade = std::pow(fade, depth) < 1e-4 ? 0 : fade;
  }

  /// `elapsed` counts each row's predecessors in its segment.
  const Eigen::MatrixXd& features(const Eigen::MatrixXd& signals, const Eigen::ArrayXd& elapsed) {
    const Index rows = signals.rows();
    const Index width = signals.cols();
    joined_.resize(depth_ + rows, width);
    joined_ << kept_, signals;
    kept_ = joined_.bottomRows(depth_);
    features_.resize(rows, (depth_ + fades) * width);
    const double youngest = elapsed.minCoeff();
    for (Index lag = 1; lag <= depth_; ++lag) {
      auto block = features_.middleCols(lag == 1 ? 0 : (lag - 1 + fades) * width, width);
      block = joined_.middleRows(depth_ - lag, rows);
      if (youngest >= static_cast<double>(lag)) continue;
      block.array().colwise() *= (elapsed >= static_cast<double>(lag)).cast<double>();
    }
    for (Index k = 0; k < fades * width; ++k) {
      double& sum = sums_(k / width, k % width);
      const double fade = fade_factors_[k / width];
      const double* newest = &features_(0, k % width);
      double* feature = &features_(0, width + k);
      for (Index t = 0; t < rows; ++t) feature[t] = sum = elapsed(t) == 0 ? 0 : fade * sum + newest[t];
    }
    return features_;
  }

  /// `first_lag` is the age of the newest value that features() gives.
  std::vector<FeatureGroup> groups(const std::string& what, Index first_lag) const {
    std::vector<FeatureGroup> all;
    for (Index lag = first_lag; lag < first_lag + depth_; ++lag) {
      all.push_back({what + " at lag " + std::to_string(lag), kept_.cols()});
    }
    all.insert(all.begin() + 1, fades, {"a slow average of " + what, kept_.cols()});
    return all;
  }

 private:
  static constexpr Index fades = 2;

  std::array<double, fades> fade_factors_{};
  Index depth_;
  Eigen::MatrixXd kept_;
  Eigen::MatrixXd sums_;
  Eigen::MatrixXd joined_;
  Eigen::MatrixXd features_;
};

/// The signals on which a plant is likely to depend nonlinearly, or with a drifting gain, at unit variance:
/// u(t) and x(t), then, with lags, the rates of change, the oldest states, the delayed inputs and their
/// changes. The last are for a rate limit, and take no part in the test of drift.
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
    for (Index i = 0; i < layout.states && layout.lags > 3; ++i) {
      const Index oldest = layout.position(i, layout.lags - 1);
      add(unit(oldest), layout.name(oldest, names));
    }
    for (Index k = layout.states * layout.lags; k < layout.order(); ++k) add(unit(k), layout.name(k, names));
    levels_ = weights_.cols();
    for (Index k = layout.states * layout.lags; k < layout.order(); ++k) {
      const Index next = layout.position(layout.channel(k), layout.age(k) - 1);
      add(unit(next) - unit(k), "the change of " + layout.name(next, names));
    }
  }

  Eigen::MatrixXd signals(const Eigen::MatrixXd& centred_regressors) const {
    return product_of(centred_regressors, weights_);
  }

  /// A square, a cube and a soft sign of each signal, then the products of pairs, then the cubes of the
  /// changes.
  std::vector<FeatureGroup> nonlinear_groups() const {
    std::vector<FeatureGroup> groups;
    groups.reserve(names_.size());
    for (Index k = 0; k < levels_; ++k) groups.push_back({"a curve in " + names_[k], 3});
    for (Index i = 0; i < paired_; ++i) {
      for (Index j = 0; j < i; ++j) groups.push_back({names_[j] + " times " + names_[i], 1});
    }
    for (Index k = levels_; k < weights_.cols(); ++k) groups.push_back({"a curve in " + names_[k], 1});
    return groups;
  }

  Eigen::MatrixXd nonlinear_features(const Eigen::MatrixXd& signals, Index count) const {
    Eigen::ArrayXXd features(signals.rows(), count + 2);
    Index next = 0;
    for (Index k = 0; k < levels_ && next < count; ++k) {
      const auto s = signals.col(k).array();
      features.col(next++) = s.square();
      features.col(next++) = s.cube();
      features.col(next++) = s / (0.2 + s.abs());
    }
    for (Index i = 0; i < paired_; ++i) {
      for (Index j = 0; j < i && next < count; ++j)
        features.col(next++) = signals.col(i).cwiseProduct(signals.col(j));
    }
    for (Index k = levels_; k < signals.cols() && next < count; ++k)
      features.col(next++) = signals.col(k).array().cube();
    return features.leftCols(count);
  }

  /// Four Legendre polynomials in time, then each signal times time and its square.
  std::vector<FeatureGroup> drift_groups() const {
    std::vector<FeatureGroup> groups{{"the offset", 4, true}};
    for (Index k = 0; k < levels_; ++k) groups.push_back({"the effect of " + names_[k], 2});
    return groups;
  }

  /// `time` runs from −1 to 1 over the data.
  Eigen::MatrixXd drift_features(const Eigen::MatrixXd& signals, const Eigen::ArrayXd& time) const {
    Eigen::ArrayXXd features(signals.rows(), 4 + 2 * levels_);
    features.col(0) = time;
    features.col(1) = 1.5 * time.square() - 0.5;
    features.col(2) = (5 * time * features.col(1) - 2 * time) / 3;
    features.col(3) = (7 * time * features.col(2) - 3 * features.col(1)) / 4;
    for (Index k = 0; k < levels_; ++k) {
      features.col(4 + 2 * k) = time * signals.col(k).array();
      features.col(5 + 2 * k) = time * features.col(4 + 2 * k);
    }
    return features;
  }

 private:
  Eigen::MatrixXd weights_;
  std::vector<std::string> names_;
  Index paired_ = 0, levels_ = 0;  // counts of leading signals
};

}  // namespace probedyn::detail
