#pragma once

#include <algorithm>
#include <utility>

#include "probedyn/models/model.hpp"
#include "probedyn/numerics/kernels/lanes.hpp"

namespace probedyn {

/// y = Theta z, with Theta stored row by row. There is no bias: add a constant feature for one.
template <Real S>
class Linear {
 public:
  using Scalar = S;
  static constexpr bool linear = true;

  /// `ridge` is the weight of |theta|^2 beside the sum of squared errors.
  Linear(Index inputs, Index outputs, double ridge = 1e-7)
      : inputs_(inputs), outputs_(outputs), ridge_(ridge) {}

  Outcome check() const {
    if (!(ridge_ > 0 && std::isfinite(ridge_)))
      return {Status::invalid_option, "ridge must be positive and finite"};
    return {};
  }

  Index inputs() const { return inputs_; }
  Index outputs() const { return outputs_; }

  Prior<Scalar> prior() const {
    const Index size = inputs_ * outputs_;
    return {Vector<Scalar>::Zero(size),
            Vector<Scalar>::Constant(size, static_cast<Scalar>(1 / std::sqrt(ridge_)))};
  }

  void evaluate(const Scalar* theta, const Scalar* z, Scalar* y) const {
    for (Index k = 0; k < outputs_; ++k) y[k] = detail::dot(theta + k * inputs_, z, inputs_);
  }

  void differentiate(const Scalar* theta, const Scalar* z, Scalar* y, Scalar* J, Index stride) const {
    evaluate(theta, z, y);
    for (Index k = 0; k < outputs_; ++k) {
      std::fill_n(J + k * stride, inputs_ * outputs_, Scalar{0});
      std::copy_n(z, inputs_, J + k * stride + k * inputs_);
    }
  }

  void slope(const Scalar* theta, const Scalar* /*z*/, Scalar* D) const {
    std::copy_n(theta, inputs_ * outputs_, D);
  }

 private:
  Index inputs_, outputs_;
  double ridge_;
};

template <Real Scalar, int States = Dynamic, int Inputs = Dynamic>
using LinearModel = Model<Linear<Scalar>, States, Inputs>;

/// A model whose learned rows are linear in the layout's features.
template <Real Scalar, int States = Dynamic, int Inputs = Dynamic>
LinearModel<Scalar, States, Inputs> linear_model(const Layout<Scalar, States, Inputs>& layout,
                                                 double ridge = 1e-7) {
  return {layout, Linear<Scalar>(layout.count_features(), layout.count_outputs(), ridge)};
}

}  // namespace probedyn
