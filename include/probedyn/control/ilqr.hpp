#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/control/detail/limited_step.hpp"
#include "probedyn/control/detail/quadratic_cost.hpp"
#include "probedyn/control/target_cost.hpp"
#include "probedyn/models/stepper.hpp"

namespace probedyn {

inline constexpr Index max_task_horizon = 100000;

/// Minimise the sum of cost(x_t, u_t) over the horizon, plus final_cost at its end, and `target` if there is
/// one.
template <Dynamics M>
struct Task {
  using Scalar = typename M::Scalar;

  double dt = 0;
  Index horizon = 0;     ///< steps
  InputLimits inputs{};  ///< `hold` must be 1
  std::function<Scalar(const typename M::State& x, const typename M::Input& u)>
      cost{};                                                      ///< smooth; it is differenced
  std::function<Scalar(const typename M::State& x)> final_cost{};  ///< optional
  Box saturation{};  ///< where the plant clamps its own state, if it does
  std::optional<TargetCost<M>> target{};
  Index stride = 1;  ///< samples in a step, over which the planned input is held

  Outcome check(const M& model) const {
    if (!model.check()) return model.check();
    if (!(dt > 0 && std::isfinite(dt))) return Status::invalid_time_step;
    if (horizon > max_task_horizon) return {Status::too_large, "the horizon is limited to 100000 steps"};
    if (horizon < 1 || stride < 1 || stride > max_task_horizon || !(cost || target) || inputs.hold != 1)
      return {Status::invalid_option, "a task needs a cost, a positive horizon and stride, and a hold of 1"};
    if (target && (target->state.size() != model.states() || target->input.size() != model.inputs()))
      return {Status::wrong_size, "the target cost was built for a model of other sizes"};
    if (Outcome outcome = inputs.check(model.inputs()); !outcome) return outcome;
    return saturation.check("saturation", model.states());
  }
};

/// A plan: near x[t], apply u[t] + K[t] (x - x[t]).
template <Dynamics M>
struct Trajectory {
  using Scalar = typename M::Scalar;

  std::vector<typename M::State> x;  ///< one more than the inputs
  std::vector<typename M::Input> u;
  std::vector<Matrix<Scalar>> K;
  Scalar cost = std::numeric_limits<Scalar>::infinity();
  Scalar damping = 0;  ///< the optimiser's, kept for a warm start

  Trajectory(const M& model, Index horizon)
      : x(horizon + 1, M::State::Zero(model.states())),
        u(horizon, M::Input::Zero(model.inputs())),
        K(horizon, Matrix<Scalar>::Zero(model.inputs(), model.states())) {}

  /// Moves on by a share of a step, repeating the last.
  void shift(Scalar share = 1) {
    const auto slide = [share](auto& steps) {
      for (std::size_t t = 1; t < steps.size(); ++t)
        steps[t - 1] = (1 - share) * steps[t - 1] + share * steps[t];
    };
    slide(x), slide(u), slide(K);
  }

  void serialise(Archive auto& archive) { archive.sized(x, u, K, cost, damping); }
};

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
        F_(n_, n_ + m_),
        VF_(n_, n_ + m_),
        V_(n_, n_),
        H_(m_, m_),
        HK_(m_, n_),
        v_(n_),
        pull_(m_) {}

  const Outcome& check() const { return outcome_; }
  const M& model() const { return model_; }
  Index stride() const { return task_.stride; }

  /// These may change between calls, but keep their sizes. target() needs a task that has one.
  M& model() { return model_; }
  TargetCost<M>& target() { return *task_.target; }
  void set_stride(Index stride) { task_.stride = std::clamp<Index>(stride, 1, max_task_horizon); }

  const InputSet<Scalar, M::fixed_inputs>& limits() const { return limits_; }

  /// A trajectory of the right sizes with zero inputs, to fill and improve.
  Trajectory<M> blank() const { return {model_, task_.horizon}; }

  /// Sets `plan`, from blank(), to the feedback that tries to stay at x. On an unstable plant that is a far
  /// better start than any inputs without feedback, which run away.
  void stay(const State& x, Trajectory<M>& plan) {
    if (!outcome_ || x.size() != n_ || !x.allFinite() || !fits(plan)) return;
    std::fill(plan.x.begin(), plan.x.end(), x);
    std::fill(plan.u.begin(), plan.u.end(), previous_ = limits_.safe());
    plan.damping = 0;
    backward_pass(plan);
    for (Index t = 0; t < task_.horizon; ++t) plan.u[t] += k_[t];
  }

  /// Rolls `plan` out from x under its own feedback, and improves it at most `iterations` times. `previous`
  /// is the input before the first, for rate limits. Returns ok once converged and not_converged before;
  /// either way the plan keeps the limits and is no worse. Any other status leaves it as it was.
  Status improve(const State& x, const Input& previous, Trajectory<M>& plan, int iterations) {
    if (!outcome_) return outcome_.status;
    if (x.size() != n_ || previous.size() != m_ || !fits(plan)) return Status::wrong_size;
    if (!x.allFinite() || !previous.allFinite()) return Status::non_finite;
    previous_ = previous;
    limits_.project(previous_);
    stepper_.tune(stepper_.take_rates().mean, step_share, most_substeps);
    if (!std::isfinite(roll_out(x, plan, 0))) return Status::non_finite;
    accept(plan);
    for (int iteration = 0; iteration < iterations; ++iteration) {
      if (backward_pass(plan) <= tolerance * std::abs(plan.cost) && plan.damping <= 1) return Status::ok;
      if (!line_search(x, plan) && plan.damping >= largest_damping) break;
    }
    return Status::not_converged;
  }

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

