#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/core/types.hpp"

/// Dense kernels for matrices of a few to a few hundred rows, where Eigen's run-time-sized routines spend
/// most of their time on dispatch and packing. Columns are padded to a whole number of SIMD packets, so no
/// loop has a scalar tail. Kernels may read and overwrite the padding; no result depends on it.
namespace probedyn::detail::padded {

using Packet = Eigen::internal::find_best_packet<double, 4>::type;
inline constexpr Index lanes = Eigen::internal::unpacket_traits<Packet>::size;

inline Packet load(const double* from) { return Eigen::internal::ploadu<Packet>(from); }
inline void store(double* to, const Packet& value) { Eigen::internal::pstoreu(to, value); }
inline Packet splat(double value) { return Eigen::internal::pset1<Packet>(value); }
inline Packet times(const Packet& a, const Packet& b) { return Eigen::internal::pmul(a, b); }
/// a b + c
inline Packet fused(const Packet& a, const Packet& b, const Packet& c) {
  return Eigen::internal::pmadd(a, b, c);
}

constexpr Index round_up(Index size) { return (size + 3) / 4 * 4; }

/// The right-hand factor of a product, whose entries are read one at a time, so that it may be transposed.
struct Strided {
  const double* data;
  Index row_step;
  Index col_step;
};

/// Column-major entries that belong to someone else.
struct View {
  double* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;

  double& operator()(Index i, Index j) const { return data[i + j * stride]; }
  double* col(Index j) const { return data + j * stride; }
  View block(Index i, Index j, Index height, Index width) const {
    return {data + i + j * stride, height, width, stride};
  }
  View middle_rows(Index first, Index count) const { return block(first, 0, count, cols); }
  View middle_cols(Index first, Index count) const { return block(0, first, rows, count); }
  operator Strided() const { return {data, 1, stride}; }
  Strided transposed() const { return {data, stride, 1}; }
  Eigen::Map<Eigen::MatrixXd, 0, Eigen::OuterStride<>> map() const {
    return {data, rows, cols, Eigen::OuterStride<>(stride)};
  }
};

/// A View that owns its entries.
class Matrix : public View {
 public:
  Matrix() = default;
  Matrix(Index height, Index width) { reset(height, width); }
  explicit Matrix(const Eigen::MatrixXd& values) : Matrix(values.rows(), values.cols()) { map() = values; }
  Matrix(Matrix&&) noexcept = default;
  Matrix& operator=(Matrix&&) noexcept = default;

  /// Zeros of the given size. Allocates only to grow.
  void reset(Index height, Index width) {
    const Index step = round_up(height);
    const Index size = step * width + lanes;  // a block that starts within a packet reads past the end
    if (storage_.size() < size) storage_.resize(size);
    std::fill_n(storage_.data(), size, 0.0);
    static_cast<View&>(*this) = {storage_.data(), height, width, step};
  }

