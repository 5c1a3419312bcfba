#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/learn/information.hpp"
#include "probedyn/learn/sample.hpp"

namespace probedyn::detail {

/// The share of a step, at most 1, that moves no parameter by more than its stride, if there are strides.
template <Real Scalar>
Scalar allowed_share(const Vector<Scalar>& step, Scalar length, const Vector<Scalar>& stride) {
  if (stride.size() == 0) return 1;
  Scalar most = 1;
  for (Index i = 0; i < step.size(); ++i) most = std::max(most, std::abs(length * step(i) / stride(i)));
  return 1 / most;
}

/// Some of the outputs, counted round from `first`.
struct OutputWindow {
  Index first, count;
};

/// See kalman_step.
template <Real Scalar>
Scalar distrust(bool linear) {
  return linear ? 0 : 10;
}

/// The Kalman update of theta by some outputs of a linearised sample, one at a time. `distrust` times the
/// squared error is added to the noise, so that a large error moves a nonlinear model only as far as its
/// linearisation holds. `correct(k, j, variance)` returns the gain for output k.
template <Real Scalar, class Correct>
void kalman_step(Sample<Scalar>& sample, Vector<Scalar>& theta, const Information<Scalar>& information,
                 Scalar distrust, const Vector<Scalar>& stride, OutputWindow window, Correct correct) {
  const Scalar extra_noise = distrust * sample.error.squaredNorm();
  const auto next = [&](Index k) { return k + 1 < sample.error.size() ? k + 1 : 0; };
  for (Index k = window.first, left = window.count; left-- > 0; k = next(k)) {
    const Vector<Scalar>& gain = correct(k, &sample.J(0, k), information.noise()(k) + extra_noise);
    const Scalar length = sample.error(k) * allowed_share(gain, sample.error(k), stride);
    add_scaled(theta.data(), length, gain.data(), theta.size());
    for (Index later = next(k), done = 0; done < left; later = next(later), ++done) {
      sample.error(later) -= length * dot(&sample.J(0, later), gain.data(), theta.size());
    }
  }
}

}  // namespace probedyn::detail
