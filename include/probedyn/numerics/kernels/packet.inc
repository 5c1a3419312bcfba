// What all kernels are made of. A packet is one SIMD register of numbers, with the arithmetic operators; on a
// processor that has no such registers it is one number.

#if PROBEDYN_PACKET_BYTES > 0

template <Real Scalar>
inline constexpr int lanes_of = PROBEDYN_PACKET_BYTES / sizeof(Scalar);

template <Real Scalar, int Lanes>
struct __attribute__((packed, may_alias)) InMemory {
  typedef Scalar Packet __attribute__((vector_size(Lanes * sizeof(Scalar))));
  Packet value;
};

template <Real Scalar>
struct InMemory<Scalar, 1> {
  using Packet = Scalar;
};

#else

template <Real Scalar>
inline constexpr int lanes_of = 1;

template <Real Scalar, int Lanes>
struct InMemory {
  using Packet = Scalar;
};

#endif

template <Real Scalar, int Lanes = lanes_of<Scalar>>
using PacketOf = typename InMemory<Scalar, Lanes>::Packet;

using Packet = PacketOf<double>;
inline constexpr Index lanes = lanes_of<double>;

template <Real Scalar, int Lanes = lanes_of<Scalar>>
PROBEDYN_INLINE PacketOf<Scalar, Lanes> load(const Scalar* from) {
  if constexpr (Lanes == 1) {
    return *from;
  } else {
    return reinterpret_cast<const InMemory<Scalar, Lanes>*>(from)->value;
  }
}

template <Real Scalar, class P>
PROBEDYN_INLINE void store(Scalar* to, P value) {
  if constexpr (sizeof(P) == sizeof(Scalar)) {
    *to = value;
  } else {
    reinterpret_cast<InMemory<Scalar, sizeof(P) / sizeof(Scalar)>*>(to)->value = value;
  }
}

template <Real Scalar>
PROBEDYN_INLINE PacketOf<Scalar> splat(Scalar value) {
  return value - PacketOf<Scalar>{};
}

/// a b + c. g++ would fuse it only from -O2 up, and not in every loop.
template <class P>
PROBEDYN_INLINE P fused(P a, P b, P c) {
#if PROBEDYN_PACKET_BYTES == 32 && !defined(__clang__)
  if constexpr (std::same_as<P, double>) {
    return __builtin_fma(a, b, c);
  } else if constexpr (std::same_as<P, float>) {
    return __builtin_fmaf(a, b, c);
  } else if constexpr (sizeof(a[0]) == sizeof(double)) {
    return __builtin_ia32_vfmaddpd256(a, b, c);
  } else if constexpr (sizeof(P) == 32) {
    return __builtin_ia32_vfmaddps256(a, b, c);
  } else {
    return __builtin_ia32_vfmaddps(a, b, c);
  }
#else
  return a * b + c;
#endif
}

/// Keeps a loaded packet in a register, where g++ would load it again for each product.
template <class P>
PROBEDYN_INLINE void keep_in_register([[maybe_unused]] P& packet) {
#if PROBEDYN_PACKET_BYTES == 32 && !defined(__clang__)
  __asm__("" : "+x"(packet));
#endif
}

/// The sum of the lanes of a packet of at most four.
template <Real Scalar, class P>
PROBEDYN_INLINE Scalar sum_of(P packet) {
  if constexpr (sizeof(P) == sizeof(Scalar)) {
    return packet;
  } else if constexpr (sizeof(P) == 2 * sizeof(Scalar)) {
    return packet[0] + packet[1];
  } else {
    static_assert(sizeof(P) == 4 * sizeof(Scalar));
    return (packet[0] + packet[2]) + (packet[1] + packet[3]);
  }
}

/// The given lanes of a and b, counted through both.
template <int... Lane, class P>
PROBEDYN_INLINE P shuffled(P a, P b) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Lane...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){Lane...});
#endif
}

/// Transposes the square whose columns are the packets.
template <class P, int Lanes>
PROBEDYN_INLINE void transpose_packets([[maybe_unused]] P (&p)[Lanes]) {
  if constexpr (Lanes == 2) {
    const P first = shuffled<0, 2>(p[0], p[1]);
    p[1] = shuffled<1, 3>(p[0], p[1]);
    p[0] = first;
  } else if constexpr (Lanes == 4) {
    const P a = shuffled<0, 4, 2, 6>(p[0], p[1]), b = shuffled<1, 5, 3, 7>(p[0], p[1]);
    const P c = shuffled<0, 4, 2, 6>(p[2], p[3]), d = shuffled<1, 5, 3, 7>(p[2], p[3]);
    p[0] = shuffled<0, 1, 4, 5>(a, c);
    p[1] = shuffled<0, 1, 4, 5>(b, d);
    p[2] = shuffled<2, 3, 6, 7>(a, c);
    p[3] = shuffled<2, 3, 6, 7>(b, d);
  }
}

