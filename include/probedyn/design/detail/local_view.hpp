#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/design/setting.hpp"
#include "probedyn/models/stepper.hpp"

namespace probedyn::detail {

/// What the look-ahead reads off the model at the current state: how fast the plant moves, and which way the
/// inputs push each state.
template <DynamicsModel M>
class LocalView {
 public:
  using Scalar = typename M::Scalar;

  typename M::State centre;  ///< of the region, or of the states seen so far where the region is open
  typename M::State radius;  ///< likewise; zero for states to leave alone
  Matrix<Scalar, M::fixed_states, M::fixed_inputs>
      push;  ///< row i: the unit excitation that raises state i fastest

  explicit LocalView(const M& model)
      : centre(M::State::Zero(model.states())), radius(centre), lowest_(centre), highest_(centre) {
    A_.setZero(model.states(), model.states());
    push.setZero(model.states(), model.inputs());
  }

  /// The fastest rate of the plant, per sample, smoothed over the updates.
  Scalar rate() const { return std::exp(log_rate_); }

  void update(const Situation<M>& now) {
    if (now.restarted) lowest_ = highest_ = now.x;
    lowest_ = lowest_.cwiseMin(now.x);
    highest_ = highest_.cwiseMax(now.x);
    now.model.linearise(now.x, now.previous, A_, push);

    Scalar fastest = fastest_rate(A_);
    for (Index i = 0; i < centre.size(); ++i) {
      place(now, i);
      Scalar square = 0;
      for (Index j = 0; j < push.cols(); ++j) {
        push(i, j) *= now.setting.amplitude * now.setting.inputs.reach()(j);
        square += push(i, j) * push(i, j);
      }
      const Scalar strength = std::sqrt(square);
      for (Index j = 0; j < push.cols() && strength > 0; ++j) push(i, j) /= strength;
      if (radius(i) > 0) fastest = std::max(fastest, crossing_weight * strength / radius(i));
    }
    const Scalar log_rate =
        std::isfinite(fastest) ? std::log(std::clamp<Scalar>(fastest * now.setting.dt, Scalar(1e-4), 1)) : 0;
    log_rate_ += smoothing * (log_rate - log_rate_);
  }

  void serialise(Archive auto& archive) { archive(lowest_, highest_, log_rate_); }

 private:
  static constexpr Scalar crossing_weight = Scalar(1.5);  // of the rate at which the inputs cross the region
  static constexpr Scalar smoothing = Scalar(0.05);

  void place(const Situation<M>& now, Index i) {
    const auto& bounds = now.setting.limits.closed(i) ? now.setting.limits : now.setting.region;
    centre(i) = bounds.closed(i) ? bounds.centre(i) : (highest_(i) + lowest_(i)) / 2;
    radius(i) = bounds.closed(i)                        ? bounds.radius(i)
                : features_of(now.model).has_feature(i) ? (highest_(i) - lowest_(i)) / 2
                                                        : 0;
  }

  Matrix<Scalar, M::fixed_states, M::fixed_states> A_;
  typename M::State lowest_, highest_;
  Scalar log_rate_ = std::log(Scalar(0.2));
};

}  // namespace probedyn::detail
