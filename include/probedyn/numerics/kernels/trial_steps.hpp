#pragma once

#include <array>

#include "probedyn/numerics/kernels/padded.hpp"

namespace probedyn::detail::padded {

/// Four rising lengths for each of two steps.
using TrialLengths = std::array<std::array<double, 4>, 2>;

/// The symmetric matrices X + length × step_X and I + length × step_Z.
struct Steps {
  View X;
  View step_X;
  View step_Z;
};

}  // namespace probedyn::detail::padded

#define PROBEDYN_KERNELS "probedyn/numerics/kernels/trial_steps.inc"
#include "probedyn/numerics/kernels/each_target.inc"

namespace probedyn::detail::padded {

/// Sizes the workspace of count_definite() for matrices of up to `size` rows.
inline void prepare_trials(Matrix& work, Index size) { work.reset(2 * widest * (size | 1), 2 * size + 2); }

/// Lowers each count to the number of leading lengths that leave its matrix positive definite. Each SIMD lane
/// tries another length in one factorisation.
inline void count_definite(const Steps& steps, const TrialLengths& lengths, const Matrix& work,
                           std::array<int, 2>& count) {
  PROBEDYN_DISPATCH(try_lengths(steps, lengths, work, count));
}

}  // namespace probedyn::detail::padded
