#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "probedyn/control/target_cost.hpp"
#include "probedyn/design/detail/linear_sketch.hpp"
#include "probedyn/design/setting.hpp"

namespace probedyn::detail {

/// How long and how large a task is, read off the learned model, and the cost that follows from that.
template <DynamicsModel M>
class TaskSizes {
 public:
  using State = typename M::State;
  using Input = typename M::Input;

  State target;      ///< NaN where a state is free
  State tolerance;   ///< likewise
  double swing = 0;  ///< samples in which the inputs move the slowest state, or half its natural period

  /// `goal` has an entry for each state. The speeds of `rates` are brought to rest.
  TaskSizes(const M& model, const State& goal)
      : target(goal),
        tolerance(goal),
        sketch_(model),
        start_(State::Zero(model.states())),
        seen_(start_),
        span_(start_),
        distance_(start_),
        times_(start_),
        length_(start_),
        drift_(start_),
        rest_(Input::Zero(model.inputs())) {
    A_.setZero(model.states(), model.states());
    B_.setZero(model.states(), model.inputs());
  }

  const State& start() const { return start_; }

  void see(const State& x, bool first) {
    if (first) start_ = x, seen_.setZero();
    seen_ = seen_.cwiseMax((x - start_).cwiseAbs());
  }

  void measure(const M& model, const Setting<M>& setting) {
    for (Index i = 0; i < seen_.size(); ++i) {
      const bool angle = model.coordinates().is_angle(i);
      span_(i) = angle ? std::min(seen_(i) / 2, small_angle) : seen_(i) / 2;
      distance_(i) =
          std::isnan(target(i)) ? 0 : std::abs(model.coordinates().offset(i, target(i), start_(i)));
    }
    sketch_.draw(model, setting.dt, start_, span_, setting.inputs.safe(), setting.inputs.reach());
    // A state that need not move must still come back from where exploration took it.
    for (Index i = 0; i < seen_.size(); ++i)
      length_(i) = std::isnan(target(i)) ? 0 : std::max(distance_(i), span_(i) / 4);
    sketch_.time_to_move(setting.inputs.reach(), length_, times_);
    swing = std::max(times_.maxCoeff(), least_swing);

    const auto& step = sketch_.power(0);
    double largest_move = 0;
    for (Index i = 0; i < seen_.size(); ++i) {
      length_(i) = model.coordinates().is_angle(i) ? 1 : std::max(distance_(i), seen_(i));
      for (const auto& [position, speed] : model.rates()) {
        if (position != i || model.coordinates().is_angle(i)) continue;
        // As far as the inputs can throw it in a swing.
        const double push =
            step.row(speed).tail(rest_.size()).cwiseProduct(setting.inputs.reach().transpose()).norm();
        length_(i) = std::max(distance_(i), throw_share * push * setting.dt * swing * swing);
      }
      if (setting.limits.closed(i)) length_(i) = std::min(length_(i), setting.limits.radius(i));
      if (!(length_(i) > 0)) length_(i) = 1;
      largest_move = std::max(largest_move, distance_(i) / length_(i));
    }
    tolerance = target * 0 + std::clamp(largest_move / 10, least_tolerance, most_tolerance) * length_;
  }

  /// With `walls_only`, the rest is left to the user's own cost.
  void write(const M& model, const Setting<M>& setting, bool walls_only, TargetCost<M>& cost) {
    const double unit_time = swing * setting.dt / std::numbers::pi;
    for (Index i = 0; i < seen_.size(); ++i) {
      const bool confined = setting.limits.closed(i);
      cost.state(i) = std::isnan(target(i)) ? start_(i) : target(i);
      cost.state_weight(i) = std::isnan(target(i)) || walls_only ? 0 : 1 / (length_(i) * length_(i));
      cost.periodic(i) = model.coordinates().is_angle(i) && !confined ? 1 : 0;
      const double middle = std::isnan(target(i)) && confined ? setting.limits.centre(i) : cost.state(i);
      const double below = middle - setting.limits.lower(i), above = setting.limits.upper(i) - middle;
      cost.low_wall(i) = middle - wall_share * below;
      cost.high_wall(i) = middle + wall_share * above;
      cost.wall_weight(i) = wall_cost / std::pow((1 - wall_share) * std::min(below, above), 2);
    }
    for (const auto& [position, speed] : model.rates()) {
      if (std::isnan(target(speed))) cost.state(speed) = 0;
      cost.state_weight(speed) = walls_only ? 0 : speed_cost * std::pow(unit_time / length_(position), 2);
    }
    cost.input = holding_input(model, setting, cost.state);
    cost.input_weight = (walls_only ? 0 : input_cost) * setting.inputs.reach().cwiseAbs2().cwiseInverse();
    cost.final_factor = final_steps;
  }

  void serialise(Archive auto& archive) { archive.sized(tolerance, swing, start_, seen_, length_, rest_); }

 private:
  static constexpr double small_angle = 0.3;                              // rad
  static constexpr double least_swing = 3;                                // samples
  static constexpr double least_tolerance = 0.02, most_tolerance = 0.15;  // of a state's length
  static constexpr double wall_share = 0.7;    // of the way from the target to a limit
  static constexpr double throw_share = 0.25;  // of acceleration * swing^2
  // Beside an error of one length, which costs 1: being on a limit, a speed of a length in swing / pi, a full
  // input, and the end of the horizon.
  static constexpr double wall_cost = 20, speed_cost = 0.1, input_cost = 0.05, final_steps = 5;

  /// A sweep of least squares, from the last answer, for the input that keeps the plant at x.
  const Input& holding_input(const M& model, const Setting<M>& setting, const State& x) {
    setting.inputs.project(rest_);
    model.drift(x, rest_, drift_);
    model.linearise(x, rest_, A_, B_);
    // Each row counts in units of what the inputs can do to it.
    for (Index i = 0; i < x.size(); ++i) {
      const double unit = B_.row(i).cwiseProduct(setting.inputs.reach().transpose()).norm();
      B_.row(i) *= unit > 0 ? 1 / unit : 0;
      drift_(i) *= unit > 0 ? 1 / unit : 0;
    }
    for (Index j = 0; j < rest_.size(); ++j) {
      const double change = -B_.col(j).dot(drift_) / B_.col(j).squaredNorm();
      if (!std::isfinite(change)) continue;
      rest_(j) += change;
      drift_ += change * B_.col(j);
    }
    setting.inputs.project(rest_);
    return rest_;
  }

  LinearSketch<M> sketch_;
  State start_, seen_, span_, distance_, times_;
  State length_;  // an error of this size costs 1
  State drift_;
  Input rest_;
  Matrix<double, M::fixed_states, M::fixed_states> A_;
  Matrix<double, M::fixed_states, M::fixed_inputs> B_;
};

}  // namespace probedyn::detail
