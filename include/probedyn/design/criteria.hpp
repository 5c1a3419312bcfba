#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>

#include "probedyn/design/setting.hpp"

namespace probedyn {

/// What the look-ahead maximises. `score(now, A, count)` values the samples predicted along one path. The
/// first `count` columns of A are their Jacobians, whitened by Information::whiten and weighted by how far
/// each can be counted on. For a large model with many outputs they are a few random mixtures of those. A
/// criterion is built from the model and the most columns that it will be given. It may have `prepare(now)`.
template <class C, class M>
concept Criterion = DynamicsModel<M> && std::constructible_from<C, const M&, Index> &&
                    requires(C& criterion, const Situation<M>& now, const Matrix<typename M::Scalar>& A) {
                      { criterion.score(now, A, Index{}) } -> std::convertible_to<typename M::Scalar>;
                    };

/// The gain in log det of the information: log det(I + A' A).
template <DynamicsModel M>
class DOptimal {
 public:
  using Scalar = typename M::Scalar;

  DOptimal(const M& /*model*/, Index columns) : gram_(Matrix<Scalar>::Zero(columns, columns)) {}

  /// By an LDL' factorisation. Leaving the identity out of the stored pivots keeps tiny gains apart.
  Scalar score(const Situation<M>& /*now*/, const Matrix<Scalar>& A, Index count) {
    Scalar gain = 0;
    for (Index j = 0; j < count; ++j) {
      detail::column_dots(&gram_(0, j), detail::patch(A).corner(A.rows(), j + 1), &A(0, j));
      for (Index i = 0; i <= j; ++i) {
        Scalar entry = gram_(i, j);
        for (Index k = 0; k < i; ++k) entry -= gram_(k, j) * gram_(i, k);
        gram_(i, j) = entry;
        if (i < j) gram_(j, i) = entry / (1 + gram_(i, i));
      }
      gram_(j, j) = std::max<Scalar>(gram_(j, j), 0);
      gain += std::log1p(gram_(j, j));
    }
    return gain;
  }

  /// After score(): b' (I + A' A)^-1 b. It overwrites b, which has `count` entries.
  Scalar weigh(Scalar* b, Index count) const {
    Scalar sum = 0;
    for (Index j = 0; j < count; ++j) {
      for (Index i = 0; i < j; ++i) b[j] -= gram_(j, i) * b[i];
      sum += b[j] * b[j] / (1 + gram_(j, j));
    }
    return sum;
  }

 private:
  Matrix<Scalar> gram_;
};

/// Information weighted by its use for a task: the fall in the variance of the drift at a target and on the
/// straight way to it, under strong inputs of either sign.
template <DynamicsModel M>
class TaskWeighted {
 public:
  using Scalar = typename M::Scalar;

  TaskWeighted(const M& model, Index columns)
      : factors_(model, columns),
        from_(M::State::Zero(model.states())),
        to_(from_),
        x_(from_),
        u_(M::Input::Zero(model.inputs())),
        jacobians_(Matrix<Scalar>::Zero(model.parameters().size(), 2 * stations * model.outputs())),
        whitened_(jacobians_),
        overlap_(Vector<Scalar>::Zero(columns)) {}

  /// It is not saved, so call it again after loading.
  void aim(const typename M::State& from, const typename M::State& to) { from_ = from, to_ = to; }

  /// The look-ahead calls this once before it scores a round of plans.
  void prepare(const Situation<M>& now) {
    for (Index point = 0; point < 2 * stations; ++point) {
      const Index station = point / 2;
      for (Index i = 0; i < x_.size(); ++i)
        x_(i) = to_(i) + static_cast<Scalar>(station) / stations * (from_(i) - to_(i));
      for (Index i = 0; i < u_.size(); ++i)
        u_(i) = now.setting.inputs.centre()(i) + (point % 2 == 0 ? 1 : -1) * now.setting.inputs.reach()(i);
      now.model.jacobian(x_, u_, jacobians_, point * now.model.outputs());
    }
    now.information.whiten(jacobians_, jacobians_.cols(), whitened_);
    detail::set_scaled(whitened_.data(), target_emphasis, whitened_.data(),
                       2 * now.model.outputs() * whitened_.rows());
  }

  Scalar score(const Situation<M>& now, const Matrix<Scalar>& A, Index count) {
    factors_.score(now, A, count);
    Scalar fall = 0;
    for (Index c = 0; c < whitened_.cols(); ++c) {
      detail::column_dots(overlap_.data(), detail::patch(A).corner(A.rows(), count), &whitened_(0, c));
      fall += factors_.weigh(overlap_.data(), count);
    }
    return fall;
  }

 private:
  static constexpr Index stations = 3;
  static constexpr Scalar target_emphasis = 2;  // on deviations

  DOptimal<M> factors_;
  typename M::State from_, to_, x_;
  typename M::Input u_;
  Matrix<Scalar> jacobians_, whitened_;
  Vector<Scalar> overlap_;
};

}  // namespace probedyn
