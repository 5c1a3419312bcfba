#pragma once

#include <complex>

#include "probedyn/numerics/kernels/lanes.hpp"

// Kernels for arrays of complex numbers, such as one entry of a frequency response.

namespace probedyn::detail {

/// In a matrix product, the steps in doubles to the next row of the result and of the left factor, to the
/// result's next column, and to the right factor's.
struct ComplexTile {
  Index row = 0, column = 0, right_column = 0;
};

}  // namespace probedyn::detail

#define PROBEDYN_KERNELS "probedyn/numerics/kernels/complex_arrays.inc"
#include "probedyn/numerics/kernels/each_target.inc"

namespace probedyn::detail {

using Complex = std::complex<double>;

/// The real and imaginary parts in turn, as the standard lays them out.
inline Patch<double> parts_of(const Complex* data, Index size, Index arrays = 1, Index step = 0) {
  return {const_cast<double*>(reinterpret_cast<const double*>(data)), 2 * size, arrays, 2 * step};
}

/// out += factor × the sum over k of the products, entry by entry, of column k of A and column k of B. Each
/// is from parts_of(). With a `Side` of 2 it does that for a square of four results, from half the loads.
template <int Side = 1>
PROBEDYN_OUTLINE void add_complex_products(Complex* out, double factor, const Patch<double>& A,
                                           const Patch<double>& B, const ComplexTile& next = {}) {
  PROBEDYN_DISPATCH(sum_complex_products<Side>(reinterpret_cast<double*>(out), factor, A, B, next));
}

}  // namespace probedyn::detail
