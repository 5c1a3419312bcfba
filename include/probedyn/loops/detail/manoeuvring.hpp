#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/loops/detail/manoeuvre_tracker.hpp"

namespace probedyn::detail {

/// How a task reaches a target at which its plant falls in more ways than it has inputs. A receding horizon
/// is too short for that, and its feedback too coarse. Instead the planner calms the plant while a whole
/// manoeuvre is sought; that is tracked, and the target caught and held. After a fall it starts again, on a
/// model that has seen the fall. Nothing allocates after construction.
template <DynamicsModel M>
class Manoeuvring {
 public:
  using State = typename M::State;
  using Input = typename M::Input;

  enum class Phase { unused, calming, tracking, holding };

  /// `inputs` must have a hold of 1.
  Manoeuvring(const M& model, double dt, const InputLimits& inputs, std::uint64_t seed)
      : dt_(dt),
        iterations_(static_cast<int>(std::clamp(dt / iteration_time, 1.0, most_iterations))),
        search_(model, dt, inputs, seed),
        tracker_(model, dt, inputs),
        offset_(State::Zero(model.states())),
        end_(offset_),
        drift_(offset_),
        stiffness_(Eigen::MatrixXd::Zero(std::ssize(model.rates()), std::ssize(model.rates()))),
        power_(stiffness_),
        product_(stiffness_) {
    A_.setZero(model.states(), model.states());
    B_.setZero(model.states(), model.inputs());
  }

  Phase phase() const { return phase_; }
  void set_phase(Phase phase) {
    if (phase_ != Phase::tracking || phase != Phase::holding) tracker_.restart();
    phase_ = phase, sample_ = 0;
  }

  bool needed(const M& model, const TargetCost<M>& task) {
    return unstable_modes(model, task) > model.inputs();
  }

  /// At the task's target. With K and D the slopes of the
  /// accelerations in the positions and the speeds, those that grow faster than r are as many as the positive
  /// eigenvalues of K + r D - r^2. They are real, so the signs of its characteristic polynomial count them.
  /// D is a secant, which does not take dry friction for heavy damping.
  Index unstable_modes(const M& model, const TargetCost<M>& task) {
    model.linearise(task.state, task.input, A_, B_);
    const auto& joints = model.rates();
    const Index n = stiffness_.rows();
    for (Index i = 0; i < n * n; ++i) stiffness_(i % n, i / n) = A_(joints[i % n][1], joints[i / n][0]);
    const double least_rate = std::sqrt(negligible * fastest_rate(stiffness_));
    stiffness_.diagonal().array() -= least_rate * least_rate;
    for (Index j = 0; j < n; ++j) {
      const Index speed = joints[j][1];
      const double span = 1 / std::sqrt(task.state_weight(speed));
      for (const double reach : {span, -span}) {
        (offset_ = task.state)(speed) += reach;
        model.drift(offset_, task.input, drift_);
        for (Index i = 0; i < n; ++i) stiffness_(i, j) += least_rate * drift_(joints[i][1]) / (2 * reach);
      }
    }
    power_.setIdentity();
    Index unstable = 0;
    double last = 1;
    for (Index k = 1; k <= n; ++k) {
      set_product(patch(product_), patch(stiffness_), patch(power_));
      const double coefficient = -product_.trace() / static_cast<double>(k);
      unstable += coefficient * std::exchange(last, coefficient) < 0 ? 1 : 0;
      (power_ = product_).diagonal().array() += coefficient;
    }
    return unstable;
  }

  /// Whether exploration has taken the plant so far from `start` that it should be calmed, and then until it
  /// is half as far. Gentle motions teach such a plant best.
  bool stirred(const M& model, const TargetCost<M>& task, const State& x, const State& start) {
    return error(model, task, x, start) > (phase_ == Phase::calming ? calm : 2 * calm);
  }

  /// Makes a planner's cost the one that takes the plant's energy out.
  static void aim_to_calm(const M& model, const State& start, const TargetCost<M>& task,
                          TargetCost<M>& cost) {
    cost.state = start;
    for (const auto& [position, speed] : model.rates())
      cost.state_weight(speed) = calming_factor * task.state_weight(speed);
  }

