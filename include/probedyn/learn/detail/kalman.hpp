#pragma once

#include "probedyn/learn/detail/sample.hpp"
#include "probedyn/learn/information.hpp"

namespace probedyn::detail {

/// The Kalman update of theta by a linearised sample, one output at a time. `distrust` times the squared
/// error is added to the noise, so that a large error moves a nonlinear model only as far as its
/// linearisation holds. `correct(k, j, variance)` returns the gain for output k.
template <Real Scalar, class Correct>
void kalman_step(Sample<Scalar>& sample, Vector<Scalar>& theta, const Information<Scalar>& information,
                 Scalar distrust, Correct correct) {
  const Scalar extra_noise = distrust * sample.error.squaredNorm();
  for (Index k = 0; k < sample.error.size(); ++k) {
    const Vector<Scalar>& gain = correct(k, &sample.J(0, k), information.noise()(k) + extra_noise);
    add_scaled(theta.data(), sample.error(k), gain.data(), theta.size());
    for (Index later = k + 1; later < sample.error.size(); ++later) {
      sample.error(later) -= sample.error(k) * dot(&sample.J(0, later), gain.data(), theta.size());
    }
  }
}

}  // namespace probedyn::detail
