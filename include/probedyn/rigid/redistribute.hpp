#pragma once

#include <cmath>
#include <vector>

#include "probedyn/rigid/detail/pseudo_inertia.hpp"

namespace probedyn {

/// Changes the parts of a body, all in its frame, so that they add up to `whole` and each is possible. They
/// all undergo the one stretch and scaling that takes their sum to it. A part with no mass gets none, unless
/// all have none: then the first gets all. Returns false, and changes nothing, unless `whole` is possible.
[[nodiscard]] inline bool redistribute(const Inertia& whole, std::vector<Inertia>& parts) {
  if (parts.empty() || !detail::solid(whole)) return false;
  const double thinnest = 0.01 * std::sqrt(whole.spread().trace());
  Inertia sum;
  for (Inertia& part : parts) {
    if (!detail::solid(part)) part = part.mass > 0 ? detail::thickened(part, thinnest) : Inertia{};
    sum += part;
  }
  if (!detail::solid(sum)) {
    parts.assign(parts.size(), Inertia{});
    parts.front() = whole;
    return true;
  }
  const Eigen::Matrix4d before = invert_lower(detail::pseudo_inertia_factor(sum).transpose()).transpose();
  const Eigen::Matrix4d stretch = detail::pseudo_inertia_factor(whole) * before;
  for (Inertia& part : parts) {
    if (part.mass == 0) continue;
    const Eigen::Matrix4d U = stretch * detail::pseudo_inertia_factor(part);
    part = detail::from_pseudo_inertia(U * U.transpose());
  }
  return true;
}

}  // namespace probedyn
