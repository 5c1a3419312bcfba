#pragma once

#include <cmath>
#include <limits>
#include <string>

#include "probedyn/design/detail/model_sizes.hpp"
#include "probedyn/design/setting.hpp"
#include "probedyn/models/stepper.hpp"
#include "probedyn/numerics/ball_quadratic.hpp"

namespace probedyn {

/// Blanke and Lelarge's greedy D-optimal input. Let v_k be the gradient in theta of learned row k at the
/// state that follows without excitation. To first order an excitation e moves it to v_k + B_k e. The choice
/// is the global maximum of sum_k (v_k + B_k e)' P (v_k + B_k e) over the ball.
///
/// Where the quadratic is flat the direction is drawn at random. Where it is flat only along some direction,
/// one choice in ten is: the maximum would never use such an input, though it may matter a few steps later.
template <DynamicsModel M>
class Greedy {
 public:
  using Scalar = typename M::Scalar;

  explicit Greedy(const M& model)
      : built_for_(model),
        jacobians_(Matrix<Scalar>::Zero(model.parameters().size(), model.outputs() * (model.inputs() + 1))),
        whitened_(jacobians_),
        solver_(model.inputs()),
        stepper_(model),
        next_(M::State::Zero(model.states())),
        moved_(next_),
        rest_(M::Input::Zero(model.inputs())),
        nudged_(rest_),
        linear_(rest_) {
    quadratic_.setZero(model.inputs(), model.inputs());
  }

  Outcome check(const M& model) const { return built_for_.check(model); }

  void choose(const Situation<M>& now, typename M::Input& excitation) {
    excitation.setZero();
    now.setting.input_for(now.x, excitation, now.previous, rest_);
    linearise(now);
    now.information.whiten(jacobians_, jacobians_.cols(), whitened_);

    // The columns of all rows k lie side by side, so the sum over k is one long dot product.
    const Index length = whitened_.rows() * now.model.outputs();
    const auto block = [&](Index i) { return whitened_.data() + i * length; };
    for (Index i = 0; i < excitation.size(); ++i) {
      linear_(i) = detail::dot(block(i + 1), block(0), length);
      for (Index j = 0; j <= i; ++j)
        quadratic_(i, j) = quadratic_(j, i) = detail::dot(block(i + 1), block(j + 1), length);
    }
    const Scalar sign = now.random.uniform() < 0.5 ? 1 : -1;
    const bool solved = solver_.maximise(quadratic_, linear_, 1, excitation, sign);
    if (!solved || (solver_.flat_somewhere() && now.random.uniform() < 0.1))
      now.random.fill_direction(excitation);
  }

  void serialise(Archive auto& archive) { archive.expect(std::string("greedy")); }

 private:
  /// Fills the columns v_k, and then those of B_k for each input, by forward differences.
  void linearise(const Situation<M>& now) {
    const Scalar step = std::cbrt(std::numeric_limits<Scalar>::epsilon());
    const Scalar span = now.setting.dt * static_cast<Scalar>(now.setting.hold);
    const Index outputs = now.model.outputs();
    stepper_.advance(now.model, span, next_ = now.x, rest_);
    now.model.jacobian(next_, rest_, jacobians_, 0);
    for (Index i = 0; i < rest_.size(); ++i) {
      nudged_ = rest_;
      nudged_(i) += step * now.setting.amplitude * now.setting.inputs.reach()(i);
      stepper_.advance(now.model, span, moved_ = now.x, nudged_);
      now.model.jacobian(moved_, rest_, jacobians_, (i + 1) * outputs);
      auto change = jacobians_.middleCols((i + 1) * outputs, outputs);
      change = (change - jacobians_.leftCols(outputs)) * (1 / step);
    }
  }

  detail::ModelSizes built_for_;
  Matrix<Scalar> jacobians_, whitened_;
  BallQuadratic<Scalar, M::fixed_inputs> solver_;
  Stepper<M> stepper_;
  typename M::State next_, moved_;
  typename M::Input rest_, nudged_, linear_;
  Matrix<Scalar, M::fixed_inputs, M::fixed_inputs> quadratic_;
};

}  // namespace probedyn
