#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/learn/learner.hpp"

namespace probedyn {

/// Tells a sensor glitch from news about the plant. A sample is wild if its error is at least 10 times the
/// recent errors, larger than the drift itself, and more than 5 deviations of the model. In the first few
/// samples the model knows nothing, so the drift must be 10 times the earlier ones instead. A glitch spoils
/// two samples; a third wild sample in a row is believed.
template <DynamicsModel M>
class OutlierGate {
 public:
  using Scalar = typename M::Scalar;

  explicit OutlierGate(const M& model)
      : prediction_(model),
        predicted_(M::State::Zero(model.states())),
        error_(Vector<Scalar>::Zero(model.outputs())),
        size_(error_),
        mean_error_(error_),
        mean_size_(error_) {}

  template <Learner L>
  bool wild(const L& learner, const typename M::State& x, const typename M::Input& u,
            const typename M::State& drift) {
    const M& model = learner.model();
    model.drift(x, u, predicted_);
    bool evaluated = false;
    bool found = false;
    for (Index k = 0; k < model.outputs(); ++k) {
      const Index row = model.learned_rows()[k];
      const Scalar scale = model.output_scale()(k);
      const Scalar error = drift(row) - predicted_(row);
      error_(k) = error * error / (scale * scale);
      size_(k) = drift(row) * drift(row) / (scale * scale);
      if (count_ < warm_up || error_(k) <= std::max(100 * mean_error_(k), mean_size_(k))) continue;
      if (!evaluated) prediction_.evaluate(learner, x, u);
      evaluated = true;
      // A sample that starts from the glitch is at a place where the model is unsure, and that is no excuse.
      found = found || refused_ > 0 || std::abs(error) > 5 * prediction_.deviation(row);
    }
    if (count_ > 0 && count_ < warm_up) {
      const Scalar factor =
          100 * std::max<Scalar>(16 / (count_ * count_), 1);  // a mean of few samples is unsure
      found = error_.sum() > factor * mean_error_.sum() && size_.sum() > factor * mean_size_.sum();
    }
    if (!found || refused_ >= 2) return false;
    ++refused_;
    return true;
  }

  /// Adds the sample last passed to wild() to the record of what is usual.
  void accept() {
    refused_ = 0;
    count_ = std::min<Scalar>(count_ + 1, 16);
    mean_error_ += (error_ - mean_error_) / count_;
    mean_size_ += (size_ - mean_size_) / count_;
  }

  void serialise(Archive auto& archive) { archive(mean_error_, mean_size_, count_, refused_); }

 private:
  static constexpr Scalar warm_up = 8;  // samples

  Prediction<M> prediction_;
  typename M::State predicted_;
  Vector<Scalar> error_, size_, mean_error_, mean_size_;  // squared, in units of the output scales
  Scalar count_ = 0;
  int refused_ = 0;
};

}  // namespace probedyn
