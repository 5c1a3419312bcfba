#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "probedyn/core/delay_line.hpp"
#include "probedyn/learn/affine_fit.hpp"

namespace probedyn::detail {

/// A rough predictor of readings whose plant may have a delay and hidden speeds. Its state is [y; v], where v
/// is the smoothed change of y in a sample, and time counts in samples. It keeps an affine fit for each
/// delay, with v and without, and uses the simplest that the data allow. Nothing allocates after
/// construction.
class DelayedFit {
 public:
  using Scalar = double;
  using State = Eigen::VectorXd;
  using Input = Eigen::VectorXd;
  static constexpr int fixed_states = Dynamic, fixed_inputs = Dynamic;
  static constexpr Index longest_delay = 9;  ///< samples

  DelayedFit(Index readings, Index inputs)
      : n_(readings),
        past_(inputs, longest_delay),
        state_(State::Zero(2 * readings)),
        change_(state_),
        ahead_(state_),
        acting_(Input::Zero(inputs)),
        y_(State::Zero(readings)),
        y_change_(y_) {
    fits_.assign(delays.size(), Fit(readings, inputs, {}));
    fits_.resize(2 * delays.size(), Fit(2 * readings, inputs, {}));
  }

  Index states() const { return 2 * n_; }
  Index inputs() const { return acting_.size(); }
  const Coordinates& coordinates() const { return fits_.front().coordinates(); }
  Integration integration() const { return Integration::euler; }
  bool informed() const { return fits_[best_].informed(); }
  Index delay() const { return delay(best_); }
  const State& state() const { return state_; }

  /// Under the input that is acting, which is an earlier one if there is a delay.
  void drift(const State& x, const Input& u, State& f) const {
    if (has_speeds(best_)) return fits_[best_].drift(x, u, f);
    fits_[best_].drift(y_ = x.head(n_), u, y_change_);
    f.head(n_) = y_change_;
    f.tail(n_).setZero();
  }

  void doubt(const State& x, const Input& u, State& deviation) const {
    if (has_speeds(best_)) return fits_[best_].doubt(x, u, deviation);
    fits_[best_].doubt(y_ = x.head(n_), u, y_change_);
    deviation.head(n_) = y_change_;
    deviation.tail(n_).setZero();
  }

  /// The plant is taken to have been still, under this input.
  void rest(const Input& u) {
    state_.tail(n_).setZero();
    past_.fill(u);
  }

  /// Forgets every sample.
  void clear() {
    for (Fit& fit : fits_) fit.clear();
    best_ = 0, count_ = 0;
  }

  void sense(const State& y) { state_.head(n_) = y; }

  /// The state at which the next input will start to act.
  const State& ahead() {
    ahead_ = state_;
    for (Index age = delay(best_) - 1; age >= 0; --age) {
      drift(ahead_, acting_ = past_[age], change_);
      ahead_ += change_;
    }
    return ahead_;
  }

  /// Takes the input sent at this sample, and sets the reading that should follow.
  void expect(const Input& sent, State& next) {
    past_.push(sent);
    drift(state_, acting_ = past_[delay(best_)], change_);
    next = state_.head(n_) + change_.head(n_);
  }

  /// Moves on to the next reading, after expect().
  void advance(const State& next, bool learn) {
    y_ = state_.head(n_);
    change_.head(n_) = y_change_ = next - y_;
    change_.tail(n_) = smoothing * (y_change_ - state_.tail(n_));
    for (std::size_t k = 0; learn && k < fits_.size(); ++k) {
      acting_ = past_[delay(k)];
      has_speeds(k) ? fits_[k].add(state_, acting_, change_) : fits_[k].add(y_, acting_, y_change_);
    }
    state_ += change_;
    count_ += learn ? 1 : 0;
    if (learn && count_ % std::min<std::int64_t>(1 + count_ / 32, 16) == 0) choose();
  }

  void serialise(Archive auto& archive) {
    archive.sized(past_, state_, count_, best_);
    for (Fit& fit : fits_) archive(fit);
    archive.require(best_ < fits_.size() && count_ >= 0);
  }

 private:
  using Fit = AffineFit<double>;

  static constexpr std::array<Index, 7> delays{0, 1, 2, 3, 4, 6, longest_delay};
  static constexpr double smoothing = 0.4;     // of a change, in v
  static constexpr double price_of_delay = 8;  // in twice the log-likelihood
  /// v also averages a sensor's noise, so it is taken only if it cuts some row's variance by more. The factor
  /// is larger while there are few degrees of freedom.
  static constexpr double telling_speeds = 3, few_samples = 60;
  static constexpr double negligible_variance = 1e-3;  // of the worst fit's

  static bool has_speeds(std::size_t fit) { return fit >= delays.size(); }
  static Index delay(std::size_t fit) { return delays[fit % delays.size()]; }

  double variance(std::size_t fit, Index row) const {
    double worst = 0;
    for (std::size_t k = 0; k < delays.size(); ++k)
      worst = std::max(worst, fits_[k].residual_variance()(row));
    return fits_[fit].residual_variance()(row) + negligible_variance * worst + 1e-300;
  }

  /// The likeliest of the fits of one kind, which start at `first`.
  std::size_t likeliest(std::size_t first) const {
    const auto freedom = static_cast<double>(count_ - fits_[first].states() - inputs() - 1);
    std::size_t best = first;
    double least = HUGE_VAL;
    for (std::size_t k = first; k < first + delays.size() && freedom > 0; ++k) {
      double score = k > first ? price_of_delay : 0;
      for (Index i = 0; i < n_; ++i) score += freedom * std::log(variance(k, i));
      if (score < least) least = score, best = k;
    }
    return best;
  }

  void choose() {
    const std::size_t plain = likeliest(0), moving = likeliest(delays.size());
    best_ = plain;
    const auto freedom = static_cast<double>(count_ - states() - inputs() - 2);
    for (Index i = 0; i < n_ && freedom > 0; ++i) {
      if (variance(plain, i) > (telling_speeds + few_samples / (freedom * freedom)) * variance(moving, i))
        best_ = moving;
    }
  }

  Index n_;
  std::vector<Fit> fits_;
  std::size_t best_ = 0;
  std::int64_t count_ = 0;
  DelayLine past_;  // the inputs sent
  State state_, change_, ahead_;
  Input acting_;
  mutable State y_, y_change_;
};

}  // namespace probedyn::detail
