// The bodies of padded_cholesky.hpp.

PROBEDYN_OUTLINE void subtract_lower_square(const View& C, const View& A) {
  for (Index i = 0; i < C.rows;) {
    const Index height = i + 12 < C.cols ? 12 : C.rows - i;
    product(C.block(i, 0, height, std::min(i + height, C.cols)), A.middle_rows(i, height), A.transposed(), -1,
            true);
    i += height;
  }
}

/// Factors `Width` columns whose diagonal block is at the top of M. False if a pivot is not sound.
template <int Width>
bool factor_columns(View M, double* reciprocal) {
  double ratio[Width][Width];  // below the diagonal, the unit factor of L D Lᵀ
  double column[Width][Width];
  Packet scale[Width];
  PROBEDYN_UNROLL
  for (int j = 0; j < Width; ++j) {
    PROBEDYN_UNROLL
    for (int i = j; i < Width; ++i) {
      column[i][j] = M(i, j);
      PROBEDYN_UNROLL
      for (int k = 0; k < j; ++k) column[i][j] -= column[i][k] * ratio[j][k];
    }
    if (!(column[j][j] > reciprocal[j])) return false;
    const double inverse = 1 / column[j][j];
    reciprocal[j] = inverse * std::sqrt(column[j][j]);
    scale[j] = splat(reciprocal[j]);
    PROBEDYN_UNROLL
    for (int i = j + 1; i < Width; ++i) ratio[i][j] = column[i][j] * inverse;
  }
  for (Index i = 0; i < M.rows; i += lanes) {
    Packet entry[Width];
    PROBEDYN_UNROLL
    for (int j = 0; j < Width; ++j) {
      entry[j] = load(&M(i, j));
      PROBEDYN_UNROLL
      for (int k = 0; k < j; ++k) entry[j] = fused(splat(-ratio[j][k]), entry[k], entry[j]);
      store(&M(i, j), entry[j] * scale[j]);
    }
  }
  return true;
}

PROBEDYN_OUTLINE bool factor_in_place(const View& M, double* reciprocal) {
  constexpr Index panel = 96;  // columns that stay in the cache together
  for (Index first = 0, end = 0; first < M.cols; first = end) {
    end = M.cols - first < 2 * panel ? M.cols : first + panel;
    for (Index j = first; j < end; j += 4) {
      const View columns = M.block(j, j, M.rows - j, std::min<Index>(4, end - j));
      if (j > first) subtract_lower_square(columns, M.block(j, first, columns.rows, j - first));
      const bool sound = columns.cols == 4   ? factor_columns<4>(columns, reciprocal + j)
                         : columns.cols == 3 ? factor_columns<3>(columns, reciprocal + j)
                         : columns.cols == 2 ? factor_columns<2>(columns, reciprocal + j)
                                             : factor_columns<1>(columns, reciprocal + j);
      if (!sound) return false;
    }
    if (end < M.cols)
      subtract_lower_square(M.block(end, end, M.rows - end, M.cols - end),
                            M.block(end, first, M.rows - end, panel));
  }
  return true;
}

PROBEDYN_OUTLINE void solve_forward(View F, const double* reciprocal, double* x) {
  for (Index j = 0; j < F.cols; j += 4) {
    const double x0 = x[j] * reciprocal[j];
    const double x1 = (x[j + 1] - F(j + 1, j) * x0) * reciprocal[j + 1];
    const double x2 = (x[j + 2] - F(j + 2, j) * x0 - F(j + 2, j + 1) * x1) * reciprocal[j + 2];
    const double x3 =
        (x[j + 3] - F(j + 3, j) * x0 - F(j + 3, j + 1) * x1 - F(j + 3, j + 2) * x2) * reciprocal[j + 3];
    x[j] = x0;
    x[j + 1] = x1;
    x[j + 2] = x2;
    x[j + 3] = x3;
    for (Index i = j + 4; i < F.rows; i += lanes) {
      const Packet first = fused(load(&F(i, j)), splat(-x0), load(x + i));
      const Packet second = fused(load(&F(i, j + 1)), splat(-x1), first);
      store(x + i, fused(load(&F(i, j + 3)), splat(-x3), fused(load(&F(i, j + 2)), splat(-x2), second)));
    }
  }
}

PROBEDYN_OUTLINE void solve_backward(View F, const double* reciprocal, double* x) {
  for (Index j = F.cols - 4; j >= 0; j -= 4) {
    Packet sum[4] = {};
    for (Index i = j + 4; i < F.rows; i += lanes) {
      PROBEDYN_UNROLL
      for (int k = 0; k < 4; ++k) sum[k] = fused(load(&F(i, j + k)), load(x + i), sum[k]);
    }
    double rest[4];
    PROBEDYN_UNROLL
    for (int k = 0; k < 4; ++k) rest[k] = x[j + k] - sum_of<double>(sum[k]);
    const double x3 = rest[3] * reciprocal[j + 3];
    const double x2 = (rest[2] - F(j + 3, j + 2) * x3) * reciprocal[j + 2];
    const double x1 = (rest[1] - F(j + 3, j + 1) * x3 - F(j + 2, j + 1) * x2) * reciprocal[j + 1];
    x[j] = (rest[0] - F(j + 3, j) * x3 - F(j + 2, j) * x2 - F(j + 1, j) * x1) * reciprocal[j];
    x[j + 1] = x1;
    x[j + 2] = x2;
    x[j + 3] = x3;
  }
}
