#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "probedyn/design/detail/local_view.hpp"

namespace probedyn::detail {

/// Draws the plans that the look-ahead sets against its best so far. A plan has one excitation a column.
template <DynamicsModel M>
class Rivals {
 public:
  using Scalar = typename M::Scalar;

  explicit Rivals(const M& model)
      : gain_(M::State::Zero(model.states())),
        target_(gain_),
        first_(M::Input::Zero(model.inputs())),
        second_(first_) {}

  /// Changes `plan` in the way that `kind`, in [0, 1], selects. Returns the step from which steer() must fill
  /// it during the rollout, or its length.
  Index draw(double kind, const LocalView<M>& view, Random& random, Matrix<Scalar>& plan) {
    random.fill_direction(first_);
    if (kind < pumping + feedback) {
      draw_law(kind < pumping, view, random);
      return random.uniform() < 0.2 ? random.below(plan.cols()) : 0;
    }
    if (kind < pumping + feedback + constant) {
      plan.colwise() = first_;
    } else if (kind < pumping + feedback + constant + wave) {
      draw_wave(random, plan);
    } else {
      mutate(random, plan);
    }
    return plan.cols();
  }

  /// Sets step s of the plan by the feedback law last drawn.
  void steer(const LocalView<M>& view, const typename M::State& x, Matrix<Scalar>& plan, Index s) {
    first_.setZero();
    for (Index i = 0; i < x.size(); ++i)
      first_ += gain_(i) * (x(i) - target_(i)) * view.push.row(i).transpose();
    const Scalar length = first_.norm();
    if (length > 0 && std::isfinite(length)) plan.col(s) = first_ / length;
  }

 private:
  // The share of each kind. The rest are mutations.
  static constexpr Scalar pumping = Scalar(0.26);
  static constexpr Scalar feedback = Scalar(0.14);
  static constexpr Scalar constant = Scalar(0.22);
  static constexpr Scalar wave = Scalar(0.13);

  /// Pumping pushes the states away from the centre, which adds energy. Otherwise gains and target are
  /// random.
  void draw_law(bool pump, const LocalView<M>& view, Random& random) {
    for (Index i = 0; i < gain_.size(); ++i) {
      const Scalar radius = view.radius(i);
      const bool used = radius > 0 && random.uniform() < 0.8;
      gain_(i) =
          used ? static_cast<Scalar>(pump ? random.uniform(0.5, 1.5) : random.uniform(-1, 1)) / radius : 0;
      target_(i) = view.centre(i) + (pump ? 0 : radius * static_cast<Scalar>(random.uniform(-0.5, 0.5)));
    }
  }

  void draw_wave(Random& random, Matrix<Scalar>& plan) {
    random.fill_direction(second_);
    const double period = 1.7 * static_cast<double>(plan.cols()) * std::exp(random.uniform(-1, 1));
    const double phase = random.uniform();
    for (Index s = 0; s < plan.cols(); ++s) {
      const auto angle =
          static_cast<Scalar>(2 * std::numbers::pi * (phase + static_cast<double>(s) / period));
      plan.col(s) = std::cos(angle) * first_ + std::sin(angle) * second_;
      plan.col(s).normalize();
    }
  }

  /// Replaces or nudges one stretch.
  void mutate(Random& random, Matrix<Scalar>& plan) {
    const Index length = plan.cols();
    const Index start = std::max<Index>(random.below(length + length / 5) - length / 5, 0);
    const Index end = std::min(start + 1 + random.below(length / 2), length);
    const Scalar kept = first_.size() > 1 && random.uniform() < 0.5 ? 1 : 0;
    if (first_.size() == 1) first_(0) = plan(0, start) > 0 ? -1 : 1;
    for (Index s = start; s < end; ++s) {
      plan.col(s) = Scalar(0.6) * first_ + kept * plan.col(s);
      plan.col(s).normalize();
    }
  }

  typename M::State gain_, target_;
  typename M::Input first_, second_;
};

}  // namespace probedyn::detail