  /// Fills trial_ with the plan's feedback and `length` times the last step, and returns its cost.
  Scalar roll_out(const State& x, const Trajectory<M>& plan, Scalar length) {
    trial_.x[0] = x;
    trial_.cost = 0;
    for (Index t = 0; t < task_.horizon; ++t) {
      Input& u = trial_.u[t];
      offset_ = trial_.x[t] - plan.x[t];
      model_.coordinates().wrap(offset_);
      u = plan.u[t] + plan.K[t].lazyProduct(offset_);
      if (length > 0) u += length * k_[t];
      limits_.project(before(trial_, t), u, changes(t));
      if (task_.cost) trial_.cost += task_.cost(trial_.x[t], u);
      if (task_.target) trial_.cost += (*task_.target)(trial_.x[t], u);
      stepper_.advance(model_, dt(), trial_.x[t + 1] = trial_.x[t], u, task_.stride);
      saturation_.clamp(trial_.x[t + 1]);
    }
    if (task_.final_cost) trial_.cost += task_.final_cost(trial_.x.back());
    if (task_.target) trial_.cost += task_.target->final_factor * (*task_.target)(trial_.x.back());
    return trial_.cost;
  }

  void accept(Trajectory<M>& plan) {
    plan.x.swap(trial_.x);
    plan.u.swap(trial_.u);
    plan.cost = trial_.cost;
  }

  bool line_search(const State& x, Trajectory<M>& plan) {
    for (const Scalar length : {Scalar(1), Scalar(0.4), Scalar(0.1), Scalar(0.02)}) {
      if (!(roll_out(x, plan, length) < plan.cost)) continue;
      accept(plan);
      plan.damping *= length == 1 ? Scalar(0.2) : 1;
      return true;
    }
    plan.damping = std::clamp<Scalar>(10 * plan.damping, 1, largest_damping);
    return false;
  }

  /// F = [dx'/dx, dx'/du] at step t. A clamped state does not move.
  void linearise(const Trajectory<M>& plan, Index t) {
    stepper_.linearise(model_, dt(), offset_ = plan.x[t], plan.u[t], task_.stride);
    F_ = stepper_.tangent().transpose();
    for (Index i = 0; i < n_; ++i) {
      if (plan.x[t + 1](i) <= saturation_.lower(i) || plan.x[t + 1](i) >= saturation_.upper(i))
        F_.row(i).setZero();
    }
  }

  /// The Riccati recursion on the value's gradient v and Hessian V. Sets k and K, and returns the predicted
  /// gain.
  Scalar backward_pass(Trajectory<M>& plan) {
    Vector<Scalar>& q = expansion_.gradient;
    Matrix<Scalar>& Q = expansion_.hessian;
    const auto expand = [&](bool given, const auto& cost, const State& x, const Input& u, Scalar factor) {
      given ? expansion_.expand(cost, x, u) : expansion_.clear();
      if (task_.target) task_.target->expand(x, u, factor, q, Q);
    };
    const auto last = [&](const State& x, const Input&) { return task_.final_cost(x); };
    expand(bool(task_.final_cost), last, plan.x.back(), previous_,
           task_.target ? task_.target->final_factor : 0);
    v_ = q.head(n_);
    V_ = Q.topLeftCorner(n_, n_);
    Scalar gain = 0;
    for (Index t = task_.horizon; t-- > 0;) {
      linearise(plan, t);
      expand(bool(task_.cost), task_.cost, plan.x[t], plan.u[t], 1);
      VF_ = V_.lazyProduct(F_);
      Q += F_.transpose().lazyProduct(VF_);
      q += F_.transpose().lazyProduct(v_);

      const auto Quu = Q.bottomRightCorner(m_, m_);
      const auto Qux = Q.bottomLeftCorner(m_, n_);
      Matrix<Scalar>& K = plan.K[t];
      H_ = Quu;
      H_.diagonal().array() +=
          (plan.damping + std::numeric_limits<Scalar>::epsilon()) * Quu.trace() / static_cast<Scalar>(m_) +
          Scalar(1e-12);
      step_.solve(limits_, before(plan, t), changes(t), plan.u[t], H_, q.tail(m_), Qux, k_[t], K);
      if (!K.allFinite()) K.setZero();

      pull_ = q.tail(m_) + Quu.lazyProduct(k_[t]);
      gain -= k_[t].dot(q.tail(m_) + pull_) / 2;
      v_ = q.head(n_) + K.transpose().lazyProduct(pull_) + Qux.transpose().lazyProduct(k_[t]);
      HK_ = Quu.lazyProduct(K) + Qux;
      V_ = Q.topLeftCorner(n_, n_) + K.transpose().lazyProduct(HK_) + Qux.transpose().lazyProduct(K);
      V_.template triangularView<Eigen::StrictlyUpper>() = V_.transpose();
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
  Matrix<Scalar> F_, VF_, V_, H_, HK_;
  Vector<Scalar> v_, pull_;
};

}  // namespace probedyn
