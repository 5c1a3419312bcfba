#pragma once

#include <algorithm>

#include "probedyn/design/setting.hpp"
#include "probedyn/models/stepper.hpp"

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
        previous_(u),
        stepper_(model) {}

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
      if (now.model.integration() == Integration::euler) {
        skip(now, count);
      } else {
        stepper_.advance(now.model, now.setting.dt, x, u, count);
      }
      now.setting.saturation.clamp(x);
    }
  }

 private:
  /// n steps of x += dt f sum to n dt f + (n - 1) dt (f - last f) / 2, when f changes at a steady rate.
  void skip(const Situation<M>& now, Index count) {
    now.model.drift(x, u, drift_);
    const Scalar step = now.setting.dt * static_cast<Scalar>(count);
    const Scalar bend = (step - now.setting.dt) / 2;
    for (Index i = 0; i < x.size(); ++i) {
      x(i) += step * drift_(i) + (started_ ? bend * (drift_(i) - last_drift_(i)) : 0);
      last_drift_(i) = drift_(i);
    }
    started_ = true;
  }

  typename M::State drift_, last_drift_;
  typename M::Input previous_;
  Stepper<M> stepper_;
  bool started_ = false;
};

}  // namespace probedyn::detail
