#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/numerics/kernels/lanes.hpp"

namespace probedyn {

/// About the size of A's largest eigenvalue, whatever the units of the states: the sum over j of
/// |A_ij A_ji| is about its square.
template <Dense M>
typename M::Scalar fastest_rate(const M& A) {
  typename M::Scalar most = 0;
  for (Index i = 0; i < A.rows(); ++i) {
    typename M::Scalar sum = 0;
    for (Index j = 0; j < A.rows(); ++j) sum += std::abs(A(i, j) * A(j, i));
    most = std::max(most, sum);
  }
  return std::sqrt(most);
}

/// How many Runge-Kutta steps over `dt` follow the fastest mode of A, such as that of dry friction.
template <Dense M>
Index stable_substeps(const M& A, double dt, double most) {
  return static_cast<Index>(std::clamp(std::ceil(dt * fastest_rate(A)), 1.0, most));
}

/// Finds P, the integral of exp(A t) from 0 to h. Under dx/dt = A x + b, the state moves by P dx/dt in that
/// time, however fast its modes are. Nothing allocates after construction.
template <Real Scalar>
class LinearFlow {
 public:
  explicit LinearFlow(Index size = 0)
      : A_(size, size), P_(size, size), product_(size, size), next_(size, size) {}

  /// By a Taylor series over a short time, which is then doubled: P(2h) = 2 P(h) + P(h) A P(h).
  template <Dense M>
  const Matrix<Scalar>& over(const M& A, Scalar h) {
    using detail::patch;
    for (Index j = 0; j < A_.cols(); ++j) {
      for (Index i = 0; i < A_.rows(); ++i) A_(i, j) = A(i, j);
    }
    const Scalar turn = 4 * h * fastest_rate(A_);
    const int doublings = turn > 1 ? std::min(std::ilogb(turn), most_doublings) : 0;
    const Scalar part = std::ldexp(h, -doublings);
    P_.setZero();
    for (int term = terms; term > 0; --term) {
      detail::set_product(patch(product_), patch(A_), patch(P_));
      for (Index i = 0; i < A_.rows(); ++i) product_(i, i) += 1;
      detail::set_scaled(P_.data(), part / static_cast<Scalar>(term), product_.data(), P_.size());
    }
    for (int done = 0; done < doublings; ++done) {
      detail::set_product(patch(product_), patch(A_), patch(P_));
      for (Index i = 0; i < A_.rows(); ++i) product_(i, i) += 2;
      detail::set_product(patch(next_), patch(P_), patch(product_));
      P_.swap(next_);
    }
    return P_;
  }

 private:
  static constexpr int terms = 5, most_doublings = 24;

  Matrix<Scalar> A_, P_, product_, next_;
};

}  // namespace probedyn
