#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "probedyn/design/setting.hpp"

namespace probedyn::detail {

/// A predicted path of the model that moves several samples for each evaluation.
template <DynamicsModel M>
class Rollout {
 public:
  using Scalar = typename M::Scalar;

  typename M::State x;
  typename M::Input u;

  explicit Rollout(const M& model)
      : x(M::State::Zero(model.states())),
        u(M::Input::Zero(model.inputs())),
        drift_(x),
        last_drift_(x),
        previous_(u) {}

  void start(const Situation<M>& now) {
    x = now.x;
    u = now.previous;
    started_ = false;
  }

  /// Plays one excitation for `samples`, at most `stride` at a time.
  void play(const Situation<M>& now, const typename M::Input& excitation, Index samples, Index stride) {
    for (Index done = 0; done < samples; done += stride) {
      const Index count = std::min(stride, samples - done);
      if (done % now.setting.hold < stride) {
        previous_ = u;
        now.setting.input_for(x, excitation, previous_, u, std::max<Index>(count / now.setting.hold, 1));
      }
      now.model.drift(x, u, drift_);
      // n steps of x += dt f sum to n dt f + (n - 1) dt (f - last f) / 2, when f changes at a steady rate.
      const Scalar step = now.setting.dt * static_cast<Scalar>(count);
      const Scalar bend = (step - now.setting.dt) / 2;
      for (Index i = 0; i < x.size(); ++i) {
        x(i) += step * drift_(i) + (started_ ? bend * (drift_(i) - last_drift_(i)) : 0);
        last_drift_(i) = drift_(i);
      }
      now.setting.saturation.clamp(x);
      started_ = true;
    }
  }

 private:
  typename M::State drift_, last_drift_;
  typename M::Input previous_;
  bool started_ = false;
};

/// How far x is outside the region, in units of the region's radius; 0 inside.
template <DynamicsModel M>
typename M::Scalar excess(const M& model, const typename Setting<M>::StateBounds& region,
                          const typename M::State& x) {
  using Scalar = typename M::Scalar;
  Scalar worst = 0;
  for (Index i = 0; i < x.size(); ++i) {
    if (x(i) >= region.lower(i) && x(i) <= region.upper(i)) continue;
    if (!region.closed(i)) return 1;
    Scalar offset = x(i) - region.centre(i);
    if (std::find(model.angles().begin(), model.angles().end(), i) != model.angles().end()) {
      offset = std::remainder(offset, 2 * std::numbers::pi_v<Scalar>);
    }
    worst = std::max(worst, std::abs(offset) / region.radius(i) - 1);
  }
  return worst;
}

}  // namespace probedyn::detail
