#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/types.hpp"
#include "probedyn/numerics/kernels/lanes.hpp"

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
        mix_(deviation.size()) {
    factor_.diagonal() = deviation;
  }

  Index size() const { return factor_.cols(); }
  Matrix<Scalar> factor() const { return factor_.topRows(size()); }

  /// out = S' in, for `count` vectors that lie `stride` apart. Costs size^2 / 2 each.
  void whiten(const Scalar* in, Scalar* out, Index count = 1, Index stride = 0) const {
    Index c = 0;
    for (; c + 2 <= count; c += 2) whiten_leading<2>(size(), in + c * stride, out + c * stride, stride);
    if (c < count) whiten_leading<1>(size(), in + c * stride, out + c * stride, stride);
  }

  /// out = S in.
  void colour(const Scalar* in, Scalar* out) const { colour_leading(size(), in, out); }

  /// Conditions P on a measurement j' theta with variance `noise`, given f = S' j (Carlson 1973). Sets
  /// `covariance` to the old P j, and returns the innovation variance noise + j' P j.
  Scalar condition(const Scalar* f, Scalar noise, Scalar* covariance) {
    const Index n = size();
    Scalar variance = noise;
    for (Index j = 0; j < n; ++j) {
      keep_(j) = variance;
      mix_(j) = variance += f[j] * f[j];
    }
    detail::for_lanes(n, [&]<int N>(Index j) {
      auto keep = detail::lanes<N>(&keep_(j));
      auto mix = detail::lanes<N>(&mix_(j));
      const detail::Lanes<Scalar, N> inverse = (keep * mix).sqrt().inverse();
      keep *= inverse;
      mix = detail::lanes<N>(f + j) * inverse;
    });
    Index row = 0;
    for (; row + 16 <= factor_.rows(); row += 16) sweep<16>(row, f, covariance);
    if (row < n) sweep<8>(row, f, covariance);
    return variance;
  }

  /// Called for j = 0, 1, ..., size() - 1 this makes P the inverse of a matrix H, at a cost of j^2 a call.
  /// `above` is H(0..j-1, j). `least_pivot` is a known lower bound on the pivot, which rounding may not
  /// cross.
  void invert_column(Index j, const Scalar* above, Scalar diagonal, Scalar least_pivot) {
    Scalar* whitened = keep_.data();
    whiten_leading<1>(j, above, whitened, 0);
    const Scalar pivot = std::max(diagonal - detail::dot(whitened, whitened, j), least_pivot);
    factor_(j, j) = 1 / std::sqrt(pivot);
    keep_.head(j) *= -factor_(j, j);
    colour_leading(j, whitened, &factor_(0, j));
  }

  /// The diagonal of P.
  void variances(Vector<Scalar>& out) const {
    out.setZero();
    for (Index j = 0; j < size(); ++j) out.head(j + 1) += factor_.col(j).head(j + 1).cwiseAbs2();
  }

  void serialise(Archive auto& archive) {
    archive.expect(size());
    archive(factor_);
  }

 private:
  template <int Count>
  void whiten_leading(Index n, const Scalar* in, Scalar* out, Index stride) const {
    using Piece = detail::Lanes<Scalar, 4>;
    const Index rows = factor_.rows();
    Index j = 0;
    for (; j + 4 <= n; j += 4) {
      const Scalar* s = factor_.data() + j * rows;
      const Piece zero = Piece::Zero();
      Piece a0 = zero, a1 = zero, a2 = zero, a3 = zero, b0 = zero, b1 = zero, b2 = zero, b3 = zero;
      for (Index i = 0; i <= j; i += 4) {
        const Piece a = detail::lanes<4>(in + i);
        const Piece b = detail::lanes<4>(in + (Count - 1) * stride + i);
        const auto add = [&](Index column, Piece& first, Piece& second) {
          const Piece piece = detail::lanes<4>(s + column * rows + i);
          first += piece * a;
          if constexpr (Count == 2) second += piece * b;
        };
        add(0, a0, b0), add(1, a1, b1), add(2, a2, b2), add(3, a3, b3);
      }
      const auto store = [](Scalar* to, const Piece& p0, const Piece& p1, const Piece& p2, const Piece& p3) {
        to[0] = p0.sum(), to[1] = p1.sum(), to[2] = p2.sum(), to[3] = p3.sum();
      };
      store(out + j, a0, a1, a2, a3);
      if constexpr (Count == 2) store(out + stride + j, b0, b1, b2, b3);
    }
    for (; j < n; ++j) {
      for (Index c = 0; c < Count; ++c)
        out[c * stride + j] = detail::dot(&factor_(0, j), in + c * stride, j + 1);
    }
  }

  void colour_leading(Index n, const Scalar* in, Scalar* out) const {
    const auto band = [&]<int Rows>(Index row) {
      detail::Lanes<Scalar, Rows> sum = detail::Lanes<Scalar, Rows>::Zero();
      for (Index j = row; j < n; ++j) sum += in[j] * detail::lanes<Rows>(&factor_(row, j));
      store_band(sum, row, n, out);
    };
    Index row = 0;
    for (; row + 8 < n; row += 16) band.template operator()<16>(row);
    if (row < n) band.template operator()<8>(row);
  }

  /// Carlson's recursion on a band of rows, whose running sum stays in registers.
  template <int Rows>
  void sweep(Index row, const Scalar* f, Scalar* covariance) {
    detail::Lanes<Scalar, Rows> sum = detail::Lanes<Scalar, Rows>::Zero();
    const Index n = size();
    const Index rows = factor_.rows();
    Scalar* s = &factor_(row, row);
    const Scalar* keep = keep_.data();
    const Scalar* mix = mix_.data();
    for (Index j = row; j < n; ++j, s += rows) {
      const detail::Lanes<Scalar, Rows> old = detail::lanes<Rows>(s);
      const Scalar kept = keep[j], mixed = mix[j], weight = f[j];
      detail::lanes<Rows>(s) = kept * old - mixed * sum;
      sum += weight * old;
    }
    store_band(sum, row, n, covariance);
  }

  template <int Rows>
  static void store_band(const detail::Lanes<Scalar, Rows> band, Index row, Index n, Scalar* out) {
    if (row + Rows <= n) {
      detail::lanes<Rows>(out + row) = band;
    } else {
      std::copy_n(band.data(), n - row, out + row);
    }
  }

  Matrix<Scalar> factor_;  // rows are padded with zeros to a multiple of 8
  Vector<Scalar> keep_, mix_;
};

