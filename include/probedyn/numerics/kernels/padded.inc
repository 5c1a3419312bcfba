// The bodies of padded.hpp. Views are copied before a loop, since any store could alias the original.

using padded::Strided;
using padded::View;

/// One register tile of C = scale A B (+ C).
template <int Packets, int Cols>
PROBEDYN_INLINE void product_tile(double* c, Index stride, const View& A, const Strided& B, double scale,
                                  bool add) {
  Packet sum[Packets][Cols] = {};
  const double* a = A.data;
  const double* b = B.data;
  for (Index k = A.cols; k > 0; --k, a += A.stride, b += B.row_step) add_outer_product(sum, a, b, B.col_step);
  const Packet weight = splat(scale);
  PROBEDYN_UNROLL
  for (int j = 0; j < Cols; ++j, c += stride) {
    PROBEDYN_UNROLL
    for (int i = 0; i < Packets; ++i) {
      double* to = c + i * lanes;
      store(to, add ? fused(weight, sum[i][j], load(to)) : weight * sum[i][j]);
    }
  }
}

/// `Packets` packets of rows of the product, from `row`.
template <int Packets>
PROBEDYN_OUTLINE void product_strip(const View& C, const View& left, const Strided& right, Index row,
                                    double scale, bool add) {
  const View A = left.middle_rows(row, Packets * lanes);
  Strided B = right;
  double* c = C.data + row;
  const Index stride = C.stride;
  Index cols = C.cols;
  for (; cols >= 4 && cols != 5; cols -= 4, c += 4 * stride, B.data += 4 * B.col_step)
    product_tile<Packets, 4>(c, stride, A, B, scale, add);
  for (; cols >= 3; cols -= 3, c += 3 * stride, B.data += 3 * B.col_step)
    product_tile<Packets, 3>(c, stride, A, B, scale, add);
  if (cols == 2) product_tile<Packets, 2>(c, stride, A, B, scale, add);
  if (cols == 1) product_tile<Packets, 1>(c, stride, A, B, scale, add);
}

PROBEDYN_OUTLINE void product(const View& C, const View& A, const Strided& B, double scale, bool add) {
  for (Index row = 0; row < C.rows;) {
    const Index packets = strip_packets(C.rows - row);
    if (packets == 1) return product_strip<1>(C, A, B, row, scale, add);
    packets == 3 ? product_strip<3>(C, A, B, row, scale, add) : product_strip<2>(C, A, B, row, scale, add);
    row += packets * lanes;
  }
}

/// C = A B, with fewer rows than a packet holds.
template <int Rows>
PROBEDYN_INLINE void thin_product(const View C, const View A, const Strided B) {
  for (Index j = 0; j < C.cols; ++j) {
    double sum[Rows] = {};
    for (Index k = 0; k < A.cols; ++k) {
      const double factor = B.data[k * B.row_step + j * B.col_step];
      PROBEDYN_UNROLL
      for (int i = 0; i < Rows; ++i) sum[i] += A(i, k) * factor;
    }
    PROBEDYN_UNROLL
    for (int i = 0; i < Rows; ++i) C(i, j) = sum[i];
  }
}

PROBEDYN_OUTLINE void unpadded_product(const View& C, const View& A, const Strided& B) {
  if (C.rows < lanes) {
    if (C.rows == 1) thin_product<1>(C, A, B);
    if (C.rows == 2) thin_product<2>(C, A, B);
    if (C.rows == 3) thin_product<3>(C, A, B);
    return;
  }
  product(C.middle_rows(0, C.rows - C.rows % lanes), A, B, 1, false);
  if (C.rows % lanes > 0) product_strip<1>(C, A, B, C.rows - lanes, 1, false);  // overlaps the rows above
}

/// Each step waits for the last, so the states' part is added last, and in two sums.
PROBEDYN_OUTLINE void linear_recursion(const View& states, const View& matrix, const double* z) {
  const View X = states, M = matrix;
  const Index n = X.rows, signals = M.cols - n;
  for (Index t = 1; t < X.cols; ++t, z += signals) {
    const double* x = X.col(t - 1);
    for (Index row = 0; row < n; row += lanes) {
      Packet even = {}, odd = {};
      for (Index k = 0; k < signals; ++k) odd = fused(load(&M(row, n + k)), splat(z[k]), odd);
      for (Index k = 0; k + 1 < n; k += 2) {
        even = fused(load(&M(row, k)), splat(x[k]), even);
        odd = fused(load(&M(row, k + 1)), splat(x[k + 1]), odd);
      }
      if (n % 2 == 1) even = fused(load(&M(row, n - 1)), splat(x[n - 1]), even);
      store(&X(row, t), even + odd);
    }
  }
}

PROBEDYN_OUTLINE void scaled_sum(double* y, const double* x, double scale, const double* z, Index size) {
  const Packet weight = splat(scale);
  for (Index i = 0; i < size; i += lanes) store(y + i, fused(weight, load(z + i), load(x + i)));
}

