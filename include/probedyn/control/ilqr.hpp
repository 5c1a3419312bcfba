#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/control/detail/limited_step.hpp"
#include "probedyn/control/detail/quadratic_cost.hpp"
#include "probedyn/control/trajectory.hpp"
#include "probedyn/models/precompiled_models.hpp"
#include "probedyn/models/stepper.hpp"

namespace probedyn {

/// Iterative LQR with input limits. It finds a local optimum near the trajectory that it is given; Planner
/// adds several starts. Nothing allocates after construction.
template <Dynamics M>
class Ilqr {
 public:
  using Scalar = typename M::Scalar;
  using State = typename M::State;
  using Input = typename M::Input;

  Ilqr(M model, Task<M> task)
      : model_(std::move(model)),
        outcome_(task.check(model_)),
        task_(outcome_ ? std::move(task) : Task<M>{.horizon = 1, .inputs = {.max_norm = 1}}),
        n_(model_.states()),
        m_(model_.inputs()),
        limits_(task_.inputs, m_),
        saturation_(task_.saturation, n_),
        expansion_(model_),
        step_(n_, m_),
        trial_(model_, task_.horizon),
        k_(trial_.u),
        stepper_(model_, 0),
        offset_(State::Zero(n_)),
        previous_(limits_.safe()),
        value_(n_, n_ + 1),
        pulled_(n_ + m_, n_ + 1),
        terms_(m_, m_ + n_ + 1),
        preview_(Matrix<Scalar>::Zero(n_ + m_, task_.target ? task_.horizon + 1 : 0)),
        residual_(n_ + 1) {}

  const Outcome& check() const { return outcome_; }
  const M& model() const { return model_; }
  Index stride() const { return task_.stride; }

  /// These may change between calls, but keep their sizes. target() needs a task that has one.
  M& model() { return model_; }
  TargetCost<M>& target() { return *task_.target; }

  /// While it is `previewing`, column t of preview() is the target's state and input at step t.
  Matrix<Scalar>& preview() { return preview_; }
  void set_previewing(bool previewing) { previewing_ = previewing && task_.target; }

  void set_stride(Index stride) { task_.stride = std::clamp<Index>(stride, 1, max_task_horizon); }

  const InputSet<Scalar, M::fixed_inputs>& limits() const { return limits_; }
  void set_ramp(Scalar ramp) { limits_.ramp() = ramp; }

  /// A trajectory of the right sizes with zero inputs, to fill and improve.
  Trajectory<M> blank() const { return {model_, task_.horizon}; }

  /// Sets `plan`, from blank(), to the feedback that tries to stay at x. On an unstable plant that is a far
  /// better start than any inputs without feedback, which run away.
  void stay(const State& x, Trajectory<M>& plan);

  /// Sets the plan's feedback to the one that tracks it best. With `continued`, the plan is followed by the
  /// one of the last call.
  void set_gains(Trajectory<M>& plan, bool continued) {
    plan.damping = 0;
    backward_pass(plan, continued);
  }

  /// Rolls `plan` out from x under its own feedback, and improves it at most `iterations` times. `previous`
  /// is the input before the first, for rate limits. Returns ok once converged and not_converged before;
  /// either way the plan keeps the limits and is no worse. Any other status leaves it as it was. A full step
  /// that was to gain less than the share `enough` of the cost counts as converged.
  Status improve(const State& x, const Input& previous, Trajectory<M>& plan, int iterations,
                 Scalar enough = 0);

  void serialise(Archive auto& archive) {
    archive.sized(stepper_, task_.stride);
    if (task_.target) archive(*task_.target);
    archive.require(task_.stride >= 1 && task_.stride <= max_task_horizon);
  }

 private:
  static constexpr Scalar step_share = Scalar(0.8);  // of the fastest time constant, for Runge-Kutta
  static constexpr Scalar most_substeps = 3;
  static constexpr Scalar tolerance =
      std::same_as<Scalar, float> ? 1e-4F : 1e-8;  // on the predicted relative gain
  static constexpr Scalar largest_damping = Scalar(1e6);

  bool fits(const Trajectory<M>& plan) const {
    bool same = plan.x.size() == trial_.x.size() && plan.u.size() == trial_.u.size() &&
                plan.K.size() == trial_.K.size();
    for (std::size_t t = 0; same && t < plan.u.size(); ++t) {
      same = plan.x[t].size() == n_ && plan.u[t].size() == m_ && plan.K[t].rows() == m_ &&
             plan.K[t].cols() == n_;
    }
    return same;
  }

  const Input& before(const Trajectory<M>& plan, Index t) const { return t == 0 ? previous_ : plan.u[t - 1]; }

  Index changes(Index t) const { return t == 0 ? 1 : task_.stride; }
  Scalar dt() const { return static_cast<Scalar>(task_.dt); }

