#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/models/stepper.hpp"

namespace probedyn::detail {

/// A rough linear picture of a model around a point: next z = step z, for z = (x - point, 1, u - its input).
/// It is made of secants, which see neither the kink of dry friction nor the ripples of a network.
template <Drift M>
class LinearSketch {
 public:
  using Scalar = typename M::Scalar;
  using State = typename M::State;
  using Input = typename M::Input;

  explicit LinearSketch(const M& model)
      : n_(model.states()),
        flow_(n_),
        step_(Matrix<Scalar>::Zero(n_ + 1 + model.inputs(), n_ + 1 + model.inputs())),
        power_(step_),
        square_(step_),
        response_(Matrix<Scalar>::Zero(step_.rows(), model.inputs())),
        moved_(response_),
        x_(State::Zero(n_)),
        above_(x_),
        below_(x_),
        u_(Input::Zero(model.inputs())) {}

  /// The secants reach `span` either way along each state; a span of zero leaves that state's effect out.
  template <Drift P>
  void draw(const P& model, Scalar dt, const State& point, const State& span, const Input& input,
            const Input& reach) {
    x_ = point;
    u_ = input;
    step_.setZero();
    const auto secant = [&](Scalar& entry, Scalar half, Index column) {
      if (!(half > 0)) return;
      const Scalar centre = entry;
      entry = centre + half;
      model.drift(x_, u_, above_);
      entry = centre - half;
      model.drift(x_, u_, below_);
      entry = centre;
      for (Index i = 0; i < n_; ++i) step_(i, column) = (above_(i) - below_(i)) * (dt / (2 * half));
    };
    for (Index i = 0; i < n_; ++i) secant(x_(i), span(i), i);
    for (Index i = 0; i < u_.size(); ++i) secant(u_(i), reach(i), n_ + 1 + i);
    model.drift(x_, u_, above_);
    set_scaled(&step_(0, n_), dt, above_.data(), n_);
    rate_ = fastest_rate(step_.topLeftCorner(n_, n_));
    if (model.integration() != Integration::euler) {
      square_ = step_;
      set_product(patch(step_).corner(n_, step_.cols()), patch(flow_.over(square_, 1)),
                  patch(square_).corner(n_, step_.cols()));
    }
    for (Index i = 0; i < step_.rows(); ++i) step_(i, i) += 1;
  }

  /// The fastest rate, per sample.
  Scalar rate() const { return rate_; }

  /// step^(2^doublings)
  const Matrix<Scalar>& power(int doublings) {
    power_ = step_;
    for (int done = 0; done < doublings; ++done) apply_power(power_, square_);
    return power_;
  }

  /// For each state with a positive `distance`, the samples in which a steady input of `reach` moves it that
  /// far, or about as far as it ever will. Zero for the others.
  void time_to_move(const Input& reach, const State& distance, State& samples) {
    samples.setZero();
    State& farthest = above_.setZero();
    State& pace = below_.setZero();  // the greatest mean speed so far
    State& stall = x_.setZero();     // when that was lost
    response_.setZero();
    for (Index j = 0; j < reach.size(); ++j) response_(n_ + 1 + j, j) = reach(j);
    power_ = step_;
    Index waiting = 0;
    for (Index i = 0; i < n_; ++i) waiting += distance(i) > 0 ? 1 : 0;
    for (Scalar time = 0, stride = 1; waiting > 0;) {
      apply_power(response_, moved_);
      time += stride;
      for (Index i = 0; i < n_; ++i) {
        if (!(distance(i) > 0) || samples(i) > 0) continue;
        Scalar square = 0;
        for (Index j = 0; j < reach.size(); ++j) square += response_(i, j) * response_(i, j);
        const Scalar gone = std::sqrt(square), speed = (gone - farthest(i)) / stride;
        farthest(i) = gone;
        if (speed > 2 * pace(i)) stall(i) = 0;
        if (stall(i) == 0) pace(i) = std::max(pace(i), speed);
        if (stall(i) == 0 && speed < stalled * pace(i)) stall(i) = time;
        // A state that has hardly moved may only have set off the wrong way, as a noisy fit's does.
        const bool ended = stall(i) > 0 && (gone > false_start * distance(i) || time > patience * stall(i));
        if (gone < distance(i) && !ended && time < longest) continue;
        samples(i) = stall(i) > 0 ? stall(i) : time;
        --waiting;
      }
      if (time < 16 * stride) continue;
      apply_power(power_, square_);
      stride *= 2;
    }
  }

 private:
  static constexpr Scalar stalled = Scalar(0.2);       // of a state's best pace
  static constexpr Scalar false_start = Scalar(0.02);  // of the distance
  static constexpr Scalar patience = 6;                // times the time of a stall
  static constexpr Scalar longest = 16384;             // samples

  void apply_power(Matrix<Scalar>& to, Matrix<Scalar>& spare) const {
    set_product(patch(spare), patch(power_), patch(to));
    to.swap(spare);
  }

  Index n_;
  LinearFlow<Scalar> flow_;
  Matrix<Scalar> step_, power_, square_, response_, moved_;
  Scalar rate_ = 0;
  State x_, above_, below_;
  Input u_;
};

}  // namespace probedyn::detail
