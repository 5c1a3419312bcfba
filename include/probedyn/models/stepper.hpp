#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "probedyn/models/dynamics.hpp"
#include "probedyn/numerics/linear_flow.hpp"

namespace probedyn {

/// Advances any Dynamics by whole samples under a held input, with the exact derivatives of that step if
/// asked. Nothing allocates after construction.
template <Dynamics D>
class Stepper {
 public:
  using Scalar = typename D::Scalar;
  using State = typename D::State;
  using Input = typename D::Input;

  /// For advance() alone.
  explicit Stepper(const D& model)
      : n_(model.states()), m_(model.inputs()), point_(State::Zero(n_)), slope_(point_), sum_(point_) {}

  /// For linearise() too. `parameters` is the size of theta, or 0 for no derivatives in it.
  Stepper(const D& model, Index parameters) : Stepper(model) {
    tangent_ = point_tangent_ = slope_tangent_ = sum_tangent_ =
        Matrix<Scalar>::Zero(n_ + m_ + parameters, n_);
    jacobian_.setZero(parameters, n_);
    flow_ = LinearFlow<Scalar>(n_);
    A_.setZero(n_, n_);
    B_.setZero(n_, m_);
  }

  void advance(const D& model, Scalar dt, State& x, const Input& u, Index samples = 1) {
    run<false>(model, dt, x, u, samples);
  }

  /// The same, and sets tangent().
  void linearise(const D& model, Scalar dt, State& x, const Input& u, Index samples = 1) {
    if (samples == 1 && model.integration() == Integration::euler) return linearise_euler(model, dt, x, u);
    tangent_.setZero();
    for (Index i = 0; i < n_; ++i) tangent_(i, i) = 1;
    run<true>(model, dt, x, u, samples);
  }

  /// Column i is the gradient of the new x_i in (x, u, theta).
  const Matrix<Scalar>& tangent() const { return tangent_; }

  /// The model's fastest rate, in 1/s: its mean and its peak over some calls of linearise().
  struct Rates {
    Scalar mean = 0, peak = 0;
  };

  /// Since this was last asked.
  Rates take_rates() {
    const Rates rates{rate_sum_ / std::max<Scalar>(rates_, 1), peak_rate_};
    rate_sum_ = rates_ = peak_rate_ = 0;
    return rates;
  }

  /// Makes a Runge-Kutta step `share` of the time constant 1 / rate, but no shorter than a call's span over
  /// `most`. Until then there is one step a call. Where such steps would be unstable, a stepper that can
  /// linearise takes exponential ones, which are exact for a linear plant.
  void tune(Scalar rate, Scalar share, Scalar most = 8) {
    if (rate > 0 && std::isfinite(rate)) steps_per_second_ = rate / share;
    most_steps_ = most;
  }

  /// Makes every call take this many Runge-Kutta steps.
  void fix_steps(Index count) {
    steps_per_second_ = std::numeric_limits<Scalar>::max();
    most_steps_ = static_cast<Scalar>(count);
  }

  /// Runge-Kutta steps in a call that spans this time.
  Index steps(Scalar span) const {
    return static_cast<Index>(std::clamp<Scalar>(std::ceil(span * steps_per_second_), 1, most_steps_));
  }

  /// The same for a program that has no exponential steps.
  Index explicit_steps(Scalar span) const {
    return stiff(span) ? static_cast<Index>(
                             std::min<Scalar>(std::ceil(span * steps_per_second_ / stable_ratio), 1000))
                       : steps(span);
  }

  void serialise(Archive auto& archive) {
    archive(steps_per_second_, most_steps_, rate_sum_, rates_, peak_rate_);
    archive.require(steps_per_second_ >= 0 && most_steps_ >= 1 && most_steps_ <= 1000);
  }

 private:
  static constexpr Scalar stable_ratio = 3;  // of a Runge-Kutta step to the one that tune() asked for

  bool stiff(Scalar span) const {
    return span * steps_per_second_ > stable_ratio * most_steps_ && tangent_.size() > 0 &&
           steps_per_second_ < std::numeric_limits<Scalar>::max();
  }

  static constexpr Index least(int fixed_size) { return std::max(fixed_size, 0); }

  template <bool Tangents>
  void run(const D& model, Scalar dt, State& x, const Input& u, Index samples) {
    if (model.integration() == Integration::euler) {
      for (Index t = 0; t < samples; ++t) {
        differentiate<Tangents>(model, x, tangent_, u);
        for (Index i = 0; i < n_; ++i) x(i) += dt * slope_(i);
        if constexpr (Tangents) move_on(tangent_, tangent_, dt);
      }
      return;
    }
    const Scalar span = dt * static_cast<Scalar>(samples);
    const Index count = steps(span);
    const Scalar h = span / static_cast<Scalar>(count);
    for (Index step = 0; step < count; ++step) {
      stiff(span) ? exponential<Tangents>(model, x, u, h) : runge_kutta<Tangents>(model, x, u, h);
      if constexpr (Tangents) note_rate();
    }
  }

