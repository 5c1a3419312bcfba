// The bodies of complex_arrays.hpp. With b = c + i d, a b = a c + i (a d), so the two sums are kept apart and
// the second is turned once at the end.

/// In each pair of lanes, those at `First` and `Second`.
template <int First, int Second, class P>
PROBEDYN_INLINE P within_pairs(P packet) {
  if constexpr (sizeof(P) == 2 * sizeof(double)) {
    return shuffled<First, Second>(packet, packet);
  } else {
    return shuffled<First, Second, First + 2, Second + 2>(packet, packet);
  }
}

template <int Packets, class P>
PROBEDYN_INLINE void complex_rows(double* out, double factor, const Patch<double>& A, const Patch<double>& B,
                                  Index row) {
  P by_real[Packets]{}, by_imaginary[Packets]{};
  const double *a = A.data + row, *b = B.data + row;
  for (Index k = A.cols; k > 0; --k, a += A.col_step, b += B.col_step) {
    PROBEDYN_UNROLL
    for (int p = 0; p < Packets; ++p) {
      const P left = load(a + p * lanes), right = load(b + p * lanes);
      by_real[p] = fused(left, within_pairs<0, 0>(right), by_real[p]);
      by_imaginary[p] = fused(left, within_pairs<1, 1>(right), by_imaginary[p]);
    }
  }
  constexpr double signs[] = {-1, 1, -1, 1};
  PROBEDYN_UNROLL
  for (int p = 0; p < Packets; ++p) {
    const P sum = fused(load(signs), within_pairs<1, 0>(by_imaginary[p]), by_real[p]);
    store(out + row + p * lanes, fused(splat(factor), sum, load(out + row + p * lanes)));
  }
}

template <class P = Packet>
void sum_complex_products(double* out, double factor, const Patch<double>& left, const Patch<double>& right) {
  const Patch<double> A = left, B = right;  // any store could alias the originals
  Index row = 0;
  if constexpr (sizeof(P) > sizeof(double)) {
    for (; row + 4 * lanes <= A.rows; row += 4 * lanes) complex_rows<4, P>(out, factor, A, B, row);
    for (; row + lanes <= A.rows; row += lanes) complex_rows<1, P>(out, factor, A, B, row);
  }
  for (; row < A.rows; row += 2) {
    for (Index k = 0; k < A.cols; ++k) {
      out[row] += factor * (A(row, k) * B(row, k) - A(row + 1, k) * B(row + 1, k));
      out[row + 1] += factor * (A(row, k) * B(row + 1, k) + A(row + 1, k) * B(row, k));
    }
  }
}
