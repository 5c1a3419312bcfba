#pragma once

#include "probedyn/numerics/kernels/padded.hpp"

#define PROBEDYN_KERNELS "probedyn/numerics/kernels/kronecker.inc"
#include "probedyn/numerics/kernels/each_target.inc"

namespace probedyn::detail::padded {

/// A sum of symmetric Kronecker products: H[(i,j), (k,l)] = Σ_d A_d(i,k) B_d(j,l) + A_d(i,l) B_d(j,k), where
/// the pairs i ≥ j and k ≥ l are counted column by column. Column k of A_d is column k × depth + d of A, and
/// so for B. With `lower`, the rows with j < l, which are above the diagonal, are left out.
///
/// H, A and B lie within a Matrix each. Of H only the start and the stride are used, and no other entry
/// changes.
inline void set_kronecker_sum(const View& H, const View& A, const View& B, Index depth, bool lower) {
  PROBEDYN_DISPATCH(kronecker_sum(H, A, B, depth, lower));
}

}  // namespace probedyn::detail::padded
