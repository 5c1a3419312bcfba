// The bodies of triangular.hpp.

/// Sᵀ in, for `Count` vectors.
template <int Count, Real Scalar>
void transposed_triangle_times(const Scalar* S, Index rows, Index n, const Scalar* in, Scalar* out,
                               Index stride) {
  Index j = 0;
  for (; j + 4 <= n; j += 4, S += 4 * rows)
    four_dots<Count>({S, S + rows, S + 2 * rows, S + 3 * rows}, j + 4, in, out + j, stride);
  if (j == n) return;
  const Index rest = n - j;
  const Scalar* const columns[4] = {S, rest > 1 ? S + rows : S, S + (rest - 1) * rows, S};
  PROBEDYN_UNROLL
  for (int c = 0; c < Count; ++c, in += stride, out += stride) {
    Scalar above[4];
    four_dots<1>(columns, j, in, above, 0);
    triangular::add_corner(S + j, rows, rest, in + j, above, out + j);
  }
}

/// Stores the packets, but no more than `room` numbers.
template <Real Scalar, int Packets>
PROBEDYN_INLINE void store_band(Scalar* to, Index room, const PacketOf<Scalar> (&band)[Packets]) {
  constexpr int width = lanes_of<Scalar>;
  PROBEDYN_UNROLL
  for (int p = 0; p < Packets; ++p, to += width, room -= width) {
    if (room < width) {
      Scalar numbers[width];
      store(numbers, band[p]);
      PROBEDYN_UNROLL
      for (int i = 0; i + 1 < width; ++i) {
        if (i < room) to[i] = numbers[i];
      }
      return;
    }
    store(to, band[p]);
  }
}

template <int Rows, Real Scalar>
PROBEDYN_INLINE void band_times(const Scalar* S, Index rows, Index n, Index row, const Scalar* in,
                                Scalar* out) {
  constexpr int width = lanes_of<Scalar>;
  PacketOf<Scalar> sum[Rows / width] = {};
  for (Index j = row; j < n; ++j) {
    PROBEDYN_UNROLL
    for (int p = 0; p < Rows / width; ++p)
      sum[p] = fused(load(S + j * rows + row + p * width), splat(in[j]), sum[p]);
  }
  store_band(out + row, n - row, sum);
}

template <Real Scalar>
void triangle_times(const Scalar* S, Index rows, Index n, const Scalar* in, Scalar* out) {
  Index row = 0;
  for (; row + 8 < n; row += 16) band_times<16>(S, rows, n, row, in, out);
  if (row < n) band_times<8>(S, rows, n, row, in, out);
}

/// The recursion on a band of rows, whose running sum stays in registers.
template <int Rows, Real Scalar>
PROBEDYN_INLINE void sweep_band(Scalar* S, Index rows, Index n, Index row, const Scalar* keep,
                                const Scalar* mix, const Scalar* f, Scalar* total) {
  constexpr int width = lanes_of<Scalar>;
  using P = PacketOf<Scalar>;
  P sum[Rows / width] = {};
  for (Index j = row; j < n; ++j) {
    const P kept = splat(keep[j]), mixed = splat(-mix[j]), weight = splat(f[j]);
    PROBEDYN_UNROLL
    for (int p = 0; p < Rows / width; ++p) {
      Scalar* entries = S + j * rows + row + p * width;
      const P old = load(entries);
      store(entries, fused(mixed, sum[p], kept * old));
      sum[p] = fused(weight, old, sum[p]);
    }
  }
  store_band(total + row, n - row, sum);
}

template <Real Scalar>
void sweep_triangle(Scalar* S, Index rows, Index n, const Scalar* keep, const Scalar* mix, const Scalar* f,
                    Scalar* total) {
  Index row = 0;
  for (; row + 8 < n; row += 16) sweep_band<16>(S, rows, n, row, keep, mix, f, total);
  if (row < n) sweep_band<8>(S, rows, n, row, keep, mix, f, total);
}

/// `Packets` packets of rows from i, in four columns from j.
template <int Packets, Real Scalar>
PROBEDYN_INLINE void add_square_tile(Scalar* H, Index rows, Index i, Index j, const Scalar* J, Index count) {
  constexpr int width = lanes_of<Scalar>;
  PacketOf<Scalar> sum[Packets][4] = {};
  for (; count > 0; --count, J += rows) add_outer_product(sum, J + i, J + j, 1);
  PROBEDYN_UNROLL
  for (int e = 0; e < 4 * Packets; ++e) {
    Scalar* to = H + (j + e / Packets) * rows + i + e % Packets * width;
    store(to, load(to) + sum[e % Packets][e / Packets]);
  }
}

template <Real Scalar>
void add_upper_square(Scalar* H, Index rows, Index n, const Scalar* J, Index count) {
  constexpr int width = lanes_of<Scalar>;
  for (Index j = 0; j < n; j += 4) {
    for (Index i = 0; i < j + 4;) {
      const Index packets = strip_packets(j + 4 - i, width);
      if (packets == 1) add_square_tile<1>(H, rows, i, j, J, count);
      if (packets == 2) add_square_tile<2>(H, rows, i, j, J, count);
      if (packets == 3) add_square_tile<3>(H, rows, i, j, J, count);
      i += packets * width;
    }
  }
}
