#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "probedyn/sdp/detail/block.hpp"

namespace probedyn::sdp::detail {

/// Lengths for the multipliers' step and for the slacks' step.
struct Lengths {
  double X;
  double Z;
};

/// Finds how far a step may go without eigenvalues: each SIMD lane tries another length in one factorisation,
/// so a round tries four lengths for X and four for Z.
class StepLength {
 public:
  void prepare(Index largest) { work_.reset(pair * largest, largest + 3); }

  /// A guess at the longest lengths, up to 1, from one round.
  Lengths roughly(std::span<const Block> blocks) {
    constexpr Four tried = {0.25, 0.55, 0.8, 0.93};
    constexpr std::array guesses = {0.12, 0.38, 0.65, 0.85, 0.96};
    const auto [X, Z] = passing(blocks, {tried, tried});
    return {guesses[X], guesses[Z]};
  }

  /// Lengths, a little short of the longest, that keep every block positive definite. Two rounds choose among
  /// the rungs of a ladder, which is shrunk if even its lowest fails.
  Lengths longest(std::span<const Block> blocks) {
    std::array scale = {1.0, 1.0};
    std::array found = {0.0, 0.0};
    for (int attempt = 0; attempt < 8 && std::min(found[0], found[1]) == 0; ++attempt) {
      const auto coarse = passing(blocks, {rungs(4, 5, scale[0]), rungs(4, 5, scale[1])});
      const auto fine =
          passing(blocks, {rungs(5 * coarse[0], 1, scale[0]), rungs(5 * coarse[1], 1, scale[1])});
      for (int side = 0; side < 2; ++side) {
        const int count = 5 * coarse[side] + fine[side];
        if (count > 0) found[side] = scale[side] * ladder[count - 1];
        if (count == 0) scale[side] *= ladder.front();
      }
    }
    return {found[0], found[1]};
  }

 private:
  using Four = std::array<double, 4>;
  using Packet = padded::Packet;
  static constexpr Index lanes = padded::lanes;
  static constexpr Index pair = 2 * lanes;  ///< an entry of the workspace is a packet for X and one for Z

  static constexpr std::array<double, 24> ladder = {0.05,  0.1,   0.15, 0.21, 0.28,  0.35, 0.42, 0.49,
                                                    0.56,  0.63,  0.69, 0.75, 0.8,   0.85, 0.89, 0.92,
                                                    0.945, 0.965, 0.98, 0.99, 0.997, 1.01, 1.04, 1.12};

  static Four rungs(int first, int gap, double scale) {
    return {scale * ladder[first], scale * ladder[first + gap], scale * ladder[first + 2 * gap],
            scale * ladder[first + 3 * gap]};
  }

  /// How many of the four rising lengths pass, for X and for Z.
  std::array<int, 2> passing(std::span<const Block> blocks, const std::array<Four, 2>& lengths) {
    std::array count = {4, 4};
    for (const Block& block : blocks) {
      for (int first = 0; first < std::max(count[0], count[1]); first += lanes) {
        double least[pair];
        least_pivots(block, padded::load(&lengths[0][first]), padded::load(&lengths[1][first]), least);
        for (int k = 0; k < pair; ++k) {
          if (!(least[k] > 0)) count[k / lanes] = std::min<int>(count[k / lanes], first + k % lanes);
        }
      }
    }
    return count;
  }

  /// The least pivots of the L D Lᵀ factorisations of X + length × step_X and of I + length × step_Z.
  /// Column i of the workspace holds row i of L D.
  void least_pivots(const Block& block, const Packet& length_X, const Packet& length_Z, double* least) const {
    using namespace padded;
    const Index n = block.size();
    const View work = work_;
    const View X = block.X;
    const View step_X = block.step_X;
    const View step_Z = block.step_Z;
    double* inverse = work.col(work.cols - 1);  // of the pivots, negated
    double* ratio = work.col(work.cols - 2);
    Packet least_X = splat(1);
    Packet least_Z = splat(1);
    for (Index j = 0; j < n; ++j) {
      const Index done = j * pair;
      for (Index k = 0; k < done; k += lanes)
        store(ratio + k, times(load(work.col(j) + k), load(inverse + k)));
      for (Index i = j; i < n; i += 2) {  // the last row may be one of padding
        double* upper = work.col(i);
        double* lower = work.col(i + 1);
        Packet upper_X = fused(length_X, splat(step_X(i, j)), splat(X(i, j)));
        Packet upper_Z = fused(length_Z, splat(step_Z(i, j)), splat(i == j ? 1 : 0));
        Packet lower_X = fused(length_X, splat(step_X(i + 1, j)), splat(X(i + 1, j)));
        Packet lower_Z = times(length_Z, splat(step_Z(i + 1, j)));
        for (Index k = 0; k < done; k += pair) {
          upper_X = fused(load(upper + k), load(ratio + k), upper_X);
          lower_X = fused(load(lower + k), load(ratio + k), lower_X);
          upper_Z = fused(load(upper + k + lanes), load(ratio + k + lanes), upper_Z);
          lower_Z = fused(load(lower + k + lanes), load(ratio + k + lanes), lower_Z);
        }
        store(upper + done, upper_X);
        store(upper + done + lanes, upper_Z);
        store(lower + done, lower_X);
        store(lower + done + lanes, lower_Z);
        if (i > j) continue;
        least_X = Eigen::internal::pmin(least_X, upper_X);
        least_Z = Eigen::internal::pmin(least_Z, upper_Z);
        store(inverse + done, Eigen::internal::pdiv(splat(-1), upper_X));
        store(inverse + done + lanes, Eigen::internal::pdiv(splat(-1), upper_Z));
      }
    }
    store(least, least_X);
    store(least + lanes, least_Z);
  }

  padded::Matrix work_;
};

}  // namespace probedyn::sdp::detail