PROBEDYN_OUTLINE void scaled_copy(double* y, double scale, const double* x, Index size) {
  const Packet weight = splat(scale);
  for (Index i = 0; i < size; i += lanes) store(y + i, weight * load(x + i));
}

PROBEDYN_OUTLINE void scaled_columns(const View& to, double scale, const View& from) {
  const View Y = to, X = from;
  for (Index i = 0; i < Y.rows; i += lanes) {
    for (Index j = 0; j < Y.cols; ++j) store(&Y(i, j), scale * load(&X(i, j)));
  }
}

/// The square of M that starts at (i, j), with zeros for columns beyond the last.
PROBEDYN_INLINE void load_square(Packet (&square)[lanes], const View& M, Index i, Index j) {
  PROBEDYN_UNROLL
  for (int k = 0; k < lanes; ++k) square[k] = k == 0 || j + k < M.cols ? load(&M(i, j + k)) : Packet{};
}

PROBEDYN_INLINE void store_square(const View& M, Index i, Index j, const Packet (&square)[lanes]) {
  PROBEDYN_UNROLL
  for (int k = 0; k < lanes; ++k) {
    if (k == 0 || j + k < M.cols) store(&M(i, j + k), square[k]);
  }
}

PROBEDYN_OUTLINE void transposed_copy(const View& target, const View& source, bool lower) {
  static constexpr double lane_numbers[] = {0, 1, 2, 3};
  const View to = target, from = source;
  for (Index j = 0; j < to.cols; j += lanes) {
    for (Index i = 0; i < to.rows; i += lanes) {
      Packet square[lanes] = {};
      if (!lower || i <= j) load_square(square, from, j, i);
      transpose_packets(square);
      if (lower && i == j) {
        PROBEDYN_UNROLL
        for (int k = 0; k < lanes; ++k)
          square[k] = load(lane_numbers) <= splat(lane_numbers[k]) ? square[k] : Packet{};
      }
      store_square(to, i, j, square);
    }
  }
}

PROBEDYN_OUTLINE void average_with_transpose(const View& matrix) {
  const View M = matrix;
  for (Index j = 0; j < M.cols; j += lanes) {
    for (Index i = j; i < M.cols; i += lanes) {
      Packet lower[lanes], upper[lanes];
      load_square(lower, M, i, j);
      load_square(upper, M, j, i);
      transpose_packets(upper);
      PROBEDYN_UNROLL
      for (int k = 0; k < lanes; ++k) lower[k] = 0.5 * (lower[k] + upper[k]);
      store_square(M, i, j, lower);
      if (i == j) continue;
      transpose_packets(lower);
      store_square(M, j, i, lower);
    }
  }
}

PROBEDYN_OUTLINE void copy_lower_to_upper(const View& matrix) {
  const View M = matrix;
  for (Index j = 0; j < M.cols; j += lanes) {
    for (Index i = j; i < M.cols; i += lanes) {
      Packet square[lanes];
      load_square(square, M, i, j);
      transpose_packets(square);
      store_square(M, j, i, square);
    }
  }
}

/// C = A B, for a product that is known to be symmetric.
PROBEDYN_OUTLINE void symmetric_product(const View& C, const View& A, const Strided& B,
                                        bool upper_triangular_B) {
  for (Index row = 0, end = 0; row < C.rows; row = end) {
    end = std::min(C.rows, row + strip_packets(C.rows - row) * lanes);
    product(C.block(row, 0, end - row, end), A.block(row, 0, end - row, upper_triangular_B ? end : A.cols), B,
            1, false);
  }
  copy_lower_to_upper(C);
}

PROBEDYN_OUTLINE void lower_congruence(const View& out, const View& T, const View& M, const View& work,
                                       double scale) {
  for (Index row = 0, end = 0; row < T.rows; row = end) {
    end = std::min(T.rows, row + strip_packets(T.rows - row) * lanes);
    product(work.block(row, 0, end - row, end), T.block(row, 0, end - row, end), M, scale, false);
  }
  symmetric_product(out, work, T.transposed(), true);
}

PROBEDYN_OUTLINE void eliminate_row(const View& matrix, const View& follower, Index k) {
  const View M = matrix, other = follower;
  const double reciprocal = 1 / M(k, k);
  for (Index i = 0; i < M.rows; i += lanes) {
    store(&M(i, k), reciprocal * load(&M(i, k)));
    store(&other(i, k), reciprocal * load(&other(i, k)));
  }
  for (Index j = 0; j < M.cols; ++j) {
    if (j == k) continue;
    const Packet factor = splat(-M(k, j));
    for (Index i = 0; i < M.rows; i += lanes) {
      store(&M(i, j), fused(factor, load(&M(i, k)), load(&M(i, j))));
      store(&other(i, j), fused(factor, load(&other(i, k)), load(&other(i, j))));
    }
  }
}
