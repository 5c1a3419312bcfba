#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <functional>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn {

struct SurpriseRule {
  double ratio = 10;   ///< of a suspect error to the usual ones
  double memory = 16;  ///< of what is usual, in samples
  /// In the first few samples a model knows nothing, so the change must be `ratio` times the earlier ones
  /// too. Without this, the usual values rise from zero.
  bool warms_up = true;
};

/// Tells a sensor glitch from news about the plant. A row is suspect if its error is far beyond the recent
/// errors, and larger than its usual change. A glitch spoils two samples; a third in a row is believed.
template <Real Scalar>
class Surprise {
 public:
  static constexpr int longest_glitch = 2;  ///< samples

  /// Of each row of the sample in hand, squared: the model's error, and the change that it was to predict.
  Vector<Scalar> error, change;
  Vector<Scalar> usual_error, usual_change;  ///< their recent means
  int streak = 0;                            ///< suspect samples since the last that was accepted

  explicit Surprise(Index rows, const SurpriseRule& rule = {})
      : error(Vector<Scalar>::Zero(rows)),
        change(error),
        usual_error(error),
        usual_change(error),
        ratio_(static_cast<Scalar>(rule.ratio * rule.ratio)),
        memory_(static_cast<Scalar>(rule.memory)),
        count_(rule.warms_up ? 0 : memory_) {}

  /// `excused(k)` says whether the model's own doubt explains the error of a row that is otherwise suspect.
  template <std::predicate<Index> Excuse>
  bool suspect(Excuse excused) const {
    if (count_ < warm_up) {
      if (count_ == 0) return false;
      const Scalar factor =
          ratio_ * std::max<Scalar>(memory_ / (count_ * count_), 1);  // a mean of few is unsure
      return error.sum() > factor * usual_error.sum() && change.sum() > factor * usual_change.sum();
    }
    for (Index k = 0; k < error.size(); ++k) {
      if (!(error(k) <= std::max(ratio_ * usual_error(k), usual_change(k))) && !excused(k)) return true;
    }
    return false;
  }

  /// Whether to leave the sample out. One that starts from a glitch is at a place where the model is unsure,
  /// and that is no excuse.
  template <std::predicate<Index> Excuse>
  bool wild(Excuse excused) {
    return suspect([&](Index k) { return streak == 0 && excused(k); }) && refuse();
  }

  /// Counts a sample as wild, unless `most` in a row have been.
  bool refuse(int most = longest_glitch) {
    if (streak >= most) return false;
    ++streak;
    return true;
  }

  /// Adds the sample in hand to the record of what is usual.
  void accept() {
    streak = 0;
    count_ = std::min<Scalar>(count_ + 1, memory_);
    for (Index k = 0; k < error.size(); ++k) {
      usual_error(k) += (error(k) - usual_error(k)) / count_;
      usual_change(k) += (change(k) - usual_change(k)) / count_;
    }
  }

  void serialise(Archive auto& archive) { archive.sized(usual_error, usual_change, count_, streak); }

 private:
  static constexpr Scalar warm_up = 8;  // samples

  Scalar ratio_;  // of squares
  Scalar memory_, count_;
};

/// The very first samples have none before them, so they wait to be judged by one another. This is the size
/// past which one of them is wild, if a glitch spoils `spoiled` of the sizes.
template <Real Scalar, std::size_t Count>
Scalar wild_size(std::array<Scalar, Count> sizes, int spoiled) {
  constexpr Scalar ratio = 25;
  std::ranges::sort(sizes, std::greater());
  return ratio * sizes[spoiled];
}

}  // namespace probedyn