  const TargetCost<M>& target_at(Index t) {
    for (Index i = 0; previewing_ && i < n_; ++i) task_.target->state(i) = preview_(i, t);
    for (Index j = 0; previewing_ && j < m_; ++j) task_.target->input(j) = preview_(n_ + j, t);
    return *task_.target;
  }

  /// Fills trial_ with the plan's feedback and `length` times the last step, and returns its cost.
  Scalar roll_out(const State& x, const Trajectory<M>& plan, Scalar length) {
    trial_.x[0] = x;
    trial_.cost = 0;
    for (Index t = 0; t < task_.horizon; ++t) {
      Input& u = trial_.u[t];
      for (Index j = 0; j < n_; ++j) offset_(j) = (trial_.x[t + 1](j) = trial_.x[t](j)) - plan.x[t](j);
      model_.coordinates().wrap(offset_);
      for (Index i = 0; i < m_; ++i) {
        Scalar sum = plan.u[t](i) + (length > 0 ? length * k_[t](i) : 0);
        for (Index j = 0; j < n_; ++j) sum += plan.K[t](i, j) * offset_(j);
        u(i) = sum;
      }
      limits_.project(before(trial_, t), u, changes(t));
      if (task_.cost) trial_.cost += task_.cost(trial_.x[t], u);
      if (task_.target) trial_.cost += target_at(t)(trial_.x[t], u);
      stepper_.advance(model_, dt(), trial_.x[t + 1], u, task_.stride);
      if (saturation_.active) saturation_.clamp(trial_.x[t + 1]);
    }
    if (task_.final_cost) trial_.cost += task_.final_cost(trial_.x.back());
    if (task_.target) trial_.cost += task_.target->final_factor * target_at(task_.horizon)(trial_.x.back());
    return trial_.cost;
  }

  void accept(Trajectory<M>& plan) {
    plan.x.swap(trial_.x);
    plan.u.swap(trial_.u);
    plan.cost = trial_.cost;
  }

  /// Returns the length of the step that it took, or 0.
  Scalar line_search(const State& x, Trajectory<M>& plan) {
    for (const Scalar length : {Scalar(1), Scalar(0.4), Scalar(0.1), Scalar(0.02)}) {
      if (!(roll_out(x, plan, length) < plan.cost)) continue;
      accept(plan);
      plan.damping *= length == 1 ? Scalar(0.2) : 1;
      return length;
    }
    plan.damping = std::clamp<Scalar>(10 * plan.damping, 1, largest_damping);
    return 0;
  }

  /// Adds the value after step t, pulled back through that step, to the expansion. A clamped state does not
  /// move.
  void pull_back(const Trajectory<M>& plan, Index t) {
    for (Index i = 0; i < n_; ++i) {
      offset_(i) = plan.x[t](i);
      if (plan.x[t + 1](i) > saturation_.lower(i) && plan.x[t + 1](i) < saturation_.upper(i)) continue;
      for (Index j = 0; j < n_; ++j) value_(i, j) = value_(j, i) = 0;
      value_(i, n_) = 0;
    }
    stepper_.linearise(model_, dt(), offset_, plan.u[t], task_.stride);
    const auto tangent = detail::patch(stepper_.tangent()), pulled = detail::patch(pulled_);
    detail::set_product(pulled, tangent, detail::patch(value_));
    detail::add_product(detail::patch(expansion_.hessian), pulled.corner(n_ + m_, n_), tangent.transposed());
    for (Index i = 0; i < n_ + m_; ++i) expansion_.gradient(i) += pulled(i, n_);
  }

  /// Sets value_ from the expansion, with the input following d = k + K dx. Returns the predicted gain.
  Scalar close_loop(const Input& k, const Matrix<Scalar>& K) {
    const Vector<Scalar>& q = expansion_.gradient;
    const Matrix<Scalar>& Q = expansion_.hessian;
    take_state_terms();
    Scalar gain = 0;
    for (Index a = 0; a < m_; ++a) {
      // residual = this input's row of Quu [K k] + [Qux qu]
      for (Index j = 0; j < n_; ++j) residual_(j) = Q(n_ + a, j);
      residual_(n_) = q(n_ + a);
      for (Index b = 0; b < m_; ++b) {
        for (Index j = 0; j < n_; ++j) residual_(j) += Q(n_ + a, n_ + b) * K(b, j);
        residual_(n_) += Q(n_ + a, n_ + b) * k(b);
      }
      gain -= k(a) * (q(n_ + a) + residual_(n_)) / 2;
      for (Index i = 0; i < n_; ++i) {
        const Scalar own = K(a, i), cross = Q(n_ + a, i);
        for (Index j = 0; j <= i; ++j) value_(j, i) = value_(i, j) += own * residual_(j) + cross * K(a, j);
        value_(i, n_) += own * residual_(n_) + cross * k(a);
      }
    }
    return gain;
  }

