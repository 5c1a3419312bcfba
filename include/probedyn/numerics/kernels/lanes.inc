// The bodies of lanes.hpp. Each covers whole packets first, and then single numbers.

template <bool Add, Real Scalar>
void sum_of_vectors(Scalar* out, const Scalar* base, Scalar factor, const Scalar* from, Index size) {
  constexpr int width = lanes_of<Scalar>;
  const PacketOf<Scalar> weight = splat(factor);
  Index i = 0;
  for (; i + width <= size; i += width)
    store(out + i, Add ? fused(weight, load(from + i), load(base + i)) : weight * load(from + i));
  PROBEDYN_UNROLL
  for (int k = 0; k + 1 < width; ++k, ++i) {
    if (i >= size) return;
    out[i] = Add ? fused(factor, from[i], base[i]) : factor * from[i];
  }
}

template <int Lanes>
PROBEDYN_INLINE void rotate_lanes(double* a, double* b, double cosine, double sine) {
  using P = PacketOf<double, Lanes>;
  const P first = load<double, Lanes>(a), second = load<double, Lanes>(b);
  store(a, fused(cosine - P{}, first, sine * second));
  store(b, fused(cosine - P{}, second, -sine * first));
}

/// From the end, so that successive calls on ever shorter tails meet the same packets.
inline void rotate_vectors(double* a, double* b, double cosine, double sine, Index size) {
  for (; size >= lanes; size -= lanes) rotate_lanes<lanes>(a + size - lanes, b + size - lanes, cosine, sine);
  for (; size > 0; --size) rotate_lanes<1>(a + size - 1, b + size - 1, cosine, sine);
}

/// `Packets` times `Lanes` rows of a product, from `row`.
template <int Packets, int Lanes, Real Scalar>
PROBEDYN_INLINE void product_rows(const Patch<Scalar>& C, const Patch<Scalar>& A, const Patch<Scalar>& B,
                                  Index row, bool add) {
  using P = PacketOf<Scalar, Lanes>;
  Scalar* c = C.data + row;
  const Scalar* column = B.data;
  for (Index j = C.cols; j > 0; --j, c += C.col_step, column += B.col_step) {
    P sum[Packets];
    PROBEDYN_UNROLL
    for (int p = 0; p < Packets; ++p) sum[p] = add ? load<Scalar, Lanes>(c + p * Lanes) : P{};
    const Scalar *a = A.data + row, *b = column;
    for (Index k = A.cols; k > 0; --k, a += A.col_step, b += B.row_step) {
      PROBEDYN_UNROLL
      for (int p = 0; p < Packets; ++p) sum[p] = fused(load<Scalar, Lanes>(a + p * Lanes), *b - P{}, sum[p]);
    }
    PROBEDYN_UNROLL
    for (int p = 0; p < Packets; ++p) store(c + p * Lanes, sum[p]);
  }
}

template <Real Scalar>
void product_of_patches(const Patch<Scalar>& out, const Patch<Scalar>& left, const Patch<Scalar>& right,
                        bool add) {
  constexpr int width = lanes_of<Scalar>;
  const Patch<Scalar> C = out, A = left, B = right;  // any store could alias the originals
  Index row = 0;
  for (; row + 4 * width <= C.rows; row += 4 * width) product_rows<4, width>(C, A, B, row, add);
  for (; row + width <= C.rows; row += width) product_rows<1, width>(C, A, B, row, add);
  for (; row + 3 <= C.rows; row += 3) product_rows<3, 1>(C, A, B, row, add);
  if (C.rows - row == 2) product_rows<2, 1>(C, A, B, row, add);
  if (C.rows - row == 1) product_rows<1, 1>(C, A, B, row, add);
}

