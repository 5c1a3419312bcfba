#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn {

/// Seeded random numbers that are the same with every standard library: xoshiro256++ (Blackman and Vigna),
/// whose 32 bytes of state suit a microcontroller and a checkpoint. Different streams of one seed are
/// independent.
class Random {
 public:
  Random() : Random(0) {}
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) {
    std::uint64_t counter = mix(seed) ^ mix(~stream);
    for (auto& word : state_) word = mix(counter += golden);
  }

  std::uint64_t bits() {
    auto& [a, b, c, d] = state_;
    const std::uint64_t drawn = std::rotl(a + d, 23) + a;
    const std::uint64_t shifted = b << 17;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = std::rotl(d, 45);
    return drawn;
  }

  /// Uniform on [low, high).
  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
  }

  /// Uniform on 0, ..., count - 1.
  Index below(Index count) { return static_cast<Index>(uniform() * static_cast<double>(count)); }

  /// Standard normal, by the Box-Muller transform.
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  template <Dense M>
  void fill_normal(M& matrix) {
    for (Index j = 0; j < matrix.cols(); ++j) {
      for (Index i = 0; i < matrix.rows(); ++i) matrix(i, j) = static_cast<typename M::Scalar>(normal());
    }
  }

  Eigen::MatrixXd normal(Index rows, Index cols) {
    Eigen::MatrixXd matrix(rows, cols);
    fill_normal(matrix);
    return matrix;
  }

  /// Uniform on the unit sphere.
  template <Dense V>
  void fill_direction(V& vector) {
    if (vector.size() == 1) {
      vector(0) = bits() >> 63 ? 1 : -1;
      return;
    }
    do fill_normal(vector);
    while (vector.squaredNorm() == 0);
    vector.normalize();
  }

  void serialise(Archive auto& archive) { archive(state_); }

 private:
  static constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;

  /// The SplitMix64 finaliser.
  static std::uint64_t mix(std::uint64_t word) {
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
  }

  std::array<std::uint64_t, 4> state_{};
};

}  // namespace probedyn
