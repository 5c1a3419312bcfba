#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "probedyn/core/types.hpp"

namespace probedyn::detail {

/// Coordinates z = U q in which each joint of an arm can have a bandwidth of its own. With the mass matrix
/// M = Uᵀ D U, a gain f on each z is the symmetric gain Uᵀ D f U on q. The plain M f is not symmetric, and
/// under it a small error in M can turn the sign of a slow joint's feedback. The slow joints come first in
/// the triangular U, so that none is part of a faster mode.
class JointModes {
 public:
  using Signal = Eigen::VectorXd;

  explicit JointModes(Index joints)
      : order_(joints), lower_(Eigen::MatrixXd::Identity(joints, joints)), z_(joints) {}

  /// The rows of `inertia` may have any scale.
  void find(const Eigen::MatrixXd& inertia, const Signal& bandwidth) {
    const Index n = z_.size();
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [&](Index j) { return std::pair(bandwidth(j), j); });
    for (Index j = 0; j < n; ++j) {
      for (Index k = 0; k < n; ++k) lower_(k, j) = inertia(order_[j], order_[k]);
      for (Index k = 0; k < j; ++k) lower_.col(j) -= lower_(k, j) * lower_.col(k);
      lower_.col(j) /= lower_(j, j);
    }
  }

  /// x = U⁻¹ f U x, where f(j) is the gain of joint j's mode.
  void amplify(const auto& f, Signal& x) const {
    const Index n = z_.size();
    for (Index j = 0; j < n; ++j) z_(j) = x(order_[j]);
    for (Index j = 0; j < n; ++j) z_(j) = f(order_[j]) * lower_.col(j).tail(n - j).dot(z_.tail(n - j));
    for (Index j = n - 1; j >= 0; --j)
      x(order_[j]) = z_(j) -= lower_.col(j).tail(n - 1 - j).dot(z_.tail(n - 1 - j));
  }

 private:
  std::vector<Index> order_;
  Eigen::MatrixXd lower_;  // Uᵀ, in that order
  mutable Signal z_;
};

}  // namespace probedyn::detail
