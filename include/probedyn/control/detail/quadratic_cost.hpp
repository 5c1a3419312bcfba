#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "probedyn/models/dynamics.hpp"

namespace probedyn::detail {

/// The gradient and a positive semidefinite Hessian of a cost in z = (x, u), by central differences.
template <Dynamics M>
class QuadraticCost {
 public:
  using Scalar = typename M::Scalar;

  Vector<Scalar> gradient;
  Matrix<Scalar> hessian;

  explicit QuadraticCost(const M& model)
      : gradient(model.states() + model.inputs()),
        hessian(gradient.size(), gradient.size()),
        x_(M::State::Zero(model.states())),
        u_(M::Input::Zero(model.inputs())),
        share_(gradient.size()),
        step_(gradient.size()),
        bend_(gradient.size()),
        rest_(gradient.size(), gradient.size()) {
    // In irrational ratios, so that cross terms do not cancel by symmetry.
    for (Index i = 0; i < share_.size(); ++i) {
      const double uneven = 1 + std::fmod(static_cast<double>(i * i) * std::numbers::phi, 1.0) / 2;
      share_(i) = static_cast<Scalar>(uneven) * std::sqrt(std::sqrt(epsilon));
    }
  }

  void clear() {
    gradient.setZero();
    hessian.setZero();
  }

  template <class Cost>
  void expand(const Cost& cost, const typename M::State& x, const typename M::Input& u) {
    x_ = x;
    u_ = u;
    const Scalar centre = cost(x_, u_);
    // cost(z + sign (step_i e_i + step_j e_j)), with the second term only if j differs from i
    const auto shifted = [&](Index i, Index j, Scalar sign) {
      const Scalar first = entry(i), second = entry(j);
      entry(i) = first + sign * step_(i);
      entry(j) = second + sign * step_(j);
      const Scalar value = cost(x_, u_);
      entry(i) = first;
      entry(j) = second;
      return value;
    };
    hessian.setZero();
    Scalar rise = 0, size = std::abs(centre);
    for (Index i = 0; i < gradient.size(); ++i) {
      step_(i) = share_(i) * std::max<Scalar>(1, std::abs(entry(i)));
      const Scalar above = shifted(i, i, 1), below = shifted(i, i, -1), inverse = 1 / step_(i);
      gradient(i) = (above - below) * inverse / 2;
      bend_(i) = above + below - 2 * centre;
      rest_(i, i) = bend_(i) * inverse * inverse;
      rise += above - centre;
      size += std::abs(above);
    }

    // Most costs are a sum of terms of one entry each. All the steps at once then add up, to rounding.
    for (Index i = 0; i < gradient.size(); ++i) entry(i) += step_(i);
    if (std::abs(cost(x_, u_) - centre - rise) <= 4 * epsilon * size) {
      for (Index i = 0; i < gradient.size(); ++i) hessian(i, i) = rest_(i, i) > 0 ? rest_(i, i) : 0;
      return;
    }
    x_ = x;
    u_ = u;
    for (Index i = 0; i < gradient.size(); ++i) {
      for (Index j = 0; j < i; ++j) {
        const Scalar cross = shifted(i, j, 1) + shifted(i, j, -1) - 2 * centre - bend_(i) - bend_(j);
        rest_(i, j) = rest_(j, i) = cross / (2 * step_(i) * step_(j));
      }
    }
    keep_convex_part();
  }

 private:
  static constexpr Scalar epsilon = std::numeric_limits<Scalar>::epsilon();

  Scalar& entry(Index i) { return i < x_.size() ? x_(i) : u_(i - x_.size()); }

  /// Cholesky with the largest pivot first, stopped when none is positive. A convex cost is left as it is.
  void keep_convex_part() {
    const Index size = gradient.size();
    for (Index round = 0; round < size; ++round) {
      Index pivot = 0;
      for (Index i = 1; i < size; ++i) pivot = rest_(i, i) > rest_(pivot, pivot) ? i : pivot;
      if (!(rest_(pivot, pivot) > 0)) return;
      const Scalar root = std::sqrt(rest_(pivot, pivot));
      for (Index i = 0; i < size; ++i) bend_(i) = std::clamp(rest_(i, pivot) / root, -root, root);
      for (Index j = 0; j < size; ++j) {
        for (Index i = 0; i < size; ++i) {
          hessian(i, j) += bend_(i) * bend_(j);
          rest_(i, j) = i == pivot || j == pivot ? 0 : rest_(i, j) - bend_(i) * bend_(j);
        }
      }
    }
  }

  typename M::State x_;
  typename M::Input u_;
  Vector<Scalar> share_, step_, bend_;
  Matrix<Scalar> rest_;
};

}  // namespace probedyn::detail