/// Adds J J' to the upper triangle of H, for the first `count` columns of J. Both need rows padded with zeros
/// to a multiple of 8; entries just below the diagonal are touched too.
template <Real Scalar>
void add_outer_products(const Matrix<Scalar>& J, Index count, Index size, Matrix<Scalar>& H) {
  using Piece = detail::Lanes<Scalar, 8>;
  const Index rows = J.rows();
  for (Index j = 0; j < size; j += 4) {
    for (Index i = 0; i <= j; i += 8) {
      Scalar* h = &H(i, j);
      Piece h0 = detail::lanes<8>(h), h1 = detail::lanes<8>(h + rows);
      Piece h2 = detail::lanes<8>(h + 2 * rows), h3 = detail::lanes<8>(h + 3 * rows);
      const Scalar* column = J.data();
      for (Index c = 0; c < count; ++c, column += rows) {
        const Piece piece = detail::lanes<8>(column + i);
        h0 += piece * column[j];
        h1 += piece * column[j + 1];
        h2 += piece * column[j + 2];
        h3 += piece * column[j + 3];
      }
      detail::lanes<8>(h) = h0, detail::lanes<8>(h + rows) = h1;
      detail::lanes<8>(h + 2 * rows) = h2, detail::lanes<8>(h + 3 * rows) = h3;
    }
  }
}

}  // namespace probedyn
