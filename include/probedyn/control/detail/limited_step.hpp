#pragma once

#include <Eigen/LU>
#include <cmath>

#include "probedyn/core/input_limits.hpp"

namespace probedyn::detail {

/// Minimises g' d + d' H d / 2 + d' G dx over the changes d that keep u + d inside the input limits. The
/// answer is d = k + K dx, to first order in dx.
template <Real Scalar, int Inputs>
class LimitedStep {
 public:
  using Input = Vector<Scalar, Inputs>;

  LimitedStep(Index states, Index inputs)
      : lu_(inputs),
        system_(inputs, inputs),
        tangent_(inputs, inputs),
        pull_(inputs, states),
        point_(Input::Zero(inputs)),
        aim_(point_),
        nudged_(point_) {}

  /// H must be positive definite.
  template <Dense Gradient, Dense Cross>
  void solve(const InputSet<Scalar, Inputs>& limits, const Input& previous, Index changes, const Input& u,
             const Matrix<Scalar>& H, const Gradient& g, const Cross& G, Input& k, Matrix<Scalar>& K) {
    lu_.compute(H);
    divide(g, k);
    point_ = aim_ = u - k;
    limits.project(previous, point_, changes);
    pull_ = -G;
    if (point_ != aim_) {
      const Scalar rate = 1 / H.norm();
      for (int iteration = 0; iteration < (u.size() == 1 ? 1 : 40); ++iteration) {
        k = point_ - u;
        point_ = aim_ = point_ - rate * (g + H.lazyProduct(k));
        limits.project(previous, point_, changes);
      }
      // The solution is a fixed point of projected gradient descent. With T the projection's derivative, its
      // sensitivity solves (I - T + rate T H) K = -rate T G.
      differentiate_projection(limits, previous, changes);
      system_ = rate * tangent_.lazyProduct(H) - tangent_;
      system_.diagonal().array() += 1;
      pull_ = -rate * tangent_.lazyProduct(G);
      lu_.compute(system_);
    }
    k = point_ - u;
    for (Index j = 0; j < K.cols(); ++j) divide(pull_.col(j), K.col(j));
  }

 private:
  /// out = (the factorised matrix)^-1 in. Eigen 5's own solve() allocates.
  template <Dense In, class Out>
  void divide(const In& in, Out&& out) const {
    for (Index i = 0; i < in.size(); ++i) out(lu_.permutationP().indices()(i)) = in(i);
    lu_.matrixLU().template triangularView<Eigen::UnitLower>().solveInPlace(out);
    lu_.matrixLU().template triangularView<Eigen::Upper>().solveInPlace(out);
  }

  void differentiate_projection(const InputSet<Scalar, Inputs>& limits, const Input& previous,
                                Index changes) {
    for (Index i = 0; i < aim_.size(); ++i) {
      const Scalar step = std::copysign(Scalar(1e-3) * limits.reach()(i), aim_(i) - point_(i));
      nudged_ = aim_;
      nudged_(i) += step;
      limits.project(previous, nudged_, changes);
      tangent_.col(i) = (nudged_ - point_) / step;
    }
  }

  Eigen::PartialPivLU<Matrix<Scalar>> lu_;
  Matrix<Scalar> system_, tangent_, pull_;
  Input point_, aim_, nudged_;
};

}  // namespace probedyn::detail
