#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "probedyn/loops/detail/twin.hpp"

namespace probedyn::detail {

/// Compares a loop with its twin, window by window. The loop does worse than predicted if some reading or
/// input varies several times as much as the twin's. A load does that too, but its effect dies away, so the
/// loop fails only if the excess lasts. Only the constructor allocates.
class Probation {
 public:
  Twin twin;

  Probation() = default;

  /// `spread` is the deviation of [y; u] in the data, and `held` is 1 for each reading that has no offset.
  Probation(Twin model_loop, Eigen::VectorXd spread, Eigen::VectorXd held, Index window)
      : twin(std::move(model_loop)),
        spread_(std::move(spread)),
        held_(std::move(held)),
        window_(window),
        sums_(Eigen::MatrixXd::Zero(spread_.size(), 4)),
        farthest_(Eigen::VectorXd::Zero(held_.size())),
        clipped_(twin.u()) {}

  Index window() const { return window_; }
  bool passed() const { return good_windows_ >= trial_windows; }
  bool failed() const { return failed_; }

  /// From the set point, in spreads of the data.
  double distance(const Eigen::VectorXd& y, const Eigen::VectorXd& set_point) const {
    return (y - set_point).cwiseQuotient(spread_.head(y.size())).cwiseAbs().maxCoeff();
  }

  /// Starts the trial afresh.
  void restart() {
    sums_.setZero();
    farthest_.setZero();
    seen_ = good_windows_ = bad_windows_ = strays_ = 0;
    failed_ = false;
  }

  /// The plant has jumped, so the window in hand says nothing, and the way back is no straying.
  void excuse_jump() {
    sums_.setZero();
    seen_ = bad_windows_ = 0;
  }

  /// One sample of the real loop: its reading and set point, what its controller asked for, and the dither.
  void see(const Eigen::VectorXd& y, const Eigen::VectorXd& set_point, const Eigen::VectorXd& asked,
           const Eigen::VectorXd& dither, const InputSet<double>& inputs) {
    static_cast<void>(twin.controller.set_point(set_point));
    twin.step(dither, inputs, &random_);
    add(0, y, set_point, asked, inputs);
    add(2, twin.y(), set_point, twin.controller.input(), inputs);

    // An unstable plant cannot wait for the end of a window.
    const Index p = y.size();
    if (seen_ == 0 && bad_windows_ == 0) farthest_ = farthest_.cwiseMax((y - set_point).cwiseAbs());
    farthest_ = farthest_.cwiseMax((twin.y() - set_point).cwiseAbs());
    const bool strayed =
        ((y - set_point).cwiseAbs() - 2 * farthest_ - stray_spreads * spread_.head(p)).maxCoeff() > 0;
    strays_ = strayed ? strays_ + 1 : 0;
    failed_ = failed_ || (!passed() && strays_ >= longest_stray);
    if (++seen_ == window_) judge_window();
  }

  void serialise(Archive auto& archive) {
    archive(twin, window_);
    if (archive.loading) {
      *this = {twin, Eigen::VectorXd(twin.y().size() + twin.u().size()), Eigen::VectorXd(twin.y().size()),
               window_};
    }
    archive.sized(spread_, held_, sums_, farthest_, random_, seen_, good_windows_, bad_windows_, strays_,
                  last_excess_, failed_);
    archive.require(seen_ >= 0 && seen_ < window_);
  }

 private:
  static constexpr Index trial_windows = 2;
  static constexpr double tolerated_ratio = 3;  // of deviations
  static constexpr double negligible = 0.1;     // of a spread
  static constexpr double dying_away = 0.8;     // of the excess, from one window to the next
  static constexpr double stray_spreads = 5;
  static constexpr Index longest_stray = 3;  // samples

  /// Columns `first` and the next gather each channel's sum and sum of squares.
  void add(Index first, const Eigen::VectorXd& y, const Eigen::VectorXd& set_point, const Eigen::VectorXd& u,
           const InputSet<double>& inputs) {
    inputs.project(clipped_ = u);
    for (Index k = 0; k < sums_.rows(); ++k) {
      const Index j = k - y.size();
      const double value = j < 0 ? y(k) - set_point(k) : clipped_(j) - twin.controller.law().point.u(j);
      sums_(k, first) += value;
      sums_(k, first + 1) += value * value;
    }
  }

  /// About the set point for a held reading. The others may settle anywhere.
  double deviation(Index first, Index k) const {
    const auto count = static_cast<double>(window_);
    const double mean = k < held_.size() && held_(k) > 0 ? 0 : sums_(k, first) / count;
    return std::sqrt(std::max(sums_(k, first + 1) / count - mean * mean, 0.0));
  }

  void judge_window() {
    double excess = 0;
    for (Index k = 0; k < sums_.rows(); ++k)
      excess =
          std::max(excess, deviation(0, k) / (tolerated_ratio * deviation(2, k) + negligible * spread_(k)));
    if (excess <= 1) ++good_windows_;
    bad_windows_ = excess <= 1 ? 0 : excess > dying_away * last_excess_ ? bad_windows_ + 1 : 1;
    last_excess_ = excess;
    failed_ = failed_ || bad_windows_ >= trial_windows + (passed() ? 1 : 0);
    sums_.setZero();
    seen_ = 0;
  }

  Eigen::VectorXd spread_, held_;
  Index window_ = 1;  // samples
  Eigen::MatrixXd sums_;
  Eigen::VectorXd farthest_;  // from the set point: of the twin, and of where the loop started
  Eigen::VectorXd clipped_;
  Random random_{0, 0x7477696e};
  Index seen_ = 0, good_windows_ = 0, bad_windows_ = 0, strays_ = 0;
  double last_excess_ = 0;
  bool failed_ = false;
};

}  // namespace probedyn::detail