template <Real Scalar>
void dots_with_columns(Scalar* out, const Patch<Scalar>& A, const Scalar* x) {
  const Scalar* column = A.data;
  const Index rows = A.rows, step = A.col_step;
  Index j = A.cols;
  for (; j >= 4; j -= 4, column += 4 * step, out += 4) {
    const Scalar* const columns[4] = {column, column + step, column + 2 * step, column + 3 * step};
    four_dots<1>(columns, rows - rows % 4, x, out, 0);
    for (Index i = rows - rows % 4; i < rows; ++i) {
      PROBEDYN_UNROLL
      for (int k = 0; k < 4; ++k) out[k] = fused(columns[k][i], x[i], out[k]);
    }
  }
  for (; j > 0; --j, column += step) *out++ = dot_over_lanes(column, x, rows);
}

/// With one division. Lambert's continued fraction gives tanh(x / 8) = odd / even, and
/// tanh 2y = 2 tanh y / (1 + tanh² y) is applied three times.
template <Real Scalar, class P>
PROBEDYN_INLINE P tanh_of(P x) {
  constexpr auto unit = static_cast<Scalar>(1.0 / 135135);
  const P level = Scalar(24) - P{};
  const P y = (x > level ? level : x < -level ? -level : x) * Scalar(0.125);
  const P y2 = y * y, y4 = y2 * y2;
  P odd = y * ((1 + 17325 * unit * y2) + y4 * (378 * unit + unit * y2));
  P even = (1 + 62370 * unit * y2) + y4 * (3150 * unit + 28 * unit * y2);
  PROBEDYN_UNROLL
  for (int doubling = 0; doubling < 3; ++doubling) {
    const P twice = (odd + odd) * even;
    even = fused(even, even, odd * odd);
    odd = twice;
  }
  return odd / even;
}

template <int Lanes, Real Scalar>
PROBEDYN_INLINE void activate_units(Scalar* out, const Scalar* W, Index width, Index fan_in,
                                    const Scalar* in) {
  using P = PacketOf<Scalar, Lanes>;
  P sum = load<Scalar, Lanes>(W + fan_in * width);
  for (Index i = 0; i < fan_in; ++i, W += width) sum = fused(load<Scalar, Lanes>(W), in[i] - P{}, sum);
  store(out, tanh_of<Scalar>(sum));
}

template <Real Scalar>
void activate_layer(Scalar* out, const Scalar* W, Index width, Index fan_in, const Scalar* in) {
  Index unit = 0;
  for (; unit + lanes_of<Scalar> <= width; unit += lanes_of<Scalar>)
    activate_units<lanes_of<Scalar>>(out + unit, W + unit, width, fan_in, in);
  for (; unit < width; ++unit) activate_units<1>(out + unit, W + unit, width, fan_in, in);
}

template <int Lanes, Real Scalar>
PROBEDYN_INLINE void spread_units(Scalar* out, const Scalar* delta, Index width, Index fan_in,
                                  const Scalar* in) {
  const PacketOf<Scalar, Lanes> units = load<Scalar, Lanes>(delta);
  for (Index i = 0; i < fan_in; ++i, out += width) store(out, in[i] * units);
  store(out, units);
}

template <Real Scalar>
void spread_over_inputs(Scalar* out, const Scalar* delta, Index width, Index fan_in, const Scalar* in) {
  Index unit = 0;
  for (; unit + lanes_of<Scalar> <= width; unit += lanes_of<Scalar>)
    spread_units<lanes_of<Scalar>>(out + unit, delta + unit, width, fan_in, in);
  for (; unit < width; ++unit) spread_units<1>(out + unit, delta + unit, width, fan_in, in);
}

template <Real Scalar>
void times_tanh_slope(Scalar* out, const Scalar* upstream, const Scalar* activation, Index size) {
  Index i = 0;
  for (; i + lanes_of<Scalar> <= size; i += lanes_of<Scalar>)
    store(out + i, load(upstream + i) * (1 - load(activation + i) * load(activation + i)));
  for (; i < size; ++i) out[i] = upstream[i] * (1 - activation[i] * activation[i]);
}
