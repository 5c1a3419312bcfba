#pragma once

#include <cmath>

#include "probedyn/learn/information.hpp"
#include "probedyn/learn/sample.hpp"

namespace probedyn::detail {

/// The poster's M = ridge + sum of J' J, with the size of the recent errors, for learners that use gradients
/// only.
template <Real Scalar>
struct Gram {
  static constexpr double ridge = 1e-3;

  Information<Scalar> information;
  ResidualVariance<Scalar> residual;

  template <DynamicsModel M>
  explicit Gram(const M& model)
      : information(
            Vector<Scalar>::Constant(model.parameters().size(), static_cast<Scalar>(1 / std::sqrt(ridge))),
            model.outputs()),
        residual(model.outputs()) {}

  void add(const Sample<Scalar>& sample) {
    for (Index k = 0; k < sample.error.size(); ++k) {
      information.add(&sample.J(0, k), 1);
      residual.add(k, sample.error(k) * sample.error(k));
    }
    information.calibration() = residual.value;
  }

  void serialise(Archive auto& archive) { archive(information, residual); }
};

}  // namespace probedyn::detail
