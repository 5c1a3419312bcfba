#pragma once

#include <type_traits>

#include "probedyn/core/types.hpp"

namespace probedyn::detail {

// At the sizes of an online step, Eigen's dynamic-size loops spend more on set-up than on arithmetic, and its
// large products allocate. The inner kernels therefore work on short fixed-size pieces, which it vectorises.

template <class Scalar, int N>
using Lanes = Eigen::Array<Scalar, N, 1>;

/// The N numbers that start at `data`.
template <int N, class Scalar>
EIGEN_ALWAYS_INLINE auto lanes(Scalar* data) {
  using Piece = Lanes<std::remove_const_t<Scalar>, N>;
  return Eigen::Map<std::conditional_t<std::is_const_v<Scalar>, const Piece, Piece>>(data);
}

/// Covers 0, ..., size - 1 with calls `piece.operator()<N>(start)`.
template <class Piece>
EIGEN_ALWAYS_INLINE void for_lanes(Index size, Piece&& piece) {
  Index start = 0;
  for (; start + 8 <= size; start += 8) piece.template operator()<8>(start);
  for (; start + 2 <= size; start += 2) piece.template operator()<2>(start);
  if (start < size) piece.template operator()<1>(start);
}

template <Real Scalar>
EIGEN_ALWAYS_INLINE Scalar dot(const Scalar* a, const Scalar* b, Index size) {
  Lanes<Scalar, 4> even = Lanes<Scalar, 4>::Zero();
  Lanes<Scalar, 4> odd = even;
  Index i = 0;
  for (; i + 8 <= size; i += 8) {
    even += lanes<4>(a + i) * lanes<4>(b + i);
    odd += lanes<4>(a + i + 4) * lanes<4>(b + i + 4);
  }
  Scalar sum = 0;
  for (; i < size; ++i) sum += a[i] * b[i];
  return sum + (even + odd).sum();
}

/// tanh to a few roundings, with one division; Eigen 3.4 does not vectorise it for double. Lambert's
/// continued fraction gives tanh(x / 8) = odd / even, and tanh 2y = 2 tanh y / (1 + tanh^2 y) is applied
/// three times.
template <Real Scalar, int N>
EIGEN_ALWAYS_INLINE Lanes<Scalar, N> tanh(const Lanes<Scalar, N>& x) {
  using Piece = Lanes<Scalar, N>;
  constexpr auto unit = static_cast<Scalar>(1.0 / 135135);
  const Piece y = x.min(Scalar(24)).max(Scalar(-24)) * Scalar(0.125);
  const Piece y2 = y * y;
  const Piece y4 = y2 * y2;
  Piece odd = y * ((1 + 17325 * unit * y2) + y4 * (378 * unit + unit * y2));
  Piece even = (1 + 62370 * unit * y2) + y4 * (3150 * unit + 28 * unit * y2);
  for (int doubling = 0; doubling < 3; ++doubling) {
    const Piece product = (odd + odd) * even;
    even = even * even + odd * odd;
    odd = product;
  }
  return odd / even;
}

/// to += factor * from
template <Real Scalar>
EIGEN_ALWAYS_INLINE void add_scaled(Scalar* to, Scalar factor, const Scalar* from, Index size) {
  for_lanes(size, [&]<int N>(Index i) { lanes<N>(to + i) += factor * lanes<N>(from + i); });
}

}  // namespace probedyn::detail