 private:
  Eigen::VectorXd storage_;
};

/// One register tile of C = scale A B (+ C).
template <int Packets, int Cols>
EIGEN_ALWAYS_INLINE void multiply_tile(double* c, Index stride, const View& A, const Strided& B, double scale,
                                       bool add) {
  Packet sum[Packets][Cols] = {};
  const double* a = A.data;
  const double* b = B.data;
  for (Index k = A.cols; k > 0; --k, a += A.stride, b += B.row_step) {
    Packet column[Packets];
#pragma GCC unroll 3
    for (int i = 0; i < Packets; ++i) {
      column[i] = load(a + i * lanes);
      EIGEN_OPTIMIZATION_BARRIER(column[i])  // or g++ loads it again for each product
    }
#pragma GCC unroll 4
    for (int j = 0; j < Cols; ++j) {
      const Packet factor = splat(b[j * B.col_step]);
#pragma GCC unroll 3
      for (int i = 0; i < Packets; ++i) sum[i][j] = fused(column[i], factor, sum[i][j]);
    }
  }
  const Packet weight = splat(scale);
#pragma GCC unroll 4
  for (int j = 0; j < Cols; ++j, c += stride) {
#pragma GCC unroll 3
    for (int i = 0; i < Packets; ++i) {
      double* to = c + i * lanes;
      store(to, add ? fused(weight, sum[i][j], load(to)) : times(weight, sum[i][j]));
    }
  }
}

/// `Packets` packets of rows of the product, from `row`.
template <int Packets>
EIGEN_DONT_INLINE void multiply_strip(const View& C, const View& left, const Strided& right, Index row,
                                      double scale, bool add) {
  const View A = left.middle_rows(row, Packets * lanes);  // copies, which no store can alias
  Strided B = right;
  double* c = C.data + row;
  const Index stride = C.stride;
  Index cols = C.cols;
  for (; cols >= 4 && cols != 5; cols -= 4, c += 4 * stride, B.data += 4 * B.col_step)
    multiply_tile<Packets, 4>(c, stride, A, B, scale, add);
  for (; cols >= 3; cols -= 3, c += 3 * stride, B.data += 3 * B.col_step)
    multiply_tile<Packets, 3>(c, stride, A, B, scale, add);
  if (cols == 2) multiply_tile<Packets, 2>(c, stride, A, B, scale, add);
  if (cols == 1) multiply_tile<Packets, 1>(c, stride, A, B, scale, add);
}

/// C = scale A B, plus C if `add`. C overlaps neither factor.
inline void multiply(const View& C, const View& A, const Strided& B, double scale = 1, bool add = false) {
  for (Index row = 0, rest = C.rows; rest > 0; rest = C.rows - row) {
    if (rest <= lanes) return multiply_strip<1>(C, A, B, row, scale, add);
    const bool three = rest > 4 * lanes || (rest > 2 * lanes && rest <= 3 * lanes);
    three ? multiply_strip<3>(C, A, B, row, scale, add) : multiply_strip<2>(C, A, B, row, scale, add);
    row += (three ? 3 : 2) * lanes;
  }
}

/// C += scale A B.
inline void multiply_add(const View& C, const View& A, const Strided& B, double scale = 1) {
  multiply(C, A, B, scale, true);
}

/// y += scale x, over `size` entries and their padding.
inline void add_scaled(double* y, double scale, const double* x, Index size) {
  const Packet weight = splat(scale);
  for (Index i = 0; i < size; i += lanes) store(y + i, fused(weight, load(x + i), load(y + i)));
}

/// y = scale x, over `size` entries and their padding.
inline void set_scaled(double* y, double scale, const double* x, Index size) {
  const Packet weight = splat(scale);
  for (Index i = 0; i < size; i += lanes) store(y + i, times(weight, load(x + i)));
}

/// Y += scale X, for whole matrices of one size.
inline void add_scaled(const Matrix& Y, double scale, const Matrix& X) {
  add_scaled(Y.data, scale, X.data, Y.stride * Y.cols);
}

/// Y = scale X, for whole matrices of one size.
inline void set_scaled(const Matrix& Y, double scale, const Matrix& X) {
  set_scaled(Y.data, scale, X.data, Y.stride * Y.cols);
}

inline double dot(const double* x, const double* y, Index size) {
  Packet sum = splat(0);
  Index i = 0;
  for (; i + lanes <= size; i += lanes) sum = fused(load(x + i), load(y + i), sum);
  double total = Eigen::internal::predux(sum);
  for (; i < size; ++i) total += x[i] * y[i];
  return total;
}

/// tr(XᵀY), for whole matrices of one size whose padding is zero.
inline double dot(const Matrix& X, const Matrix& Y) { return dot(X.data, Y.data, X.stride * X.cols); }

inline double trace(const View& M) {
  double sum = 0;
  for (Index i = 0; i < M.rows; ++i) sum += M(i, i);
  return sum;
}

inline void add_to_diagonal(const View& M, double value) {
  for (Index i = 0; i < M.rows; ++i) M(i, i) += value;
}

inline void transpose(View to, View from) {
  for (Index j = 0; j < to.cols; ++j) {
    for (Index i = 0; i < to.rows; ++i) to(i, j) = from(j, i);
  }
}

inline void symmetrise(View M) {
  for (Index j = 1; j < M.cols; ++j) {
    for (Index i = 0; i < j; ++i) M(i, j) = M(j, i) = 0.5 * (M(i, j) + M(j, i));
  }
}

}  // namespace probedyn::detail::padded
