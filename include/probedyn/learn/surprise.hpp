#pragma once

#include <algorithm>
#include <concepts>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn {

/// Tells a sensor glitch from news about the plant. A row is suspect if its error is at least 10 times the
/// recent errors, and larger than its usual change. In the first few samples the model knows nothing, so the
/// change must be 10 times the earlier ones too. A glitch spoils two samples; a third in a row is believed.
template <Real Scalar>
class Surprise {
 public:
  /// Of each row of the sample in hand, squared: the model's error, and the change that it was to predict.
  Vector<Scalar> error, change;

  explicit Surprise(Index rows)
      : error(Vector<Scalar>::Zero(rows)), change(error), mean_error_(error), mean_change_(error) {}

  /// `excused(k)` says whether the model's own doubt explains the error of a suspect row.
  template <std::predicate<Index> Excuse>
  bool wild(Excuse excused) {
    bool found = false;
    for (Index k = 0; k < error.size() && count_ >= warm_up && !found; ++k) {
      if (error(k) <= std::max(wild_ratio * mean_error_(k), mean_change_(k))) continue;
      // A sample that starts from the glitch is at a place where the model is unsure, and that is no excuse.
      found = refused_ > 0 || !excused(k);
    }
    if (count_ > 0 && count_ < warm_up) {
      // A mean of few samples is unsure.
      const Scalar factor = wild_ratio * std::max<Scalar>(memory / (count_ * count_), 1);
      found = error.sum() > factor * mean_error_.sum() && change.sum() > factor * mean_change_.sum();
    }
    return found && refuse();
  }

  /// Counts a sample as wild, unless too many in a row have been.
  bool refuse() {
    if (refused_ >= longest_glitch) return false;
    ++refused_;
    return true;
  }

  /// Adds the sample in hand to the record of what is usual.
  void accept() {
    refused_ = 0;
    count_ = std::min<Scalar>(count_ + 1, memory);
    mean_error_ += (error - mean_error_) / count_;
    mean_change_ += (change - mean_change_) / count_;
  }

  void serialise(Archive auto& archive) { archive.sized(mean_error_, mean_change_, count_, refused_); }

  static constexpr int longest_glitch = 2;  ///< samples

 private:
  static constexpr Scalar warm_up = 8, memory = 16;  // samples
  static constexpr Scalar wild_ratio = 100;          // of squares

  Vector<Scalar> mean_error_, mean_change_;
  Scalar count_ = 0;
  int refused_ = 0;
};

}  // namespace probedyn
