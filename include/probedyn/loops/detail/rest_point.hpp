#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/design/setting.hpp"
#include "probedyn/numerics/normal_equations.hpp"

namespace probedyn::detail {

/// Finds the equilibrium of a model beside a target, and the input that holds it. The two differ where the
/// inputs cannot hold every state apart, and a sensor's zero is a little off. Nothing allocates after
/// construction.
template <DynamicsModel M>
class RestPoint {
 public:
  using State = typename M::State;
  using Input = typename M::Input;

  Input input;
  State offset;  ///< from the target

  explicit RestPoint(const M& model)
      : input(Input::Zero(model.inputs())),
        offset(State::Zero(model.states())),
        drift_(offset),
        row_(Eigen::VectorXd::Zero(model.states() + model.inputs())),
        precision_(row_),
        step_(row_),
        equations_(row_.size()),
        root_(row_) {
    A_.setZero(model.states(), model.states());
    B_.setZero(model.states(), model.inputs());
  }

  /// One Gauss-Newton step from the target and the last input. No state moves by more than its `leeway`, and
  /// none moves for what an input can do.
  void find(const M& model, const Setting<M>& setting, const State& target, const State& leeway) {
    const Index n = target.size(), m = input.size();
    setting.inputs.project(input);
    model.drift(target, input, drift_);
    model.linearise(target, input, A_, B_);
    equations_.clear();
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < n; ++j) row_(j) = A_(i, j) * leeway(j), precision_(j) = state_price;
      for (Index j = 0; j < m; ++j)
        row_(n + j) = B_(i, j) * setting.inputs.reach()(j), precision_(n + j) = input_price;
      if (row_.squaredNorm() > 0) equations_.add(row_.data(), -drift_(i), 1 / row_.squaredNorm());
    }
    equations_.add_prior(precision_, step_.setZero(), step_);
    for (Index column = 0; !equations_.invert_next(column, precision_, 0, root_);) continue;
    solve_step(equations_.gradient(), root_, row_, step_);
    if (!step_.allFinite()) step_.setZero();
    for (Index j = 0; j < n; ++j) offset(j) = std::clamp(step_(j), -1.0, 1.0) * leeway(j);
    for (Index j = 0; j < m; ++j) input(j) += step_(n + j) * setting.inputs.reach()(j);
    setting.inputs.project(input);
  }

 private:
  static constexpr double state_price = 1e-5, input_price = 1e-10;

  State drift_;
  Matrix<double, M::fixed_states, M::fixed_states> A_;
  Matrix<double, M::fixed_states, M::fixed_inputs> B_;
  Eigen::VectorXd row_, precision_, step_;
  NormalEquations<double> equations_;
  SquareRoot<double> root_;
};

}  // namespace probedyn::detail
