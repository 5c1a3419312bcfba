// The body of kronecker.hpp. A column of H is the packed lower triangle of a product of thin matrices, and is
// stored straight from the registers. Tiles end at the triangle's last row and so start above its diagonal.
// What they hold there spills into earlier columns of the triangle, which are therefore written later.

/// A_k B_lᵀ + A_l B_kᵀ, whose factors have `size` rows and `depth` columns. Columns before `first` are not
/// wanted.
struct ThinProduct {
  const double *A_k, *A_l, *B_k, *B_l;
  Index size, depth, stride, first;
};

/// `Packets` packets of the triangle's rows from i, in the `Cols` columns that come before `end`.
template <int Packets, int Cols>
PROBEDYN_INLINE void triangle_tile(double* packed, const ThinProduct& f, Index i, Index end) {
  constexpr int sums = Packets * Cols <= 4 ? 2 : 1;  // a small tile alone would wait for its own results
  Packet sum[sums][Packets][Cols] = {};
  for (Index d = 0; d < f.depth * f.stride; d += f.stride) {
    add_outer_product(sum[0], f.A_k + i + d, f.B_l + end - Cols + d, 1);
    add_outer_product(sum[sums - 1], f.A_l + i + d, f.B_k + end - Cols + d, 1);
  }
  double* to = packed + i + (end - 1) * (2 * f.size - end) / 2;
  PROBEDYN_UNROLL
  for (int c = Cols - 1; c >= 0; --c) {
    const Index j = end - Cols + c;
    if (j < f.first) return;
    PROBEDYN_UNROLL
    for (int r = 0; r < Packets; ++r)
      store(to + r * lanes, sums == 1 ? sum[0][r][c] : sum[0][r][c] + sum[sums - 1][r][c]);
    to -= f.size - j;
  }
}

template <int Cols>
PROBEDYN_INLINE void triangle_columns(double* packed, const ThinProduct& f, Index end) {
  for (Index rest = (f.size - std::max(end - Cols, f.first) + lanes - 1) & -lanes; rest > 0;) {
    const Index packets = strip_packets(rest);
    if (packets == 1) triangle_tile<1, Cols>(packed, f, f.size - rest, end);
    if (packets == 2) triangle_tile<2, Cols>(packed, f, f.size - rest, end);
    if (packets == 3) triangle_tile<3, Cols>(packed, f, f.size - rest, end);
    rest -= packets * lanes;
  }
}

PROBEDYN_OUTLINE void kronecker_sum(const View& out, const View& left, const View& right, Index depth,
                                    bool lower) {
  const View H = out, A = left, B = right;
  double* column = H.data;
  for (Index l = 0, first = 0; l < A.cols; l += depth, first += lower ? 1 : 0) {
    const Index spilled = first * (2 * A.rows - first + 1) / 2 - lanes;
    for (Index k = l; k < A.cols; k += depth, column += H.stride) {
      const ThinProduct factors = {A.col(k), A.col(l), B.col(k), B.col(l), A.rows, depth, A.stride, first};
      const Packet kept = load(column + spilled);
      Index end = A.rows;
      for (; end > first + 2; end -= 4) triangle_columns<4>(column, factors, end);
      if (end > first) triangle_columns<2>(column, factors, end);
      store(column + spilled, kept);
    }
  }
}
