#pragma once

#include "probedyn/numerics/kernels/dispatch.hpp"

namespace probedyn::detail::triangular {

/// out = start + Sᵀ in, for a corner of one to three columns, which is too small for packets.
template <Real Scalar>
PROBEDYN_INLINE void add_corner(const Scalar* S, Index rows, Index n, const Scalar* in, const Scalar* start,
                                Scalar* out) {
  out[0] = start[0] + S[0] * in[0];
  if (n > 1) out[1] = start[1] + (S[rows] * in[0] + S[rows + 1] * in[1]);
  if (n > 2) out[2] = start[2] + (S[2 * rows] * in[0] + S[2 * rows + 1] * in[1] + S[2 * rows + 2] * in[2]);
}

}  // namespace probedyn::detail::triangular

#define PROBEDYN_KERNELS "probedyn/numerics/kernels/triangular.inc"
#include "probedyn/numerics/kernels/each_target.inc"

/// Kernels for an upper-triangular S of n columns, which lie `rows` apart. S is zero below its diagonal, down
/// to `rows`, which is a multiple of 8. Vectors have n entries and need no padding.
namespace probedyn::detail::triangular {

/// out = Sᵀ in, for `count` vectors that lie `stride` apart.
template <Real Scalar>
PROBEDYN_INLINE void multiply_transposed(const Scalar* S, Index rows, Index n, const Scalar* in, Scalar* out,
                                         Index count, Index stride) {
  if (n < 4) {
    constexpr Scalar zeros[3] = {};
    for (Index c = 0; c < count && n > 0; ++c)
      add_corner(S, rows, n, in + c * stride, zeros, out + c * stride);
    return;
  }
  Index c = 0;
  for (; c + 2 <= count; c += 2)
    PROBEDYN_DISPATCH(transposed_triangle_times<2>(S, rows, n, in + c * stride, out + c * stride, stride));
  if (c < count)
    PROBEDYN_DISPATCH(transposed_triangle_times<1>(S, rows, n, in + c * stride, out + c * stride, 0));
}

/// out = S in.
template <Real Scalar>
void multiply(const Scalar* S, Index rows, Index n, const Scalar* in, Scalar* out) {
  PROBEDYN_DISPATCH(triangle_times(S, rows, n, in, out));
}

/// Carlson's recursion: column j becomes keep[j] times itself, less mix[j] times the sum of f[k] times the
/// old column k over k < j. Sets `total` to the old S f.
template <Real Scalar>
void sweep(Scalar* S, Index rows, Index n, const Scalar* keep, const Scalar* mix, const Scalar* f,
           Scalar* total) {
  PROBEDYN_DISPATCH(sweep_triangle(S, rows, n, keep, mix, f, total));
}

/// Adds J Jᵀ to the upper triangle of the square H, and to some entries just below it. J has `count` columns,
/// laid out as those of S are.
template <Real Scalar>
void add_square(Scalar* H, Index rows, Index n, const Scalar* J, Index count) {
  PROBEDYN_DISPATCH(add_upper_square(H, rows, n, J, count));
}

}  // namespace probedyn::detail::triangular
