#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/design/detail/linear_sketch.hpp"
#include "probedyn/design/setting.hpp"

namespace probedyn::detail {

/// A feedback law that brings the limited states home, and the time that this takes: the linear-quadratic
/// regulator of a sketch of the model, with each limited state weighted by its room.
template <Drift M>
class Brake {
 public:
  using Scalar = typename M::Scalar;
  using State = typename M::State;
  using Input = typename M::Input;

  explicit Brake(const M& model)
      : n_(model.states()),
        sketch_(model),
        room_(State::Zero(n_)),
        span_(room_),
        times_(room_),
        reach_(Input::Zero(model.inputs())),
        gain_(Matrix<Scalar>::Zero(model.inputs(), n_ + 1)),
        value_(Matrix<Scalar>::Zero(n_ + 1 + model.inputs(), n_ + 1 + model.inputs())),
        product_(value_) {}

  Index horizon() const { return horizon_; }  ///< samples that a stop may take
  Index stride() const { return stride_; }    ///< samples over which the brake's input changes little
  Index leap() const { return leap_; }        ///< samples over which the drift does

  /// `seen` is how far each state has been from home, and `share` is of the inputs' reach.
  template <Drift P>
  void design(const P& model, const Setting<M>& setting, const State& home, const State& seen, Scalar share) {
    for (Index i = 0; i < n_; ++i) {
      const Scalar nearest = std::min(setting.limits.upper(i) - home(i), home(i) - setting.limits.lower(i));
      room_(i) = setting.limits.closed(i) ? setting.limits.radius(i) : std::isfinite(nearest) ? nearest : 0;
      // What a free angle does to the rest is bounded, and nothing like a spring.
      span_(i) = room_(i) == 0 && model.coordinates().is_angle(i) ? 0 : seen(i) / 2;
    }
    reach_ = share * setting.inputs.reach();
    sketch_.draw(model, setting.dt, home, span_, setting.inputs.safe(), reach_);
    sketch_.time_to_move(reach_, room_, times_);
    const Scalar slowest = times_.maxCoeff(),
                 quickest = (times_.array() > 0).select(times_, slowest).minCoeff();
    const Scalar fine = std::min(quickest / steps_a_crossing, 1 / (2 * sketch_.rate()));
    const Scalar coarse = std::max({fine, static_cast<Scalar>(setting.hold), Scalar(1)});
    const int doublings = std::isfinite(coarse) ? std::ilogb(Scalar(1.4) * coarse) : 0;
    stride_ = Index{1} << doublings;
    horizon_ =
        std::clamp(static_cast<Index>(crossings * slowest), least_steps * stride_, most_steps * stride_);
    leap_ = fine > 1 ? std::min(stride_, static_cast<Index>(2 * fine)) : 1;
    solve(sketch_.power(doublings));
  }

  /// Before the input limits.
  void steer(const Coordinates& coordinates, const Setting<M>& setting, const State& home, const State& x,
             Input& u) const {
    u = setting.inputs.safe() + gain_.col(n_);
    for (Index i = 0; i < n_; ++i)
      u += gain_.col(i) * (coordinates.placed(setting.limits, i, x(i)) - home(i));
  }

  void serialise(Archive auto& archive) {
    archive.sized(gain_, horizon_, stride_, leap_);
    archive.require(leap_ >= 1 && stride_ >= 1 && horizon_ >= 0 && horizon_ / stride_ <= most_steps);
  }

 private:
  static constexpr Scalar steps_a_crossing = 5;
  static constexpr Scalar crossings = 2;  // in a horizon
  static constexpr Index least_steps = 6, most_steps = 48;
  static constexpr Scalar full_at = Scalar(0.3);  // the share of the room that is worth a full input

  /// The Riccati recursion, as the elimination of each input from the quadratic cost of a step and its
  /// sequel.
  void solve(const Matrix<Scalar>& step) {
    const Index kept = n_ + 1, size = value_.rows();
    value_.setZero();
    for (Index t = 0; t < horizon_; t += stride_) {
      for (Index i = 0; i < n_; ++i) value_(i, i) += room_(i) > 0 ? 1 / (room_(i) * room_(i)) : 0;
      product_.topRows(kept) = value_.topLeftCorner(kept, kept).lazyProduct(step.topRows(kept));
      value_ = step.topRows(kept).transpose().lazyProduct(product_.topRows(kept));
      value_.diagonal().tail(reach_.size()).array() += (full_at / reach_.array()).square();
      for (Index p = size - 1; p >= kept; --p) {
        for (Index j = 0; j < p; ++j)
          value_.col(j).head(p) -= value_(j, p) / value_(p, p) * value_.col(p).head(p);
      }
    }
    for (Index p = kept; p < size; ++p) {
      gain_.row(p - kept) = value_.col(p).head(kept).transpose();
      for (Index j = kept; j < p; ++j) gain_.row(p - kept) += value_(j, p) * gain_.row(j - kept);
      gain_.row(p - kept) /= -value_(p, p);
    }
    if (!gain_.allFinite()) gain_.setZero();
  }

  Index n_;
  LinearSketch<M> sketch_;
  State room_, span_, times_;
  Input reach_;
  Matrix<Scalar> gain_, value_, product_;
  Index horizon_ = 0, stride_ = 1, leap_ = 1;
};

}  // namespace probedyn::detail
