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

template <int Side, int Packets, class P>
PROBEDYN_INLINE void complex_rows(double* out, double factor, const Patch<double>& A, const Patch<double>& B,
                                  const ComplexTile& next, Index row) {
  constexpr int sums = Side * Side * Packets;
  P by_real[sums]{}, by_imaginary[sums]{};
  const double *a = A.data + row, *b = B.data + row;
  for (Index k = A.cols; k > 0; --k, a += A.col_step, b += B.col_step) {
    PROBEDYN_UNROLL
    for (int s = 0; s < sums; ++s) {
      const Index i = s % Side, j = s / Side % Side, first = s / (Side * Side) * lanes;
      const P left = load(a + i * next.row + first), right = load(b + j * next.right_column + first);
      by_real[s] = fused(left, within_pairs<0, 0>(right), by_real[s]);
      by_imaginary[s] = fused(left, within_pairs<1, 1>(right), by_imaginary[s]);
    }
  }
  constexpr double signs[] = {-1, 1, -1, 1};
  PROBEDYN_UNROLL
  for (int s = 0; s < sums; ++s) {
    double* const entry =
        out + row + s % Side * next.row + s / Side % Side * next.column + s / (Side * Side) * lanes;
    const P sum = fused(load(signs), within_pairs<1, 0>(by_imaginary[s]), by_real[s]);
    store(entry, fused(splat(factor), sum, load(entry)));
  }
}

template <int Side, class P = Packet>
void sum_complex_products(double* out, double factor, const Patch<double>& left, const Patch<double>& right,
                          ComplexTile next) {
  const Patch<double> A = left, B = right;  // any store could alias the originals
  Index row = 0;
  if constexpr (sizeof(P) > sizeof(double)) {
    for (; Side == 1 && row + 4 * lanes <= A.rows; row += 4 * lanes)
      complex_rows<1, 4, P>(out, factor, A, B, next, row);
    for (; row + lanes <= A.rows; row += lanes) complex_rows<Side, 1, P>(out, factor, A, B, next, row);
  }
  for (; row < A.rows; row += 2) {
    for (Index s = 0; s < Index{Side} * Side; ++s) {
      const Index a = row + s % Side * next.row, b = row + s / Side * next.right_column;
      double* const entry = out + a + s / Side * next.column;
      for (Index k = 0; k < A.cols; ++k) {
        entry[0] += factor * (A(a, k) * B(b, k) - A(a + 1, k) * B(b + 1, k));
        entry[1] += factor * (A(a, k) * B(b + 1, k) + A(a + 1, k) * B(b, k));
      }
    }
  }
}
