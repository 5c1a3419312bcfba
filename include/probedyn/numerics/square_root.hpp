#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/types.hpp"
#include "probedyn/numerics/kernels/lanes.hpp"
#include "probedyn/numerics/kernels/triangular.hpp"

namespace probedyn {

/// A covariance P = S S', kept as the upper-triangular S so that rounding cannot make it indefinite. Vectors
/// are passed as pointers to `size()` numbers. Nothing allocates after construction.
template <Real Scalar>
class SquareRoot {
 public:
  SquareRoot() = default;

  /// P = diag(deviation)^2.
  explicit SquareRoot(const Vector<Scalar>& deviation)
      : factor_(Matrix<Scalar>::Zero((deviation.size() + 7) / 8 * 8, deviation.size())),
        keep_(deviation.size()),
        mix_(deviation.size()),
        inverse_(deviation.size()) {
    for (Index j = 0; j < size(); ++j) factor_(j, j) = deviation(j);
  }

  Index size() const { return factor_.cols(); }
  Matrix<Scalar> factor() const { return factor_.topRows(size()); }

  /// out = S' in, for `count` vectors that lie `stride` apart. Costs size^2 / 2 each.
  void whiten(const Scalar* in, Scalar* out, Index count = 1, Index stride = 0) const {
    detail::triangular::multiply_transposed(factor_.data(), factor_.rows(), size(), in, out, count, stride);
  }

  /// out = S in.
  void colour(const Scalar* in, Scalar* out) const {
    detail::triangular::multiply(factor_.data(), factor_.rows(), size(), in, out);
  }

  /// Conditions P on a measurement j' theta with variance `noise`, given f = S' j (Carlson 1973). Sets
  /// `covariance` to the old P j, and returns the innovation variance noise + j' P j.
  Scalar condition(const Scalar* f, Scalar noise, Scalar* covariance) {
    const Index n = size();
    Scalar variance = noise;
    for (Index j = 0; j < n; ++j) {
      keep_(j) = variance;
      mix_(j) = variance += f[j] * f[j];
    }
    inverse_ = keep_.cwiseProduct(mix_).cwiseSqrt().cwiseInverse();
    for (Index j = 0; j < n; ++j) {
      keep_(j) *= inverse_(j);
      mix_(j) = f[j] * inverse_(j);
    }
    detail::triangular::sweep(factor_.data(), factor_.rows(), n, keep_.data(), mix_.data(), f, covariance);
    return variance;
  }

  /// Called for j = 0, 1, ..., size() - 1 this makes P the inverse of a matrix H, at a cost of j^2 a call.
  /// `above` is H(0..j-1, j). `least_pivot` is a known lower bound on the pivot, which rounding may not
  /// cross.
  void invert_column(Index j, const Scalar* above, Scalar diagonal, Scalar least_pivot) {
    Scalar* whitened = keep_.data();
    detail::triangular::multiply_transposed(factor_.data(), factor_.rows(), j, above, whitened, 1, 0);
    const Scalar pivot = std::max(diagonal - detail::dot(whitened, whitened, j), least_pivot);
    factor_(j, j) = 1 / std::sqrt(pivot);
    detail::set_scaled(whitened, -factor_(j, j), whitened, j);
    detail::triangular::multiply(factor_.data(), factor_.rows(), j, whitened, &factor_(0, j));
  }

  /// The diagonal of P.
  void variances(Vector<Scalar>& out) const {
    out.setZero();
    for (Index j = 0; j < size(); ++j) out.head(j + 1) += factor_.col(j).head(j + 1).cwiseAbs2();
  }

  /// log det P
  Scalar log_determinant() const {
    Scalar sum = 0;
    for (Index j = 0; j < size(); ++j) sum += std::log(std::abs(factor_(j, j)));
    return 2 * sum;
  }

  void serialise(Archive auto& archive) {
    archive.expect(size());
    archive.sized(factor_);
  }

 private:
  Matrix<Scalar> factor_;  // rows are padded with zeros to a multiple of 8
  Vector<Scalar> keep_, mix_, inverse_;
};

/// Adds J J' to the upper triangle of H, for the first `count` columns of J. Both need rows padded with zeros
/// to a multiple of 8; entries just below the diagonal are touched too.
template <Real Scalar>
void add_outer_products(const Matrix<Scalar>& J, Index count, Index size, Matrix<Scalar>& H) {
  detail::triangular::add_square(H.data(), J.rows(), size, J.data(), count);
}

}  // namespace probedyn
