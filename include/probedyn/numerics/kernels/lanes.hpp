#pragma once

#include <type_traits>

#include "probedyn/numerics/kernels/dispatch.hpp"

// Kernels for the vectors and small matrices of an online step, which have no padding. At those sizes Eigen's
// dynamic-size loops spend more on set-up than on arithmetic, and each distinct expression is slow to
// compile.

namespace probedyn::detail {

/// Entries that belong to someone else: a block of a matrix, or its transpose.
template <Real Scalar>
struct Patch {
  Scalar* data;
  Index rows, cols;
  Index col_step, row_step = 1;

  Scalar& operator()(Index i, Index j) const { return data[i * row_step + j * col_step]; }
  Patch block(Index i, Index j, Index height, Index width) const {
    return {data + i * row_step + j * col_step, height, width, col_step, row_step};
  }
  Patch corner(Index height, Index width) const { return block(0, 0, height, width); }
  Patch transposed() const { return {data, cols, rows, row_step, col_step}; }
};

/// Column-major entries. A patch of constants may only be read.
template <Real Scalar>
Patch<Scalar> patch(const Scalar* data, Index rows, Index cols = 1) {
  return {const_cast<Scalar*>(data), rows, cols, rows};
}

/// A whole matrix or vector.
template <Dense M>
auto patch(const M& matrix) {
  return patch(matrix.data(), matrix.rows(), matrix.cols());
}

}  // namespace probedyn::detail

#define PROBEDYN_KERNELS "probedyn/numerics/kernels/lanes.inc"
#include "probedyn/numerics/kernels/each_target.inc"

namespace probedyn::detail {

template <Real Scalar>
PROBEDYN_OUTLINE Scalar dot(const Scalar* a, const Scalar* b, Index size) {
  return PROBEDYN_DISPATCH(dot_product(a, b, size));
}

/// out = base + factor * from. `out` may be either of the two.
template <Real Scalar>
PROBEDYN_OUTLINE void set_sum(Scalar* out, const Scalar* base, Scalar factor, const Scalar* from,
                              Index size) {
  PROBEDYN_DISPATCH(sum_of_vectors<true>(out, base, factor, from, size));
}

/// to += factor * from
template <Real Scalar>
void add_scaled(Scalar* to, Scalar factor, const Scalar* from, Index size) {
  set_sum(to, to, factor, from, size);
}

/// to = factor * from
template <Real Scalar>
PROBEDYN_OUTLINE void set_scaled(Scalar* to, Scalar factor, const Scalar* from, Index size) {
  PROBEDYN_DISPATCH(sum_of_vectors<false>(to, from, factor, from, size));
}

/// [a b] = [a b] [cosine −sine; sine cosine]
PROBEDYN_OUTLINE void rotate(double* a, double* b, double cosine, double sine, Index size) {
  PROBEDYN_DISPATCH(rotate_vectors(a, b, cosine, sine, size));
}

/// C = A B, plus C if `add`. Only B may be transposed, and C overlaps neither.
template <Real Scalar>
PROBEDYN_OUTLINE void set_product(const Patch<Scalar>& C, const Patch<Scalar>& A, const Patch<Scalar>& B,
                                  bool add = false) {
  eigen_assert(C.row_step == 1 && A.row_step == 1 && C.rows == A.rows && A.cols == B.rows &&
               B.cols == C.cols);
  PROBEDYN_DISPATCH(product_of_patches(C, A, B, add));
}

/// C += A B, likewise.
template <Real Scalar>
void add_product(const Patch<Scalar>& C, const Patch<Scalar>& A, const Patch<Scalar>& B) {
  set_product(C, A, B, true);
}

/// out = Aᵀ x, for an A that is not transposed.
template <Real Scalar>
PROBEDYN_OUTLINE void column_dots(Scalar* out, const Patch<Scalar>& A, const Scalar* x) {
  PROBEDYN_DISPATCH(dots_with_columns(out, A, x));
}

/// out = tanh(W [in; 1]), to a few roundings, for a column-major W of `width` x (`fan_in` + 1).
template <Real Scalar>
PROBEDYN_OUTLINE void tanh_layer(Scalar* out, const Scalar* W, Index width, Index fan_in, const Scalar* in) {
  PROBEDYN_DISPATCH(activate_layer(out, W, width, fan_in, in));
}

/// out = delta [in; 1]ᵀ, which is laid out as that W is.
template <Real Scalar>
PROBEDYN_OUTLINE void layer_gradient(Scalar* out, const Scalar* delta, Index width, Index fan_in,
                                     const Scalar* in) {
  PROBEDYN_DISPATCH(spread_over_inputs(out, delta, width, fan_in, in));
}

/// out = upstream (1 - activation²), entry by entry: the chain rule through tanh. `out` may be `upstream`.
template <Real Scalar>
PROBEDYN_OUTLINE void through_tanh(Scalar* out, const Scalar* upstream, const Scalar* activation,
                                   Index size) {
  PROBEDYN_DISPATCH(times_tanh_slope(out, upstream, activation, size));
}

}  // namespace probedyn::detail
