#pragma once

#include "probedyn/numerics/kernels/padded.hpp"

#define PROBEDYN_KERNELS "probedyn/numerics/kernels/padded_cholesky.inc"
#include "probedyn/numerics/kernels/each_target.inc"

namespace probedyn::detail::padded {

/// C −= A Aᵀ on and below the diagonal (and in places above it), for a C that may have fewer columns than
/// rows.
inline void subtract_square(const View& C, const View& A) { PROBEDYN_DISPATCH(subtract_lower_square(C, A)); }

/// Overwrites M = [H; B], with H square, by [L; B L⁻ᵀ], where L Lᵀ = H. The upper triangle is left undefined.
/// `reciprocal` holds on entry the least sound value of each pivot, and on return 1 / diag(L). False if a
/// pivot is not above that value.
inline bool cholesky(const View& M, double* reciprocal) {
  return PROBEDYN_DISPATCH(factor_in_place(M, reciprocal));
}

/// With F = [L; C] from cholesky() and a multiple of 4 columns: [x; s] ← [L⁻¹ x; s − C L⁻¹ x].
inline void forward_substitute(const View& F, const double* reciprocal, double* x) {
  PROBEDYN_DISPATCH(solve_forward(F, reciprocal, x));
}

/// As above, with zero padding: x ← L⁻ᵀ (x − Cᵀ s).
inline void back_substitute(const View& F, const double* reciprocal, double* x) {
  PROBEDYN_DISPATCH(solve_backward(F, reciprocal, x));
}

}  // namespace probedyn::detail::padded
