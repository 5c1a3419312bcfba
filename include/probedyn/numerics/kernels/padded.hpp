#pragma once

#include "probedyn/numerics/kernels/dispatch.hpp"
#include "probedyn/numerics/kernels/padded_matrix.hpp"

#define PROBEDYN_KERNELS "probedyn/numerics/kernels/padded.inc"
#include "probedyn/numerics/kernels/each_target.inc"

/// Dense kernels for matrices of a few to a few hundred rows, where Eigen's run-time-sized routines spend
/// most of their time on dispatch and packing. Columns are padded to a whole number of SIMD packets, so no
/// loop has a scalar tail. Kernels may read and overwrite the padding; no result depends on it.
namespace probedyn::detail::padded {

/// C = scale A B, plus C if `add`. C overlaps neither factor.
inline void multiply(const View& C, const View& A, const Strided& B, double scale = 1, bool add = false) {
  PROBEDYN_DISPATCH(product(C, A, B, scale, add));
}

/// C += scale A B.
inline void multiply_add(const View& C, const View& A, const Strided& B, double scale = 1) {
  multiply(C, A, B, scale, true);
}

/// C = A B, for matrices that have no padding.
inline void multiply_unpadded(const View& C, const View& A, const Strided& B) {
  PROBEDYN_DISPATCH(unpadded_product(C, A, B));
}

/// X(t + 1) = M [X(t); Z(t)] for each column of X after the first. Only M is padded, but `widest` − 1 numbers
/// after the last column of X are overwritten.
inline void run_recursion(const View& X, const View& M, const double* Z) {
  PROBEDYN_DISPATCH(linear_recursion(X, M, Z));
}

/// C = A B, for a product that is known to be symmetric.
inline void multiply_symmetric(const View& C, const View& A, const Strided& B) {
  PROBEDYN_DISPATCH(symmetric_product(C, A, B, false));
}

/// out = scale T M Tᵀ, for a symmetric M and a square T that is zero above its diagonal. out may be M.
inline void congruence_by_lower(const View& out, const View& T, const View& M, const View& work,
                                double scale = 1) {
  PROBEDYN_DISPATCH(lower_congruence(out, T, M, work, scale));
}

/// y = x + scale z, over `size` entries and their padding.
inline void set_sum(double* y, const double* x, double scale, const double* z, Index size) {
  PROBEDYN_DISPATCH(scaled_sum(y, x, scale, z, size));
}

/// y += scale x, over `size` entries and their padding.
inline void add_scaled(double* y, double scale, const double* x, Index size) {
  set_sum(y, y, scale, x, size);
}

/// y = scale x, over `size` entries and their padding.
inline void set_scaled(double* y, double scale, const double* x, Index size) {
  PROBEDYN_DISPATCH(scaled_copy(y, scale, x, size));
}

/// Y = X + scale Z, for whole matrices of one size.
inline void set_sum(const Matrix& Y, const Matrix& X, double scale, const Matrix& Z) {
  set_sum(Y.data, X.data, scale, Z.data, Y.stride * Y.cols);
}

/// Y += scale X, for whole matrices of one size.
inline void add_scaled(const Matrix& Y, double scale, const Matrix& X) { set_sum(Y, Y, scale, X); }

/// Y = scale X, for whole matrices of one size.
inline void set_scaled(const Matrix& Y, double scale, const Matrix& X) {
  set_scaled(Y.data, scale, X.data, Y.stride * Y.cols);
}

/// Y = scale X, for blocks of one size.
inline void copy_block(const View& Y, double scale, const View& X) {
  PROBEDYN_DISPATCH(scaled_columns(Y, scale, X));
}

PROBEDYN_OUTLINE double dot(const double* x, const double* y, Index size) {
  return PROBEDYN_DISPATCH(dot_product(x, y, size));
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

/// to = fromᵀ, with zeros in its padding. With `lower`, `from` is taken to be zero above its diagonal.
inline void transpose(const View& to, const View& from, bool lower = false) {
  PROBEDYN_DISPATCH(transposed_copy(to, from, lower));
}

/// M = (M + Mᵀ) / 2. Padding that was zero stays so.
inline void symmetrise(const View& M) { PROBEDYN_DISPATCH(average_with_transpose(M)); }

/// One step of Gauss-Jordan elimination: the column operations that make row k of M that of the identity are
/// applied to M and to `other`.
inline void eliminate(const View& M, const View& other, Index k) {
  PROBEDYN_DISPATCH(eliminate_row(M, other, k));
}

}  // namespace probedyn::detail::padded
