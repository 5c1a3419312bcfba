#pragma once

#include <cmath>
#include <utility>

#include "probedyn/core/input_limits.hpp"
#include "probedyn/numerics/kernels/lanes.hpp"

namespace probedyn::detail {

/// Minimises g' d + d' H d / 2 + d' G dx over the changes d that keep u + d inside the input limits. The
/// answer is d = k + K dx, to first order in dx.
template <Real Scalar, int Inputs>
class LimitedStep {
 public:
  using Input = Vector<Scalar, Inputs>;

  LimitedStep(Index states, Index inputs)
      : n_(states),
        m_(inputs),
        system_(inputs, inputs + states + 1),
        tangent_(inputs, inputs),
        point_(Input::Zero(inputs)),
        aim_(point_),
        nudged_(point_) {}

  /// `terms` is [H G g], with a positive definite H.
  void solve(const InputSet<Scalar, Inputs>& limits, const Input& previous, Index changes, const Input& u,
             const Matrix<Scalar>& terms, Input& k, Matrix<Scalar>& K) {
    const Index last = m_ + n_;
    for (Index i = 0; i < terms.size(); ++i) system_(i) = terms(i);
    eliminate();
    for (Index i = 0; i < m_; ++i) point_(i) = aim_(i) = u(i) - system_(i, last);
    limits.project(previous, point_, changes);
    bool limited = false;
    for (Index i = 0; i < m_; ++i) limited = limited || point_(i) != aim_(i);
    if (limited) descend(limits, previous, changes, u, terms);

    Scalar sum = 0;
    for (Index i = 0; i < m_; ++i) k(i) = point_(i) - u(i);
    for (Index i = 0; i < K.size(); ++i) sum += K(i) = -system_(m_ * m_ + i);
    if (!std::isfinite(sum)) K.setZero();
  }

 private:
  /// Turns the columns of system_ = [S R] that follow S into S^-1 R, by Gauss-Jordan with row pivoting.
  void eliminate() {
    const Index cols = system_.cols();
    for (Index p = 0; p < m_; ++p) {
      for (Index i = p + 1; i < m_; ++i) {
        if (!(std::abs(system_(i, p)) > std::abs(system_(p, p)))) continue;
        for (Index j = p; j < cols; ++j) std::swap(system_(i, j), system_(p, j));
      }
      const Scalar inverse = 1 / system_(p, p);
      for (Index j = p + 1; j < cols; ++j) system_(p, j) *= inverse;
      for (Index i = 0; i < m_; ++i) {
        for (Index j = p + 1; j < cols && i != p; ++j) system_(i, j) -= system_(i, p) * system_(p, j);
      }
    }
  }

  /// The solution is a fixed point of projected gradient descent. With T the projection's derivative, its
  /// sensitivity solves (I - T + rate T H) K = -rate T G.
  void descend(const InputSet<Scalar, Inputs>& limits, const Input& previous, Index changes, const Input& u,
               const Matrix<Scalar>& terms) {
    const Scalar rate = 1 / std::sqrt(dot(terms.data(), terms.data(), m_ * m_));
    for (int iteration = 0; iteration < (m_ == 1 ? 1 : 40); ++iteration) {
      for (Index i = 0; i < m_; ++i) {
        Scalar slope = terms(i, m_ + n_);
        for (Index j = 0; j < m_; ++j) slope += terms(i, j) * (point_(j) - u(j));
        aim_(i) = point_(i) - rate * slope;
      }
      for (Index i = 0; i < m_; ++i) point_(i) = aim_(i);
      limits.project(previous, point_, changes);
    }
    for (Index j = 0; j < m_; ++j) {
      const Scalar step = std::copysign(Scalar(1e-3) * limits.reach()(j), aim_(j) - point_(j));
      for (Index i = 0; i < m_; ++i) nudged_(i) = aim_(i) + (i == j ? step : 0);
      limits.project(previous, nudged_, changes);
      for (Index i = 0; i < m_; ++i) tangent_(i, j) = rate * (nudged_(i) - point_(i)) / step;
    }
    set_product(patch(system_), patch(tangent_), patch(terms));
    for (Index j = 0; j < m_; ++j) {
      for (Index i = 0; i < m_; ++i) system_(i, j) += (i == j ? 1 : 0) - tangent_(i, j) / rate;
    }
    eliminate();
  }

  Index n_, m_;
  Matrix<Scalar> system_, tangent_;  // the second is rate T
  Input point_, aim_, nudged_;
};

}  // namespace probedyn::detail