  void note_rate() {
    const Scalar rate = fastest_rate(A_);
    rate_sum_ += rate;
    peak_rate_ = std::max(peak_rate_, rate);
    ++rates_;
  }

  /// The exact step of the model as linearised at x. Its derivatives leave out how that linearisation moves.
  template <bool Tangents>
  void exponential(const D& model, State& x, const Input& u, Scalar h) {
    using detail::patch;
    Tangents ? differentiate<Tangents>(model, x, tangent_, u) : expand(model, x, u);
    const auto flow = patch(flow_.over(A_, h));
    detail::add_product(patch(x), flow, patch(slope_));
    if constexpr (Tangents) detail::add_product(patch(tangent_), patch(slope_tangent_), flow.transposed());
  }

  /// One step needs no chain rule.
  void linearise_euler(const D& model, Scalar dt, State& x, const Input& u) {
    expand(model, x, u);
    if (jacobian_.size() > 0) tangent_.setZero();
    for (Index i = 0; i < n_; ++i) {
      for (Index j = 0; j < n_; ++j) tangent_(j, i) = (i == j ? 1 : 0) + dt * A_(i, j);
      for (Index j = 0; j < m_; ++j) tangent_(n_ + j, i) = dt * B_(i, j);
    }
    add_parameter_slopes(model, x, u, dt, tangent_);
    for (Index i = 0; i < n_; ++i) x(i) += dt * slope_(i);
  }

  /// Sets slope_, A_ and B_.
  void expand(const D& model, const State& x, const Input& u) {
    if constexpr (requires { model.linearise(x, u, A_, B_, &slope_); }) {
      model.linearise(x, u, A_, B_, &slope_);
    } else {
      model.drift(x, u, slope_);
      model.linearise(x, u, A_, B_);
    }
  }

  template <bool Tangents>
  void runge_kutta(const D& model, State& x, const Input& u, Scalar h) {
    const Scalar weight[] = {h / 6, h / 3, h / 3, h / 6};
    const Scalar reach[] = {h / 2, h / 2, h};
    for (int stage = 0; stage < 4; ++stage) {
      differentiate<Tangents>(model, stage == 0 ? x : point_, stage == 0 ? tangent_ : point_tangent_, u);
      for (Index i = 0; i < n_; ++i) {
        const Scalar sum = (stage == 0 ? x(i) : sum_(i)) + weight[stage] * slope_(i);
        (stage < 3 ? sum_(i) : x(i)) = sum;
        if (stage < 3) point_(i) = x(i) + reach[stage] * slope_(i);
      }
      if constexpr (Tangents) {
        move_on(stage < 3 ? sum_tangent_ : tangent_, stage == 0 ? tangent_ : sum_tangent_, weight[stage]);
        if (stage < 3) move_on(point_tangent_, tangent_, reach[stage]);
      }
    }
  }

  void move_on(Matrix<Scalar>& to, const Matrix<Scalar>& from, Scalar time) const {
    detail::set_sum(to.data(), from.data(), time, slope_tangent_.data(), to.size());
  }

  /// Sets slope_ to f(x, u), and slope_tangent_ to its gradient, given that of x.
  template <bool Tangents>
  void differentiate(const D& model, const State& x, const Matrix<Scalar>& tangent, const Input& u) {
    if constexpr (!Tangents) {
      model.drift(x, u, slope_);
    } else {
      expand(model, x, u);
      detail::set_product(detail::patch(slope_tangent_), detail::patch(tangent),
                          detail::patch(A_).transposed());
      for (Index j = 0; j < m_; ++j) {
        for (Index i = 0; i < n_; ++i) slope_tangent_(n_ + j, i) += B_(i, j);
      }
      add_parameter_slopes(model, x, u, 1, slope_tangent_);
    }
  }

  /// Adds factor * df/dtheta.
  void add_parameter_slopes(const D& model, const State& x, const Input& u, Scalar factor,
                            Matrix<Scalar>& to) {
    if constexpr (DynamicsModel<D>) {
      if (jacobian_.size() == 0) return;
      model.jacobian(x, u, jacobian_, 0);
      for (Index k = 0; k < model.outputs(); ++k) {
        detail::add_scaled(&to(n_ + m_, model.learned_rows()[k]), factor * model.output_scale()(k),
                           &jacobian_(0, k), jacobian_.rows());
      }
    }
  }

  Index n_, m_;
  Scalar steps_per_second_ = 0, most_steps_ = 1, rate_sum_ = 0, rates_ = 0, peak_rate_ = 0;
  LinearFlow<Scalar> flow_;
  State point_, slope_, sum_;
  Matrix<Scalar> tangent_, point_tangent_, slope_tangent_, sum_tangent_, jacobian_;
  Matrix<Scalar, D::fixed_states, D::fixed_states> A_ =
      decltype(A_)::Zero(least(D::fixed_states), least(D::fixed_states));
  Matrix<Scalar, D::fixed_states, D::fixed_inputs> B_ =
      decltype(B_)::Zero(least(D::fixed_states), least(D::fixed_inputs));
};

}  // namespace probedyn
