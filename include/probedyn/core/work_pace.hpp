#pragma once

#include <algorithm>

#include "probedyn/core/types.hpp"

namespace probedyn::detail {

/// The multiplications that a learner or a designer may spend on one sample: about a quarter of the sample
/// time on a desktop computer, and at most 8 ms. Work is counted and never timed, so that a run can be
/// repeated.
inline double allowed_work(double dt) {
  constexpr double per_second = 2e9, slowest_paced = 0.03;
  return per_second * std::min(dt, slowest_paced);
}

/// Whether taking each output by itself, at `output_work` multiplications, is too dear for every step.
inline bool has_many_outputs(Index outputs, Index output_work) {
  return outputs > 4 && outputs * output_work > 250'000;
}

}  // namespace probedyn::detail
