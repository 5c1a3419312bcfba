#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/design/linear_sketch.hpp"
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
        across_(value_.rows(), n_ + 1),
        product_(value_.rows(), n_ + 1) {}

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
    set_scaled(reach_.data(), share, setting.inputs.reach().data(), reach_.size());
    sketch_.draw(model, setting.dt, home, span_, setting.inputs.safe(), reach_);
    sketch_.time_to_move(reach_, room_, times_);
    Scalar slowest = 0;
    for (Index i = 0; i < n_; ++i) slowest = std::max(slowest, times_(i));
    Scalar quickest = slowest;
    for (Index i = 0; i < n_; ++i) quickest = times_(i) > 0 ? std::min(quickest, times_(i)) : quickest;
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
  void steer(const Setting<M>& setting, const State& home, const State& x, Input& u) const {
    for (Index j = 0; j < u.size(); ++j) u(j) = setting.inputs.safe()(j) + gain_(j, n_);
    for (Index i = 0; i < n_; ++i) {
      for (Index j = 0; j < u.size(); ++j) u(j) += gain_(j, i) * (x(i) - home(i));
    }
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
    const Patch<Scalar> value = patch(value_), moves = patch(step).corner(kept, size);
    const Patch<Scalar> across = patch(across_), product = patch(product_);
    for (Index j = 0; j < kept; ++j) {
      for (Index i = 0; i < size; ++i) across(i, j) = moves(j, i);
    }
    value_.setZero();
    for (Index t = 0; t < horizon_; t += stride_) {
      for (Index i = 0; i < n_; ++i) value(i, i) += room_(i) > 0 ? 1 / (room_(i) * room_(i)) : 0;
      set_product(product, across, value.corner(kept, kept));
      set_product(value, product, moves);
      for (Index p = kept; p < size; ++p)
        value(p, p) += full_at * full_at / (reach_(p - kept) * reach_(p - kept));
      for (Index p = size - 1; p >= kept; --p) {
        const Scalar inverse = 1 / value(p, p);
        for (Index j = 0; j < p; ++j) {
          const Scalar factor = value(j, p) * inverse;
          for (Index i = j; i < p; ++i) value(j, i) = value(i, j) -= factor * value(i, p);
        }
      }
    }
    for (Index p = kept; p < size; ++p) {
      for (Index i = 0; i < kept; ++i) {
        Scalar sum = value(i, p);
        for (Index j = kept; j < p; ++j) sum += value(j, p) * gain_(j - kept, i);
        gain_(p - kept, i) = -sum / value(p, p);
      }
    }
    if (!std::isfinite(dot(gain_.data(), gain_.data(), gain_.size()))) gain_.setZero();
  }

  Index n_;
  LinearSketch<M> sketch_;
  State room_, span_, times_;
  Input reach_;
  Matrix<Scalar> gain_, value_, across_, product_;
  Index horizon_ = 0, stride_ = 1, leap_ = 1;
};

}  // namespace probedyn::detail
