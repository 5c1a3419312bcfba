#pragma once

#include <cmath>

#include "probedyn/core/types.hpp"

namespace probedyn::detail {

/// Cauchy's loss: error^2 / variance for a small error, and only a logarithm of that for a wild one.
template <Real Scalar>
struct RobustLoss {
  Scalar half_weight = 40;  ///< the squared error, in variances, that gets half the weight

  Scalar loss(Scalar error, Scalar variance) const {
    return half_weight * std::log1p(error * error / (half_weight * variance));
  }

  /// The slope of loss() in error^2, for a sample that stands for `count`. The loss is concave in that, so a
  /// step that lowers weight * error^2 with the weight held lowers the loss too.
  Scalar weight(Scalar error, Scalar variance, Scalar count = 1) const {
    return count / (variance + error * error / half_weight);
  }
};

}  // namespace probedyn::detail
