#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "probedyn/control/target_cost.hpp"
#include "probedyn/design/linear_sketch.hpp"
#include "probedyn/loops/detail/rest_point.hpp"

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

  /// The share of the inputs' reach that is worth exploring with. A motor far stronger than gravity would
  /// only spin a joint that has none. An input with a ramp is no force, and keeps all.
  double useful_power = 1;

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
        leeway_(start_),
        stiffness_(Eigen::MatrixXd::Zero(std::ssize(model.rates()), std::ssize(model.rates()))),
        rest_(model) {}

  const State& start() const { return start_; }

  /// From the target to the model's equilibrium beside it.
  const State& offset() const { return rest_.offset; }

  /// `known(i)` is how far state i moved before this run.
  void see(const State& x, bool first, std::invocable<Index> auto known) {
    if (first) start_ = x, seen_.setZero(), distance_.setZero();
    for (Index i = 0; i < x.size(); ++i)
      seen_(i) = std::max({seen_(i), std::abs(x(i) - start_(i)), known(i)});
  }

  /// The sizes are those of the farthest target so far. `delay` is in samples.
  void measure(const M& model, const Setting<M>& setting, Index delay) {
    for (Index i = 0; i < seen_.size(); ++i) {
      const bool angle = model.coordinates().is_angle(i);
      span_(i) = angle ? std::min(seen_(i) / 2, small_angle) : seen_(i) / 2;
      distance_(i) =
          std::isnan(target(i))
              ? 0
              : std::max(distance_(i), std::abs(model.coordinates().offset(i, target(i), start_(i))));
    }
    const double falling = fall_time(model, setting);
    sketch_.draw(model, setting.dt, start_, span_, setting.inputs.safe(), setting.inputs.reach());
    // A state that need not move must still come back from where exploration took it.
    for (Index i = 0; i < seen_.size(); ++i) {
      const double least = model.coordinates().is_angle(i) ? small_angle : span_(i) / 4;
      length_(i) = std::isnan(target(i)) ? 0 : std::max(distance_(i), least);
    }
    sketch_.time_to_move(setting.inputs.reach(), length_, times_);
    swing = std::max({times_.maxCoeff(), falling, least_swing + 2 * static_cast<double>(delay)});

    const auto& step = sketch_.power(0);
    double largest_move = 0;
    const auto push = [&](Index speed) {
      return setting.dt *
             step.row(speed).tail(model.inputs()).cwiseProduct(setting.inputs.reach().transpose()).norm();
    };
    useful_power = 1;
    for (const auto& [position, speed] : model.rates()) {
      if (falling > 0 && setting.inputs.ramp() == 0 && model.coordinates().is_angle(position) &&
          !std::isnan(target(position)))
        useful_power =
            std::min(useful_power, gravities * std::pow(std::numbers::pi / falling, 2) / push(speed));
    }
    for (Index i = 0; i < seen_.size(); ++i) {
      length_(i) = model.coordinates().is_angle(i) ? 1 : std::max(distance_(i), seen_(i));
      for (const auto& [position, speed] : model.rates()) {
        if (position != i || (model.coordinates().is_angle(i) && !std::isnan(target(i)))) continue;
        // As far as the inputs can throw it in a swing.
        length_(i) = std::max(distance_(i), throw_share * push(speed) * swing * swing);
      }
      if (setting.limits.closed(i)) length_(i) = std::min(length_(i), setting.limits.radius(i));
      if (!(length_(i) > 0)) length_(i) = 1;
      largest_move = std::max(largest_move, distance_(i) / length_(i));
    }
    tolerance = target * 0 + std::clamp(largest_move / 10, least_tolerance, most_tolerance) * length_;
  }

  /// With `walls_only`, the rest is left to the user's own cost. Near the target the plant needs less room to
  /// move in, and each state gets the weight to keep the tolerance that was `asked` for, unless that is NaN.
  void write(const M& model, const Setting<M>& setting, bool walls_only, const State* asked,
             TargetCost<M>& cost) {
    const auto length = [&](Index i) {
      if (asked == nullptr || std::isnan(target(i))) return length_(i);
      if (std::isnan((*asked)(i))) return model.coordinates().is_angle(i) ? length_(i) : length_(i) / 2;
      return std::clamp((*asked)(i) / most_tolerance, length_(i) / most_stiffening, length_(i));
    };
    const double unit_time = swing * setting.dt / std::numbers::pi;
    place(model, cost.state);
    for (Index i = 0; i < seen_.size(); ++i)
      leeway_(i) = std::isnan(target(i)) ? 0 : most_tolerance * length_(i);
    for (const auto& [position, speed] : model.rates()) leeway_(speed) = 0;
    rest_.find(model, setting, cost.state, leeway_);
    cost.state += rest_.offset;
    for (Index i = 0; i < seen_.size(); ++i) {
      const bool confined = setting.limits.closed(i);
      cost.state_weight(i) = std::isnan(target(i)) || walls_only ? 0 : 1 / (length(i) * length(i));
      cost.periodic(i) = model.coordinates().is_angle(i) && !confined ? 1 : 0;
      const double middle = std::isnan(target(i)) && confined ? setting.limits.centre(i) : cost.state(i);
      const double below = middle - setting.limits.lower(i), above = setting.limits.upper(i) - middle;
      cost.low_wall(i) = middle - wall_share * below;
      cost.high_wall(i) = middle + wall_share * above;
      cost.wall_weight(i) = wall_cost / std::pow((1 - wall_share) * std::min(below, above), 2);
    }
    for (const auto& [position, speed] : model.rates()) {
      cost.state_weight(speed) = walls_only ? 0 : speed_cost * std::pow(unit_time / length(position), 2);
    }
    cost.input = rest_.input;
    cost.input_weight = (walls_only ? 0 : input_cost) * setting.inputs.reach().cwiseAbs2().cwiseInverse();
    cost.final_factor = final_steps;
  }

  void serialise(Archive auto& archive, int version) {
    archive.sized(tolerance, swing, start_, seen_, length_, rest_.input);
    if (version >= 2) archive.sized(target, distance_, rest_.offset);
    if (version >= 3) archive(useful_power);
  }

 private:
  static constexpr double small_angle = 0.3;                              // rad
  static constexpr double least_swing = 6;                                // samples
  static constexpr double least_tolerance = 0.02, most_tolerance = 0.15;  // of a state's length
  static constexpr double longest_fall = 2000;                            // samples
  static constexpr double gravities = 2;                                  // that exploration may give a joint
  static constexpr double most_stiffening = 10;
  static constexpr double wall_share = 0.7;    // of the way from the target to a limit
  static constexpr double throw_share = 0.25;  // of acceleration * swing^2
  // Beside an error of one length, which costs 1: being on a limit, a speed of a length in swing / pi, a full
  // input, and the end of the horizon.
  static constexpr double wall_cost = 20, speed_cost = 0.1, input_cost = 0.05, final_steps = 5;

  /// Sets x to the target at rest, with a free state where it started.
  void place(const M& model, State& x) const {
    x = target.array().isNaN().select(start_, target);
    for (const auto& [position, speed] : model.rates())
      x(speed) = std::isnan(target(speed)) ? 0 : target(speed);
  }

  /// A joint with no motor moves at the pace of its own swing or fall, however strong the inputs are. Returns
  /// half the period of that at the target, in samples, or 0 if every joint has a motor.
  double fall_time(const M& model, const Setting<M>& setting) {
    if (std::ssize(model.rates()) <= model.inputs()) return 0;
    place(model, leeway_);
    const auto& joints = model.rates();
    stiffness_.setZero();
    for (Index j = 0; j < stiffness_.cols(); ++j) {
      const Index position = joints[j][0];
      const double reach =
          std::max(span_(position), model.coordinates().is_angle(position) ? small_angle : 0);
      const double centre = leeway_(position);
      for (const double side : {reach, -reach}) {
        leeway_(position) = centre + side, model.drift(leeway_, rest_.input, times_);
        for (Index i = 0; i < stiffness_.rows() && reach > 0; ++i)
          stiffness_(i, j) += times_(joints[i][1]) / (2 * side);
      }
      leeway_(position) = centre;
    }
    // Two joints may fall only through each other, as a ball and its beam do.
    const double stiffness = std::sqrt(stiffness_.cwiseProduct(stiffness_.transpose()).cwiseAbs().maxCoeff());
    return stiffness > 0 ? std::min(std::numbers::pi / std::sqrt(stiffness) / setting.dt, longest_fall) : 0;
  }

  LinearSketch<M> sketch_;
  State start_, seen_, span_, distance_, times_;
  State length_;  // an error of this size costs 1
  State leeway_;
  Eigen::MatrixXd stiffness_;
  RestPoint<M> rest_;
};

}  // namespace probedyn::detail
