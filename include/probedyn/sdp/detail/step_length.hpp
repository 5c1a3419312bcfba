#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "probedyn/numerics/kernels/trial_steps.hpp"
#include "probedyn/sdp/detail/block.hpp"

namespace probedyn::sdp::detail {

/// Lengths for the multipliers' step and for the slacks' step.
struct Lengths {
  double X;
  double Z;
};

/// Finds how far a step may go without eigenvalues: a round tries four lengths for X and four for Z.
class StepLength {
 public:
  void prepare(Index largest) { prepare_trials(work_, largest); }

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

  static constexpr std::array<double, 24> ladder = {0.05,  0.1,   0.15, 0.21, 0.28,  0.35, 0.42, 0.49,
                                                    0.56,  0.63,  0.69, 0.75, 0.8,   0.85, 0.89, 0.92,
                                                    0.945, 0.965, 0.98, 0.99, 0.997, 1.01, 1.04, 1.12};

  static Four rungs(int first, int gap, double scale) {
    return {scale * ladder[first], scale * ladder[first + gap], scale * ladder[first + 2 * gap],
            scale * ladder[first + 3 * gap]};
  }

  /// How many of the four rising lengths pass, for X and for Z.
  std::array<int, 2> passing(std::span<const Block> blocks, const padded::TrialLengths& lengths) {
    std::array count = {4, 4};
    for (const Block& block : blocks)
      count_definite({block.X, block.step_X, block.step_Z}, lengths, work_, count);
    return count;
  }

  padded::Matrix work_;
};

}  // namespace probedyn::sdp::detail
