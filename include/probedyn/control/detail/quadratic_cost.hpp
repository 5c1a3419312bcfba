#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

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
        step_(gradient.size()),
        bend_(gradient.size()),
        rest_(gradient.size(), gradient.size()) {}

  void clear() {
    gradient.setZero();
    hessian.setZero();
  }

  template <class Cost>
  void expand(const Cost& cost, const typename M::State& x, const typename M::Input& u) {
    x_ = x;
    u_ = u;
    const Scalar centre = cost(x_, u_);
    const Scalar relative_step = std::sqrt(std::sqrt(std::numeric_limits<Scalar>::epsilon()));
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
    for (Index i = 0; i < gradient.size(); ++i) {
      step_(i) = relative_step * std::max<Scalar>(1, std::abs(entry(i)));
      const Scalar above = shifted(i, i, 1), below = shifted(i, i, -1);
      gradient(i) = (above - below) / (2 * step_(i));
      bend_(i) = above + below - 2 * centre;
      rest_(i, i) = bend_(i) / (step_(i) * step_(i));
      for (Index j = 0; j < i; ++j) {
        const Scalar cross = shifted(i, j, 1) + shifted(i, j, -1) - 2 * centre - bend_(i) - bend_(j);
        rest_(i, j) = rest_(j, i) = cross / (2 * step_(i) * step_(j));
      }
    }
    keep_convex_part();
  }

 private:
  Scalar& entry(Index i) { return i < x_.size() ? x_(i) : u_(i - x_.size()); }

  /// Cholesky with the largest pivot first, stopped when none is positive. A convex cost is left as it is.
  void keep_convex_part() {
    hessian.setZero();
    for (Index round = 0; round < gradient.size(); ++round) {
      Index i = 0;
      const Scalar pivot = rest_.diagonal().maxCoeff(&i);
      if (!(pivot > 0)) return;
      const Scalar root = std::sqrt(pivot);
      bend_ = (rest_.col(i) / root).cwiseMax(-root).cwiseMin(root);
      hessian += bend_.lazyProduct(bend_.transpose());
      rest_ -= bend_.lazyProduct(bend_.transpose());
      rest_.col(i).setZero();
      rest_.row(i).setZero();
    }
  }

  typename M::State x_;
  typename M::Input u_;
  Vector<Scalar> step_, bend_;
  Matrix<Scalar> rest_;
};

}  // namespace probedyn::detail