/// The sum of the lanes of each packet, as one packet.
template <class P, int Lanes>
PROBEDYN_INLINE P sums_of(const P (&p)[Lanes]) {
  if constexpr (Lanes == 1) {
    return p[0];
  } else if constexpr (Lanes == 2) {
    return shuffled<0, 2>(p[0], p[1]) + shuffled<1, 3>(p[0], p[1]);
  } else {
    const P a = shuffled<0, 4, 2, 6>(p[0], p[1]) + shuffled<1, 5, 3, 7>(p[0], p[1]);
    const P b = shuffled<0, 4, 2, 6>(p[2], p[3]) + shuffled<1, 5, 3, 7>(p[2], p[3]);
    return shuffled<0, 1, 4, 5>(a, b) + shuffled<2, 3, 6, 7>(a, b);
  }
}

/// The packets of a dot product. Wider ones would read past the end of a vector.
template <Real Scalar>
inline constexpr int dot_lanes = std::min(lanes_of<Scalar>, 4);

/// Reads no padding.
template <Real Scalar>
PROBEDYN_INLINE Scalar dot_over_lanes(const Scalar* x, const Scalar* y, Index size) {
  constexpr int width = dot_lanes<Scalar>;
  PacketOf<Scalar, width> even = {}, odd = {};
  Index i = 0;
  for (; i + 2 * width <= size; i += 2 * width) {
    even = fused(load<Scalar, width>(x + i), load<Scalar, width>(y + i), even);
    odd = fused(load<Scalar, width>(x + i + width), load<Scalar, width>(y + i + width), odd);
  }
  if (i + width <= size) {
    even = fused(load<Scalar, width>(x + i), load<Scalar, width>(y + i), even);
    i += width;
  }
  Scalar rest = 0;
  PROBEDYN_UNROLL
  for (int k = 0; k + 1 < width; ++k) {
    if (i + k < size) rest += x[i + k] * y[i + k];
  }
  return rest + sum_of<Scalar>(even + odd);
}

template <Real Scalar>
Scalar dot_product(const Scalar* x, const Scalar* y, Index size) {
  return dot_over_lanes(x, y, size);
}

/// The dot products of `Count` vectors with four columns, over a multiple of four rows.
template <int Count, Real Scalar>
PROBEDYN_INLINE void four_dots(const Scalar* const (&columns)[4], Index length, const Scalar* in, Scalar* out,
                               Index stride) {
  constexpr int width = dot_lanes<Scalar>;
  using P = PacketOf<Scalar, width>;
  P sum[Count][4 / width][width] = {};
  for (Index i = 0; i < length; i += width) {
    P entries[Count];
    PROBEDYN_UNROLL
    for (int c = 0; c < Count; ++c) entries[c] = load<Scalar, width>(in + c * stride + i);
    PROBEDYN_UNROLL
    for (int k = 0; k < 4; ++k) {
      P column = load<Scalar, width>(columns[k] + i);
      if constexpr (Count > 1) keep_in_register(column);
      PROBEDYN_UNROLL
      for (int c = 0; c < Count; ++c)
        sum[c][k / width][k % width] = fused(column, entries[c], sum[c][k / width][k % width]);
    }
  }
  PROBEDYN_UNROLL
  for (int c = 0; c < Count; ++c) {
    PROBEDYN_UNROLL
    for (int k = 0; k < 4 / width; ++k) store(out + c * stride + k * width, sums_of(sum[c][k]));
  }
}

/// sum += a bᵀ, for a register tile. The entries of b lie `step` apart.
template <Real Scalar, int Packets, int Cols>
PROBEDYN_INLINE void add_outer_product(PacketOf<Scalar> (&sum)[Packets][Cols], const Scalar* a,
                                       const Scalar* b, Index step) {
  PacketOf<Scalar> column[Packets];
  PROBEDYN_UNROLL
  for (int i = 0; i < Packets; ++i) {
    column[i] = load(a + i * lanes_of<Scalar>);
    keep_in_register(column[i]);
  }
  PROBEDYN_UNROLL
  for (int j = 0; j < Cols; ++j) {
    const PacketOf<Scalar> factor = splat(b[j * step]);
    PROBEDYN_UNROLL
    for (int i = 0; i < Packets; ++i) sum[i][j] = fused(column[i], factor, sum[i][j]);
  }
}

/// The packets in the next tile's columns, when `rest` rows are left. Three fill the registers, and one is
/// slow.
constexpr Index strip_packets(Index rest, Index width = lanes) {
  if (rest <= width) return 1;
  return rest > 4 * width || (rest > 2 * width && rest <= 3 * width) ? 3 : 2;
}