  void take_state_terms() {
    for (Index j = 0; j < n_; ++j) {
      for (Index i = 0; i < n_; ++i) value_(i, j) = expansion_.hessian(i, j);
      value_(j, n_) = expansion_.gradient(j);
    }
  }

  /// Sets terms_ to [Quu Qux qu], damped.
  void take_input_terms(Scalar damping) {
    const Matrix<Scalar>& Q = expansion_.hessian;
    Scalar trace = 0;
    for (Index i = 0; i < m_; ++i) {
      for (Index j = 0; j < m_; ++j) terms_(i, j) = Q(n_ + i, n_ + j);
      for (Index j = 0; j < n_; ++j) terms_(i, m_ + j) = Q(n_ + i, j);
      terms_(i, m_ + n_) = expansion_.gradient(n_ + i);
      trace += terms_(i, i);
    }
    const Scalar share = (damping + std::numeric_limits<Scalar>::epsilon()) / static_cast<Scalar>(m_);
    for (Index i = 0; i < m_; ++i) terms_(i, i) += share * trace + Scalar(1e-12);
  }

  /// The Riccati recursion on the value. Sets k and K, and returns the predicted gain.
  Scalar backward_pass(Trajectory<M>& plan, bool continued = false) {
    Vector<Scalar>& q = expansion_.gradient;
    Matrix<Scalar>& Q = expansion_.hessian;
    const auto expand = [&](bool given, const auto& cost, Index t, const Input& u, Scalar factor) {
      const State& x = plan.x[t];
      given ? expansion_.expand(cost, x, u) : expansion_.clear();
      if (task_.target) target_at(t).expand(x, u, factor, q, Q);
    };
    const auto last = [&](const State& x, const Input&) { return task_.final_cost(x); };
    expand(bool(task_.final_cost), last, task_.horizon, previous_,
           task_.target ? task_.target->final_factor : 0);
    if (!continued) take_state_terms();
    Scalar gain = 0;
    for (Index t = task_.horizon; t-- > 0;) {
      expand(bool(task_.cost), task_.cost, t, plan.u[t], 1);
      pull_back(plan, t);
      take_input_terms(plan.damping);
      step_.solve(limits_, before(plan, t), changes(t), plan.u[t], terms_, k_[t], plan.K[t]);
      gain += close_loop(k_[t], plan.K[t]);
    }
    return gain;
  }

  M model_;
  Outcome outcome_;
  Task<M> task_;
  Index n_, m_;
  InputSet<Scalar, M::fixed_inputs> limits_;
  Bounds<Scalar, M::fixed_states> saturation_;
  detail::QuadraticCost<M> expansion_;
  detail::LimitedStep<Scalar, M::fixed_inputs> step_;
  Trajectory<M> trial_;
  std::vector<Input> k_;
  Stepper<M> stepper_;
  State offset_;
  Input previous_;
  Matrix<Scalar> value_;  // its Hessian in the state, and then its gradient
  Matrix<Scalar> pulled_, terms_, preview_;
  Vector<Scalar> residual_;
  bool previewing_ = false;
};

template <Dynamics M>
void Ilqr<M>::stay(const State& x, Trajectory<M>& plan) {
  if (!outcome_ || x.size() != n_ || !x.allFinite() || !fits(plan)) return;
  std::fill(plan.x.begin(), plan.x.end(), x);
  std::fill(plan.u.begin(), plan.u.end(), previous_ = limits_.safe());
  plan.damping = 0;
  backward_pass(plan);
  for (Index t = 0; t < task_.horizon; ++t) plan.u[t] += k_[t];
}

template <Dynamics M>
Status Ilqr<M>::improve(const State& x, const Input& previous, Trajectory<M>& plan, int iterations,
                        Scalar enough) {
  if (!outcome_) return outcome_.status;
  if (x.size() != n_ || previous.size() != m_ || !fits(plan)) return Status::wrong_size;
  if (!x.allFinite() || !previous.allFinite()) return Status::non_finite;
  previous_ = previous;
  limits_.project(previous_);
  stepper_.tune(stepper_.take_rates().mean, step_share, most_substeps);
  if (!std::isfinite(roll_out(x, plan, 0))) return Status::non_finite;
  accept(plan);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    const Scalar gain = backward_pass(plan), size = std::abs(plan.cost);
    const bool trusted = plan.damping <= 1;
    if (gain <= tolerance * size && trusted) return Status::ok;
    const Scalar length = line_search(x, plan);
    if (length == 1 && gain <= enough * size && trusted) return Status::ok;
    if (length == 0 && plan.damping >= largest_damping) break;
  }
  return Status::not_converged;
}

PROBEDYN_PRECOMPILE_FOR_MODELS(Ilqr);

}  // namespace probedyn