  /// Once a choice while it is calming the plant towards `start`. Returns whether the manoeuvre begins.
  bool prepare(const M& model, const State& start, const TargetCost<M>& task, double swing, const State& x,
               double ramp) {
    if (sample_ == 0 || search_.done()) {
      if (error(model, task, x, start) > calm) return sample_ = 0, false;
      search_.aim(model, task, swing, ramp);
      search_.begin();
    }
    ++sample_;
    for (int done = 0; done < iterations_; ++done) search_.advance(x);
    if (search_.found()) set_phase(Phase::tracking);
    return search_.found();
  }

  /// Once a choice while it holds. Such a plant is so sensitive that the gain must follow the model.
  void keep_up(const M& model, const TargetCost<M>& task, double swing, double ramp) {
    if (sample_++ % (1 + static_cast<Index>(swing / refreshes)) == 0) search_.aim(model, task, swing, ramp);
  }

  /// Sets u while it is tracking or holding. Returns false, and goes back to calming, if the plant is lost.
  bool steer(const M& model, const TargetCost<M>& task, const State& x, const Input& previous, double ramp,
             Input& u) {
    const Manoeuvre<M>& plan = search_.result();
    const bool tracking = phase_ == Phase::tracking;
    const Index sample = tracking ? sample_++ : plan.samples();
    tracking ? plan.nominal(model, dt_, sample, offset_) : void(offset_ = task.state);
    error(model, task, x, offset_);
    end_ = task.state;
    if (tracking || sample_ <= 1) waypoint_ = end_;
    for (const auto& [position, speed] : model.rates()) {
      const double leeway = plan.leeway(position);
      if (model.coordinates().is_angle(position) && std::abs(offset_(position)) > leeway)
        return set_phase(Phase::calming), false;
      if (model.coordinates().is_angle(position)) continue;
      // A jump to a new target would tip the plant over, so it glides an eighth of the leeway in a horizon.
      const double pace = leeway / static_cast<double>(8 * plan.stride * ManoeuvreTracker<M>::steps);
      end_(position) = waypoint_(position) += std::clamp(end_(position) - waypoint_(position), -pace, pace);
    }
    if (!tracker_.steer(model, task, plan, sample, end_, x, previous, ramp, u))
      return set_phase(Phase::calming), false;
    if (tracking && sample_ == plan.samples()) set_phase(Phase::holding);
    return true;
  }

  void serialise(Archive auto& archive, int version) {
    archive.sized(search_, phase_, sample_);
    if (version >= 3) archive.sized(tracker_, waypoint_);
    archive.require(sample_ >= 0 && (phase_ != Phase::tracking || sample_ < search_.result().samples()));
  }

 private:
  static constexpr double negligible = 0.03;  // of the largest eigenvalue
  static constexpr double calm = 1;           // in lengths
  static constexpr double iteration_time = 0.0016,
                          most_iterations = 8;  // s, of which one takes about a third
  static constexpr double refreshes = 4, calming_factor = 50;

  /// Sets offset_ to x − from, and returns its size in the task's lengths.
  double error(const M& model, const TargetCost<M>& task, const State& x, const State& from) {
    offset_ = x - from;
    model.coordinates().wrap(offset_);
    double square = 0;
    for (const auto& [position, speed] : model.rates()) {
      square += task.state_weight(position) * offset_(position) * offset_(position) +
                ManoeuvreSearch<M>::speed_factor * task.state_weight(speed) * offset_(speed) * offset_(speed);
    }
    return std::sqrt(square);
  }

  double dt_;
  int iterations_;  // of the search, in a choice
  ManoeuvreSearch<M> search_;
  ManoeuvreTracker<M> tracker_;
  Phase phase_ = Phase::unused;
  Index sample_ = 0;  // choices in this phase
  State offset_, end_, drift_, waypoint_ = end_;
  Eigen::MatrixXd stiffness_, power_, product_;
  Matrix<double, M::fixed_states, M::fixed_states> A_;
  Matrix<double, M::fixed_states, M::fixed_inputs> B_;
};

}  // namespace probedyn::detail
