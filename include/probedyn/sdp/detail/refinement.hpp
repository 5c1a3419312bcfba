#pragma once

#include <algorithm>

#include "probedyn/sdp/detail/newton_system.hpp"

namespace probedyn::sdp::detail {

/// Improves the current direction until a full step would leave a dual residual below `allowed`.
///
/// Forming the Schur matrix squares the condition number, which near the edge of feasibility leaves some of
/// its eigenvalues below its rounding error. Conjugate gradients recover them: they apply the constraints
/// themselves, and use the factor only as a preconditioner.
inline void refine_direction(Workspace& work, double allowed) {
  constexpr int max_steps = 200;
  double last_energy = 0;
  for (int step = 0; step < max_steps; ++step) {
    work.set_gradient([&](Block& block, double* packed) {
      block.add_gradient(packed, block.X_after_step(), work.unknowns);
    });
    const double residual = work.set_residual();
    for (const Stage& stage : work.stages) {
      std::fill_n(std::copy_n(stage.residual(), stage.own, stage.vector()), stage.carried, 0.0);
    }
    NewtonSystem::solve(work);
    double energy = 0;
    for (const Stage& stage : work.stages) energy += padded::dot(stage.residual(), stage.vector(), stage.own);
    if (!(energy > 0) || (residual < allowed && energy < 1e-4 * allowed) || energy < 1e-16 * allowed) return;

    double slope = 0;
    double curvature = 0;
    for (const Stage& stage : work.stages) {
      if (step > 0) padded::add_scaled(stage.vector(), energy / last_energy, stage.search(), stage.rows());
      std::copy_n(stage.vector(), stage.rows(), stage.search());
      work.unpack(stage, stage.search(), &Unknown::search);
      slope += padded::dot(stage.residual(), stage.search(), stage.own);
      for (Block& block : work.blocks_of(stage)) curvature += block.try_search(work.unknowns);
    }
    if (!(curvature > 0)) return;
    for (Block& block : work.blocks) block.add_search(slope / curvature);
    for (const Unknown& unknown : work.unknowns) add_scaled(unknown.step, slope / curvature, unknown.search);
    last_energy = energy;
  }
}

}  // namespace probedyn::sdp::detail
