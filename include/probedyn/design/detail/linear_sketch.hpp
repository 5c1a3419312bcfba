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
        step_(Matrix<Scalar>::Zero(n_ + 1 + model.inputs(), n_ + 1 + model.inputs())),
        power_(step_),
        square_(step_),
        response_(step_.rightCols(model.inputs())),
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
      step_.col(column).head(n_) = (above_ - below_) * (dt / (2 * half));
    };
    for (Index i = 0; i < n_; ++i) secant(x_(i), span(i), i);
    for (Index i = 0; i < u_.size(); ++i) secant(u_(i), reach(i), n_ + 1 + i);
    model.drift(x_, u_, above_);
    step_.col(n_).head(n_) = dt * above_;
    rate_ = fastest_rate(step_.topLeftCorner(n_, n_));
    if (model.integration() != Integration::euler) step_ += (square_ = step_.lazyProduct(step_)) / 2;
    step_.diagonal().array() += 1;
  }

  /// The fastest rate, per sample.
  Scalar rate() const { return rate_; }

  /// step^(2^doublings)
  const Matrix<Scalar>& power(int doublings) {
    power_ = step_;
    for (int done = 0; done < doublings; ++done) power_.swap(square_ = power_.lazyProduct(power_));
    return power_;
  }

  /// For each state with a positive `distance`, the samples in which a steady input of `reach` moves it that
  /// far, or about as far as it ever will. Zero for the others.
  void time_to_move(const Input& reach, const State& distance, State& samples) {
    samples.setZero();
    State& farthest = above_.setZero();
    State& pace = below_.setZero();  // the greatest mean speed so far
    response_.setZero();
    response_.bottomRows(reach.size()).diagonal() = reach;
    power_ = step_;
    Index waiting = (distance.array() > 0).count();
    for (Scalar time = 0, stride = 1; waiting > 0;) {
      response_.swap(moved_ = power_.lazyProduct(response_));
      time += stride;
      for (Index i = 0; i < n_; ++i) {
        if (!(distance(i) > 0) || samples(i) > 0) continue;
        const Scalar gone = response_.row(i).norm(), speed = (gone - farthest(i)) / stride;
        farthest(i) = gone;
        pace(i) = std::max(pace(i), speed);
        if (gone < distance(i) && speed >= stalled * pace(i) && time < longest) continue;
        samples(i) = time;
        --waiting;
      }
      if (time < 16 * stride) continue;
      power_.swap(square_ = power_.lazyProduct(power_));
      stride *= 2;
    }
  }

 private:
  static constexpr Scalar stalled = Scalar(0.2);  // of a state's best pace
  static constexpr Scalar longest = 16384;        // samples

  Index n_;
  Matrix<Scalar> step_, power_, square_, response_, moved_;
  Scalar rate_ = 0;
  State x_, above_, below_;
  Input u_;
};

}  // namespace probedyn::detail
